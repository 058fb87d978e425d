"""The task `integerprogram`, and the options `--l1-ratio` and `--prior-model`."""

import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.optimize import LinearConstraint

from margrave import StructuredSVM, load
from margrave.structures import IntegerProgram

FEATURES = np.array([[1.0, 0], [0, 1], [1, 1]])
ARRAYS = {
    "features": FEATURES,
    "terms": [[0, 0, 1], [0, 1, 1], [0, 2, 1]],
    "lower": [1],
    "upper": [1],
    "labels": [0, 1, 0],
}


def write(**changes):
    arrays = {f"{kind}_7": array for kind, array in (ARRAYS | changes).items() if array is not None}
    np.savez("programs.npz", **arrays)


def test_a_file_of_programs_gives_the_model_that_python_does(margrave):
    write(cost=[1, 2, 3], miss_cost=5, labels=[-1, 1, 0])
    margrave("train integerprogram programs.npz -o model -C 10 --solve-time-limit 60")
    x = FEATURES, LinearConstraint([1, 1, 1], 1, 1), [1, 2, 3], 5
    assert_array_equal(load("model").coef_, StructuredSVM(IntegerProgram(), C=10).fit([x], [[None, 1, 0]]).coef_)
    assert json.loads(margrave("evaluate model programs.npz --json").stdout)["loss"] == 0
    assert "Top features against variable\n" in margrave("inspect model").stdout
    write(labels=None)
    assert margrave("predict model programs.npz").stdout == "0 1 0\n"
    margrave("predict model programs.npz -o found.npz")
    with np.load("found.npz") as found:
        assert found["labels_7"].tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"terms": [[0, 3, 1]]}, "example 7: row 0 of terms names constraint 0 and variable 3, but there are 1"),
        ({"terms": [1, 1, 1]}, "example 7: terms must have three numbers in each row"),
        ({"upper": [1, 1]}, "example 7: lower and upper must each have one number for every constraint"),
        ({"features": 3}, "example 7: the features have the shape ()"),
        ({"labels": ["a", "b", "c"]}, "example 7: the output is"),
        ({"labels": [1, 1, 0]}, "example 7: the true output breaks the constraints at row 0"),
        ({"lower": None}, "lacks the array lower_7"),
    ],
)
def test_a_fault_in_the_file_is_named(margrave, changes, message):
    write(**changes)
    assert message in margrave("train integerprogram programs.npz -o model", status=1).stderr


def test_an_infeasible_truth_may_be_trained_on(margrave):
    write(labels=[1, 1, 0])
    assert "not feasible" in margrave("train integerprogram programs.npz -o model --nearest-feasible").stderr


def test_l1_ratio_and_a_prior_model_reach_the_fit_and_the_file(margrave):
    margrave("train chain chain.svm -o first --l1-ratio 0.8 -C 0.05")
    first = load("first")
    assert (first.l1_ratio, 0 < np.count_nonzero(first.coef_) < len(first.coef_) / 2) == (0.8, True)
    margrave("train chain chain.svm -o second --prior-model first --l1-ratio 0.9 -C 1e-6")
    assert_array_equal(load("second").coef_, first.coef_)
    assert "<a model with" in json.loads(margrave("inspect second --json").stdout)["settings"]["prior"]
    margrave("tune chain chain.svm -o third --prior-model first --l1-ratio 0.9 -C 1e-6,1e-5 --folds 2")
    assert_array_equal(load("third").coef_, first.coef_)
    said = margrave("train chain chain.svm -o third --warm-start second").stderr
    assert "was trained with a prior" in said
    assert "was trained with --l1-ratio" in said
    assert "first" in margrave("train chain chain.svm -o first --prior-model first", status=1).stderr
    assert "chain" in margrave("train multiclass flat.svm -o other --prior-model first", status=1).stderr
