"""Structure × solver × rescaling × variant, each against the fully enumerated QP."""

import numpy as np
import pytest

from margrave import InputError
from margrave.solvers.registry import SOLVERS

from catalogue import CASES
from reference import assert_brackets

C, TOL = 0.7, 1e-5
VARIANTS = ["plain", "weighted-signs", "weighted-signs-squared"]


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("rescaling", ["margin", "slack"])
@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_reaches_the_optimum_of_the_enumerated_qp(case, solver, rescaling, variant):
    weights = np.resize([2.5, 1, 0, 0.3], len(case.Y)) if "weighted" in variant else np.ones(len(case.Y))
    signs = np.resize([1.0, 1.0, 0.0, -1.0], case.enumerated.size) if "signs" in variant else None
    if signs is not None and case.signs is not None:
        signs = np.where(case.signs, case.signs, signs)
    squared = "squared" in variant
    params = {"C": C, "tol": TOL, "solver": solver, "rescaling": rescaling, "signs": signs, "squared_slacks": squared}
    if squared and solver == "1-slack":
        with pytest.raises(InputError, match="1-slack solver cannot take squared slacks"):
            case.fit(weights, **params)
        return

    svm = case.fit(weights, **params)
    optimum, w = case.enumerated.solve(C, rescaling, weights, squared, case.signs if signs is None else signs)
    report = svm.report_
    assert report.certified
    assert report.gap <= TOL
    assert_brackets(report, optimum)
    assert report.primal == pytest.approx(case.enumerated.primal(svm.coef_, C, rescaling, weights, squared), rel=1e-9)
    # The objective is 1-strongly convex, so the gap also bounds the distance to the minimiser.
    assert np.sum((svm.coef_ - w) ** 2) <= 2.1 * TOL * optimum
    if signs is not None:
        assert np.all(svm.coef_ * signs >= 0)
        assert optimum > 1.001 * case.enumerated.solve(C, rescaling, weights, squared)[0]
