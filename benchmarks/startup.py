"""Whole processes: one whose code is compiled already, and one that is interrupted."""

import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import Result, print_table, timed


def report(data: Path, runs: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "margrave", "train", "chain", str(data / "ocr" / "other-folds.svmhmm.gz")]
        command += ["--no-intercept", "-o", f"{folder}/ocr.mgv"]
        rows = [_run("train", [*command, "-C", "0.1"]) for _ in range(2)][1:]  # The first run may compile.
        rows += [
            _interrupt([*command, "-C", "1", "--tol", "0", "--solver", name]) for name in ("dual", "n-slack", "1-slack")
        ]
    columns = {"Process": "{name}", "Seconds": "{seconds:.2f}", "Says that it compiles": "{compiles}"}
    print_table("margrave train on OCR other-folds, from the file to the model", columns, rows)


def _run(name: str, command: list[str]) -> Result:
    started = time.perf_counter()
    messages = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {
        "name": name,
        "seconds": time.perf_counter() - started,
        "compiles": "yes" if "Compiling" in messages else "no",
    }


def _interrupt(command: list[str]) -> Result:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        next(line for line in process.stderr or [] if line.startswith(b"pass    5"))
        process.send_signal(signal.SIGTERM)
        return {"name": f"from SIGTERM to exit, {command[-1]}", "seconds": timed(process.communicate)}
