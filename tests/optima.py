"""Holding a fit to the optimum of the fully enumerated QP, under any regulariser."""

import numpy as np
import pytest

from reference import assert_brackets, knowledge

C, TOL = 0.7, 1e-5
NAMES = ("prior", "fixed", "l1_ratio", "signs")


def assert_optimal(case, solver, rescaling, names, squared=False):
    """Fit with the named settings, and return how far the fit's weights and the QP's are from the prior."""
    known = knowledge(case, names)
    svm = case.fit(C=C, tol=TOL, solver=solver, rescaling=rescaling, squared_slacks=squared, **known)
    optimum, w = case.enumerated.solve(C, rescaling, squared=squared, **{"signs": case.signs} | known)
    prior, ratio = known.get("prior", 0.0) * np.ones(len(w)), known.get("l1_ratio", 0.0)
    assert svm.report_.certified
    assert_brackets(svm.report_, optimum)
    primal = case.enumerated.primal(svm.coef_, C, rescaling, 1.0, squared, prior, ratio)
    assert svm.report_.primal == pytest.approx(primal, rel=1e-9)
    assert (1 - ratio) * np.sum((svm.coef_ - w) ** 2) <= 2.1 * TOL * optimum
    assert np.array_equal(svm.coef_[known.get("fixed", [])], prior[known.get("fixed", [])])
    assert np.all(svm.coef_ * known.get("signs", 0) >= 0)
    return svm.coef_ - prior, w - prior
