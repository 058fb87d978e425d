"""The conversions of C in docs/method.md, each against the other side's own solver."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import make_classification
from sklearn.svm import LinearSVC

from margrave import StructuredSVM
from margrave.structures import Binary, Multiclass

from catalogue import CASES


@pytest.mark.parametrize("rescaling", ["margin", "slack"])
def test_the_textbook_form_has_the_same_minimiser_at_twice_the_c(rescaling):
    case = CASES["chain-costs-sparse"]
    svm = case.fit(C=0.1, rescaling=rescaling, tol=1e-8)
    optimum, w = case.enumerated.solve(0.2, rescaling, regulariser=1.0)
    assert_allclose(svm.coef_, w, atol=5e-4)
    assert 2 * svm.report_.primal == pytest.approx(optimum, rel=1e-6)
    assert not np.allclose(svm.coef_, case.enumerated.solve(0.1, rescaling, regulariser=1.0)[1], atol=5e-3)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("rescaling", ["margin", "slack"])
def test_the_binary_svm_has_twice_the_weights_at_four_times_the_c(rescaling, intercept):
    X, Y = make_classification(80, 6, flip_y=0.1, random_state=0)
    ours = StructuredSVM(Binary(intercept=intercept), C=0.05, rescaling=rescaling, tol=1e-9, random_state=0).fit(X, Y)
    theirs = LinearSVC(C=0.2, loss="hinge", fit_intercept=intercept, tol=1e-9, max_iter=10**6, random_state=0).fit(X, Y)
    assert_allclose(2 * ours.coef_, np.append(theirs.coef_, theirs.intercept_ if intercept else []), atol=5e-4)


def test_crammer_and_singer_has_the_same_weights_at_the_same_c():
    X, Y = make_classification(90, 6, n_informative=4, n_classes=3, random_state=0)
    ours = StructuredSVM(Multiclass(intercept=False), C=0.1, tol=1e-9, random_state=0).fit(X, Y)
    theirs = LinearSVC(
        C=0.1, multi_class="crammer_singer", fit_intercept=False, tol=1e-8, max_iter=10**6, random_state=0
    ).fit(X, Y)
    assert_allclose(ours.coef_.reshape(6, 3), theirs.coef_.T, atol=5e-4)
