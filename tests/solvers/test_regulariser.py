"""`prior`, `fixed`, `l1_ratio` and `signs`, alone and together, against the fully enumerated QP."""

from itertools import combinations

import numpy as np
import pytest

from margrave.solvers.registry import SOLVERS

from catalogue import CASES
from optima import NAMES, TOL, C, assert_optimal
from reference import assert_brackets, knowledge

MIXES = ["+".join(names) for count in range(1, 5) for names in combinations(NAMES, count)]


@pytest.mark.parametrize("rescaling", ["margin", "slack"])
@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("mix", MIXES)
@pytest.mark.parametrize("name", ["multiclass", "chain"])
def test_every_mix_reaches_the_optimum(name, mix, solver, rescaling):
    assert_optimal(CASES[name], solver, rescaling, mix.split("+"))


@pytest.mark.parametrize("rescaling", ["margin", "slack"])
@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_all_together_reach_the_optimum_of_every_structure(case, solver, rescaling):
    assert_optimal(case, solver, rescaling, NAMES)


@pytest.mark.parametrize("solver", ["dual", "n-slack"])
@pytest.mark.parametrize("mix", ["prior", "l1_ratio", "+".join(NAMES)])
def test_squared_slacks_reach_the_optimum(mix, solver):
    assert_optimal(CASES["chain"], solver, "margin", mix.split("+"), squared=True)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("mix", ["l1_ratio", "prior+l1_ratio"])
def test_the_l1_term_leaves_weights_exactly_at_their_prior(mix, solver):
    change, best = assert_optimal(CASES["chain"], solver, "margin", mix.split("+"))
    assert np.count_nonzero(change == 0) >= 0.75 * np.count_nonzero(np.abs(best) < 1e-7) > 0


@pytest.mark.parametrize("second", SOLVERS)
@pytest.mark.parametrize("first", SOLVERS)
def test_saved_cuts_serve_under_any_other_regulariser(first, second):
    case = CASES["chain"]
    svm = case.fit(C=C, tol=TOL, solver=first, warm_start=True)
    for names in (NAMES, ["prior"], ["l1_ratio", "signs"], []):
        known = knowledge(case, names)
        svm.set_params(solver=second, **{"prior": None, "fixed": None, "signs": None, "l1_ratio": 0.0} | known)
        assert svm.fit(case.X, case.Y).report_.certified
        assert_brackets(svm.report_, case.enumerated.solve(C, "margin", **known)[0])
