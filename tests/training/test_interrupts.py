"""Signals are raised from inside the problem, so that they arrive at a known point and no test races a clock."""

import signal
import threading

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from margrave import StructuredSVM, load, tune
from margrave.solvers.registry import SOLVERS

from catalogue import own
from reference import assert_brackets
from toy_problems import ByDecoders

CASE = own(ByDecoders())


def signalling(number, at):
    calls = []

    class Signalling(ByDecoders):
        def loss_augmented_argmax(self, x, y_true, w):
            calls.append(None)
            if len(calls) == at:
                signal.raise_signal(number)
            return super().loss_augmented_argmax(x, y_true, w)

    return Signalling(), calls


@pytest.fixture(autouse=True)
def _usual_handlers():
    """A test runner that is started in the background ignores Ctrl-C."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("solver", SOLVERS)
def test_ctrl_c_stops_at_once_and_keeps_the_best_weights_measured(solver, tmp_path):
    problem, calls = signalling(signal.SIGINT, at=61)
    with pytest.warns(ConvergenceWarning, match="interrupted with a gap"):
        svm = StructuredSVM(problem, solver=solver, tol=0, random_state=0).fit(CASE.X, CASE.Y)
    assert len(calls) == 61
    assert (svm.report_.stop_reason, svm.report_.certified) == ("interrupted", False)
    assert svm.report_.primal == pytest.approx(CASE.enumerated.primal(svm.coef_, 1.0, "margin"))
    assert svm.report_.primal == min(step.primal for step in svm.report_.history)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    svm.save(tmp_path / "model.mgv")
    assert load(tmp_path / "model.mgv", problem).report_ == svm.report_


def test_ctrl_c_before_any_measurement_keeps_the_latest_weights(tmp_path):
    problem, _ = signalling(signal.SIGINT, at=24)
    with pytest.warns(ConvergenceWarning, match="before the gap was measured"):
        svm = StructuredSVM(problem, tol=0, random_state=0).fit(CASE.X, CASE.Y)
    assert svm.coef_.any()
    svm.save(tmp_path / "model.mgv")
    assert load(tmp_path / "model.mgv", problem).report_.primal == np.inf


def test_sigterm_keeps_the_model_and_the_checkpoint_and_is_passed_on(tmp_path):
    problem, _ = signalling(signal.SIGTERM, at=37)
    svm = StructuredSVM(problem, tol=1e-9, checkpoint=tmp_path / "checkpoint", resume=True, random_state=0)
    with pytest.warns(ConvergenceWarning), pytest.raises(SystemExit, match="143"):
        svm.fit(CASE.X, CASE.Y)
    assert svm.report_.stop_reason == load(tmp_path / "checkpoint", problem).report_.stop_reason == "interrupted"
    assert svm.fit(CASE.X, CASE.Y).report_.certified
    assert_brackets(svm.report_, CASE.enumerated.solve(1.0, "margin")[0])


def test_an_applications_own_handler_is_left_in_charge():
    seen = []
    signal.signal(signal.SIGINT, lambda number, frame: seen.append(number))
    assert own(signalling(signal.SIGINT, at=20)[0]).fit().report_.certified
    assert seen == [signal.SIGINT]


def test_fit_works_outside_the_main_thread():
    reports = []
    thread = threading.Thread(target=lambda: reports.append(CASE.fit().report_))
    thread.start()
    thread.join()
    assert reports[0].certified


def test_ctrl_c_ends_the_whole_of_tune():
    svm = StructuredSVM(signalling(signal.SIGINT, at=30)[0], tol=1e-9)
    with pytest.raises(KeyboardInterrupt):
        tune(svm, CASE.X, CASE.Y, cv=2)
