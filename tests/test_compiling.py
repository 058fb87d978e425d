import os
import subprocess
import sys

import numba

from margrave.compiling import kernel

CALL_A_KERNEL = "from margrave.rows import row_part; print(row_part(0, 5))"


def test_the_first_process_says_that_it_compiles_and_the_second_uses_the_disk_cache(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = (
        subprocess.run([sys.executable, "-c", CALL_A_KERNEL], env=environment, capture_output=True, text=True)
        for _ in range(2)
    )
    assert first.stdout == second.stdout == f"{2**32 + 5}\n"
    assert "Compiling kernels" in first.stderr
    assert second.stderr == ""


def test_a_kernel_is_compiled_afresh_when_one_that_it_calls_in_another_file_changes(tmp_path):
    package = tmp_path / "extra"
    package.mkdir()
    header = "from margrave.compiling import kernel\n"
    (package / "outer.py").write_text(f"{header}from margrave.inner import f\n@kernel\ndef g(): return f()\n")
    program = f"import margrave; margrave.__path__.append({str(package)!r}); from margrave.outer import g; print(g())"
    for value in ("1", "22"):
        (package / "inner.py").write_text(f"{header}@kernel\ndef f(): return {value}\n")
        assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout.strip() == value


def double(value):
    return 2 * value


def test_a_kernel_works_where_no_cache_folder_is_writable(monkeypatch):
    monkeypatch.setattr(numba.core.caching.CacheImpl, "_locator_classes", [])
    compiled = kernel(double)
    assert compiled(4) == 8
    assert compiled.stats.cache_path is None
