"""What only a process of its own can show."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import pytest

from margrave import load

# Ends the process in the middle of its fourth write to a file, with half of the bytes on disk.
KILLED_IN_MID_WRITE = """
import itertools, os, signal
from margrave.cli import main
from margrave.training.checkpoint_schedule import CheckpointSchedule

def fsync(descriptor, calls=itertools.count(1)):
    if next(calls) == 14:
        os.ftruncate(descriptor, os.fstat(descriptor).st_size // 2)
        os.kill(os.getpid(), signal.SIGKILL)

os.fsync = fsync
CheckpointSchedule.__call__ = lambda self: self._write()
main()
"""


def start(line, program=("-m", "margrave"), **environment):
    return subprocess.Popen(
        [sys.executable, *program, *line.split()],
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def finish(process, status):
    try:
        output, errors = process.communicate(timeout=300)
    finally:
        process.kill()
    assert process.returncode == status, errors
    assert "Traceback" not in errors
    return output, errors


@pytest.mark.parametrize("solver", ["dual", "n-slack", "1-slack"])
def test_a_run_killed_in_mid_write_resumes_to_the_same_optimum(margrave, solver):
    line = f"train chain chain.svm -o m.mgv --solver {solver} --tol 1e-7 --json"
    finish(start(f"{line} --checkpoint saved", ("-c", KILLED_IN_MID_WRITE)), -signal.SIGKILL)
    assert not Path("m.mgv").exists()
    assert load("saved").report_.stop_reason == "interrupted"

    resumed = json.loads(margrave(f"{line} --checkpoint saved --resume").stdout)
    unbroken = json.loads(margrave(line).stdout)
    assert resumed["certified"]
    assert resumed["primal"] == pytest.approx(unbroken["primal"], rel=2e-7)
    assert resumed["history"][0]["dual"] > unbroken["history"][0]["dual"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_a_model_marked_as_interrupted_and_exits_non_zero(margrave, number):
    with start("train chain chain.svm -o m.mgv -C 1e9 --tol 0 --max-passes 100000") as process:
        next(line for line in process.stderr if line.startswith("pass    4"))
        process.send_signal(number)
        output, _ = finish(process, 128 + number)
    assert "stop reason  interrupted" in output
    assert "was interrupted" in margrave("evaluate m.mgv chain.svm").stderr


@pytest.mark.parametrize(
    "line",
    [
        "train chain chain.svm -q -o kept",
        "train chain chain.svm -q -o new.mgv --checkpoint kept",
        "predict m.mgv chain.svm -o kept",
    ],
)
def test_a_disk_that_fills_during_a_save_is_one_line_of_error_and_loses_nothing(margrave, line):
    resource = pytest.importorskip("resource", reason="needs a limit on the size of files")
    margrave("train chain chain.svm -o m.mgv --checkpoint kept")
    margrave("predict m.mgv chain.svm")  # The kernels are on the disk before it fills.
    before = {path: path.read_bytes() for path in Path().iterdir()}
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (500, 500))
    command = [sys.executable, "-B", "-m", "margrave", *line.split()]
    result = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit)
    *warnings, error = result.stderr.splitlines()
    assert (result.returncode, len(warnings)) == (1, "--checkpoint" in line)
    assert error == f"Error: cannot write {'new.mgv' if warnings else 'kept'}: File too large"
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_a_full_disk_under_standard_output_is_one_line_of_error(margrave, command):
    margrave("train multiclass flat.svm -o m.mgv")
    with Path("/dev/full").open("w") as full:
        line = [sys.executable, "-m", "margrave", command, "m.mgv", "flat.svm"]
        result = subprocess.run(line, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (result.returncode, result.stderr) == (1, "Error: [Errno 28] No space left on device\n")


def test_help_does_not_wait_for_the_numerical_libraries():
    _, imports = finish(start("train --help", ("-X", "importtime", "-m", "margrave")), 0)
    assert "click" in imports
    assert not any(name in imports for name in ("numba", "numpy", "sklearn"))


def test_a_problem_from_a_file_resumes_in_another_process(margrave):
    examples = Path(__file__).parents[2] / "examples"
    for name in ("grades.py", "grades.csv"):
        shutil.copy(examples / name, name)
    line = "train grades.py grades.csv -o m.mgv --checkpoint saved --resume --json"
    first, second = (json.loads(finish(start(line, PYTHONHASHSEED=seed), 0)[0]) for seed in "12")
    assert first["passes"] > second["passes"] == 1


def test_a_checkpoint_that_is_too_large_for_the_disk_does_not_cost_the_model(margrave):
    resource = pytest.importorskip("resource", reason="needs a limit on the size of files")
    margrave("train chain chain.svm -o m.mgv --checkpoint kept")
    size = (Path("m.mgv").stat().st_size + Path("kept").stat().st_size) // 2
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (size, size))
    command = [sys.executable, "-B", "-m", "margrave", "train", "chain", "chain.svm", "-o", "new.mgv", "--checkpoint=c"]
    result = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit)
    assert (result.returncode, result.stderr.count("Warning: the checkpoint is not up to date")) == (0, 1)
    assert margrave("predict new.mgv chain.svm").stdout == margrave("predict m.mgv chain.svm").stdout


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_model_whose_disk_is_full_is_kept_in_the_temporary_folder(margrave, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    message = margrave("train multiclass flat.svm -o /dev/full", 1).stderr
    (rescued,) = tmp_path.glob("margrave-*.mgv")
    assert f"No space left on device; the model is saved as {rescued} instead" in message
    assert "accuracy" in margrave(f"evaluate {rescued.name} flat.svm").stdout
