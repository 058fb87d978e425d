"""Every oracle counts as slow here, so that no test waits for a clock."""

import multiprocessing
import os
import threading

import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import ConvergenceWarning

from margrave import StructuredSVM
from margrave.training import processes

from toy_problems import ByDecoders, tagging_data

X, Y = tagging_data()


@pytest.fixture(autouse=True)
def _always_slow(monkeypatch):
    monkeypatch.setattr(processes, "START_SECONDS", 0.0)
    monkeypatch.setattr(processes, "BATCH_SECONDS", 0.0)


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
