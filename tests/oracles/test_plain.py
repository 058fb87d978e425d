import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from margrave import InputError, StructuredSVM
from margrave.solvers.registry import SOLVERS

from catalogue import own
from internals import oracle_of
from reference import assert_brackets
from toy_problems import ByDecoders, ByOutputs, tagging_data


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_heuristic_oracle_trains_without_a_certificate(solver):
    class Declared(ByDecoders):
        heuristic = True

    case = own(Declared())
    report = case.fit(solver=solver).report_
    assert (report.stop_reason, report.certified) == ("converged", False)
    assert "heuristic" in report.message
    assert_brackets(report, case.enumerated.solve(1.0, "margin")[0])


@pytest.mark.parametrize("rescaling", ["margin", "slack"])
def test_an_output_below_the_truth_on_one_example_costs_the_certificate(rescaling):
    X, Y = tagging_data(count=40)
    X[7] = 20 * np.eye(3)[list(Y[7]), :2]

    class WrongOnce(ByDecoders):
        def loss_augmented_argmax(self, x, y_true, w):
            return self.argmax(x, -w) if x is X[7] else super().loss_augmented_argmax(x, y_true, w)

    with pytest.warns(ConvergenceWarning, match="on example 7"):
        svm = StructuredSVM(WrongOnce(), rescaling=rescaling, random_state=0).fit(X, Y)
    assert not svm.report_.certified


@pytest.mark.parametrize(
    "form",
    [list, np.float32, sparse.csr_array, sparse.coo_array, lambda psi: sparse.csr_matrix(psi[None])]
    + [lambda psi, kind=kind: kind(psi.reshape(2, 3)) for kind in (sparse.csc_array, sparse.lil_matrix, np.asarray)],
)
def test_every_form_of_the_joint_feature_gives_the_same_weights(form):
    class InForm(ByOutputs):
        def joint_feature(self, x, y):
            return form(super().joint_feature(x, y).ravel())

    assert_allclose(own(InForm()).fit(tol=1e-8).coef_, own(ByOutputs()).fit(tol=1e-8).coef_, atol=1e-3)


def test_a_joint_feature_that_reuses_its_buffer_is_copied():
    buffer = np.empty((2, 3))

    class Reusing(ByDecoders):
        def joint_feature(self, x, y):
            buffer[:] = super().joint_feature(x, y)
            return buffer

    assert_allclose(own(Reusing()).fit().coef_, own(ByDecoders()).fit().coef_)


@pytest.mark.parametrize("rescaling", ["margin", "slack"])
def test_the_oracle_allocates_nothing_of_the_size_of_a_sparse_joint_feature(rescaling):
    size = 10**7

    class Wide(ByDecoders):
        def joint_feature(self, x, y):
            return sparse.csr_array((super().joint_feature(x, y).ravel(), np.arange(6), [0, 6]), shape=(1, size))

    oracle, w = oracle_of(Wide(), *tagging_data(), rescaling), np.zeros(size)
    oracle.cuts(np.arange(6), w)
    tracemalloc.start()
    try:
        assert oracle.cuts(np.arange(6), w).offsets.tolist() == [1, 2, 3] * 2
        assert tracemalloc.get_traced_memory()[1] < size / 100
    finally:
        tracemalloc.stop()


def test_a_joint_feature_past_the_limit_is_refused_before_anything_of_its_size_exists():
    class Huge(ByOutputs):
        def joint_feature(self, x, y):
            return sparse.coo_array(([1.0], ([sum(y)],)), shape=(2**40,))

    with pytest.raises(InputError, match="the limit is 268,435,456"):
        own(Huge()).fit()


def test_a_problems_own_signs_join_those_of_the_estimator():
    class Signed(ByDecoders):
        def weight_signs(self):
            return [0, 1, 0, 0, 0, 0]

    case = own(Signed())
    report = case.fit(signs={0: -1}, tol=1e-6).report_
    assert_brackets(report, case.enumerated.solve(1.0, "margin", signs=np.array([-1.0, 1, 0, 0, 0, 0]))[0])
    with pytest.raises(InputError, match="opposite signs of weight 1"):
        case.fit(signs={1: -1})
