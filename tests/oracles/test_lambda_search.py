"""Slack rescaling through the margin decoder alone."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning

from margrave import Problem
from margrave.plain import over_lambda
from margrave.plain.answers import Example
from margrave.solvers.registry import SOLVERS

from catalogue import own
from internals import oracle_of
from reference import assert_brackets
from toy_problems import ByDecoders


class Points(Problem):
    """x lists the outputs as rows (loss, feature), the true one first."""

    def joint_feature(self, x, y):
        return [y[1]]

    def loss(self, y_true, y):
        return y[0]

    def argmax(self, x, w):
        return max(x, key=lambda y: y[1] * w[0])

    def loss_augmented_argmax(self, x, y_true, w):
        return max(x, key=lambda y: y[0] + y[1] * w[0])


def search(points):
    x = [(0.0, 0.0), *points]
    return over_lambda.OverLambda()({0: Example(Points(), x, x[0], None)}, np.ones(1))[0]


@given(st.integers(0, 10**6), st.integers(0, 12), st.sampled_from([1e-3, 1, 1e3]), st.sampled_from([0, 0.1, 1, 100]))
def test_the_true_maximum_lies_between_the_cut_found_and_the_bound(seed, count, losses, scores):
    random = np.random.default_rng(seed)
    points = list(zip(losses * random.uniform(0.01, 5, count), scores * random.normal(-0.5, 1, count), strict=True))
    exact = max([0.0] + [loss * (1 + score) for loss, score in points])
    output, value, bound = search(points)
    assert value == pytest.approx(output.loss * (1 + output.features.dot(np.ones(1))))
    assert value <= exact <= bound * (1 + 1e-9) + 1e-12
    assert bound < np.inf


def test_a_maximiser_inside_the_hull_is_missed_but_bounded():
    # The hull runs from (d, h) = (0, 1) to (4, 0), and d·h peaks on it at (2, ½).
    _, value, bound = search([(2.0, -0.51), (4.0, -1.0)])
    assert (value, bound) == pytest.approx((0.0, 1.0))


@pytest.mark.parametrize("solver", SOLVERS)
def test_margin_rescaling_is_certified_with_the_two_decoders(solver):
    case = own(ByDecoders())
    report = case.fit(solver=solver, tol=1e-5).report_
    assert report.certified
    assert_brackets(report, case.enumerated.solve(1.0, "margin")[0])


@pytest.mark.parametrize("solver", SOLVERS)
def test_an_open_gap_stalls_with_a_true_bound_and_no_certificate(solver):
    case = own(ByDecoders())
    with pytest.warns(ConvergenceWarning, match="no violated cut can be found"):
        svm = case.fit(solver=solver, rescaling="slack", tol=1e-4)
    assert (svm.report_.stop_reason, svm.report_.certified) == ("stalled", False)
    assert_brackets(svm.report_, case.enumerated.solve(1.0, "slack")[0])
    assert svm.report_.primal >= case.enumerated.primal(svm.coef_, 1.0, "slack")
    assert np.all(svm.losses_and_bounds(case.X, case.Y)[1] >= case.enumerated.bounds(svm.coef_, "slack") - 1e-9)


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_gap_that_the_bound_closes_is_certified(solver):
    case = own(ByDecoders())
    report = case.fit(solver=solver, rescaling="slack", C=0.01).report_
    assert report.certified
    assert_brackets(report, case.enumerated.solve(0.01, "slack")[0])


@pytest.mark.parametrize("C", [0.01, 1.0])
def test_slopes_that_are_rounded_for_many_weights_give_true_bounds(C, monkeypatch):
    monkeypatch.setattr(over_lambda, "_FEW_WEIGHTS", 0)
    case = own(ByDecoders())
    oracle = oracle_of(case.problem, case.X, case.Y, "slack")
    for w in C * np.random.default_rng(0).normal(size=(50, 6)) * [1, 1, 0, 1, 1, 1]:
        cuts, truths = oracle.cuts(np.arange(len(case.Y)), w), case.enumerated.bounds(w, "slack")
        assert np.all(cuts.values <= truths + 1e-9)
        assert np.all(truths <= cuts.bounds + 1e-9)
        assert np.all(cuts.bounds <= 2 * truths + 0.5)


def test_a_gap_that_the_bound_keeps_open_is_not_blamed_on_the_features():
    with pytest.warns(
        ConvergenceWarning, match="pass limit.*comes from the oracle's upper bound.*PartsProblem"
    ) as said:
        own(ByDecoders()).fit(rescaling="slack", tol=0, max_passes=30)
    assert "Scale the features" not in str(said[0].message)
