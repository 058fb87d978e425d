import bz2
import gzip
import json
import lzma
import re
import warnings
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_svmlight_file

from margrave import StructuredSVM, load, tune
from margrave.structures import Chain, Multiclass


def chain_data():
    X, Y = load_svmlight_file("chain.svm", zero_based=False)
    return X.toarray().reshape(30, 4, 5), Y.astype(int).reshape(30, 4)


def test_train_predict_and_evaluate_agree_with_python(margrave):
    options = "-C 0.5 --rescaling SLACK --solver n-slack --tol 0.001 --no-intercept --squared-slacks --seed 3 --jobs 2"
    trained = margrave(f"train chain chain.svm --format svmlight -o m.mgv --json {options}")
    X, Y = chain_data()
    params = {"rescaling": "slack", "solver": "n-slack", "tol": 0.001, "squared_slacks": True, "random_state": 3}
    svm = StructuredSVM(Chain(intercept=False), C=0.5, **params).fit(X, Y)
    assert_array_equal(load("m.mgv").coef_, svm.coef_)

    report = json.loads(trained.stdout)
    assert (report["primal"], report["certified"], report["stop_reason"]) == (svm.report_.primal, True, "converged")
    assert trained.stderr.count("pass ") == len(report["history"]) == report["passes"]

    predicted = np.array(svm.predict(X))
    assert margrave("predict m.mgv chain.svm --labels-only").stdout.split() == list(map(str, predicted.ravel()))
    wrong = predicted != Y
    assert json.loads(margrave("evaluate m.mgv chain.svm --json").stdout) == pytest.approx(
        {"examples": 30, "loss": wrong.sum() / 30, "accuracy": 1 - wrong.mean(), "exact_match": 1 - wrong.any(1).mean()}
    )
    assert f"accuracy     {1 - wrong.mean():.2%}" in margrave("evaluate m.mgv chain.svm").stdout


def test_predict_reads_standard_input_without_labels_and_writes_a_file(margrave):
    margrave("train multiclass flat.svm -o m.mgv")
    assert margrave("predict m.mgv - -o out.txt", stdin="1:3\n3:3\n").stdout == ""
    assert Path("out.txt").read_text() == "-1\n1\n"


@pytest.mark.parametrize("first", [0, 1])
def test_the_model_keeps_its_width_and_its_index_base(margrave, first):
    margrave("train binary - -o m.mgv --no-intercept", stdin=f"no {first}:1 5:1\nyes {first + 1}:1 5:1\n")
    assert margrave("predict m.mgv -", stdin=f"? {first + 1}:1\n").stdout == "yes\n"
    assert margrave("predict m.mgv -", stdin=f"? 9:50 {first}:1\n").stdout == "no\n"


def test_a_model_from_python_must_be_told_the_index_base(margrave):
    StructuredSVM(Multiclass()).fit(np.eye(2), ["a", "b"]).save("m.mgv")
    assert "--index-base" in margrave("predict m.mgv -", 1, stdin="1:1\n").stderr
    assert margrave("predict m.mgv - --index-base 0", stdin="1:1\n").stdout == "b\n"
    assert margrave("predict m.mgv - --index-base 1", stdin="1:1\n").stdout == "a\n"


def test_a_files_labels_match_those_of_a_model_from_python_as_they_are_written(margrave):
    StructuredSVM(Multiclass()).fit(np.eye(3), ["007", "2", True]).save("m.mgv")
    assert "100.00%" in margrave("evaluate m.mgv - --index-base 1", stdin="007 1:1\n2 2:1\nTrue 3:1\n").stdout


@pytest.mark.filterwarnings("default")
def test_a_file_with_no_known_feature_gets_a_warning(margrave):
    margrave("train multiclass flat.svm -o m.mgv")
    assert "no feature that the model knows" in margrave("predict m.mgv -", stdin="6:1\n").stderr


@pytest.mark.filterwarnings("default")
def test_a_fit_that_does_not_converge_is_saved_with_a_warning(margrave):
    result = margrave("train chain chain.svm -o m.mgv --max-passes 1 -q")
    assert re.fullmatch("Warning: Not certified: stopped at the pass limit with a gap of .*\n", result.stderr)
    assert "certified    no" in result.stdout
    assert load("m.mgv").report_.stop_reason == "max_passes"


def test_a_warm_start_takes_new_labels_and_features(margrave):
    margrave("train multiclass flat.svm -o m.mgv")
    margrave("train multiclass - --warm-start m.mgv -o m.mgv", stdin=Path("flat.svm").read_text() + "new 7:9\n")
    assert margrave("predict m.mgv -", stdin="7:9\n1:3\n").stdout == "new\n-1\n"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train chain missing.svm -o no/m.mgv", "cannot write no/m.mgv: its folder does not exist"),
        ("train chain missing.svm -o -", "cannot go to standard output"),
        ("train chain chain.svm -o m.mgv --checkpoint flat.svm", "would replace another file"),
        ("train chain missing.svm -o .", "it is a folder"),
        ("train chain missing.svm -o m.mgv -C -1", "C must be a positive number"),
        ("train chain missing.svm -o m.mgv --solver 1-slack --squared-slacks", "cannot take squared slacks"),
        ("train chain missing.svm -o m.mgv --resume", "resume needs a checkpoint"),
        ("train chain missing.svm -o m.mgv", "missing.svm cannot be read: No such file"),
        ("train chain chain.svm -o ./chain.svm", "is named twice"),
        ("train chain chain.svm -o m.mgv --checkpoint chain.svm", "is named twice"),
        ("train chain chain.svm -o m.mgv --encoding klingon", "not a text encoding"),
        ("train chain flat.svm -o m.mgv", "flat.svm, line 1: no qid"),
        ("train binary flat.svm -o m.mgv", "two classes, but there are 3"),
        ("train tree flat.svm -o m.mgv", "there is no task 'tree'; use alignment, binary, chain"),
        ("predict flat.svm flat.svm", "flat.svm is a text file, not a margrave model"),
        ("evaluate m.mgv flat.svm", "m.mgv cannot be read"),
        ("tune chain chain.svm --folds 31", "cannot make 31 folds of 30 examples"),
        ("train chain \x1b[2J -o m.mgv", r"no file matches \x1b[2J"),
    ],
)
def test_bad_input_is_one_line_of_error_and_changes_no_file(margrave, line, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = margrave(line, 1)
    assert (result.stdout, len(result.stderr.splitlines())) == ("", 1)
    assert message in result.stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_tune_agrees_with_python_and_saves_the_best(margrave):
    found = json.loads(margrave("tune chain chain.svm -C 1,0.0001 -C 0.1 --folds 3 --json -o m.mgv").stdout)
    expected = tune(StructuredSVM(Chain(), random_state=0), *chain_data(), [0.0001, 0.1, 1], cv=3)
    assert found["scores"] == expected.scores.mean(axis=1).tolist()
    assert found["best_C"] == expected.best_C == load("m.mgv").C


def test_tune_scores_on_a_validation_file(margrave):
    result = margrave("tune multiclass flat.svm -C 0.5,1 --validation -", stdin="-1 1:3\n0 2:3\n1 3:3\n1 1:3\n")
    assert result.stdout.split()[3:] == ["0.5", "0.7500", "yes", "1", "0.7500", "yes", "best", "C:", "0.5"]
    assert "at one end" in result.stderr


def test_the_demo_shows_that_structure_helps(margrave):
    output = margrave("demo").stdout
    alone, margin, slack = map(float, re.findall(r"([\d.]+)% +[\d.]+% +[\d.]+%  yes", output))
    assert 80 < alone < min(margin, slack)
    assert "images are real" in output
    assert "strings are generated" in output


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("BZ2", bz2), ("xz", lzma)])
def test_an_output_is_compressed_if_its_name_says_so(margrave, suffix, module):
    margrave("train multiclass flat.svm -o m.mgv")
    margrave(f"predict m.mgv flat.svm -o out.{suffix}")
    assert module.decompress(Path(f"out.{suffix}").read_bytes()) == margrave("predict m.mgv flat.svm").stdout_bytes


def test_labels_in_another_coding_get_a_warning(margrave):
    margrave("train binary - -o m.mgv", stdin="-1 1:1\n+1 2:1\n")
    with warnings.catch_warnings(action="default"):
        assert "labels such as '0', and few" in margrave("evaluate m.mgv -", stdin="0 1:1\n1 2:1\n").stderr
