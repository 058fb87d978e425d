"""A short run of the fuzzer's targets. Under `make test`, a kernel that got a wrong index would raise IndexError."""

import runpy
from pathlib import Path

import pytest

FUZZER = runpy.run_path(str(Path(__file__).parents[2] / "fuzz" / "models.py"))
SAVED = FUZZER["SAVED"]


@pytest.mark.parametrize("number", range(len(SAVED)), ids=[path.stem for path in SAVED])
def test_a_changed_model_is_refused_or_works(number, tmp_path):
    path, content = tmp_path / "model.mgv", SAVED[number].read_bytes()
    for seed in range(6):
        FUZZER["parts"](bytes([number, seed]), path)
        FUZZER["whole_file"](content[: 40 * seed] + b"\0" + content[40 * seed + 1 :], path)
