"""fuzz/readers.py, without the fuzzer."""

import runpy
from pathlib import Path

import pytest

TARGETS = runpy.run_path(str(Path(__file__).parents[2] / "fuzz/readers.py"))["TARGETS"]


@pytest.mark.parametrize("name", TARGETS)
def test_a_target_reads_each_of_its_seeds(name, tmp_path):
    read, seeds = TARGETS[name]
    assert seeds
    for seed in seeds:
        (tmp_path / "seed").write_bytes(seed)
        assert read(str(tmp_path / "seed"))
