"""Warm starts, continued training and checkpoints."""

import errno
import gc
import os
import sys
from itertools import count, product
from threading import Lock
from unittest.mock import Mock

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

from margrave import InputError, Problem, StructuredSVM, load
from margrave.solvers.registry import SOLVERS
from margrave.structures import Binary, Chain, Multiclass
from margrave.training import checkpoint_schedule

from catalogue import CASES, own
from internals import carried_over
from reference import assert_brackets, dense
from toy_problems import ByDecoders, ByOutputs

TOL = 1e-5


@pytest.mark.parametrize(("first", "second"), list(product(SOLVERS, repeat=2)))
@pytest.mark.parametrize("name", ["chain-costs-sparse", "own-per-loss"])
def test_a_warm_start_reaches_the_optimum_of_each_new_setting(name, first, second):
    case, size = CASES[name], CASES[name].enumerated.size
    svm = case.fit(solver=first, warm_start=True, tol=TOL)
    changes = [
        ({"C": 3.0, "solver": second}, 1.0),
        ({"C": 0.05}, 1.0),
        ({}, np.resize([0, 2.0, 0.5], len(case.Y))),
        ({"signs": np.resize([1.0, -1.0, 0.0], size)}, 1.0),
        ({"rescaling": "slack", "signs": None, "C": 1.0}, 1.0),
        ({"squared_slacks": second != "1-slack"}, 1.0),
        ({"squared_slacks": False, "C": 0.01}, 1.0),
    ]
    for change, weights in changes:
        report = svm.set_params(**change).fit(case.X, case.Y, weights * np.ones(len(case.Y))).report_
        assert report.certified
        assert_brackets(report, case.enumerated.solve(svm.C, svm.rescaling, weights, svm.squared_slacks, svm.signs)[0])


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_warm_start_at_the_optimum_takes_one_pass(solver):
    case = CASES["chain"]
    svm = case.fit(solver=solver, warm_start=True, tol=TOL)
    assert svm.report_.passes > 3
    assert svm.fit(case.X, case.Y).report_.passes == 1


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("name", ["chain", "own-outputs"])
def test_cuts_of_other_data_are_not_reused(name, solver):
    case = CASES[name]
    svm = StructuredSVM(case.problem, solver=solver, warm_start=True, tol=TOL).fit([x / 9 for x in case.X], case.Y)
    assert_brackets(svm.fit(case.X, case.Y).report_, case.enumerated.solve(1.0, "margin")[0])


def test_cuts_of_another_loss_are_not_reused():
    class Costly(ByOutputs):
        def loss(self, y_true, y):
            return 5 * super().loss(y_true, y)

    case = own(ByOutputs())
    svm = own(Costly()).fit(warm_start=True).set_params(problem=case.problem, tol=TOL)
    assert_brackets(svm.fit(case.X, case.Y).report_, case.enumerated.solve(1.0, "margin")[0])


class Pick(Problem):
    """x has a feature for each output. Output 1 is neither the truth nor the costliest, and so is easy to overlook."""

    near_miss = 1.0

    def outputs(self, x):
        return range(3)

    def joint_feature(self, x, y):
        return [x[y]]

    def loss(self, y_true, y):
        return [0, self.near_miss, 2][y]


Edited = type("Pick", (Pick,), {"joint_feature": lambda self, x, y: [x[y] * (0.5 if y == 1 else 1)]})


def pick(**attributes):
    problem = Pick()
    vars(problem).update(attributes)
    return problem


@pytest.mark.parametrize(
    ("before", "x", "after"),
    [
        (pick(), [0, -0.5, -2], pick()),
        (pick(near_miss=1.5), [0, -1, -2], pick()),
        (pick(near_miss=1.5, heuristic=True), [0, -1, -2], pick(heuristic=True)),
        (Edited(), [0, -1, -2], pick()),
    ],
    ids=["data", "attribute", "heuristic", "code"],
)
def test_a_change_to_one_rival_output_is_noticed(before, x, after, tmp_path):
    svm = StructuredSVM(before, C=10, tol=1e-6, warm_start=True, checkpoint=tmp_path / "saved").fit([x], [0])
    with pytest.raises(InputError, match="was made with other data"):
        svm.set_params(problem=after, resume=True).fit([[0, -1, -2]], [0])
    assert_brackets(svm.set_params(resume=False).fit([[0, -1, -2]], [0]).report_, 0.5)
    assert svm.coef_ == pytest.approx([1], abs=1e-3)


def test_a_problem_that_cannot_be_pickled_resumes(tmp_path):
    for _ in range(2):
        svm = StructuredSVM(pick(lock=Lock()), tol=1e-6, checkpoint=tmp_path / "saved", resume=True)
        svm.fit([[0, -1, -2]], [0])
    assert (svm.report_.certified, svm.report_.passes) == (True, 1)


def test_an_oracle_that_was_caught_stays_in_doubt_when_its_fit_is_resumed(tmp_path):
    calls = count()

    class SlipsOnce(ByDecoders):
        def loss_augmented_argmax(self, x, y_true, w):
            return y_true if next(calls) in range(46, 64) else super().loss_augmented_argmax(x, y_true, w)

    for _ in range(2):
        with pytest.warns(ConvergenceWarning, match="is beaten by another"):
            assert not own(SlipsOnce()).fit(tol=1e-6, checkpoint=tmp_path / "saved", resume=True).report_.certified


def test_a_second_fit_without_warm_start_is_a_fresh_model():
    svm = StructuredSVM(Multiclass()).fit(np.eye(3), ["a", "b", "c"]).fit(np.eye(2), [5, 7])
    assert (svm.problem_.labels_, len(svm.coef_)) == ([5, 7], 6)
    assert not hasattr(svm.problem, "labels_")


@pytest.mark.parametrize("name", ["multiclass", "chain"])
@pytest.mark.parametrize("intercept", [False, True])
def test_a_saved_model_continues_with_new_labels_and_features(name, intercept, tmp_path):
    case = CASES[name]
    problem = type(case.problem)(intercept=intercept)
    # The new label sorts first, so that every old weight has to move.
    old_Y = [np.where(np.array(y, str) == "ant", "cat", np.array(y, str)).tolist() for y in case.Y]
    old = StructuredSVM(problem, random_state=0).fit([x[..., :2] for x in case.X], old_Y)
    old.save(tmp_path / "old.mgv")

    svm = load(tmp_path / "old.mgv").set_params(warm_start=True, tol=TOL).fit(case.X, case.Y)
    fresh = StructuredSVM(problem, tol=TOL, random_state=0).fit(case.X, case.Y)
    assert svm.problem_.labels_ == ["ant", "bee", "cat"]
    assert svm.report_.certified
    assert svm.report_.primal == pytest.approx(fresh.report_.primal, rel=2 * TOL)

    carried = carried_over(old, svm.problem_, len(svm.coef_))
    assert np.sum(carried**2) == pytest.approx(np.sum(old.coef_**2))
    for x, y in zip(case.X, old_Y, strict=True):
        before = dense(old.problem_.joint_feature(x[..., :2], y)) @ old.coef_
        assert dense(svm.problem_.joint_feature(x, y)) @ carried == pytest.approx(before)


def test_a_continued_model_keeps_labels_that_the_new_data_lacks():
    svm = StructuredSVM(Multiclass(), warm_start=True).fit(np.eye(3), ["a", "b", "c"])
    assert svm.fit(np.eye(3)[:1], ["a"]).problem_.labels_ == ["a", "b", "c"]


def test_a_problem_of_ones_own_continues_with_features_added_at_the_end():
    class Longer(ByOutputs):
        def joint_feature(self, x, y):
            return np.append(super().joint_feature(x, y), sum(y))

    case = own(ByOutputs())
    svm = case.fit(warm_start=True, tol=1e-8).set_params(problem=Longer()).fit(case.X, case.Y)
    assert_allclose(svm.coef_, own(Longer()).fit(tol=1e-8).coef_, atol=1e-3)
    with pytest.raises(InputError, match="size 6, but the model being continued has 7"):
        svm.set_params(problem=ByOutputs()).fit(case.X, case.Y)


@pytest.mark.parametrize(
    ("problem", "X", "message"),
    [
        (Multiclass(), [[1], [2]], "X has 1 features, but the model being continued has 2"),
        (Multiclass(intercept=False), np.eye(2), "has intercept=True"),
        (Binary(), np.eye(2), "cannot be continued as Binary"),
    ],
)
def test_a_model_is_not_continued_as_something_else(problem, X, message):
    svm = StructuredSVM(Multiclass(), warm_start=True).fit(np.eye(2), [0, 1])
    with pytest.raises(InputError, match=message):
        svm.set_params(problem=problem).fit(X, [0, 1])


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_resumed_fit_starts_from_the_dual_of_its_checkpoint(solver, tmp_path):
    case, params = CASES["chain"], {"solver": solver, "tol": 1e-9, "checkpoint": tmp_path / "checkpoint"}
    with pytest.warns(ConvergenceWarning):
        first = case.fit(max_passes=4, **params).report_
    second = case.fit(resume=True, **params).report_
    assert first.history[0].dual < first.dual <= second.history[0].dual
    assert second.certified
    assert_brackets(second, case.enumerated.solve(1.0, "margin")[0])


def test_a_checkpoint_of_something_else_is_refused_and_left_whole(tmp_path):
    case, path = CASES["chain"], tmp_path / "checkpoint"
    svm = case.fit(checkpoint=path, resume=True)
    before = path.read_bytes()
    with pytest.raises(InputError, match="was made with other data"):
        svm.fit(case.X[:-1], case.Y[:-1])
    with pytest.raises(InputError, match="another rescaling"):
        case.fit(checkpoint=path, resume=True, rescaling="slack")
    assert path.read_bytes() == before
    svm.save(path)
    with pytest.raises(InputError, match="is a finished model and not a checkpoint"):
        svm.fit(case.X, case.Y)


@pytest.mark.parametrize("resume", [False, True])
def test_a_checkpoint_never_replaces_another_kind_of_file(resume, tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(InputError, match="would replace another file"):
        CASES["chain"].fit(checkpoint=tmp_path / "notes", resume=resume)
    assert (tmp_path / "notes").read_text() == "mine"


def test_a_checkpoint_that_cannot_be_written_is_found_before_the_data_is_read(tmp_path):
    with pytest.raises(InputError, match="folder does not exist"):
        StructuredSVM(Chain(), checkpoint=tmp_path / "no" / "checkpoint").fit(None, None)


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_fit_frees_its_solver_without_the_cycle_collector(solver):
    CASES["multiclass"].fit(solver=solver)  # Compiling makes cycles of its own.
    gc.collect()
    gc.disable()
    try:
        CASES["multiclass"].fit(solver=solver)
        assert not [found for found in gc.get_objects() if type(found) is SOLVERS[solver]]
    finally:
        gc.enable()


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left on device"), MemoryError()], ids=repr)
def test_a_checkpoint_that_fails_gives_one_warning_and_the_fit_goes_on(error, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", Mock(side_effect=error))
    monkeypatch.setattr(checkpoint_schedule, "clock", count().__next__)
    with pytest.warns(UserWarning, match="checkpoint is not up to date, but training goes on") as warned:
        assert CASES["chain"].fit(checkpoint=tmp_path / "checkpoint", tol=1e-9).report_.certified
    assert (len(warned), os.fsync.call_count > 1, list(tmp_path.iterdir())) == (1, True, [])


def test_progress_that_cannot_be_shown_does_not_end_a_fit(monkeypatch):
    monkeypatch.setattr(sys, "stderr", Mock(write=Mock(side_effect=BrokenPipeError), isatty=lambda: False))
    assert CASES["chain"].fit(verbose=True).report_.certified
