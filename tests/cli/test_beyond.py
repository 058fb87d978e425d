"""Kernels and unknown labels on the command line."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_svmlight_file

from margrave import StructuredSVM, load
from margrave.structures import Chain, Multiclass

X = [["a", "b", "c"], ["b", "a"], ["c", "c"]]
Y = [[None, "I-x", "O"], ["B-x", None], ["O", "O"]]
LINES = {
    "conll": ("?", "{word} {label}"),
    "conllu": ("_", "{number}\t{word}\t_\t{label}\t_\t_\t_\t_\t_\t_"),
    "crfsuite": ("0", "{label}\tw={word}\tbias=1"),
}


def write(name, mark, line):
    sentences = (
        [line.format(number=at + 1, word=word, label=y[at] or mark) for at, word in enumerate(x)]
        for x, y in zip(X, Y, strict=True)
    )
    Path(name).write_text("\n\n".join(map("\n".join, sentences)))


def test_a_kernel_is_that_of_python(margrave):
    said = margrave("train multiclass flat.svm -o m --kernel POLY --degree 2 --gamma 0.5 --components 30").stderr
    assert "30 landmarks, which approximates the kernel" in said
    rows, labels = load_svmlight_file("flat.svm")
    problem = Multiclass(kernel="poly", degree=2, gamma=0.5, components=30)
    svm = StructuredSVM(problem, random_state=0).fit(rows, labels)
    assert_array_equal(load("m").coef_, svm.coef_)
    assert_array_equal(np.array(margrave("predict m flat.svm").stdout.split(), float), svm.predict(rows))
    assert "(component " in margrave("inspect m").stdout
    assert "give the same again" in margrave("train multiclass flat.svm -o n --warm-start m", 1).stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("multiclass flat.svm --gamma 1", "--gamma needs --kernel poly or rbf"),
        ("multiclass flat.svm --kernel rbf --degree 2", "--degree needs --kernel poly"),
        ("multiclass flat.svm --kernel rbf --gamma nan", "gamma must be a positive number"),
        ("ranking chain.svm --kernel rbf", "--kernel does not apply to the task ranking"),
        ("multiclass flat.svm --unknown ?", "--unknown does not apply"),
    ],
)
def test_an_option_that_would_be_ignored_is_refused(margrave, line, message):
    assert message in margrave(f"train {line} -o m", 1).stderr


def test_a_model_whose_kernel_is_a_function_can_be_inspected_but_not_used(margrave):
    StructuredSVM(Multiclass(kernel=np.inner)).fit(np.eye(5), range(5)).save("m")
    assert "Certified" in margrave("inspect m").stdout
    assert "give it again in Python" in margrave("predict m flat.svm", 1).stderr


@pytest.mark.parametrize("format", LINES)
def test_marked_labels_are_unknown(margrave, format):
    write("some", *LINES[format])
    result = margrave(f"train chain some -o m -C 10 --scheme bio --unknown {LINES[format][0]} --json")
    assert "3 labels; the labels of 2 tokens are unknown" in result.stderr
    assert json.loads(result.stdout)["stop_reason"] == "local_optimum"
    scores = json.loads(margrave("evaluate m some --json").stdout)
    assert scores == {"examples": 3, "loss": 0, "accuracy": 1, "exact_match": 1}
    assert margrave("predict m some --labels-only").stdout.split()[:3] == ["B-x", "I-x", "O"]
    if format != "crfsuite":
        svm = StructuredSVM(Chain(template="default", scheme="bio"), C=10, random_state=0).fit(X, Y)
        assert_array_equal(load("m").coef_, svm.coef_)


@pytest.mark.filterwarnings("always::UserWarning")
def test_a_likely_mark_that_is_not_named_gets_a_warning(margrave):
    Path("some").write_text("a O\nb ?\n\nc ?\nd X\ne O\n")
    assert "if it means unknown, give --unknown '?'" in margrave("train chain some -o m").stderr
    assert "one of the model's labels" in margrave("train chain some -o n --warm-start m --unknown ?", 1).stderr
