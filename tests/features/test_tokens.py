"""Tokens of string features."""

import copy

import numpy as np
import pycrfsuite
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import cross_val_score

from margrave import InputError, StructuredSVM, load, tune
from margrave.features.sequences import as_sequences
from margrave.structures import Chain

from internals import carried_over
from toy_problems import tagging_data

names = st.text("abé色", min_size=1, max_size=2)
values = st.recursive(
    names | st.booleans() | st.integers(-3, 3) | st.floats(-9, 9, width=16) | st.sets(names),
    lambda inner: st.dictionaries(names, inner, max_size=3),
    max_leaves=6,
)
tokens = st.dictionaries(names, values, max_size=4) | st.sets(names) | st.lists(names, unique=True)


def fit(X, Y, C=10, tol=0.01, **params):
    return StructuredSVM(Chain(**params), C=C, tol=tol, random_state=0).fit(X, Y)


@given(st.lists(tokens, max_size=4))
def test_names_and_values_are_those_of_python_crfsuite(sequence):
    sequence = [*sequence, ["last"]]
    inputs = as_sequences([sequence])
    rows = inputs.matrix.toarray()
    ours = [{name: value for name, value in zip(inputs.vocabulary.names, row, strict=True) if value} for row in rows]
    theirs = pycrfsuite.ItemSequence(sequence).items()
    assert ours == [{name: value for name, value in token.items() if value} for token in theirs]


@pytest.mark.parametrize("form", [list, tuple, set, frozenset, np.array, lambda token: dict.fromkeys(token, True)])
def test_every_form_of_token_gives_the_same_model(form):
    X, Y = [[["a", "b"], ["c"]], [], [["b", "c"], [], ["a"]]], [[0, 1], [], [1, 1, 0]]
    svm = fit([[form(token) if token else {} for token in x] for x in X], Y)
    assert svm.problem_.features_ == ["a", "b", "c"]
    assert_array_equal(svm.coef_, fit([[[1, 1, 0], [0, 0, 1]], [], [[0, 1, 1], [0, 0, 0], [1, 0, 0]]], Y).coef_)


@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist])
def test_vectors_beside_strings_give_the_model_of_one_matrix(form, tmp_path):
    X, Y = tagging_data()
    mixed = [[{"odd": t % 2 == 1, "v": form(row)} for t, row in enumerate(x)] for x in X]
    whole = [np.column_stack([x, np.arange(len(x)) % 2]) for x in X]
    fit(mixed, Y, C=0.1, tol=1e-8).save(tmp_path / "model.mgv")
    svm = load(tmp_path / "model.mgv")
    assert svm.problem_.features_ == [*(f"v[{index}]" for index in range(X[0].shape[1])), "odd"]
    assert_allclose(svm.coef_, fit(whole, Y, C=0.1, tol=1e-8).coef_, atol=1e-3)
    assert svm.predict(mixed) == svm.predict(whole)
    with pytest.raises(InputError, match="the vector 'v' has 1 numbers, but the model's has"):
        svm.predict([[{"v": np.ones(1)}]])


def test_a_token_may_lack_a_vector_and_a_list_may_hold_one():
    inputs = as_sequences([[["a"], ["b", np.array([2.0, 3.0])], ["a"]]])
    assert inputs.vocabulary.names == ["a", "b", "vector[0]", "vector[1]"]
    assert inputs.matrix.toarray().tolist() == [[1, 0, 0, 0], [0, 1, 2, 3], [1, 0, 0, 0]]


def test_the_cut_off_counts_uses_and_spares_vectors():
    X = [[{"often": 1, "once": 5, "off": False, "v": [1, 0]}, {"often": 1, "off": False}]]
    assert fit(X, [[0, 1]], min_count=2).problem_.features_ == ["v[0]", "v[1]", "often"]


def test_unseen_features_are_ignored():
    svm = fit([[["a"], ["b"]]], [[0, 1]])
    plain = svm.predict_k_best([[["b"], [], ["a"]], [[]]], 3)
    assert svm.predict_k_best([[["new", "b"], ["new"], {"a": 1, "v": [1.0]}], [{}]], 3) == plain
    assert svm.predict_k_best([[[]]], 3) == plain[1:]
    assert (svm.predict([[]]), svm.predict([])) == ([[]], [])


def test_each_fold_has_its_own_vocabulary():
    random = np.random.default_rng(0)
    Y = random.integers(2, size=(12, 3)).tolist()
    X = [[[f"{label}{random.integers(7)}"] for label in y] for y in Y]
    svm, folds = StructuredSVM(Chain(min_count=3), tol=1e-7, random_state=0), [(range(6), range(6, 12))]
    assert_allclose(tune(svm, X, Y, [1], cv=folds).scores[0], cross_val_score(svm, X, Y, cv=folds))


def test_a_warm_start_keeps_the_old_features_and_adds_new_ones():
    svm = fit([[["a"], ["b"]]], [["x", "y"]])
    old = svm.coef_.reshape(-1, 2)
    before = copy.copy(svm)
    svm.set_params(warm_start=True).fit([[["c"], ["b"]]], [["w", "y"]])
    assert (svm.problem_.features_, svm.problem_.labels_) == (["a", "b", "c"], ["w", "x", "y"])
    carried = carried_over(before, svm.problem_, svm.coef_.size).reshape(-1, 3)
    assert_array_equal(carried[[0, 1, 3, 4, 5, 7, 8], 1:], old)
    with pytest.raises(InputError, match="being continued has string features"):
        svm.fit([np.eye(3)], [["w", "x", "y"]])


NESTED = {}
NESTED["self"] = NESTED


@pytest.mark.parametrize(
    ("token", "message"),
    [
        ("cat", "found the bare string 'cat'"),
        (3, "found 3; expected a dict, list or set"),
        (["a", 1.5], "found 1.5 in a list of features"),
        ({"a": 1j}, "the feature 'a' is 1j"),
        ({1: "a"}, "must be a string, not 1"),
        ({"a": {"b": np.nan}}, "feature 'a:b' is nan"),
        ({"v": [1, np.inf]}, r"feature 'v\[1\]' is inf"),
        ({"v": [1, "a"]}, "must hold numbers only"),
        ({"v": np.ones(3)}, r"shape \(3,\); expected 2 numbers"),
        ({"w": np.ones((1, 2))}, "expected one dimension"),
        (["a", np.ones(2), np.ones(2)], "two vectors named"),
        (NESTED, "deeper than the limit"),
    ],
)
def test_a_bad_token_is_refused_with_its_place(token, message):
    with pytest.raises(InputError, match=f"sequence 1, token 0: .*{message}"):
        fit([[{"v": np.ones(2)}], [token]], [[0], [1]])


@pytest.mark.parametrize(
    ("X", "params", "message"),
    [
        (["ab"], {}, "sequence 0 is 'ab'; expected a list of tokens"),
        (["ab"], {"template": "default"}, "sequence 0 is 'ab'; expected a list of tokens"),
        ([{"a": 1, "b": 1}], {}, "expected a list of tokens"),
        ([[["a"], ["b"]]], {"min_count": 2}, "no feature occurs 2 times"),
        ([[["a"], ["b"]]], {"min_count": 0}, "min_count must be a positive integer"),
        ([np.eye(2)], {"min_count": 2}, "are for strings"),
        ([[{}, {}]], {}, "no features"),
    ],
)
def test_data_that_gives_no_usable_features_is_refused(X, params, message):
    with pytest.raises(InputError, match=message):
        fit(X, [[0, 1]], **params)


def test_a_model_of_numbers_refuses_strings():
    with pytest.raises(InputError, match="was trained on numbers"):
        fit([np.eye(2)], [[0, 1]]).predict([[["a", "b"]]])


def test_features_of_another_kind_than_the_models_get_a_warning():
    svm = fit([[{"word": "a"}, {"word": "b"}]], [[0, 1]])
    with pytest.warns(UserWarning, match="X has no feature that the model knows; the model's are such as 'word:b'"):
        svm.predict([[[f"word={letter}"] for letter in "abcdefghij"]])
