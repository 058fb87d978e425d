"""Every oracle counts as slow here, so that no test waits for a clock."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import ConvergenceWarning

from margrave import StructuredSVM
from margrave.training import processes

import toy_problems
from toy_problems import ByDecoders, tagging_data

X, Y = tagging_data()


@pytest.fixture(autouse=True)
def _always_slow(monkeypatch):
    monkeypatch.setattr(processes, "START_SECONDS", 0.0)
    monkeypatch.setattr(processes, "BATCH_SECONDS", 0.0)
    monkeypatch.setattr(processes, "WAIT_SECONDS", 120.0)


def fit(problem, n_jobs, **params):
    return StructuredSVM(problem, n_jobs=n_jobs, random_state=0, **params).fit(X, Y)


def with_hook(hook):
    """A class that no other process could import."""

    class Hooked(ByDecoders):
        def loss_augmented_argmax(self, x, y_true, w):
            return hook(self, x, w) or super().loss_augmented_argmax(x, y_true, w)

    return Hooked()


def test_processes_give_the_same_weights_and_end_with_the_fit(tmp_path):
    before = set(multiprocessing.active_children())
    problem = with_hook(lambda *_: (tmp_path / str(os.getpid())).touch())
    assert_array_equal(fit(problem, 2).coef_, fit(problem, 1).coef_)
    assert {int(path.name) for path in tmp_path.iterdir()} > {os.getpid()}
    assert set(multiprocessing.active_children()) == before


def test_a_fault_that_a_worker_sees_withholds_the_certificate():
    trainer = os.getpid()
    problem = with_hook(lambda self, x, w: os.getpid() != trainer and w.any() and self.argmax(x, -1e3 * w))
    with pytest.warns(ConvergenceWarning, match="scores below the true one"):
        assert not fit(problem, 2).report_.certified


def test_an_error_of_the_problem_keeps_its_place_and_traceback():
    def refuse(self, x, w):
        if len(x) == 2 and x[0, 0] == X[4][0, 0] and w.any():
            raise LookupError("no such word")

    with pytest.raises(LookupError, match="no such word") as raised:
        fit(with_hook(refuse), 2)
    assert raised.value.__notes__ == ["This happened on example 4."]
    assert raised.traceback[-1].name == "refuse"


def test_a_problem_that_cannot_be_pickled_is_trained_in_one_process():
    lock = threading.Lock()
    with pytest.warns(UserWarning, match="goes on in one process.*cannot pickle"):
        assert_array_equal(fit(with_hook(lambda *_: lock.locked()), 2).coef_, fit(ByDecoders(), 1).coef_)


def test_a_worker_that_dies_costs_no_progress():
    trainer = os.getpid()
    problem = with_hook(lambda self, x, w: os.getpid() != trainer and w.any() and os._exit(1))
    with pytest.warns(UserWarning, match="goes on in one process"):
        assert_array_equal(fit(problem, 2).coef_, fit(ByDecoders(), 1).coef_)


ENDLESS = """
import os, signal, time
from margrave import StructuredSVM
from margrave.training import processes
from toy_problems import ByDecoders, tagging_data

processes.START_SECONDS = processes.BATCH_SECONDS = 0.0
processes.WAIT_SECONDS = 120.0
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.
trainer = os.getpid()

class Announcing(ByDecoders):
    def loss_augmented_argmax(self, x, y_true, w):
        if os.getpid() != trainer:
            print("in a worker", flush=True)
            time.sleep(0.02)
        return super().loss_augmented_argmax(x, y_true, w)

print(StructuredSVM(Announcing(), C=100, tol=0, n_jobs=2).fit(*tagging_data()).report_.stop_reason)
"""


def after_signal(send):
    """The trainer's output and errors. Its workers hold those pipes too, so this returns once all have ended."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    folder = Path(toy_problems.__file__).parent
    with subprocess.Popen([sys.executable, "-c", ENDLESS], cwd=folder, start_new_session=True, **pipes) as trainer:
        assert "in a worker" in trainer.stdout.readline()
        send(trainer.pid)
        return trainer.communicate(timeout=120)


@pytest.mark.skipif(os.name != "posix", reason="needs process groups")
def test_ctrl_c_stops_the_fit_and_not_the_workers():
    output, errors = after_signal(lambda trainer: os.killpg(trainer, signal.SIGINT))
    assert output.splitlines()[-1] == "interrupted"
    assert "Traceback" not in errors
    assert "one process" not in errors


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_workers_end_when_the_trainer_is_killed():
    output, _ = after_signal(lambda trainer: os.kill(trainer, signal.SIGKILL))
    assert "interrupted" not in output
