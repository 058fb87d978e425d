import os
import subprocess
import sys

import pytest

from margrave.runtime.code_cache import _cache_class
from margrave.runtime.compiling import compiled

CALL_COMPILED = "from margrave.rows import row_reference; print(row_reference(0, 5))"


def test_the_first_process_says_that_it_compiles_and_the_second_uses_the_disk_cache(tmp_path):
    first, second = (run_in(tmp_path, CALL_COMPILED) for _ in range(2))
    assert first.stdout == second.stdout == f"{2**32 + 5}\n"
    assert "Compiling for this machine" in first.stderr
    assert second.stderr == ""


def test_a_function_is_compiled_afresh_when_one_that_it_calls_in_another_file_changes(tmp_path):
    package = tmp_path / "extra"
    package.mkdir()
    header = "from margrave.runtime.compiling import compiled\n"
    (package / "outer.py").write_text(f"{header}from margrave.inner import f\n@compiled\ndef g(): return f()\n")
    program = f"import margrave; margrave.__path__.append({str(package)!r}); from margrave.outer import g; print(g())"
    for value in ("1", "22"):
        (package / "inner.py").write_text(f"{header}@compiled\ndef f(): return {value}\n")
        assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout.strip() == value


def run_in(cache, program, **more):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)} | more
    return subprocess.run([sys.executable, "-B", "-c", program], env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_cache_is_made_anew(tmp_path, suffix):
    expected = run_in(tmp_path, CALL_COMPILED).stdout
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(b"")
    first, second = (run_in(tmp_path, CALL_COMPILED) for _ in range(2))
    assert (first.stdout, second.stdout, second.stderr) == (expected, expected, "")


def test_code_that_was_filed_under_another_signature_is_not_run(tmp_path):
    program = """
import numpy as np
from margrave.runtime.sorting import sort_pairs
for keys in (np.array([-1, -2]), np.array([-1.0, -2.0])):
    sort_pairs(keys, keys.copy())
    print(keys[0])"""
    assert run_in(tmp_path, program).stdout == "-2\n-2.0\n"
    first, second = tmp_path.rglob("*.nbc")
    for path, content in [(first, second.read_bytes()), (second, first.read_bytes())]:
        path.write_bytes(content)
    assert run_in(tmp_path, program).stdout == "-2\n-2.0\n"


def test_a_cache_on_a_full_disk_is_done_without(tmp_path):
    pytest.importorskip("resource", reason="needs a limit on the size of files")
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (9, 9))"
    assert run_in(tmp_path, f"{full}; {CALL_COMPILED}").stdout == f"{2**32 + 5}\n"


def test_switching_numba_off_is_refused_by_name(tmp_path):
    assert "unset NUMBA_DISABLE_JIT" in run_in(tmp_path, CALL_COMPILED, NUMBA_DISABLE_JIT="1").stderr


def test_under_an_untested_version_numba_compiles_in_its_own_way(tmp_path):
    program = """
import numba, numpy as np, sys
numba.version_info = numba.version_info._replace(short=(9, 9))
from margrave.rows import dot_rows, make_rows
print(dot_rows(make_rows([0, 2], [0, 1], [2.0, 3.0]), np.ones(2)), "margrave.runtime.linking" in sys.modules)"""
    assert [run_in(tmp_path, program).stdout for _ in range(2)] == ["[5.] False\n"] * 2


@pytest.mark.parametrize(("helper", "compiled_here"), [(CALL_COMPILED, 0), ("raise SystemExit(1)", 1)])
def test_a_function_comes_from_the_helper_or_is_compiled_here_if_that_fails(tmp_path, helper, compiled_here):
    (tmp_path / "helper.py").write_text(helper)
    program = """
from margrave.rows import row_reference
from margrave.runtime import compiling
row_reference.dispatcher  # Its name in the cache must be settled before a module is changed.
compiling.usable_cores = lambda: 2
with compiling.compiled_aside("helper", row_reference):
    print(row_reference(0, 5), len(row_reference.dispatcher.stats.cache_misses))"""
    assert run_in(tmp_path, program, PYTHONPATH=str(tmp_path)).stdout == f"{2**32 + 5} {compiled_here}\n"


def double(value):
    return 2 * value


def test_a_function_works_where_no_cache_folder_is_writable(monkeypatch):
    monkeypatch.setattr(_cache_class()._impl_class, "_locator_classes", [])
    doubled = compiled(double)
    assert doubled(4) == 8
    assert doubled.dispatcher.stats.cache_path is None


def test_a_cache_that_was_filled_earlier_is_read_when_it_can_no_longer_be_written(tmp_path):
    read_only = "import tempfile; tempfile.TemporaryFile = lambda dir: open(dir)"  # Permissions would not bind root.
    first, second = run_in(tmp_path, CALL_COMPILED), run_in(tmp_path, f"{read_only}; {CALL_COMPILED}")
    assert (second.stdout, second.stderr, "Compiling" in first.stderr) == (first.stdout, "", True)


def test_damaged_machine_code_is_not_run(tmp_path):
    expected = run_in(tmp_path, CALL_COMPILED).stdout
    (path,) = tmp_path.rglob("*.nbc")
    content = path.read_bytes()
    start = content.index(b"\x7fELF" if b"\x7fELF" in content else b"margrave") + 64
    path.write_bytes(content[:start] + bytes(1024) + content[start + 1024 :])
    first, second = (run_in(tmp_path, CALL_COMPILED) for _ in range(2))
    assert (first.stdout, second.stdout, second.stderr) == (expected, expected, "")


@pytest.mark.parametrize(
    "change",
    [
        "del caching.FunctionCache",
        "caching.Cache.__init__ = lambda self, function: None",
        "caching.IndexDataCacheFile.save = caching.IndexDataCacheFile.load = None",
    ],
)
def test_margrave_runs_if_the_private_classes_of_numba_change(tmp_path, change):
    program = f"import numba.core.ccallback; from numba.core import caching; {change}; {CALL_COMPILED}"
    assert run_in(tmp_path, program).stdout == f"{2**32 + 5}\n"
