"""Slack rescaling is as exact for costs of any size as for costs of 1."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from margrave.structures import Chain

import parts_cases
from catalogue import COSTS, chain
from hard_cases import enumerated, trial_weights
from internals import fitted_to, oracle_of

each_scale = pytest.mark.parametrize("scale", [1e-13, 1e-9, 1e9])


def assert_exact(fitted, X, Y, table, scale):
    oracle = oracle_of(fitted, X, Y, "slack")
    for w in trial_weights(table, 60):
        cuts = oracle.cuts(np.arange(len(Y)), w)
        assert_allclose([cuts.values / scale, cuts.bounds / scale], [table.bounds(w, "slack")] * 2, atol=1e-8)


@each_scale
@pytest.mark.parametrize("name", ["decode", "hypergraph"])
def test_the_costs_of_parts(name, scale, monkeypatch):
    case = enumerated(name)
    for costs in ("FALSE_COSTS", "MISS_COSTS"):
        monkeypatch.setattr(parts_cases, costs, scale * getattr(parts_cases, costs))
    assert_exact(*case, scale)


@each_scale
def test_a_loss_of_counts(scale, monkeypatch):
    case, f1 = enumerated("count-loss"), parts_cases.BracketingByF1.count_loss
    monkeypatch.setattr(parts_cases.BracketingByF1, "count_loss", lambda *arguments: scale * f1(*arguments))
    assert_exact(*case, scale)


@each_scale
def test_the_costs_of_a_chain(scale):
    case = chain(costs=COSTS)
    assert_exact(fitted_to(Chain(costs=scale * COSTS), case.X, case.Y), case.X, case.Y, case.enumerated, scale)
