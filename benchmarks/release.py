"""Every built-in structure on real data, beside the first release, which is taken from this repository's history."""

import json
import os
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable, Iterator
from io import BytesIO
from pathlib import Path
from typing import Any

from harness import Result, print_table

RELEASE = "5c48026"
ROOT = Path(__file__).resolve().parent.parent
PINNED = ROOT / "tests" / "compatibility" / "optima.json"


def report(data: Path, runs: int) -> None:
    columns = {
        "`margrave train`": "`{arguments}`",
        "Passes, release": "{old_passes}",
        "Passes": "{passes}",
        "Seconds, release": "{old_seconds:.2f}",
        "Seconds": "{seconds:.2f}",
        "Ratio": "{ratio:.2f}",
    }
    print_table("The seconds of the report, beside the release's", columns, _rows(data, released(), runs))


def released() -> Path:
    """Return a folder with the release's `src`. It is kept, and with it the code that the release has compiled."""
    folder = ROOT / "build" / f"release-{RELEASE}"
    if not folder.exists():
        archive = subprocess.run(["git", "archive", RELEASE, "src"], cwd=ROOT, check=True, capture_output=True).stdout
        with tarfile.open(fileobj=BytesIO(archive)) as sources:
            sources.extractall(folder, filter="data")
    return folder


def of_release(job: Callable[..., Result], *arguments: Any) -> Result:
    """Run a job with the release in place of this code. The process must not have imported margrave yet."""
    sys.path.insert(0, str(released() / "src"))
    result = job(*arguments)
    if not Path(str(sys.modules["margrave"].__file__)).is_relative_to(released()):
        raise RuntimeError("the job did not run the release")
    return result


def _rows(data: Path, release: Path, runs: int) -> Iterator[Result]:
    """Yield the quickest of the runs of each version. The versions take turns, and must agree on the optimum."""
    for arguments in json.loads(PINNED.read_text(encoding="utf-8")):
        turns = [[train(source / "src", data, arguments) for source in (release, ROOT)] for _ in range(runs)]
        old, new = (min(results, key=lambda result: result["seconds"]) for results in zip(*turns, strict=True))
        if new["certified"] != old["certified"] or max(old["dual"], new["dual"]) > min(old["primal"], new["primal"]):
            raise RuntimeError(f"the two versions end differently on: {arguments}")
        before = {"old_passes": old["passes"], "old_seconds": old["seconds"], "ratio": new["seconds"] / old["seconds"]}
        yield new | before | {"arguments": arguments}


def train(source: Path, data: Path, arguments: str) -> Result:
    """Return the report of one fit by the margrave in the folder `source`. Its seconds leave out compiling."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "margrave", "train", *arguments.split(), "-o", f"{folder}/model", "--json"]
        environment = os.environ | {"PYTHONPATH": str(source)}
        return json.loads(subprocess.run(command, cwd=data, env=environment, check=True, capture_output=True).stdout)
