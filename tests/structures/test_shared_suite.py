"""What every structure in the catalogue must do."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

from margrave import InputError, PartsProblem, check_problem, load, structures
from margrave.rows import add_reference
from margrave.solvers.registry import SOLVERS

from catalogue import BUILT_IN, CASES, OWN_PARTS
from internals import oracle_of
from reference import dense

_OWN_PARTS = [case.problem for case in OWN_PARTS.values()]
_OF_PROGRAMS = "nearest_feasible", "solve_time_limit"

each_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)
each_rescaling = pytest.mark.parametrize("rescaling", ["margin", "slack"])


def trial_weights(case):
    for w in _any_weights(case.enumerated.size):
        yield w if case.signs is None else np.where(w * case.signs < 0, -w, w)


def _any_weights(size):
    """Zero and small integers make many outputs tie."""
    random = np.random.default_rng(0)
    yield np.zeros(size)
    for scale in (0.03, 0.3, 1, 10):
        yield from scale * random.normal(size=(4, size))
    yield from random.integers(-1, 2, size=(4, size)).astype(float)


def test_every_built_in_is_in_the_catalogue():
    assert {type(case.problem).__name__ for case in BUILT_IN.values()} == set(structures.__all__)


@each_case
def test_passes_check_problem(case):
    assert check_problem(case.problem, case.X, case.Y) is None


@each_case
def test_plain_methods_match_the_definition(case):
    problem = case.fit().problem_
    for x, y_true in zip(case.inputs, case.Y, strict=True):
        for y in case.outputs(x):
            assert_allclose(dense(problem.joint_feature(x, y)), dense(case.joint_feature(x, y)), atol=1e-12)
            assert problem.loss(y_true, y, **{"x": x} if case.problem in _OWN_PARTS else {}) == pytest.approx(
                case.loss(y_true, y)
            )


@each_case
def test_decoders_match_enumeration(case):
    svm, table = case.fit(), case.enumerated
    for svm.coef_ in trial_weights(case):
        w, predictions = svm.coef_, svm.predict(case.X)
        for index, (x, y_true, predicted) in enumerate(zip(case.inputs, case.Y, predictions, strict=True)):
            found = [predicted, svm.problem_.argmax(x, w), svm.problem_.loss_augmented_argmax(x, y_true, w)]
            true_score, *scores = (dense(case.joint_feature(x, y)) @ w for y in [y_true, *found])
            every = true_score - table.differences[index] @ w
            best = [every.max()] * 2 + [np.max(every + table.losses[index])]
            assert_allclose([*scores[:2], scores[2] + case.loss(y_true, found[2])], best, atol=1e-9)


@each_case
@each_rescaling
def test_oracle_gives_the_most_violated_cut(case, rescaling):
    oracle = oracle_of(case.fit().problem_, case.X, case.Y, rescaling)
    order = np.arange(oracle.examples)[::-1].copy()
    for w in trial_weights(case):
        cuts, bounds = oracle.cuts(order, w), case.enumerated.bounds(w, rescaling)[order]
        assert_allclose(cuts.bounds, bounds, atol=1e-9)
        assert_allclose(cuts.values, bounds, atol=1e-9)
        for index, example in enumerate(order):
            terms = slice(cuts.starts[index], cuts.starts[index + 1])
            assert np.all(np.diff(cuts.references[terms]) > 0)
            normal = np.zeros(oracle.size)
            for reference, coefficient in zip(cuts.references[terms], cuts.coefficients[terms], strict=True):
                add_reference(oracle.rows, reference, coefficient, normal)
            a, b = case.enumerated.cuts(example, rescaling)
            assert np.min(np.abs(a - normal).sum(axis=1) + np.abs(b - cuts.offsets[index])) < 1e-9
            assert cuts.offsets[index] - normal @ w == pytest.approx(bounds[index], abs=1e-9)


@each_case
@each_rescaling
def test_loss_of_the_prediction_is_at_most_its_bound(case, rescaling):
    svm = case.fit(rescaling=rescaling)
    for svm.coef_ in trial_weights(case):
        losses, bounds = svm.losses_and_bounds(case.X, case.Y)
        assert_allclose(losses, list(map(case.loss, case.Y, svm.predict(case.X))))
        assert_allclose(bounds, case.enumerated.bounds(svm.coef_, rescaling), atol=1e-9)
        assert np.all(losses <= bounds + 1e-9)


@each_case
def test_survives_saving_and_pickling(case, tmp_path):
    svm = case.fit(rescaling="slack", C=2)
    svm.save(tmp_path / "model.mgv")
    problem = None if type(case.problem).__name__ in structures.__all__ else case.problem
    for copy in (load(tmp_path / "model.mgv", problem), pickle.loads(pickle.dumps(svm))):
        assert_array_equal(copy.coef_, svm.coef_)
        assert copy.report_ == svm.report_
        assert_equal(list(copy.predict(case.X)), list(svm.predict(case.X)))
        assert_array_equal(copy.losses_and_bounds(case.X, case.Y), svm.losses_and_bounds(case.X, case.Y))
        assert_array_equal(copy.fit(case.X, case.Y).coef_, svm.coef_)


@each_case
@pytest.mark.parametrize("solver", SOLVERS)
def test_threads_do_not_change_the_weights(case, solver):
    one, two, many = (case.fit(solver=solver, n_jobs=jobs).coef_ for jobs in (1, 2, 16))
    assert_array_equal(one, two)
    assert_array_equal(one, many)


@pytest.mark.parametrize("case", BUILT_IN.values(), ids=BUILT_IN)
def test_a_fitted_structure_refuses_a_change_that_it_would_ignore(case):
    fitted = case.fit().problem_
    for name, value in fitted.get_params().items():
        if name in ("scheme", "forbidden", "max_length", "projective", "k", "reduce_links", *_OF_PROGRAMS):
            assert fitted.set_params(**{name: value}) is fitted
        else:
            with pytest.raises(InputError, match=f"keeps its {name}"):
                fitted.set_params(**{name: value})


@each_case
def test_a_fitted_problem_shows_only_public_names(case):
    fitted = case.fit().problem_
    own = set(dir(case.problem)) if type(case.problem).__name__ not in structures.__all__ else set()
    shown = {name for name in dir(fitted) if not name.startswith("_") and not name.endswith("_")}
    assert shown - {*dir(PartsProblem), *fitted.get_params(), *own} <= {"gap_scores", "substitution_scores", "tokenize"}


@each_case
def test_threads_do_not_change_the_predictions(case):
    svm = case.fit()
    one, three = (svm.set_params(n_jobs=jobs).predict(case.X) for jobs in (1, 3))
    assert repr(one) == repr(three)
