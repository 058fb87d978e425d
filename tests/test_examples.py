"""The examples on RNA and on citations, against enumeration and on files that are made up here."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from margrave import InputError, StructuredSVM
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


def read(example, path, text):
    path.write_text(text, encoding="utf-8", newline="")
    return runpy.run_path(str(EXAMPLES / example))["read"](str(path))


@pytest.mark.parametrize(
    ("example", "clean", "messy"),
    [
        ("rna.py", ">a\nGGGAAACCC\n(((...)))\n", "\ufeff\r\n>a b\r\nGGGAA\r\nACCC \r\n\r\n(((...))) ( -1.20)"),
        ("duplicates.py", 'cluster,title\n1,"owls, again"\n', "\ufeffCluster; Title\r\n;\r\n1; owls, again\r\n\r\n"),
    ],
)
def test_a_file_as_people_save_it_is_read_as_a_clean_one(example, clean, messy, tmp_path):
    assert read(example, tmp_path / "messy", messy) == read(example, tmp_path / "clean", clean)


@pytest.mark.parametrize(
    ("example", "text", "message"),
    [
        ("rna.py", "GGGAAACCC\n", "line 1: expected a >name"),
        ("rna.py", ">a\nGGG-AAACCC\n", "line 2: expected a >name"),
        ("rna.py", ">a\nGGGAAACCC\n(((...)))\nfrequency\n", "line 4: expected a >name"),
        ("duplicates.py", "", "expected a header with the column title"),
        ("duplicates.py", "name,year\nowls,1990\n", "expected a header with the column title"),
        ("duplicates.py", "title,year\nowls,again,1990\n", "record 1 has 3 fields, but the header has 2"),
    ],
)
def test_a_file_that_cannot_be_read_rightly_is_refused(example, text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read(example, tmp_path / "file", text)


def test_citations_with_no_clusters_cannot_be_trained_on(tmp_path):
    problem = runpy.run_path(str(EXAMPLES / "duplicates.py"))["Duplicates"]()
    with pytest.raises(InputError, match="do not all have a value in the column cluster"):
        StructuredSVM(problem).fit(*read("duplicates.py", tmp_path / "file", "title\nowls\nowls\n"))
