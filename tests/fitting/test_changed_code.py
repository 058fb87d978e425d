"""A fit that goes on from saved cuts, after the user's code has changed in a way that no hash can see."""

import signal
from functools import cache
from unittest.mock import Mock

import numpy as np
import pytest
from scipy.optimize import LinearConstraint
from sklearn.exceptions import ConvergenceWarning

from margrave import Hypergraph, Parts, PartsProblem, Problem, StructuredSVM, tune
from margrave.solvers.registry import SOLVERS
from margrave.training import confirmation, interrupts

import sharding
from catalogue import own
from reference import assert_brackets
from toy_problems import ByDecoders, tagging_data

TOL = 1e-6
_outside = {}


@pytest.fixture(autouse=True)
def _unedited():
    _outside.update(cost=1.0, feature=1.0, banned=[], calls=0)


class FourOutputs(Problem):
    def outputs(self, x):
        return range(4)

    def joint_feature(self, x, y):
        return x * np.eye(4)[y]

    def loss(self, y_true, y):
        return self.cost() if (y_true, y) == (0, 2) else float(y != y_true)

    def cost(self):
        return _outside["cost"]


def with_cost(how, cost):
    """The same class, as it is after its source is edited."""
    members = {
        "static method": {"cost": staticmethod(lambda: cost)},
        "default argument": {"cost": lambda self, value=cost: value},
        "property": {"cost": property(lambda self: lambda: cost)},
        "cached method": {"cost": cache(lambda self: cost)},
        "global": {},
    }
    _outside["cost"] = cost
    return type("Edited", (FourOutputs,), members[how])()


def again(way, first, second, X, Y, tmp_path, **params):
    """Fits the first problem and goes on with the second. Gives that report, and the report of a fresh fit."""
    going_on = {"checkpoint": tmp_path / "saved", "resume": True} if way == "resume" else {"warm_start": True}
    svm = StructuredSVM(first(), C=10, tol=TOL, **going_on, **params).fit(X, Y)
    problem = second()
    return svm.set_params(problem=problem).fit(X, Y).report_, StructuredSVM(problem, C=10, tol=TOL).fit(X, Y).report_


@pytest.mark.parametrize("way", ["resume", "warm start"])
@pytest.mark.parametrize("how", ["static method", "default argument", "property", "cached method", "global"])
def test_an_edited_cost_gives_the_new_optimum(how, way, tmp_path):
    report, _ = again(way, lambda: with_cost(how, 1.0), lambda: with_cost(how, 0.1), [1.0], [0], tmp_path)
    assert report.certified
    # Outputs 1 and 3 need a margin of 1: w = (2, -1, 0, -1) / 3. Before the edit, the optimum was 3 / 8.
    assert_brackets(report, 1 / 3)
    assert max(step.dual for step in report.history) <= 1 / 3 + 1e-9


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("rescaling", ["margin", "slack"])
def test_edited_features_give_the_new_optimum(solver, rescaling, tmp_path):
    class Scaled(FourOutputs):
        def joint_feature(self, x, y):
            return x * np.eye(4)[y] * (_outside["feature"] if y == 2 else 1.0)

    def edited():
        _outside["feature"] = 1.05
        return Scaled()

    report, fresh = again("warm start", Scaled, edited, [1.0], [0], tmp_path, solver=solver, rescaling=rescaling)
    assert report.certified
    assert report.primal == pytest.approx(fresh.primal, rel=2 * TOL)
    assert report.dual <= fresh.primal < 0.374


class OneOfFour(PartsProblem):
    def parts(self, x):
        return {"item": Parts(np.eye(4), cost=0.5)}

    def to_parts(self, x, y):
        return {"item": [y]}

    def from_parts(self, x, parts):
        return int(parts["item"][0])


class ByDecoder(OneOfFour):
    def decode(self, x, scores):
        return {"item": [max({0, 1, 2, 3}.difference(_outside["banned"]), key=scores["item"].__getitem__)]}


class ByLazyConstraints(OneOfFour):
    def constraints(self, x):
        return LinearConstraint(np.ones((1, 4)), 1, 1)

    def violated_constraints(self, x, values):
        return [LinearConstraint(np.eye(4)[[at]], 0, 0) for at in _outside["banned"] if values["item"][at] > 0.5]


@pytest.mark.parametrize("kind", [ByDecoder, ByLazyConstraints])
def test_an_output_that_the_code_now_forbids_no_longer_counts(kind, tmp_path):
    def edited():
        _outside["banned"] = [2]
        return kind()

    report, _ = again("warm start", kind, edited, [None], [0], tmp_path)
    assert report.certified
    assert_brackets(report, 1 / 3)


def test_an_edited_count_loss_gives_the_new_optimum(tmp_path):
    class Counted(OneOfFour):
        def parts(self, x):
            return {"item": Parts(np.eye(4))}

        def hypergraph(self, x):
            return Hypergraph.from_recursion("root", lambda node: [([], {"item": at}) for at in range(4)])

        def count_loss(self, missed, false, true):
            return (missed + false) / 2 * (_outside["cost"] if true == 1 else 1.0)

    def edited():
        _outside["cost"] = 0.5
        return Counted()

    assert_brackets(again("resume", Counted, edited, [None], [0], tmp_path)[0], 3 / 32)


@pytest.mark.parametrize("solver", ["dual", "1-slack"])
def test_workers_confirm_their_saved_cuts(solver, tmp_path):
    for cost, optimum in [(1.0, 3 / 8), (0.1, 1 / 3)]:
        workers = sharding.QuickWorkers([[shard] for shard in sharding.shards([1.0, 1.0], [0, 0], [0, 1, 2])])
        params = {"C": 10, "tol": TOL, "solver": solver, "checkpoint": tmp_path / "saved", "resume": True}
        assert_brackets(sharding.fit(with_cost("global", cost), workers, **params).report, optimum)


class Counting(ByDecoders):
    def weight_signs(self):
        return [1, -1, 0, 0, 1, 0]

    def loss_augmented_argmax(self, x, y_true, w):
        assert np.all(w * self.weight_signs() >= 0)
        _outside["calls"] += 1
        return super().loss_augmented_argmax(x, y_true, w)


def calls_of(work):
    before = _outside["calls"]
    work()
    return _outside["calls"] - before


def test_saved_cuts_still_spare_most_of_the_search_and_keep_to_the_signs():
    svm, (X, Y) = StructuredSVM(Counting(), C=10, tol=TOL, warm_start=True, random_state=0), tagging_data(count=40)
    cold, warm = (calls_of(lambda: svm.fit(X, Y)) for _ in range(2))
    assert (svm.report_.certified, svm.report_.passes) == (True, 1)
    assert warm < cold / 2


def test_tune_needs_to_confirm_nothing():
    case, path = own(Counting()), [1.0, 1.000001]
    svm = StructuredSVM(case.problem, warm_start=True, random_state=0)
    by_hand = calls_of(lambda: [svm.set_params(C=C).fit(case.X, case.Y) for C in path])
    assert calls_of(lambda: tune(svm, case.X, case.Y, path, validation=(case.X, case.Y))) < by_hand


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("solver", SOLVERS)
def test_a_fit_in_short_runs_reaches_the_optimum(solver):
    svm = StructuredSVM(ByDecoders(), C=10, tol=1e-3, solver=solver, warm_start=True, max_passes=2, random_state=0)
    assert any(svm.fit(*tagging_data(count=20)).report_.certified for _ in range(20))


def test_ctrl_c_during_the_confirming_costs_no_saved_cut(tmp_path, monkeypatch):
    svm, (X, Y) = StructuredSVM(Counting(), tol=TOL, checkpoint=tmp_path / "saved", resume=True), tagging_data(count=20)
    svm.fit(X, Y)
    monkeypatch.setattr(confirmation._Questioner, "ask_for", lambda *_: signal.raise_signal(signal.SIGINT))
    with pytest.warns(ConvergenceWarning, match="interrupted"):
        svm.fit(X, Y)
    monkeypatch.undo()
    assert svm.fit(X, Y).report_.passes == 1


def test_the_confirming_does_not_use_up_the_time_limit(monkeypatch):
    svm, (X, Y) = StructuredSVM(ByDecoders(), warm_start=True, time_limit=1000), tagging_data(count=20)
    svm.fit(X, Y)
    slow = Mock(side_effect=confirmation._favour)
    monkeypatch.setattr(confirmation, "_favour", slow)
    monkeypatch.setattr(interrupts, "clock", lambda: 1000.0 * slow.call_count)
    assert svm.set_params(C=10).fit(X, Y).report_.certified
