"""What the estimator accepts, what it refuses, and how it says so."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import margrave
from margrave import InputError, StructuredSVM
from margrave.structures import Binary, Chain, Multiclass

from catalogue import CASES
from toy_problems import ByOutputs

EYE = np.eye(2)


class Extended(Chain):
    pass


@pytest.mark.parametrize(
    ("problem", "X", "Y", "message"),
    [
        (Multiclass(), [[1, 2], [3, np.nan]], [0, 1], "example 1: feature 1 is nan"),
        (Binary(), sparse.csc_array([[1, 2], [np.inf, 0]]), [0, 1], "example 1: feature 0 is inf"),
        (Chain(), [EYE, [[0, 1], [np.nan, 0]]], [[0, 1], [0, 1]], "sequence 1, token 1: feature 0 is nan"),
        (Multiclass(), [[1, 2], [3]], [0, 1], r"example 1 has shape \(1,\), but example 0 has shape \(2,\)"),
        (Chain(), [EYE, [[1, 2], [3]]], [[0, 1], [0, 1]], r"sequence 1: token 1 has shape \(1,\)"),
        (Chain(), [EYE, np.eye(3)], [[0, 1], [0, 1, 1]], "sequence 1 has 3 features, but sequence 0 has 2"),
        (Chain(), [EYE, EYE], [[0, 1], [0]], "sequence 1 has 2 tokens but 1 labels"),
        (Chain(), EYE, [0, 1], "sequence 0 has shape .* one row of features for each token"),
        (Chain(), [EYE, EYE], [0, 1], r"Y\[0\] is 0; expected a list"),
        (Chain(), sparse.csr_array(EYE), [0, 1], "expected a list with one matrix or list for each sequence"),
        (Chain(), [["the", "cat"]], [[0, 1]], "sequence 0, token 0: found the bare string 'the'"),
        (Multiclass(), [["the"], ["cat"]], [0, 1], "features must be real numbers"),
        (Multiclass(), [1, 2], [0, 1], "one row of features for each example"),
        (Multiclass(), EYE * 1j, [0, 1], "features must be real numbers"),
        (Multiclass(), sparse.csr_array(([1.0], [5], [0, 1, 1]), shape=(2, 2)), [0, 1], "damaged sparse matrix"),
        (Multiclass(), [], [], "there are no examples"),
        (ByOutputs(), [], [], "there are no examples"),
        (Chain(), [[], []], [[], []], "every sequence is empty"),
        (Multiclass(), np.zeros((2, 0)), [0, 1], "no features"),
        (Multiclass(), EYE, ["a", "a"], "one class only"),
        (Multiclass(), EYE, [0, 1, 1], "X has 2 examples, but Y has 3"),
        (Multiclass(), EYE, [0, np.nan], "example 1: nan cannot be a label"),
        (Multiclass(), EYE, [[0], [1]], r"example 0: \[0\] cannot be a label"),
        (Multiclass(labels=[0, 2]), EYE, [0, 1], "example 1: the label 1 is not among"),
        (Multiclass(labels=[0, 1, 0]), EYE, [0, 1], "names a label twice"),
        (Binary(), np.eye(3), [0, 1, 2], "two classes, but there are 3.*use Multiclass"),
        (Multiclass(costs=[[1, 1], [1, 0]]), EYE, [0, 1], r"costs\[0, 0\].*right answer must cost 0"),
        (Chain(costs=[[0, 1], [0, 0]]), [EYE], [[0, 1]], r"costs\[1, 0\].*positive, finite cost"),
        (Multiclass(costs=[[0, -1], [1, 0]]), EYE, [0, 1], r"costs\[0, 1\].*positive, finite cost"),
        (Multiclass(costs=[[0, np.nan], [1, 0]]), EYE, [0, 1], r"costs\[0, 1\].*positive, finite cost"),
        (Multiclass(costs=1 - np.eye(3)), EYE, [0, 1], "but there are 2 labels"),
        (Multiclass(), sparse.csr_array((2, 3 * 10**9)), [0, 1], r"44.7 GB a copy\), but the limit is 268,435,456"),
        (Chain, [EYE], [[0, 1]], r"write Chain\(\), with brackets"),
        ("chain", [EYE], [[0, 1]], "expected a margrave.Problem"),
        (Extended(), [EYE], [[0, 1]], "extends a built-in structure"),
    ],
)
def test_bad_data_is_refused_with_its_place(problem, X, Y, message):
    with pytest.raises(InputError, match=message):
        StructuredSVM(problem).fit(X, Y)


@pytest.mark.parametrize(
    ("name", "values"),
    {
        "C": [0, -1, np.nan, np.inf, "1"],
        "rescaling": ["slak", None],
        "solver": ["sgd"],
        "tol": [-0.1, 1, np.nan],
        "max_passes": [0, 1.5],
        "time_limit": [0],
        "memory_limit": [None],
        "n_jobs": [0, 1.5],
        "squared_slacks": ["no"],
        "resume": [True],
        "signs": [[1], [2] * 6, {6: 1}, {"a": 1}, {True: 1}, [1, [1]], {0: [[]]}],
    }.items(),
)
def test_a_bad_parameter_is_refused_by_name(name, values):
    for value in values:
        with pytest.raises(InputError, match=rf"^{name} "):
            StructuredSVM(Multiclass(), **{name: value}).fit(EYE, [0, 1])


@pytest.mark.parametrize("weights", [[1], [1, -1], [1, np.nan], [0, 0], ["a", "b"]])
def test_bad_sample_weights_are_refused(weights):
    with pytest.raises(InputError, match="sample_weight"):
        StructuredSVM(Multiclass()).fit(EYE, [0, 1], weights)


def test_sequences_give_the_same_results_together_and_alone():
    svm, random = CASES["chain-costs-sparse"].fit(rescaling="slack"), np.random.default_rng(0)
    X = [random.normal(size=(length, 3)) for length in (6, 2, 0, 1)]
    Y = [["bee"] * len(x) for x in X]
    assert svm.predict(X) == [svm.predict([x])[0] for x in X]
    alone = np.hstack([svm.losses_and_bounds([x], [y]) for x, y in zip(X, Y, strict=True)])
    assert_array_equal(svm.losses_and_bounds(X, Y), alone)
    assert (svm.predict([[]]), svm.predict([])) == ([[]], [])


def test_an_unseen_label_counts_as_a_mistake():
    flat = StructuredSVM(Multiclass(), C=10).fit(EYE, ["a", "b"])
    chain = StructuredSVM(Chain(), C=10).fit([EYE, EYE[::-1]], [["a", "b"], ["b", "a"]])
    assert flat.score(EYE, ["a", "new"]) == chain.score([EYE], [["a", "new"]]) == 0.5
    assert flat.score(EYE, ["a", "new"], sample_weight=[3, 1]) == 0.75


@pytest.mark.parametrize("name", ["binary", "multiclass", "chain"])
def test_predicting_with_another_number_of_features_is_refused(name):
    with pytest.raises(InputError, match="X has 2 features, but the model has 3"):
        CASES[name].fit().predict([x[..., :2] for x in CASES[name].X])


def test_the_largest_bound_is_that_of_the_mislabelled_example():
    random = np.random.default_rng(0)
    Y = np.arange(60) % 3
    X = np.eye(3)[Y] + random.normal(scale=0.1, size=(60, 3))
    Y[17] = 0
    losses, bounds = StructuredSVM(Multiclass(), random_state=0).fit(X, Y).losses_and_bounds(X, Y)
    assert (bounds.argmax(), np.flatnonzero(losses).tolist()) == (17, [17])


def test_fit_leaves_the_data_as_it_was_and_takes_it_read_only():
    X = sparse.csr_array(([1.0, 2.0, 3.0, 4.0], [1, 0, 0, 1], [0, 3, 4]), shape=(2, 2))
    for array in (X.data, X.indices, X.indptr):
        array.flags.writeable = False
    svm = StructuredSVM(Multiclass(intercept=False), tol=1e-9)
    assert_allclose(svm.fit(X, [0, 1]).coef_, svm.fit([[5, 1], [0, 4]], [0, 1]).coef_, atol=1e-4)
    assert X.indices.tolist() == [1, 0, 0, 1]


def test_every_exported_name_exists():
    assert [getattr(margrave, name).__name__ for name in margrave.__all__] == margrave.__all__
