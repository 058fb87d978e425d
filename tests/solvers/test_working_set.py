import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from margrave import StructuredSVM
from margrave.cuts import Cuts
from margrave.rows import add_reference, make_rows, row_reference
from margrave.runtime.compiling import uncompiled
from margrave.solvers.base import Objective, Setup
from margrave.solvers.cut_store import cuts_of
from margrave.solvers.eviction import limit_slots
from margrave.solvers.finishing import Finisher
from margrave.solvers.registry import SOLVERS, DualSolver
from margrave.solvers.snapshot import cold_start, is_sound
from margrave.sparse_vectors import make_vectors, tidy
from margrave.structures import Chain, Multiclass
from margrave.weights.regulariser import Regulariser

from catalogue import CASES
from internals import oracle_of
from reference import assert_brackets

SIZE, EXAMPLES = 12, 3


def solver_for(rows, start=None, budget=2**20, size=SIZE, examples=EXAMPLES):
    objective = Objective(np.ones(examples), False, Regulariser())
    random = np.random.default_rng(0)
    return DualSolver(
        Setup(objective, rows, size, None, start or cold_start(examples), None, budget, random, lambda: False)
    )


def filled_solver(seed):
    """A solver that has taken random cuts, whose parts overlap and mix rows with single weights."""
    random = np.random.default_rng(seed)
    rows = make_rows(np.array([0, 3, 3, 7]), random.integers(SIZE - 2, size=7), random.normal(size=7))
    solver = solver_for(rows)
    for _ in range(12):
        of_rows = [row_reference(*random.integers(3, size=2)) for _ in range(3 * EXAMPLES)]
        references = np.column_stack([of_rows, random.integers(SIZE, size=3 * EXAMPLES)]).ravel()
        terms = tidy(make_vectors([6] * EXAMPLES, references, random.normal(size=6 * EXAMPLES)))
        cuts = Cuts(*terms, random.uniform(0.5, 1, EXAMPLES), *np.zeros((2, EXAMPLES)))
        solver.take(np.arange(EXAMPLES), cuts, solver.weights)
    return solver, rows


def spelled_out(solver, rows):
    """Σ α·a and the dual, once the Gram matrices are found to be what the cuts make them."""
    v, earned = np.zeros(SIZE), 0.0
    for example in range(EXAMPLES):
        held = uncompiled(cuts_of)(solver.working_set.store, example)
        normals = np.zeros((len(held.alphas), SIZE))
        for reference, coefficient, slot in zip(held.references, held.coefficients, held.slots, strict=True):
            add_reference(rows, reference, coefficient, normals[slot])
        assert_allclose(held.gram, (normals @ normals.T).ravel(), atol=1e-9)
        assert held.alphas.min() >= 0
        assert held.alphas.sum() == pytest.approx(1)
        assert set(np.flatnonzero(normals.any(axis=0))) <= set(solver.working_set.support.indices())
        v, earned = v + held.alphas @ normals, earned + held.alphas @ held.offsets
    return v, earned - 0.5 * v @ v


@given(st.integers(0, 10**6), st.integers(2, 4))
def test_merging_cuts_keeps_the_weights_and_the_dual(seed, limit):
    solver, rows = filled_solver(seed)
    (v, dual), held = spelled_out(solver, rows), solver.working_set
    assert_allclose(solver.weights, solver._dual.step_size * v, atol=1e-9)
    for example in range(EXAMPLES):
        limit_slots(held.store, example, limit, held.scratch.new_slots)
        assert len(uncompiled(cuts_of)(held.store, example).alphas) <= limit
    merged_v, merged_dual = spelled_out(solver, rows)
    assert_allclose(merged_v, v, atol=1e-9)
    assert merged_dual == pytest.approx(dual)


def test_a_snapshot_restores_the_same_dual_point():
    solver, rows = filled_solver(0)
    (v, dual), restored = spelled_out(solver, rows), solver_for(rows, solver.snapshot())
    assert dual > 0
    assert_allclose(spelled_out(restored, rows)[0], v, atol=1e-12)
    assert_allclose(restored.weights, v, atol=1e-12)
    assert restored.dual() == pytest.approx(dual)


def test_settling_takes_a_drift_of_the_weights_off_the_dual(monkeypatch):
    monkeypatch.setattr(Finisher, "is_due", lambda *_: False)  # That would remove the drift too.
    exact, rows = filled_solver(0)
    for _ in range(100):
        exact.refine(np.inf)
    optimum, (drifted, _) = exact.dual(), filled_solver(0)
    drifted.weights[:] -= 0.3 * drifted._dual.step_size * spelled_out(exact, rows)[0]
    for _ in range(100):
        drifted.refine(np.inf)
    assert drifted.dual() > 1.01 * optimum
    drifted.settle()
    assert drifted.dual() <= optimum
    exact.settle()
    assert exact.dual() == pytest.approx(optimum, rel=1e-12)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *(("references", reference) for reference in (SIZE, -1, 9 << 32, (1 << 32) + SIZE - 1)),
        *(("slots", slot) for slot in (0, 200)),
        ("alphas", -1),
        ("offsets", np.nan),
        ("term_counts", 999),
        ("cut_counts", 300),
    ],
)
def test_a_snapshot_with_a_wrong_entry_is_unsound(field, value):
    solver, rows = filled_solver(0)
    snapshot = solver.snapshot()
    assert is_sound(snapshot, EXAMPLES, SIZE, rows)
    getattr(snapshot.cuts, field)[0] = value
    assert not is_sound(snapshot, EXAMPLES, SIZE, rows)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("name", ["chain-costs-sparse", "own-outputs"])
def test_the_optimum_is_reached_with_no_memory_to_speak_of(name, solver):
    case = CASES[name]
    svm = case.fit(solver=solver, C=0.3, memory_limit=1e-6, max_passes=5000, warm_start=True)
    assert svm.report_.certified
    assert_brackets(svm.report_, case.enumerated.solve(0.3, "margin")[0])
    assert svm._model.resumable.snapshot.cuts.cut_counts.max() <= 2


def test_the_cuts_stay_within_the_budget():
    random = np.random.default_rng(0)
    Y = random.integers(5, size=(400, 8))
    X = np.eye(5)[Y] + random.normal(size=(400, 8, 5))
    problem = StructuredSVM(Chain(), tol=0.9).fit(X, Y).problem_
    oracle = oracle_of(problem, X, Y, "margin")

    def peak(budget):
        solver, sizes = solver_for(oracle.rows, budget=budget, size=oracle.size, examples=400), []
        for batch in list(np.arange(400).reshape(-1, 16)) * 15:
            solver.take(batch, oracle.cuts(batch, solver.weights), solver.weights)
            sizes.append(solver.working_set.nbytes)
        return max(sizes)

    budget = 0.75 * peak(2**30)
    assert peak(budget) <= budget


def test_momentum_lets_go_where_two_examples_cancel():
    X = [[29.72, 31.54, 31.12, 30.82, 29.16]] * 2
    report = StructuredSVM(Multiclass(intercept=False), C=0.01, tol=1e-4, random_state=0).fit(X, [0, 1]).report_
    assert report.dual == pytest.approx(0.02, rel=1e-4)
    assert report.passes < 60
