"""The examples on RNA and on citations, against enumeration and on files that are made up here."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from margrave import StructuredSVM
from margrave.cli import main

EXAMPLES = Path(__file__).parent.parent / "examples"


def foldings(x):
    """Every nesting of canonical pairs whose hairpins have at least three bases."""
    if not x:
        return [""]
    ends = [j for j in range(4, len(x)) if x[0] + x[j] in ("AU", "UA", "CG", "GC", "GU", "UG")]
    paired = [f"({inside}){rest}" for j in ends for inside in foldings(x[1:j]) for rest in foldings(x[j + 1 :])]
    return ["." + rest for rest in foldings(x[1:])] + paired


def test_the_rna_decoder_finds_the_best_of_all_foldings():
    X, random = ["GGAAACGAAACUC", "GUGGAUACUAGCC", "AUG", "", "GCNUGAUAGUC"], np.random.default_rng(0)
    problem = runpy.run_path(str(EXAMPLES / "rna.py"))["Folding"]()
    svm = StructuredSVM(problem).fit(X, ["((...)(...).)", *(foldings(x)[-1] for x in X[1:])])
    features = [np.array([svm.problem_.joint_feature(x, y).toarray() for y in foldings(x)]) for x in X]
    found = set()
    for offset in np.linspace(-0.5, 1.5, 60):
        svm.coef_ = random.normal(offset, size=len(svm.coef_))
        for x, y, rows in zip(X, svm.predict(X), features, strict=True):
            assert rows[foldings(x).index(y)] @ svm.coef_ == pytest.approx((rows @ svm.coef_).max())
            found.add(y)
    assert any(")(" in y and y[0] + y[-1] == "()" for y in found), "no multiloop was tried"


def test_citations_are_clustered_whatever_their_ids_and_order(tmp_path):
    title = "the habits of the barn owl"
    papers = [("a", "j ashby", title, 1990), ("a", "ashby j", title, 1990), ("a", "j ashby", title + "s", 1990)]
    papers += [("b", "k brook", title, 1997), ("b", "brook", title, 1997), ("c", "j ashby", "voles", 1990)]
    train, test, model, problem = (
        tmp_path / "train.csv",
        tmp_path / "test.csv",
        tmp_path / "m",
        EXAMPLES / "duplicates.py",
    )
    train.write_text("cluster,author,title,year\n" + "".join(",".join(map(str, row)) + "\n" for row in papers))
    shuffled = [",".join(map(str, [9 - at, *papers[at][1:]])) + "\n" for at in (3, 0, 5, 1, 4, 2)]
    test.write_text("id,author,title,year\n" + "".join(shuffled))
    for line in (["train", problem, train, "-o", model, "-C", 10], ["predict", model, test, "--problem", problem]):
        result = CliRunner().invoke(main, list(map(str, line)), catch_exceptions=False)
    assert sorted(result.stdout.splitlines()) == ["1 5", "2 4 6", "3"]
