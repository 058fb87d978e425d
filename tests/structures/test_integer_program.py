"""`IntegerProgram`: random programs against enumeration, time limits, imperfect truths and bad input."""

import os
import signal
import threading
import time
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import LinearConstraint
from sklearn.exceptions import ConvergenceWarning

from margrave import InputError, StructuredSVM
from margrave.decoders import binary_program
from margrave.decoders.binary_program import BinaryProgram, Solution
from margrave.parts import by_constraints
from margrave.structures import IntegerProgram

from internals import fitted_to, oracle_of
from program_cases import program_data, program_features, solutions, wrong_variables
from reference import Enumerated, assert_brackets

ONE_OF_THREE = LinearConstraint([[0, 0, 0], [1, 1, 1]], [-1, 1], [1, 1])
X = [(np.array([[1.0, 0], [0, 1], [1, 1]]), ONE_OF_THREE)]


def fit(X, Y, problem=None, **params):
    return StructuredSVM(problem or IntegerProgram(), random_state=0, **params).fit(X, Y)


def random_program(seed):
    """Knapsack rows of any scale, with costs that are uniform, whole, on no grid, or partly zero."""
    random = np.random.default_rng(seed)
    size = random.integers(5, 9)
    A, y = random.integers(-3, 6, (3, size)) * 10.0 ** random.integers(-12, 12, (3, 1)), random.integers(2, size=size)
    slack = np.abs(A).max(axis=1) * random.random((2, 3))
    costs = [np.ones((2, size)), random.integers(1, 4, (2, size)), random.random((2, size)) + 0.01][seed % 3]
    costs = costs * (random.random(size) < 0.7 if seed % 4 == 3 else 1) * 10.0 ** (seed % 5 - 2)
    x = random.normal(size=(size, 3)), LinearConstraint(A, A @ y - slack[0], A @ y + slack[1]), *costs
    unit = np.abs(A).max(axis=1)
    every = solutions((x[0], LinearConstraint(A / unit[:, None], x[1].lb / unit, x[1].ub / unit)))
    table = Enumerated.of(
        program_features, lambda true, y: costs[0] @ (y > true) + costs[1] @ (y < true), lambda x: every, [x], [y]
    )
    return x, y, table


@pytest.mark.parametrize("rescaling", ["margin", "slack"])
@pytest.mark.parametrize("seed", range(24))
def test_the_search_matches_enumeration(seed, rescaling):
    x, y, table = random_program(seed)
    oracle, random = oracle_of(fitted_to(IntegerProgram(), [x], [y]), [x], [y], rescaling), np.random.default_rng(0)
    for scale in (0, 0.03, 0.3, 0.3, 1, 1, 3, 1e4):
        w = scale * random.normal(size=3)
        cuts = oracle.cuts(np.arange(1), w)
        assert_allclose([cuts.values, cuts.bounds], [table.bounds(w, rescaling)] * 2, rtol=1e-8, atol=1e-9)


def test_a_large_program_branches_on_its_loss_once_the_weights_settle():
    X, Y = program_data()
    optimum, _ = Enumerated.of(program_features, wrong_variables, solutions, X, Y).solve(0.7, "slack")
    with patch.object(by_constraints, "_ALWAYS_EXACT", 0):
        report = fit(X, Y, C=0.7, rescaling="slack", tol=1e-5).report_
    assert report.certified
    assert_brackets(report, optimum)


def test_an_integral_relaxation_needs_no_branching():
    with patch.object(BinaryProgram, "_branch", side_effect=AssertionError):
        assert fit(X, [[0, 1, 0]]).report_.certified


@pytest.mark.parametrize("rescaling", ["margin", "slack"])
@pytest.mark.parametrize("has_output", [False, True])
def test_a_solve_that_is_cut_short_leaves_a_true_bound(rescaling, has_output):
    branch, random = BinaryProgram._branch, np.random.default_rng(0)

    def cut_short(program, *arguments):
        values, bound, _ = branch(program, *arguments)
        return Solution(values if has_output else None, bound + 100 * random.random(), False)

    for x, y, table in map(random_program, range(8)):
        oracle, w = oracle_of(fitted_to(IntegerProgram(), [x], [y]), [x], [y], rescaling), 0.3 * random.normal(size=3)
        with patch.object(BinaryProgram, "_branch", cut_short):
            cuts = oracle.cuts(np.arange(1), w)
        assert cuts.values - 1e-9 <= table.bounds(w, rescaling) <= cuts.bounds + 1e-9


def hard_program():
    """Thirty knapsacks on 300 items, which HiGHS does not finish in minutes."""
    random = np.random.default_rng(0)
    A = random.integers(1, 100, (30, 300))
    features = (A.sum(axis=0) + random.integers(100, size=300))[:, None] / 1000
    return [(features, LinearConstraint(A, ub=A.sum(axis=1) // 2))], [np.arange(300) < 100]


def test_solve_time_limit_stops_a_search_and_the_report_says_so():
    X, Y = hard_program()
    with pytest.warns(ConvergenceWarning, match="Some searches stopped at solve_time_limit"):
        svm = fit(X, Y, IntegerProgram(solve_time_limit=0.5), prior=[1.0], fixed=[True], tol=1e-9, max_passes=2)
    assert svm.report_.dual < svm.report_.primal < np.inf
    svm.problem_.set_params(solve_time_limit=2)
    with pytest.warns(UserWarning, match="example 0: the search stopped at solve_time_limit, with an output"):
        (y,) = svm.predict(X)
    assert np.all(X[0][1].A @ y <= X[0][1].ub)
    svm.problem_.set_params(solve_time_limit=1e-9)
    with pytest.raises(InputError, match="example 0: no output was found in the solve_time_limit"):
        svm.predict(X)


def test_the_time_limit_of_a_fit_reaches_into_a_search():
    with pytest.warns(ConvergenceWarning, match="stopped at the time limit"):
        report = fit(*hard_program(), prior=[1.0], fixed=[True], tol=1e-9, time_limit=0.5).report_
    assert report.dual < report.primal < np.inf


@pytest.mark.parametrize("jobs", [1, 2])
def test_ctrl_c_reaches_into_a_search(jobs):
    (X, Y), branch, started = hard_program(), BinaryProgram._branch, threading.Event()

    def interrupt():
        started.wait()
        time.sleep(0.3)
        os.kill(os.getpid(), signal.SIGINT)

    def watched(solver):
        endings.append((run(solver), solver.getModelStatus().name))
        return endings[-1][0]

    threading.Thread(target=interrupt, daemon=True).start()
    before, endings, run = signal.signal(signal.SIGINT, signal.default_int_handler), [], binary_program._run
    with (
        patch.object(BinaryProgram, "_branch", lambda *arguments: started.set() or branch(*arguments)),
        patch.object(binary_program, "_run", watched),
        pytest.warns(ConvergenceWarning, match="interrupted"),
    ):
        fit(2 * X, 2 * Y, IntegerProgram(solve_time_limit=60), prior=[1.0], n_jobs=jobs)
    signal.signal(signal.SIGINT, before)
    assert ("stopped", "kInterrupt") in endings
    assert ("stopped", "kTimeLimit") not in endings


@pytest.mark.parametrize(
    "y", [[1e-7, 0.9999999, -1e-9], [False, True, False], np.array([0, 1, 0], np.uint8), (0, 1.0000001, 0)], ids=repr
)
def test_a_solvers_rounding_is_no_fault(y):
    assert_array_equal(fit(X, [y]).coef_, fit(X, [[0, 1, 0]]).coef_)


def test_features_and_constraints_may_be_sparse_or_come_in_pieces():
    pieces = [LinearConstraint(sparse.coo_matrix([[1, 1, 1]]), lb=1), LinearConstraint([1, 1, 1], ub=1)]
    svm = fit([[sparse.csr_array(X[0][0]), pieces]], [[0, 1, 0]], tol=1e-10)
    assert_allclose(svm.coef_, fit(X, [[0, 1, 0]], tol=1e-10).coef_, atol=1e-4)


def test_a_program_may_have_no_variables():
    empty = np.zeros((0, 2)), None
    assert [y.tolist() for y in fit([*X, empty], [[0, 1, 0], []]).predict([empty, *X])] == [[], [0, 1, 0]]


def test_a_row_that_is_broken_within_the_solvers_tolerance_for_integers_still_holds():
    svm, x = fit(X, [[0, 1, 0]]), (np.array([[0, 1.0], [5, 0]]), LinearConstraint([1, -1e8], ub=0))
    svm.coef_[:] = -1, 1
    assert svm.predict([x])[0].tolist() == [0, 0]


def test_a_row_of_large_whole_numbers_holds_exactly():
    x = [[1.0], [1.5]], LinearConstraint([60_000_000, 40_000_001], ub=100_000_000)
    assert fit([x], [[0, 1]], prior=[1.0]).predict([x])[0].tolist() == [0, 1]


def test_the_columns_of_a_frame_are_checked_by_name():
    frame = pd.DataFrame(X[0][0], columns=["place", "size"])
    inputs = [(frame, ONE_OF_THREE), (frame[["size", "place"]], ONE_OF_THREE)]
    with pytest.raises(InputError, match="column 0 of example 1 is 'size'"):
        fit(inputs, [[0, 1, 0]] * 2)
    with pytest.raises(InputError, match="column 0 of X is 'size', but the model has 'place'"):
        fit(inputs[:1], [[0, 1, 0]]).predict(inputs[1:])


def test_a_truth_that_is_wholly_unknown_gets_a_warning():
    with pytest.warns(UserWarning, match="no variable of these examples has a known value"):
        fit(X, [[None] * 3])


def test_the_loss_has_the_costs_of_its_input():
    x = (*X[0], [1, 2, 4], [8, 16, 32])
    assert IntegerProgram().loss([0, 1, 0], [0, 0, 1], x=x) == 20
    assert IntegerProgram().loss([0, 1, None], [0, 0, 1], x=x) == 16
    assert IntegerProgram().loss([0, 1, None], [0, 0, 1]) == 1


@pytest.mark.parametrize("rescaling", ["margin", "slack"])
@pytest.mark.parametrize("form", [list, lambda y: np.ma.masked_invalid(np.array(y, float))], ids=["None", "mask"])
def test_unknown_values_are_completed_with_the_best_that_fit(form, rescaling):
    X, _ = program_data()
    Y = [[None, None, 0, 1], [1, None, 1, None, 0], [None, None], [0, 0, 1]]
    svm, total = fit(X, list(map(form, Y)), C=0.7, tol=1e-5, rescaling=rescaling), 0.0
    for x, known in zip(X, Y, strict=True):
        scores = np.array([program_features(x, y) @ svm.coef_ for y in solutions(x)])
        losses = np.array([sum(a not in (None, b) for a, b in zip(known, y, strict=True)) for y in solutions(x)])
        leads = scores - scores[losses == 0].max()
        total += np.max(losses + leads if rescaling == "margin" else losses * (1 + leads))
    assert svm.report_.stop_reason == "local_optimum"
    assert svm.report_.primal == pytest.approx(0.5 * svm.coef_ @ svm.coef_ + 0.7 * total)


@pytest.mark.parametrize(
    ("y", "costs", "nearest"),
    [([1, 1, 0], [2, 1, 1], [1, 0, 0]), ([0, 0, 0], [3, 2, 1], [0, 0, 1]), ([1, 0, 1], [1, 0, 0], [1, 0, 0])],
)
def test_nearest_feasible_trains_on_the_output_with_the_least_loss(y, costs, nearest):
    inputs = [(*X[0], costs)]
    svm = fit(inputs, [y], IntegerProgram(nearest_feasible=True), C=100, tol=1e-10)
    assert_allclose(svm.coef_, fit(inputs, [nearest], C=100, tol=1e-10).coef_, atol=1e-4)
    assert "Some true outputs are not feasible" in svm.report_.message
    assert svm.evaluate(inputs, [y])["loss"] == np.dot(costs, svm.predict(inputs)[0] != y)


def test_nearest_feasible_leaves_a_feasible_truth_alone_and_mends_a_partial_one():
    problem = IntegerProgram(nearest_feasible=True)
    assert "not feasible" not in fit(X, [[0, 1, 0]], problem).report_.message
    inputs = [(*X[0], [1, 2, 1])]
    mended = fit(inputs, [[1, 1, None]], problem, tol=1e-10)
    assert_allclose(mended.coef_, fit(inputs, [[0, 1, None]], tol=1e-10).coef_, atol=1e-4)


def constrained(A, lb=-np.inf, ub=np.inf):
    return X[0][0], LinearConstraint(A, lb, ub)


ODD_CYCLE = constrained([[1, 1, 0], [0, 1, 1], [1, 0, 1]], 1, 1)
FAULTS = [
    (X[0], [1, 1, 0], "breaks the constraints at row 1, whose sum is 2 but must be at most 1; .* nearest_feasible"),
    (X[0], [1, 1, None], "at row 1, whose sum is at least 2 but must be at most 1"),
    (constrained([1e-12, 0, 0], 1e-12), [0, 1, 0], "row 0, whose sum is 0 but must be at least 1e-12"),
    (constrained([[1, -1, 0], [0, 1, -1]], 0, 0), [0, None, 1], "no output satisfies the constraints and agrees"),
    (constrained([1, 1, 1], 4), [0, 1, 0], "no values of 0 and 1 satisfy all the constraints"),
    (ODD_CYCLE, [0, 1, 0], "no values of 0 and 1 satisfy all the constraints"),
    (ODD_CYCLE, [None] * 3, "no values of 0 and 1 satisfy all the constraints"),
    (
        constrained([1, 1, 1], 2, 1),
        [0, 1, 0],
        "nothing satisfies the constraints: the sum of row 0 must be from 2 to 1",
    ),
    (constrained([1, 1]), [0, 1, 0], "the constraints have 2 columns, but there are 3 variables"),
    (constrained([[0, 0, 0], [1, np.nan, 1]]), [0, 1, 0], "in the constraints, row 1.* NaN|nan"),
    (constrained([1, 1, 1], np.nan), [0, 1, 0], "row 0 has NaN as a bound"),
    (constrained([1, 1e-17, 1]), [0, 1, 0], "row 0 has coefficients of the sizes 1e-17 and 1"),
    ((X[0][0], np.ones((1, 3))), [0, 1, 0], "expected a scipy.optimize.LinearConstraint"),
    ((X[0][0] * [1, np.nan], None), [0, 1, 0], "row 0.* (NaN|nan)"),
    ((np.ones(3), None), [0, 1, 0], r"the features have the shape \(3,\); expected a matrix"),
    ((np.ones((3, 3)), None), [0, 1, 0], "there are 3 features, but earlier inputs have 2"),
    (X[0][0], [0, 1, 0], r"expected \(features, constraints\)"),
    ((*X[0], [1, 1]), [0, 1, 0], r"cost is .*; expected numbers that broadcast to \(3,\)"),
    ((*X[0], 1, [1, np.nan, 1]), [0, 1, 0], "miss_cost holds nan"),
    (X[0], [0, 1], r"the shape \(2,\); expected one value for each of the 3 variables"),
    (X[0], [0, 1, np.nan], "has nan for variable 2; expected 0 or 1, or None if it is not known"),
    (X[0], [0, 0.5, 0.5], "has 0.5 for variable 1"),
    (X[0], [0, 1, -1], "has -1 for variable 2"),
    (X[0], "abc", "expected 0, 1 or None for each variable"),
]


@pytest.mark.parametrize(("x", "y", "message"), FAULTS, ids=range(len(FAULTS)))
def test_bad_input_is_refused_with_its_place(x, y, message):
    with pytest.raises(InputError, match=f"^example 1: .*({message})"):
        fit([X[0], x], [[0, 1, 0], y])


def test_prediction_refuses_constraints_that_nothing_satisfies():
    with pytest.raises(InputError, match=r"^example 1: no values of 0 and 1 satisfy all the constraints"):
        fit(X, [[0, 1, 0]]).predict([X[0], ODD_CYCLE])


@pytest.mark.parametrize("params", [{"solve_time_limit": 0}, {"solve_time_limit": "1"}, {"nearest_feasible": "no"}])
def test_a_bad_parameter_is_refused(params):
    with pytest.raises(InputError, match=f"{next(iter(params))} must be"):
        fit(X, [[0, 1, 0]], IntegerProgram(**params))
