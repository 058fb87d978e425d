"""The k best outputs and the max-marginals of declared parts, against enumeration."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from margrave import Parts, PartsProblem, StructuredSVM
from margrave.parts.numbering import flat_places

from catalogue import BUILT_IN, OWN_PARTS
from reference import dense

CASES = OWN_PARTS | {"matching": BUILT_IN["matching"]}
each_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


def trials(case):
    """Yield a model at several weights, of which zero and small integers make many outputs tie."""
    svm, random = case.fit(), np.random.default_rng(0)
    size = len(svm.coef_)
    for w in [svm.coef_, np.zeros(size), 1e3 * random.normal(size=size), random.integers(-1, 2, size) * 1.0]:
        svm.coef_ = w
        yield svm


def score(case, x, y, w):
    return dense(case.joint_feature(x, y)) @ w


@each_case
@pytest.mark.parametrize("k", [1, 5, 1000])
def test_the_k_best_are_those_of_enumeration(case, k):
    for svm in trials(case):
        for x, best, found in zip(case.X, svm.predict(case.X), svm.predict_k_best(case.X, k), strict=True):
            every, (outputs, scores) = list(case.outputs(x)), zip(*found, strict=True)
            assert_allclose(scores, sorted((score(case, x, y, svm.coef_) for y in every), reverse=True)[:k], atol=1e-7)
            assert_allclose(scores, [score(case, x, y, svm.coef_) for y in outputs], atol=1e-7)
            assert len({repr(sorted(y)) for y in outputs} & {repr(sorted(y)) for y in every}) == len(outputs)
            assert outputs[0] == best


@each_case
def test_the_max_marginals_are_those_of_enumeration(case):
    for svm in trials(case):
        for x, found in zip(case.X, svm.predict_max_marginals(case.X), strict=True):
            assert found.keys() == case.problem.parts(x).keys()
            for kind, values in found.items():
                expected = np.full(values.size, np.nan if kind == "step" else -np.inf)
                for y in case.outputs(x) if kind != "step" else []:
                    places = flat_places(case.problem.to_parts(x, y)[kind], values.shape, kind, "to_parts")
                    expected[places] = np.maximum(expected[places], score(case, x, y, svm.coef_))
                assert_allclose(values.ravel(), expected, atol=1e-7)


@each_case
def test_no_inputs_have_no_alternatives(case):
    svm = StructuredSVM(case.problem).fit(case.X, case.Y)
    assert svm.predict([]) == svm.predict_k_best([], 2) == svm.predict_max_marginals([]) == []


class Routes(PartsProblem):
    """Route r takes x[r] steps, which have no cost and so may repeat."""

    def parts(self, x):
        return {"route": Parts(np.zeros((len(x), 1))), "step": Parts(labels=1, cost=0)}

    def to_parts(self, x, y):
        return {"route": [y], "step": [0] * x[y]}

    def from_parts(self, x, parts):
        return int(parts["route"][0])

    def decode(self, x, scores):
        return self.to_parts(x, np.argmax(scores["route"] + scores["step"] * x))


def test_an_output_far_longer_than_the_best_is_not_lost():
    svm, x = StructuredSVM(Routes()).fit([[1, 3]], [0]), [1, 3, 500]
    svm.coef_[:] = 0, -1
    assert svm.predict_k_best([x], 4) == [[(0, -1), (1, -3), (2, -500)]]
    assert svm.predict_max_marginals([x])[0]["route"].tolist() == [-1, -3, -500]
