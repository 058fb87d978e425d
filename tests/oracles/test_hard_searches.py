"""The searches on inputs that are long enough for the search over λ alone not to settle them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from margrave import InputError, StructuredSVM
from margrave.oracles import trees
from margrave.structures import Dependency, Grammar

from hard_cases import MAKERS, enumerated, trial_weights
from internals import cramped, oracle_of
from reference import assert_brackets


def searches(name, rescaling):
    """The value found, the bound claimed and the truth, for each example and trial."""
    fitted, X, Y, table = enumerated(name)
    oracle, results = oracle_of(fitted, X, Y, rescaling), []
    for w in trial_weights(table):
        cuts = oracle.cuts(np.arange(len(X)), w)
        results.append([cuts.values, cuts.bounds, table.bounds(w, rescaling)])
    return np.hstack(results)


@pytest.mark.parametrize("rescaling", ["margin", "slack"])
@pytest.mark.parametrize("name", MAKERS)
def test_the_search_matches_enumeration(name, rescaling):
    values, bounds, truths = searches(name, rescaling)
    assert_allclose(values, truths, atol=1e-9)
    assert_allclose(bounds, truths, atol=1e-9)


@pytest.mark.parametrize("name", MAKERS)
def test_a_search_that_outgrows_its_budget_gives_a_true_bound(name):
    with cramped(enumerated(name)[0]):
        values, bounds, truths = searches(name, "slack")
    assert np.all(values <= truths + 1e-9)
    assert np.all(truths <= bounds + 1e-9)
    assert np.any(bounds > truths + 1e-6)


@pytest.mark.filterwarnings("ignore:Not certified")
def test_a_fit_with_a_bounded_search_reports_a_true_gap(monkeypatch):
    monkeypatch.setattr(trees, "MAX_DECODES", 1)
    _, X, Y, table = enumerated("crossing")
    svm = StructuredSVM(Dependency(projective=False, hash_bits=6), C=0.002, rescaling="slack", tol=1e-6, random_state=0)
    report = svm.fit(X, Y).report_
    assert (report.stop_reason, report.certified) == ("stalled", False)
    assert_brackets(report, table.solve(0.002, "slack")[0])
    assert report.primal >= table.primal(svm.coef_, 0.002, "slack")


def test_a_plain_method_never_passes_off_an_inexact_answer(monkeypatch):
    monkeypatch.setattr(trees, "MAX_DECODES", 1)
    (fitted, X, Y, table), refused = enumerated("crossing"), 0
    for w in trial_weights(table):
        try:
            y = fitted.slack_argmax(X[1], Y[1], w)
        except InputError:
            refused += 1
            continue
        margin = (fitted.joint_feature(X[1], Y[1]) - fitted.joint_feature(X[1], y)) @ w
        assert fitted.loss(Y[1], y) * (1 - margin) == pytest.approx(table.bounds(w, "slack")[1])
    assert 0 < refused < 300


@pytest.mark.parametrize("weight", [-1e308, np.nan])
def test_weights_whose_sums_overflow_are_refused(weight):
    fitted, X, _, table = enumerated("alignment")
    with pytest.raises(InputError, match="weights within"):
        fitted.argmax(X[0], np.full(table.size, weight))


def test_the_f1_of_long_sentences_is_certified_at_small_weights():
    random = np.random.default_rng(0)

    def tree(words):
        split = random.integers(1, max(words, 2))
        return "(t x)" if words == 1 else f"({random.choice(list('ABC'))} {tree(split)} {tree(words - split)})"

    Y = [tree(20) for _ in range(6)]
    svm = StructuredSVM(Grammar(loss_type="f1", span_features=False), C=1e-4, random_state=0)
    assert svm.fit(Y, Y).report_.certified
