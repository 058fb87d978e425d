"""Hidden variables, against the objective worked out by enumeration."""

import signal
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

from margrave import Hypergraph, InputError, Parts, PartsProblem, Problem, StructuredSVM, check_problem, load
from margrave.fitting.shards import LocalShards
from margrave.structures import Chain

from catalogue import COSTS, NAMES, chain, constrained_chain
from reference import Enumerated, dense
from sharding import QuickWorkers, fit, shards


class Windows(Problem):
    """An input is rows, of which a hidden one shows the class. An output is (class, row), and a true one a class."""

    def outputs(self, x):
        return [(label, row) for label in range(2) for row in range(len(x))]

    def joint_feature(self, x, y):
        return np.outer(x[y[1]], np.eye(2)[y[0]])

    def loss(self, y_true, y):
        return 1.5 * (y[0] != y_true)

    def complete(self, x, y_true, w):
        return y_true, 0 if w is None else int(np.argmax(x @ w.reshape(-1, 2)[:, y_true]))


def windows():
    random = np.random.default_rng(0)
    Y, X = (np.arange(24) % 2).tolist(), random.normal(scale=0.5, size=(24, 3, 3))
    X[np.arange(24), random.integers(3, size=24), Y] += 2
    problem = Windows()
    return problem, list(X), Y, problem.joint_feature, problem.loss, problem.outputs


class WindowParts(PartsProblem):
    """The same task in parts, with a bias for each class."""

    def parts(self, x):
        return {"class": Parts(labels=2, cost=1.5, miss_cost=0), "row": Parts(x, 2, cost=0)}

    def to_parts(self, x, y):
        return {"class": [y]} if isinstance(y, int) else {"class": [y[0]], "row": [y[::-1]]}

    def hidden_parts(self, x, y):
        return {"row": ...} if isinstance(y, int) else None

    def from_parts(self, x, parts):
        return tuple(int(axis[0]) for axis in parts["row"][::-1])

    def decode(self, x, scores):
        row, label = np.unravel_index(np.argmax(scores["row"] + scores["class"]), scores["row"].shape)
        return self.to_parts(x, (label, row))


def window_parts():
    _, X, Y, joint_feature, loss, outputs = windows()
    return WindowParts(), X, Y, lambda x, y: np.vstack([np.eye(2)[y[0]], joint_feature(x, y)]), loss, outputs


class ChainParts(PartsProblem):
    """A chain in which None stands for an unknown label."""

    def parts(self, x):
        return {"token": Parts(x, NAMES, cost=0, miss_cost=1), "step": Parts(labels=(3, 3), cost=0)}

    def to_parts(self, x, y):
        tokens = [(at, NAMES.index(label)) for at, label in enumerate(y) if label]
        return {"token": tokens, "step": [] if None in y else list(pairwise(label for _, label in tokens))}

    def hidden_parts(self, x, y):
        return {"token": np.repeat([[label is None] for label in y], 3, axis=1)}

    def from_parts(self, x, parts):
        return [NAMES[label] for label in parts["token"][1]]

    def hypergraph(self, x):
        graph, (at, before, label) = Hypergraph(), np.ogrid[1 : len(x), :3, :3]
        ends = graph.add_nodes(len(x), 3)
        graph.add_edges(ends[0, label], token=(0, label))
        graph.add_edges(ends[at, label], ends[at - 1, before], token=(at, label), step=(before, label))
        graph.add_edges(graph.root, ends[-1])
        return graph


def partly_labelled(case, hide):
    def loss(y_true, y):
        known = [at for at, label in enumerate(y_true) if label is not None]
        return case.loss([y_true[at] for at in known], [y[at] for at in known])

    Y = [[None if (index, at) in hide else label for at, label in enumerate(y)] for index, y in enumerate(case.Y)]
    return case.problem, case.X, Y, case.joint_feature, loss, case.outputs


def longer_chain(**params):
    case, random = chain(**params), np.random.default_rng(5)
    paths = [random.integers(3, size=4) for _ in range(14)]
    case.X = [np.eye(3)[path] + random.normal(scale=0.6, size=(4, 3)) for path in paths]
    case.Y = [[NAMES[label] for label in path] for path in paths]
    return partly_labelled(
        case, {(1, 0), (1, 1), (1, 2), (1, 3), *map(tuple, np.argwhere(random.random((12, 4)) < 0.4))}
    )


CASES = {
    "own": windows(),
    "parts-decode": window_parts(),
    "parts-hypergraph": (ChainParts(), *longer_chain(intercept=False)[1:]),
    "chain": longer_chain(costs=COSTS),
    "constrained": partly_labelled(constrained_chain(), {(0, 0), (2, 1), (2, 3), (5, 1)}),
}


def at_best_completions(case, w):
    """The convex problem that touches the objective at w."""
    _, X, Y, joint_feature, loss, outputs = case
    differences, losses = [], []
    for x, y_true in zip(X, Y, strict=True):
        features = np.array([dense(joint_feature(x, y)) for y in outputs(x)])
        losses.append(np.array([loss(y_true, y) for y in outputs(x)], float))
        differences.append(features[np.where(losses[-1] == 0, features @ w, -np.inf).argmax()] - features)
    return Enumerated(differences, losses)


def assert_local_optimum(case, w, report, rescaling, tol):
    convex = at_best_completions(case, w)
    assert (report.stop_reason, report.certified) == ("local_optimum", False)
    assert "a local optimum" in report.message
    assert report.outer_objectives[-1] == report.primal == pytest.approx(convex.primal(w, 1, rescaling), 1e-9)
    assert all(after <= before * (1 + 1e-12) for before, after in pairwise(report.outer_objectives))
    assert report.gap <= tol
    assert [step.passes for step in report.history] == list(range(1, report.passes + 1))
    return convex


@pytest.mark.parametrize("solver", ["dual", "n-slack", "1-slack"])
@pytest.mark.parametrize("rescaling", ["margin", "slack"])
@pytest.mark.parametrize("name", CASES)
def test_the_objective_falls_to_the_optimum_for_its_own_completions(name, rescaling, solver):
    problem, X, Y, *_ = case = CASES[name]
    svm = StructuredSVM(problem, rescaling=rescaling, solver=solver, tol=1e-3, max_passes=None, random_state=0)
    report = svm.fit(X, Y).report_
    convex = assert_local_optimum(case, svm.coef_, report, rescaling, 1e-3)
    assert report.outer_objectives[0] > 1.01 * report.primal
    losses, bounds = svm.losses_and_bounds(X, Y)
    assert_allclose(bounds, convex.bounds(svm.coef_, rescaling), atol=1e-9)
    assert np.all(losses <= bounds + 1e-9)
    assert report.dual <= convex.solve(1, rescaling)[0] * (1 + 1e-7)


@pytest.mark.parametrize("solver", ["dual", "1-slack"])
@pytest.mark.parametrize("name", ["own", "chain", "parts-decode", "parts-hypergraph"])
def test_shards_and_workers_reach_a_local_optimum_though_one_is_lost(name, solver):
    problem, X, Y, *_ = case = CASES[name]
    pieces = shards(X, Y, [0, 5, 5, 12, len(Y)])
    groups = [pieces[:2], [], pieces[2:3], pieces[3:]]
    fit(problem, unharmed := QuickWorkers(groups), solver=solver)
    for data in (LocalShards(pieces), QuickWorkers(groups), QuickWorkers(groups, {unharmed.calls * 2 // 3: 0})):
        model = fit(problem, data, solver=solver)
        convex = assert_local_optimum(case, model.weights, model.report, "margin", 0.01)
        assert model.report.dual <= convex.solve(1, "margin")[0] * (1 + 1e-7)


@pytest.mark.parametrize("name", CASES)
def test_the_plain_methods_pass_the_check(name):
    assert check_problem(*CASES[name][:3]) is None


@pytest.mark.parametrize("limit", [{"max_passes": 1}, {"max_passes": 12}, {"time_limit": 1e-9}])
def test_a_limit_counts_over_the_stages_and_the_primal_stays_an_upper_bound(limit):
    problem, X, Y, *_ = case = CASES["chain"]
    with pytest.warns(ConvergenceWarning, match="limit"):
        svm = StructuredSVM(problem, tol=1e-6, random_state=0, **limit).fit(X, Y)
    assert svm.report_.passes <= limit.get("max_passes", 1) + 1
    assert at_best_completions(case, svm.coef_).primal(svm.coef_, 1, "margin") <= svm.report_.primal * (1 + 1e-9) < 1e9


@pytest.mark.parametrize(("name", "call"), [("chain", 1), ("chain", 2), ("own", 3)])
def test_an_interrupted_fit_resumes(name, call, tmp_path, monkeypatch):
    problem, X, Y, *_ = case = CASES[name]
    svm = StructuredSVM(problem, tol=1e-3, checkpoint=tmp_path / "checkpoint", resume=True, random_state=0)
    learner, calls = LocalShards.learner, []

    def interrupting(*arguments):
        calls.append(None)
        if len(calls) == call:
            arguments[-1].interrupts.received = signal.SIGINT
        return learner(*arguments)

    monkeypatch.setattr(LocalShards, "learner", interrupting)
    with pytest.warns(ConvergenceWarning, match="interrupted"):
        before = svm.fit(X, Y).report_
    assert (before.primal == np.inf) == (call < 3)
    assert_local_optimum(case, svm.fit(X, Y).coef_, svm.report_, "margin", 1e-3)
    assert svm.report_.outer_objectives[0] <= before.primal
    assert load(tmp_path / "checkpoint", problem).report_ == svm.report_


def test_metrics_leave_out_unknown_labels():
    X, Y = [[["a"], ["b"], ["c"]]], [["B-x", "I-x", "O"]]
    svm = StructuredSVM(Chain(), C=10).fit(X, Y)
    assert svm.report_.certified
    assert svm.report_.outer_objectives == ()
    assert svm.evaluate(X, [[None, "O", "O"]]) == {"examples": 1, "loss": 1, "accuracy": 0.5, "exact_match": 0}
    with pytest.raises(InputError, match="every label is unknown"):
        svm.score(X, [[None] * 3])


@pytest.mark.parametrize(
    ("problem", "y", "message"),
    [
        (Chain(), [None] * 3, "every label is unknown"),
        (Chain(labels=["a", "b", None]), ["a", None, "b"], "labels holds None"),
        (Chain(scheme="bio"), [None, "O", "I-x"], "token 2: 'I-x' cannot follow 'O'"),
        (Chain(scheme="bioes"), ["S-x", None, "B-x"], "token 2: 'B-x' cannot end a sequence"),
        (Chain(forbidden=[("a", "a"), ("b", "b")]), ["a", None, "b"], "token 0: no labelling .* keeps its labels"),
    ],
)
def test_labels_that_cannot_be_completed_are_refused(problem, y, message):
    with pytest.raises(InputError, match=message):
        StructuredSVM(problem).fit([np.eye(3)], [y])


def test_faults_of_complete_are_named():
    class Worst(Windows):
        def complete(self, x, y_true, w):
            return super().complete(x, y_true, None if w is None else -w)

    class Contrary(Windows):
        def complete(self, x, y_true, w):
            return 1 - y_true, 0

    class NeedsWeights(Windows):
        def complete(self, x, y_true, w):
            return super().complete(x, y_true, w.copy())

    class OwnSlack(Windows):
        def slack_argmax(self, x, y_true, w):
            return y_true, 0

    _, X, Y, *_ = CASES["own"]
    with pytest.raises(InputError, match="complete is beaten"):
        check_problem(Worst(), X, Y)
    with pytest.warns(UserWarning, match="complete is beaten"):
        assert "cannot be trusted" in StructuredSVM(Worst()).fit(X, Y).report_.message
    with pytest.raises(InputError, match=r"example 0: complete gave \(1, 0\) for 0"):
        StructuredSVM(Contrary()).fit(X, Y)
    with pytest.raises(AttributeError, match="first called with w=None"):
        StructuredSVM(NeedsWeights()).fit(X, Y)
    with pytest.raises(InputError, match="write argmax_per_loss"):
        StructuredSVM(OwnSlack()).fit(X, Y)
