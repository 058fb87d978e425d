"""Public data sets, against optima that were found by other programs."""

import json
from functools import cache

import pytest
from click.testing import CliRunner

from margrave import StructuredSVM
from margrave.cli import main
from margrave.formats.svmlight import parse_svmlight
from margrave.formats.text import open_text
from margrave.solvers.registry import SOLVERS
from margrave.structures import Binary, Chain, Multiclass

# The interval that holds the optimum at C = 0.1, and the letter accuracy on the other part of the data.
OCR = {
    ("fold1", "margin"): (246.16, 246.20, 0.785),
    ("other-folds", "margin"): (1902.9, 1904.3, 0.851),
    ("fold1", "slack"): (137.10, 137.24, 0.757),
    ("other-folds", "slack"): (1699.7, 1716.8, 0.853),
}


@cache
def ocr(data, part):
    table = parse_svmlight(open_text(str(data / "ocr" / f"{part}.svmhmm.gz")))
    sequences = table.sequences(table.matrix(1, 128))
    return sequences, table.label_sequences(sequences)


@pytest.mark.parametrize(
    ("part", "rescaling", "solver"),
    [(part, rescaling, solver) for part, rescaling in OCR for solver in SOLVERS if part == "fold1" or solver == "dual"],
)
def test_ocr_is_certified_on_the_right_sides_of_the_optimum(data, part, rescaling, solver):
    low, high, accuracy = OCR[part, rescaling]
    svm = StructuredSVM(Chain(intercept=False), C=0.1, rescaling=rescaling, solver=solver, random_state=0)
    report = svm.fit(*ocr(data, part)).report_
    assert report.certified
    assert report.dual <= high
    assert report.primal >= low
    assert svm.score(*ocr(data, "fold1" if part == "other-folds" else "other-folds")) == pytest.approx(
        accuracy, abs=0.006
    )


@pytest.mark.parametrize("rescaling", ["margin", "slack"])
def test_a_tight_fit_of_ocr_lands_inside_the_known_interval(data, rescaling):
    low, high, _ = OCR["fold1", rescaling]
    svm = StructuredSVM(Chain(intercept=False), C=0.1, rescaling=rescaling, tol=5e-4, random_state=0)
    report = svm.fit(*ocr(data, "fold1")).report_
    assert report.dual <= high
    assert report.primal >= low
    assert report.primal <= high * (1 + 5e-4)


@pytest.mark.parametrize(
    ("problem", "files", "C", "objective", "accuracy"),
    [
        (Binary, ("a9a/a9a.gz", "a9a/a9a.t.gz"), 0.1, 1144.75, 0.850),
        (Multiclass, ("letter/letter.scale.gz", "letter/letter.scale.t.gz"), 1, 9736.8, 0.758),
        (Multiclass, ("20newsgroups/train.svm.gz", "20newsgroups/test.svm.gz"), 0.01, 23.52, 0.798),
    ],
    ids=["a9a", "letter", "20newsgroups"],
)
def test_flat_data_reaches_the_objective_of_liblinear(data, problem, files, C, objective, accuracy):
    train, test = (parse_svmlight(open_text(str(data / name))) for name in files)
    svm = StructuredSVM(problem(intercept=False), C=C, tol=1e-4, random_state=0)
    report = svm.fit(train.matrix(1, train.width(1)), train.labels).report_
    assert report.certified
    assert [report.dual, report.primal] == pytest.approx([objective] * 2, rel=4e-4)
    assert svm.score(test.matrix(1, train.width(1)), test.labels) == pytest.approx(accuracy, abs=0.002)


def test_the_command_line_trains_and_evaluates_on_ocr(data, tmp_path):
    def run(*arguments):
        return json.loads(CliRunner().invoke(main, [*map(str, arguments), "--json"], catch_exceptions=False).stdout)

    model, options = tmp_path / "ocr.mgv", ["--format", "svmlight", "-C", "0.1", "--no-intercept"]
    assert run("train", "chain", data / "ocr/other-folds.svmhmm.gz", *options, "-o", model)["certified"]
    assert run("evaluate", model, data / "ocr/fold1.svmhmm.gz")["accuracy"] == pytest.approx(0.851, abs=0.005)
