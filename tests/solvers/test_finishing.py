"""The interior-point method that ends a fit with few weights, against a general QP solver."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_breast_cancer, make_classification

from margrave import StructuredSVM
from margrave.solvers import interior_point
from margrave.structures import Binary, Multiclass

from reference import Enumerated, assert_brackets

X, Y = make_classification(120, 5, n_informative=4, n_redundant=0, n_classes=3, random_state=0)
X = X * [1000, 1, 0.01, 30, 1] + [0, 0, 0, 500, 0]
ENUMERATED = Enumerated.of(lambda x, y: np.outer(x, np.eye(3)[y]), lambda a, b: a != b, lambda _: range(3), X, Y)


def fit(sample_weight=None, **params):
    return StructuredSVM(Multiclass(intercept=False), tol=1e-5, max_passes=60, random_state=0, **params).fit(
        X, Y, sample_weight
    )


@pytest.mark.parametrize("solver", ["dual", "n-slack"])
@pytest.mark.parametrize("squared", [False, True])
@pytest.mark.parametrize("prior", [None, np.linspace(-0.01, 0.01, 15)], ids=["no prior", "prior"])
def test_badly_scaled_features_reach_the_optimum_of_the_enumerated_qp(solver, squared, prior):
    weights = np.resize([2.5, 1, 0, 0.3], len(Y))
    report = fit(weights, solver=solver, squared_slacks=squared, prior=prior).report_
    assert report.certified
    assert_brackets(report, ENUMERATED.solve(1.0, "margin", weights, squared, prior=0.0 if prior is None else prior)[0])


def test_the_unscaled_breast_cancer_data_is_certified_with_the_same_weights_on_any_threads():
    one, two = (
        StructuredSVM(Binary(), n_jobs=jobs, random_state=0).fit(*load_breast_cancer(return_X_y=True))
        for jobs in (1, 2)
    )
    assert one.report_.certified
    assert one.report_.passes < 30
    assert_array_equal(one.coef_, two.coef_)


@pytest.mark.filterwarnings("ignore:Not certified")
def test_a_wrong_answer_of_the_method_cannot_make_the_dual_false(monkeypatch):
    calls = []

    def wrong(programme, _):
        calls.append(programme)
        return np.zeros(programme.normals.shape[1]), 50.0 * programme.offsets

    monkeypatch.setattr(interior_point, "solve", wrong)
    report = fit().report_
    assert calls
    assert report.dual <= ENUMERATED.solve(1.0, "margin")[0] <= report.primal
