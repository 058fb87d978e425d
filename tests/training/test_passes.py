"""Passes at the mean of the weights, which data with many examples gets, and their sharing among threads."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.datasets import make_classification

from margrave import StructuredSVM
from margrave.solvers import momentum
from margrave.solvers.registry import SOLVERS
from margrave.structures import Multiclass
from margrave.training import asking

from reference import Enumerated, assert_brackets

X, Y = make_classification(1200, 6, n_informative=4, n_classes=3, random_state=0)


def fit(**params):
    return StructuredSVM(Multiclass(intercept=False), C=0.1, tol=1e-4, random_state=0, **params).fit(X, Y)


def test_every_pass_after_the_third_gives_a_primal_and_the_last_is_the_optimum_of_the_enumerated_qp():
    enumerated = Enumerated.of(lambda x, y: np.outer(x, np.eye(3)[y]), lambda a, b: a != b, lambda _: range(3), X, Y)
    svm = fit()
    primals = [step.primal for step in svm.report_.history]
    assert primals[2] == np.inf > primals[3] > primals[4]
    assert svm.report_.certified
    assert_brackets(svm.report_, enumerated.solve(0.1, "margin")[0])
    assert svm.report_.primal == pytest.approx(enumerated.primal(svm.coef_, 0.1, "margin"), rel=1e-9)


@pytest.mark.parametrize("seconds", [1e-12, 1e9], ids=["every batch is split", "none is"])
def test_the_weights_do_not_depend_on_how_the_work_is_shared_out(seconds, monkeypatch):
    monkeypatch.setattr(momentum, "_RUN", 5)
    monkeypatch.setattr(asking, "_LEAST_SHARE_SECONDS", seconds)
    monkeypatch.setattr(asking, "_FINE_SHARE_SECONDS", seconds)
    assert_array_equal([fit(n_jobs=2).coef_, fit(n_jobs=5).coef_], [fit().coef_] * 2)


@pytest.mark.filterwarnings("ignore:Not certified")
@pytest.mark.parametrize("solver", SOLVERS)
def test_no_solver_disturbs_the_weights_at_which_other_threads_are_searching(solver):
    wide = sparse.csr_array(np.maximum(np.random.default_rng(0).normal(-0.5, size=(6000, 300)), 0))
    params = {"solver": solver, "max_passes": 5, "tol": 0, "random_state": 0}
    one, four = (StructuredSVM(Multiclass(), n_jobs=jobs, **params).fit(wide, np.arange(6000) % 9) for jobs in (1, 4))
    assert [step.primal for step in four.report_.history] == [step.primal for step in one.report_.history]
    assert_array_equal(four.coef_, one.coef_)
