"""The forms in which `prior`, `fixed` and `signs` are given, and what a model file keeps of them and of `l1_ratio`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from sklearn.base import clone

from margrave import InputError, StructuredSVM, load, structures, tune
from margrave.structures import Binary, Chain, Dependency, Multiclass

import saved_cases
from catalogue import CASES
from reference import assert_brackets

FLAT = CASES["multiclass"].X, CASES["multiclass"].Y
WORDS = [[["owl"], ["hunts"], ["mice"]], [["mice"], ["hide"]]], [["noun", "verb", "noun"], ["noun", "verb"]]
LATER = [[["grey"], ["mice"]], [["hide"], ["dries"]]], [["adjective", "noun"], ["noun", "verb"]]


def fit(problem, data, **params):
    return StructuredSVM(problem, random_state=0, **params).fit(*data)


def by_name(svm):
    tables = svm._model.structure.weight_tables(svm.coef_).items()
    return {
        (name, row, column): values[a, b]
        for name, (rows, columns, values) in tables
        for a, row in enumerate(rows)
        for b, column in enumerate(columns)
        if values[a, b]
    }


@pytest.mark.parametrize(
    ("prior", "fixed"),
    [
        ({"intercept": [[1, 0, -1]]}, "intercept"),
        ({"intercept": [1, 0, -1], "features": 0}, ["intercept"]),
        ({9: 1, -1: -1}, {"intercept": True}),
        (pd.Series([0] * 9 + [1, 0, -1]), {9: True, 10: True, 11: True, 0: False}),
        ([0] * 9 + [1, 0, -1], [0] * 9 + [1] * 3),
    ],
)
def test_blocks_indices_and_arrays_say_the_same_and_survive_the_file(prior, fixed, tmp_path):
    expected = fit(Multiclass(), FLAT, prior=np.r_[np.zeros(9), 1, 0, -1], fixed=np.arange(12) >= 9)
    fit(Multiclass(), FLAT, prior=prior, fixed=fixed).save(tmp_path / "model")
    assert expected.coef_[9:].tolist() == [1, 0, -1]
    assert_array_equal(load(tmp_path / "model").coef_, expected.coef_)
    assert_array_equal(load(tmp_path / "model").fit(*FLAT).coef_, expected.coef_)


def test_signs_in_a_series_with_names_are_read_by_position():
    signs = pd.Series(np.resize([1, -1, 0], 12), list("abcdefghijkl"))
    assert_array_equal(
        fit(Multiclass(), FLAT, signs=signs).coef_, fit(Multiclass(), FLAT, signs=signs.to_numpy()).coef_
    )


def test_signs_may_name_a_block():
    svm = fit(Chain(), WORDS, signs={"transitions": -1})
    assert svm.coef_[-4:].max() <= 0 < fit(Chain(), WORDS).coef_[-4:].max()


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"prior": np.zeros(9)}, r"prior has shape \(9,\), but there are 12 weights"),
        ({"prior": {0: np.nan}}, "prior must hold only finite numbers"),
        ({"prior": {12: 1}}, "prior names weight 12, but there are 12 weights"),
        ({"prior": {"bias": 1}}, r"names the block 'bias', but the blocks are \['features', 'intercept'\]"),
        ({"prior": {"intercept": [[1], [2], [3]]}}, r"has shape \(3, 1\) for the block 'intercept', whose shape is"),
        ({"prior": "old.mgv"}, r"give the model itself, as prior=margrave.load"),
        ({"prior": StructuredSVM(Multiclass())}, "prior is a StructuredSVM that is not fitted"),
        ({"fixed": [0, 5]}, r"to name weights by their indices, write \{index: True\}"),
        ({"fixed": {7: 1.0}}, "give the value that it is fixed at in prior"),
        ({"prior": pd.Series(1.0, list("abcdefghijkl"))}, "prior has names, but would be read by position"),
        ({"fixed": [0, 1]}, r"fixed has shape \(2,\), but there are 12 weights"),
        (
            {"prior": {3: -2}, "fixed": {3: True}, "signs": {3: 1}},
            "weight 3 is fixed at -2, but it must not be negative",
        ),
        *(({"l1_ratio": bad}, "l1_ratio must be at least 0 and below 1") for bad in (1, -0.1, np.nan, None)),
    ],
)
def test_a_bad_setting_is_refused(params, message):
    with pytest.raises(InputError, match=message):
        fit(Multiclass(), FLAT, **params)


def test_a_prior_model_must_be_another_estimator_for_the_same_task():
    svm = fit(Multiclass(), FLAT)
    with pytest.raises(InputError, match="cannot be continued as Chain"):
        fit(Chain(), WORDS, prior=svm)
    with pytest.raises(InputError, match="prior is the estimator that is being fitted"):
        svm.set_params(prior=svm).fit(*FLAT)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_a_prior_model_is_its_weights(case):
    before = case.fit(C=0.003)
    report = case.fit(C=0.7, prior=before).report_
    assert_brackets(report, case.enumerated.solve(0.7, "margin", signs=case.signs, prior=before.coef_)[0])


def test_a_prior_model_is_matched_by_name_and_keeps_what_the_data_lacks(tmp_path):
    before = fit(Chain(), WORDS)
    assert by_name(fit(Chain(), LATER, prior=before, C=1e-9, l1_ratio=0.5)) == by_name(before)
    later = fit(Chain(), LATER, prior=before, C=10, fixed="transitions")
    assert later.predict(LATER[0]) == LATER[1]
    for key, weight in by_name(before).items():
        assert (by_name(later).get(key) == weight) >= (key[0] == "transitions" or key[1] in ("owl", "hunts"))
    later.save(tmp_path / "model")
    for copy in (
        clone(later),
        load(tmp_path / "model"),
        clone(load(tmp_path / "model")),
        pickle.loads(pickle.dumps(later)),
    ):
        assert by_name(copy.fit(*LATER)) == by_name(later)
    assert tune(later, *LATER, Cs=[1, 10], cv=2).certified == (True, True)


def test_a_prior_model_with_its_two_classes_swapped_has_the_other_sign():
    X, Y = CASES["binary"].X, CASES["binary"].Y
    before = fit(Binary(), (X, Y))
    later = fit(Binary(labels=before.problem_.labels_[::-1]), (X, Y), prior=before, fixed=["features", "intercept"])
    assert_array_equal(later.coef_, -before.coef_)


def test_weights_of_a_prior_model_that_have_no_place_are_not_dropped_silently():
    data = saved_cases.SENTENCES, saved_cases.ARCS
    with pytest.warns(UserWarning, match="of the prior model's .* weights have no place in this model"):
        fit(Dependency(hash_bits=9), data, prior=fit(Dependency(hash_bits=8), data))


def test_a_template_line_that_has_changed_since_the_prior_model_gets_a_warning():
    data = saved_cases.WORDS, saved_cases.TAGS
    before = fit(Chain(template="U0:%x[0,0]\nB"), data)
    fit(Chain(template="U0:%x[0,0]\nU1:%x[1,0]\nB"), data, prior=before)
    with pytest.warns(UserWarning, match="the template's line 'U0:' is not the earlier model's"):
        fit(Chain(template="U0:%x[1,0]\nB"), data, prior=before)


@pytest.mark.parametrize("known", [{"fixed": {0: True, 1: True}}, {"signs": [-1, 1, 0, 0, 0, 0, 0, 0, 0, 0]}], ids=repr)
def test_a_setting_for_one_feature_stays_with_it_when_the_file_leaves_out_others(known, tmp_path):
    X, Y = [[[word]] for word in "abacc"], [[label] for label in "PQPPQ"]
    svm = fit(Chain(intercept=False), (X, Y), l1_ratio=0.3, tol=1e-8, warm_start=True, **known)
    svm.save(tmp_path / "model")
    loaded = load(tmp_path / "model").set_params(warm_start=True).fit(X[::-1], Y[::-1])
    assert loaded.report_.primal == pytest.approx(svm.report_.primal)


def test_a_prior_that_is_right_by_a_margin_is_the_optimum():
    svm = fit(Multiclass(intercept=False), (np.eye(3), [0, 1, 2]), prior=2 * np.eye(3).ravel())
    assert (svm.report_.certified, svm.report_.primal) == (True, 0)
    assert_array_equal(svm.coef_, 2 * np.eye(3).ravel())


@pytest.mark.parametrize(
    "name", ["chain-template", "chain-strings", "grammar", "dependency", "matching-words", "own-parts"]
)
def test_with_an_l1_term_the_file_leaves_out_unused_features_and_nothing_else_changes(name, tmp_path):
    case = saved_cases.RESUMED[name]
    svm = case.estimator(l1_ratio=0.5).fit(case.X, case.Y)
    svm.save(tmp_path / "model")
    loaded = load(tmp_path / "model", None if type(case.problem).__name__ in structures.__all__ else case.problem)
    whole = repr(svm._model.structure.state())
    assert "\\x00unused" in repr(loaded._model.structure.state())
    assert "\\x00unused" not in whole
    assert_array_equal(loaded.coef_, svm.coef_)
    assert by_name(loaded) == by_name(svm)
    assert_equal(loaded.predict(case.X), svm.predict(case.X))
    assert_allclose(loaded.losses_and_bounds(case.X, case.Y), svm.losses_and_bounds(case.X, case.Y), atol=1e-12)
    assert repr(loaded.set_params(warm_start=True).fit(case.X, case.Y)._model.structure.state()) == whole
