"""A file that any release saved opens whole. Nothing in the folders `format-N` is ever changed or removed."""

import json
import shutil
import sys

import pytest
from click.testing import CliRunner

from margrave import InputError, load, structures
from margrave.cli import main
from margrave.storage.container import FORMAT_VERSION

from saved_cases import CASES, CHECKPOINTS, FOLDER, FROM_FILES, behaviour

EVERY = CASES | CHECKPOINTS
COMPUTED = {f"checkpoint-{name}" for name in ("graph-photograph", "matching-words", "multiclass-kernel")}
"""The cases whose features come from `exp` or from linear algebra, which round by the processor's vector width."""


def each_file(names):
    paths = [path for path in sorted(FOLDER.glob("format-*/*.mgv")) if path.stem in names]
    return pytest.mark.parametrize("path", paths, ids=lambda path: f"{path.parent.name}-{path.stem}")


def is_built_in(case):
    return type(case.problem).__name__ in structures.__all__


def test_every_structure_and_every_format_has_its_files():
    for cases in (CASES, CHECKPOINTS):
        assert {type(case.problem).__name__ for case in cases.values()} > set(structures.__all__)
    assert {path.stem for path in FOLDER.glob(f"format-{FORMAT_VERSION}/*.mgv")} == {*EVERY, *FROM_FILES}
    assert {path.name for path in FOLDER.glob("format-*")} == {f"format-{n + 1}" for n in range(FORMAT_VERSION)}


@each_file(EVERY)
def test_a_saved_model_does_what_it_did(path):
    case, expected = EVERY[path.stem], json.loads(path.with_suffix(".json").read_text(encoding="utf-8"))
    found = behaviour(load(path, None if is_built_in(case) else case.problem), case)
    for name in ("bounds", "weights", "probabilities"):
        assert found[name] == pytest.approx(expected.get(name, []), abs=1e-9)
    for name in ("report", "settings"):
        assert found[name].items() >= expected[name].items()
    for own, saved in zip(found["predictions"], expected["predictions"], strict=True):
        assert own == (pytest.approx(saved) if "ranking" in path.stem else saved)


@each_file(CHECKPOINTS)
def test_a_saved_checkpoint_resumes_from_its_dual(path, tmp_path):
    if path.stem in ("checkpoint-own", "checkpoint-own-slack") and sys.version_info[:2] != (3, 11):
        pytest.skip("the fingerprint of a plain problem holds its bytecode, and this one was saved by Python 3.11")
    case, copy = CHECKPOINTS[path.stem], shutil.copy(path, tmp_path)
    try:
        resumed = case.estimator(checkpoint=copy, resume=True, tol=1e-6).fit(case.X, case.Y).report_
    except InputError as error:
        if path.stem not in COMPUTED or "was made with other data" not in str(error):
            raise
        pytest.skip("the features differ in their last bits from those of the processor that saved this checkpoint")
    fresh = case.estimator(tol=1e-6).fit(case.X, case.Y).report_
    # On the smallest cases, one pass from nothing reaches the optimum too.
    assert resumed.history[0].dual > min(fresh.history[0].dual, (1 - 2e-6) * fresh.dual)
    assert resumed.primal == pytest.approx(fresh.primal, rel=2e-6)
    assert resumed.dual == pytest.approx(fresh.dual, rel=2e-6)


@each_file(FROM_FILES)
def test_a_model_of_the_command_line_still_knows_how_to_read_its_files(path):
    """`from-X.in` is a file like that of training, and `from-X.out` what `predict` wrote for it."""
    result = CliRunner().invoke(main, ["predict", str(path), str(path.with_suffix(".in"))], catch_exceptions=False)
    assert result.stdout == path.with_suffix(".out").read_text(encoding="utf-8")
