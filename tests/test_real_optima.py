"""Each structure still reaches the optimum that the first release reached on public data, in about as many passes.

`compatibility/optima.json` has the release's report for each `margrave train` command. Its seconds are for the record:
`benchmarks/release.py` compares times side by side, and runs the slow commands too.
"""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from margrave.cli import main

PINNED = json.loads((Path(__file__).parent / "compatibility" / "optima.json").read_text(encoding="utf-8"))
MOST_SECONDS = 3.5


@pytest.mark.filterwarnings("ignore:.*longer than")
@pytest.mark.parametrize("arguments", [line for line, report in PINNED.items() if report["seconds"] <= MOST_SECONDS])
def test_the_optimum_is_the_first_releases(data, tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(data)
    result = CliRunner().invoke(main, ["train", *arguments.split(), "-o", str(tmp_path / "model"), "--json"])
    assert result.exit_code == 0, result.output
    report, pinned = json.loads(result.stdout), PINNED[arguments]
    assert report["certified"] == pinned["certified"]
    assert max(report["dual"], pinned["dual"]) <= min(report["primal"], pinned["primal"])
    assert report["passes"] <= 1.5 * pinned["passes"]
