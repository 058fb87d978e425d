"""Probabilities, against sums over every output, and their calibration, against data of known noise."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from serving_cases import saved, served, with_tying_weights
from sklearn.ensemble import BaggingClassifier
from sklearn.linear_model import LogisticRegression

from margrave import Constrained, InputError, Predictor, StructuredSVM, load
from margrave.calibration import Calibration
from margrave.light import marginals
from margrave.structures import Binary, Chain, Multiclass, Multilabel, Spans
from margrave.structures.spans import light

import span_cases
from catalogue import CASES
from internals import joint_features
from reference import dense
from saved_cases import Tags


def with_calibration(svm, *calibration):
    svm._model = replace(svm._model, calibration=Calibration(*calibration))
    return svm


def at_random_weights(case):
    svm = case.fit(C=1e-3, tol=0.9)
    svm.coef_ = np.random.default_rng(0).normal(size=len(svm.coef_))
    return svm


def each_distribution(case, svm, scale):
    for x in case.inputs:
        outputs = list(case.outputs(x))
        yield outputs, softmax(scale * np.array([dense(case.joint_feature(x, y)) @ svm.coef_ for y in outputs]))


@pytest.mark.parametrize("name", ["multiclass", "multiclass-costs-sparse", "taxonomy", "binary"])
def test_those_of_classes_are_a_softmax(name):
    svm = with_calibration(at_random_weights(case := CASES[name]), 0.7, 0.0)
    for found, (outputs, expected) in zip(svm.predict_proba(case.X), each_distribution(case, svm, 0.7), strict=True):
        assert_allclose(found[[svm.problem_.labels_.index(y) for y in outputs]], expected)


@pytest.mark.parametrize("name", ["chain", "chain-constrained", "chain-template", "chain-shared"])
def test_those_of_tokens_are_sums_over_all_labellings(name):
    svm = with_calibration(at_random_weights(case := CASES[name]), 0.7, 0.0)
    for found, (outputs, shares) in zip(svm.predict_proba(case.X), each_distribution(case, svm, 0.7), strict=True):
        having = [[[tag == label for label in svm.problem_.labels_] for tag in y] for y in outputs]
        assert_allclose(found.ravel(), shares @ np.reshape(having, (len(outputs), -1)), atol=1e-12)


def test_corrections_add_the_scores_of_neighbours_and_of_transitions():
    random = np.random.default_rng(0)
    tokens, out_of, corrections = (random.normal(size=shape) for shape in ((4, 3), (3, 3), (13, 3)))
    scores = marginals.ChainScores(tokens, np.zeros((4, 3)), np.array([0, 3, 3, 4]), out_of)
    found = scores.probabilities(Calibration(2.0, 0.0, corrections))
    for own, table in zip((tokens[:3], tokens[:0], tokens[3:]), found, strict=True):
        padded = np.pad(2 * (own - own.mean(axis=1, keepdims=True)), ((1, 1), (0, 0)))
        unary = 2 * own + np.hstack([padded[1:-1], padded[:-2], padded[2:]]) @ corrections[:9] + corrections[9]
        paths, steps = list(product(range(3), repeat=len(own))), 2 * out_of + corrections[10:]
        totals = [sum(unary[at, y[at]] + (at > 0) * steps[y[at - 1], y[at]] for at in range(len(y))) for y in paths]
        assert_allclose(table, np.tensordot(softmax(totals), np.eye(3)[np.array(paths, int)], 1))


def test_corrections_are_the_optimum_of_their_objective():
    """At the optimum, the gradient of the likelihood of the constants balances their prior."""
    random = np.random.default_rng(0)
    gold = random.choice(3, 600, p=[0.7, 0.2, 0.1])
    tokens = np.eye(3)[gold] + random.normal(size=(600, 3))
    scores = marginals.ChainScores(tokens, np.zeros((600, 3)), np.arange(0, 601, 6), random.normal(size=(3, 3)))
    calibration = scores.calibration(gold)
    excess = np.vstack(scores.probabilities(calibration)).sum(axis=0) - np.bincount(gold)
    assert_allclose(excess, -calibration.corrections[9] / marginals._SPREAD_OF_CONSTANTS**2, atol=0.02)


@pytest.mark.parametrize("least", [1e-300, 0.02])
def test_those_of_spans_are_sums_over_all_sets_of_spans(least, monkeypatch):
    """The text is longer than the spans that are listed, and one of its phrases is longer still."""
    monkeypatch.setattr(light, "LEAST_PROBABILITY", least)
    x = list("abcabcab")
    svm = StructuredSVM(Spans(), C=1e-3, tol=0.9).fit([x], [[(1, 7, "x")]])
    svm.coef_ = np.random.default_rng(1).normal(size=len(svm.coef_)) * 0.3
    X = [x[:2], [], x]
    for words, found in zip(X, with_calibration(svm, 0.7, -1.5).predict_proba(X), strict=True):
        outputs, expected = list(span_cases.span_sets(len(words), "x")), {}
        scores = joint_features(svm.problem_, words, outputs) @ svm.coef_ if words else np.zeros(1)
        for y, share in zip(outputs, softmax(0.7 * scores - 1.5 * np.array(list(map(len, outputs)))), strict=True):
            expected |= {span: expected.get(span, 0.0) + share for span in y}
        assert found == pytest.approx({span: share for span, share in expected.items() if share >= least})


@pytest.mark.parametrize("name", ["spans-costs-vectors", "spans-f1"])
def test_those_of_spans_with_several_labels_are_such_sums_too(name, monkeypatch):
    monkeypatch.setattr(light, "LEAST_PROBABILITY", 1e-300)
    svm = with_calibration(at_random_weights(case := CASES[name]), 0.7, 0.0)
    for found, (outputs, shares) in zip(svm.predict_proba(case.X), each_distribution(case, svm, 0.7), strict=True):
        spans = {span for y in outputs for span in y}
        assert found == pytest.approx({span: shares @ [span in y for y in outputs] for span in spans})


@pytest.mark.parametrize("name", ["parts-hypergraph-strings", "parts-hypergraph-dense"])
def test_those_of_parts_are_sums_over_all_derivations(name):
    svm = with_calibration(at_random_weights(case := CASES[name]), 0.7, 0.0)
    each = zip(case.X, svm.predict_proba(case.X), each_distribution(case, svm, 0.7), strict=True)
    for x, found, (outputs, shares) in each:
        if "dense" in name:  # A set of spans has a derivation for each whole binary tree that holds it.
            trees = [y for y in outputs if len(y) == len(x) - 1]
            shares = shares * [sum(y <= tree for tree in trees) for y in outputs]
        search = (structure := svm._model.structure).search(structure.check_inputs([x]))
        counts = [np.bincount(search.parts_of(0, y)[0], minlength=search.numberings[0].size) for y in outputs]
        assert_allclose(
            np.concatenate([own.ravel() for own in found.values()]), shares @ counts / shares.sum(), atol=1e-12
        )


def test_the_noise_of_the_parts_of_a_hypergraph_is_found():
    random = np.random.default_rng(0)
    Y = [[["O", "B-x", "I-x"][tag] for tag in random.integers(3, size=4)] for _ in range(400)]
    X = [[tag if random.random() < 0.7 else random.choice(["O", "B-x", "I-x"]) for tag in y] for y in Y]
    svm = StructuredSVM(Tags(), random_state=0).fit(X[:200], Y[:200]).calibrate(X[200:], Y[200:])
    surest = np.concatenate([own["tag"].max(axis=1) for own in svm.predict_proba(X[200:])])
    assert surest.mean() == pytest.approx(0.8, abs=0.04)  # A word is its own tag with this probability.


def test_two_classes_are_calibrated_as_by_logistic_regression_on_their_scores():
    random = np.random.default_rng(0)
    Y = random.random(4000) < 0.2
    X = Y[:, None] * 1.5 + random.normal(size=(4000, 2))
    svm = StructuredSVM(Binary(), random_state=0).fit(X[:500], Y[:500]).calibrate(X[500:], Y[500:])
    scores = svm.decision_function(X)[:, None]
    expected = LogisticRegression(C=1e9).fit(scores[500:], Y[500:]).predict_proba(scores)
    assert_allclose(svm.predict_proba(X), expected, atol=2e-3)


def test_label_sets_are_calibrated_as_by_one_logistic_regression_on_all_their_scores():
    random = np.random.default_rng(0)
    Y = (random.random((2000, 3)) < 0.2).astype(int)
    X = 2 * Y + random.normal(size=Y.shape)
    svm = StructuredSVM(Multilabel(), random_state=0).fit(X[:500], Y[:500]).calibrate(X[500:], Y[500:])
    scores = svm.decision_function(X[500:]).reshape(-1, 1)
    expected = LogisticRegression(C=1e9).fit(scores, Y[500:].ravel()).predict_proba(scores)[:, 1]
    assert_allclose(svm.predict_proba(X[500:]).ravel(), expected, atol=2e-3)


@pytest.mark.parametrize("size", [1e-4, 1.0, 1e4])
def test_the_noise_of_classes_is_found_whatever_the_size_of_the_scores(size):
    random = np.random.default_rng(0)
    seen = random.integers(4, size=3000)
    Y = np.where(random.random(3000) < 0.6, seen, random.integers(4, size=3000))
    svm = StructuredSVM(Multiclass(), C=10).fit(np.eye(4), range(4))
    svm.coef_ = size * svm.coef_
    assert_allclose(np.diag(svm.calibrate(np.eye(4)[seen], Y).predict_proba(np.eye(4))), 0.7, atol=0.03)


def test_calibrated_spans_are_as_many_as_the_true_ones():
    _, X, Y = served("spans-texts")
    found = with_tying_weights("spans-texts", 0).calibrate(X, Y).predict_proba(X)
    assert sum(sum(own.values()) for own in found) == pytest.approx(sum(map(len, Y)), rel=0.1)


def test_held_out_data_with_no_mistake_leaves_some_doubt():
    svm = StructuredSVM(Multiclass(), C=10).fit(np.eye(3), ["a", "b", "c"]).calibrate(np.eye(3), ["a", "b", "c"])
    assert 0.9 < svm.predict_proba(np.eye(3))[0, 0] < 0.9999


def test_calibrating_changes_no_prediction_is_saved_and_lasts_until_the_next_fit():
    problem, X, Y = served("chain-scheme")
    svm = StructuredSVM(problem, random_state=0).fit(X[:20], Y[:20])
    before = svm.predict(X)
    loaded = load(saved(svm.calibrate(X[20:], Y[20:])))
    assert svm.predict(X) == before == loaded.predict(X)
    assert_array_equal(np.vstack(loaded.predict_proba(X)), np.vstack(svm.predict_proba(X)))
    for uncalibrated in (svm.fit(X, Y), Predictor(saved(svm))):
        with pytest.raises(InputError, match=r"no probabilities yet.*calibrate\(X, Y\)"):
            uncalibrated.predict_proba(X)


def test_unknown_new_and_forbidden_true_labels_do_not_stop_calibration():
    svm = with_tying_weights("chain-scheme", 0)
    with pytest.warns(UserWarning, match="1 of the 8 true labels, such as 'B-z'"):
        svm.calibrate([["a", "b"]] * 4, [["O", None], ["B-z", "O"], ["I-x", "O"], ["B-x", "I-x"]])
    (found,) = svm.predict_proba([Constrained(["a", "b"], {0: "O"})])
    assert_allclose(found.sum(axis=1), 1.0)
    assert_allclose([found[0, 0], found[1, svm.problem_.labels_.index("I-x")]], [1.0, 0.0])
    with pytest.raises(InputError, match="none of the model's labels"):
        svm.calibrate([["a"]], [["B-z"]])


def test_huge_scores_under_constraints_give_probabilities_and_not_nan():
    svm = StructuredSVM(Chain(scheme="bio"), C=10).fit([np.eye(3)], [["O", "B-x", "I-x"]])
    (found,) = with_calibration(svm, 1.0, 0.0).predict_proba([1e6 * np.eye(3)[[0, 2, 0, 2]]])
    assert_allclose(found.sum(axis=1), 1.0)


@pytest.mark.parametrize("name", ["parts-decode-strings", "alignment", "own-outputs"])
def test_a_structure_with_no_probabilities_says_so(name):
    with pytest.raises(InputError, match="gives no probabilities"):
        (case := CASES[name]).fit(C=1e-3, tol=0.9).calibrate(case.X, case.Y)


def test_scikit_learn_finds_predict_proba_only_once_it_works():
    X, y = np.arange(20.0)[:, None], np.arange(20) // 10
    assert not hasattr(svm := StructuredSVM(Binary()), "predict_proba")
    assert BaggingClassifier(svm, n_estimators=2, random_state=0).fit(X, y).predict(X[[0, -1]]).tolist() == [0, 1]
    assert not hasattr(svm.fit(X, y), "predict_proba")
    assert hasattr(svm.calibrate(X, y), "predict_proba")


@pytest.mark.parametrize("seed", range(5))
def test_marginals_heed_forbidden_transitions_at_huge_scores(seed):
    tokens, out_of = 1000 * np.random.default_rng(seed).normal(size=(4, 3)), np.where(np.eye(3), -np.inf, 0.0)
    every = np.array(list(product(range(3), repeat=4)))
    shares = softmax(tokens[range(4), every].sum(axis=1) + out_of[every[:, :-1], every[:, 1:]].sum(axis=1))
    scores = marginals.ChainScores(tokens, np.zeros((4, 3)), np.array([0, 4]), out_of)
    assert_allclose(
        scores.probabilities(Calibration(1.0, 0.0))[0], np.tensordot(shares, np.eye(3)[every], 1), atol=1e-9
    )


@pytest.mark.parametrize(
    ("problem", "Y", "unannotated", "message"),
    [
        (Chain(template="default"), [["O", "B-x"]], [["O", "O"]], "the only label of the model's .* is 'O'"),
        (Spans(), [[(1, 2, "x")]], [[]], "no example has a span"),
    ],
)
def test_calibrating_on_unannotated_examples_is_refused(problem, Y, unannotated, message):
    with pytest.raises(InputError, match=message):
        StructuredSVM(problem).fit([["a", "b"]], Y).calibrate([["a", "b"]], unannotated)
