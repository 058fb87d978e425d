"""A real cluster of separate processes."""

import logging
import os
import signal
import sys
import threading
import time
import warnings
from pathlib import Path

import cloudpickle
import dask
import dask.array
import dask.bag
import dask.dataframe
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal, assert_equal

from margrave import Problem, StructuredSVM, check_problem, load, tune
from margrave.cluster import workers
from margrave.errors import InputError
from margrave.structures import Chain, Multiclass, Multilabel

from catalogue import CASES
from reference import assert_brackets
from sharding import bag

pytestmark = pytest.mark.usefixtures("client")

ONE_OF_EACH = {type(case.problem).__name__: case for case in reversed(CASES.values()) if hasattr(case.X, "__len__")}
random = np.random.default_rng(0)
LABELS = np.sort(random.integers(3, size=90))
ROWS = np.eye(4)[LABELS] + random.normal(scale=0.6, size=(90, 4))
EDGES = [0, 7, 7, 30, 90]


class Classes(Problem):
    """Multiclass, with something that `happens` at each call of the oracle."""

    def __init__(self, happens=None):
        self.happens = happens

    def joint_feature(self, x, y):
        return np.outer(x, np.eye(3)[y])

    def loss(self, y_true, y):
        return float(y != y_true)

    def argmax(self, x, w):
        return int(np.argmax(x @ w.reshape(-1, 3)))

    def loss_augmented_argmax(self, x, y_true, w):
        if self.happens:
            self.happens(x)
        return int(np.argmax(x @ w.reshape(-1, 3) + (np.arange(3) != y_true)))


def bags():
    return bag(list(ROWS), EDGES), bag(LABELS.tolist(), EDGES)


def assert_optimal(svm):
    whole = StructuredSVM(Multiclass(intercept=False), tol=1e-8, random_state=0).fit(ROWS, LABELS)
    assert svm.report_.certified
    assert_brackets(svm.report_, whole.report_.primal)


def once_at(call, marker, action):
    """Something that happens once in the whole cluster, at a call about the last example."""
    calls, last = [], ROWS[-1]

    def happens(x):
        calls.extend([x] * np.array_equal(x, last))
        if len(calls) == call and not marker.exists():
            marker.write_text(str(os.getpid()))
            action()

    return happens


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def recover(client):
    """Wait until the scheduler has forgotten a dead worker, and another has joined."""
    for _ in range(600):
        if len(client.run(os.getpid, on_error="ignore")) == 2:
            return
        time.sleep(0.1)
    pytest.fail("no worker has replaced the dead one")


@pytest.fixture(autouse=True)
def by_value():
    """Workers cannot import this module by the name that pytest gives it."""
    cloudpickle.register_pickle_by_value(sys.modules[__name__])


@pytest.mark.parametrize(
    ("solver", "rescaling"),
    [pytest.param("dual", "margin", marks=pytest.mark.slow), ("dual", "slack"), ("1-slack", "margin")],
)
@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_every_structure_on_uneven_and_empty_shards(name, solver, rescaling, tmp_path):
    case = ONE_OF_EACH[name]
    edges = [0, 1, 1, 2, len(case.Y)]
    X, Y = bag(case.inputs, edges), bag(case.Y, edges)
    svm = StructuredSVM(case.problem, C=0.7, solver=solver, rescaling=rescaling, random_state=0).fit(X, Y)
    assert svm.report_.certified
    assert_brackets(svm.report_, case.enumerated.solve(0.7, rescaling, signs=case.signs)[0])
    assert case.enumerated.primal(svm.coef_, 0.7, rescaling) <= svm.report_.primal * (1 + 1e-7)

    if (solver, rescaling) == ("dual", "margin"):
        svm.save(tmp_path / "model")
        assert_equal(svm.predict(X).compute(), list(load(tmp_path / "model", case.problem).predict(case.X)))
        assert svm.evaluate(X, Y) == svm.evaluate(case.X, case.Y)


def test_the_examples_are_made_and_kept_on_the_workers():
    driver = os.getpid()

    class Homebound(list):
        def __reduce__(self):
            return (arrive, (list(self),))

    def arrive(tokens):
        assert os.getpid() != driver
        return Homebound(tokens)

    def sentence(number):
        assert os.getpid() != driver
        return Homebound([f"w{number % 7}", "and", f"w{number % 5}"])

    numbers = dask.bag.range(40, npartitions=5)
    X, Y = numbers.map(sentence), numbers.map(lambda number: [number % 7 % 2, 2, number % 5 % 2])
    svm = StructuredSVM(Chain(template="default"), random_state=0).fit(X, Y)
    assert svm.report_.certified
    assert svm.score(X, Y) == 1


def test_arrays_give_an_array_and_the_same_seed_the_same_model():
    X, Y = dask.array.from_array(ROWS, ((7, 0, 23, 60), 2)), dask.array.from_array(LABELS, 50)
    weights = dask.array.ones(90, chunks=45)
    svm, again = (StructuredSVM(Multiclass(intercept=False), random_state=0).fit(X, Y, weights) for _ in range(2))
    assert_optimal(svm)
    assert_array_equal(svm.coef_, again.coef_)
    predictions = svm.predict(X)
    assert predictions.shape == (90,)
    assert_array_equal(predictions.compute(), svm.predict(ROWS), strict=True)
    assert svm.score(X, Y, weights) == svm.score(ROWS, LABELS)


def test_frames_keep_their_column_names():
    frame = pd.DataFrame(ROWS, columns=list("abcd")).assign(label=np.array(["x", "yy", "zzz"])[LABELS])
    table = dask.dataframe.from_pandas(frame, 3)
    svm = StructuredSVM(Multiclass(), random_state=0).fit(table[list("abcd")], table["label"])
    assert_array_equal(svm.predict(table[list("abcd")]).compute(), svm.predict(ROWS))
    with pytest.raises(InputError, match=r"partition \d: column 0 of X is 'b'"):
        svm.predict(table[list("bacd")]).compute()


def test_a_matrix_of_labels_gives_a_matrix():
    sets = (ROWS[:, :3] > 0.5).astype(int)
    X, Y = (dask.array.from_array(each, (40, -1)) for each in (ROWS, sets))
    svm = StructuredSVM(Multilabel(), random_state=0).fit(X, Y)
    assert_array_equal(svm.predict(X).compute(), svm.predict(ROWS), strict=True)
    assert svm.evaluate(X, Y) == svm.evaluate(ROWS, sets)


@pytest.mark.parametrize("solver", ["dual", "1-slack"])
def test_a_worker_that_is_killed_in_mid_fit(solver, tmp_path, client, caplog):
    # The first 8 calls about an example may be those of the check before training.
    caplog.set_level(logging.WARNING, "margrave")
    problem = Classes(once_at(12, tmp_path / "killed", die))
    svm = StructuredSVM(problem, tol=1e-5, solver=solver, random_state=0).fit(*bags())
    recover(client)
    assert int((tmp_path / "killed").read_text()) not in client.run(os.getpid).values()
    assert [record.levelno for record in caplog.records if "was lost" in record.message] == [logging.WARNING]
    assert_optimal(svm)


def test_shards_that_kill_every_worker_end_the_fit(client, monkeypatch):
    monkeypatch.setattr(workers, "_TRIES", 1)
    with pytest.raises(InputError, match="crashed several workers in a row"):
        StructuredSVM(Classes(lambda x: np.array_equal(x, ROWS[-1]) and die())).fit(*bags())
    recover(client)


def test_ctrl_c_keeps_the_weights_and_a_checkpoint_that_resumes(tmp_path):
    driver, params = os.getpid(), {"tol": 1e-5, "checkpoint": tmp_path / "checkpoint", "random_state": 0}
    problem = Classes(once_at(16, tmp_path / "sent", lambda: os.kill(driver, signal.SIGINT)))
    assert threading.current_thread() is threading.main_thread()
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.warns(match="interrupted"):
            stopped = StructuredSVM(problem, **params).fit(*bags())
    finally:
        signal.signal(signal.SIGINT, before)
    assert stopped.score(ROWS, LABELS) > -0.4
    assert len(list(Path(f"{params['checkpoint']}.cuts").iterdir())) == 2
    resumed = StructuredSVM(problem, resume=True, **params).fit(*bags())
    assert resumed.report_.history[0].dual > 0.9 * stopped.report_.dual > 0
    assert_optimal(resumed)


def test_an_exception_arrives_with_its_place_and_its_traceback(client):
    def fail(x):
        if np.array_equal(x, ROWS[12]):
            raise FileNotFoundError("no lexicon")

    with pytest.raises(FileNotFoundError, match="no lexicon") as caught:
        StructuredSVM(Classes(fail)).fit(*bags())
    assert caught.value.__notes__ == ["This happened on example 5.", "This happened in partition 2."]
    assert caught.traceback[-1].name == "fail"
    assert_optimal(StructuredSVM(Classes()).fit(*bags()))


def test_an_exception_that_cannot_be_pickled_arrives_as_text():
    def fail(x):
        raise KeyError(threading.Lock())

    with pytest.raises(RuntimeError, match=r"(?s)in fail.*KeyError.*in partition 0"):
        StructuredSVM(Classes(fail)).fit(*bags())


def test_an_exception_in_making_a_partition_arrives():
    X, Y = bags()
    with pytest.raises(ZeroDivisionError):
        StructuredSVM(Multiclass()).fit(X, Y.map(lambda label: 1 // label))


def test_a_warning_arrives_once():
    with pytest.warns(DeprecationWarning, match="old") as caught:
        StructuredSVM(Classes(lambda x: warnings.warn("old", DeprecationWarning, stacklevel=1))).fit(*bags())
    assert len(caught) == 1


def test_a_wrong_oracle_on_one_shard_is_never_certified():
    class Careless(Classes):
        def loss_augmented_argmax(self, x, y_true, w):
            return self.argmax(x, w) if y_true == 2 else super().loss_augmented_argmax(x, y_true, w)

    with pytest.warns(UserWarning, match="(?i)certified"):
        report = StructuredSVM(Careless(), random_state=0).fit(*bags()).report_
    assert not report.certified
    assert "partition 3" in report.message


def test_a_time_limit_gives_a_measured_gap():
    with pytest.warns(match="time limit"):
        svm = StructuredSVM(Multiclass(intercept=False), tol=0, max_passes=None, time_limit=0.05).fit(*bags())
    bounds = svm.losses_and_bounds(ROWS, LABELS)[1]
    assert svm.report_.primal == pytest.approx(0.5 * svm.coef_ @ svm.coef_ + bounds.sum())


@pytest.mark.parametrize(
    ("X", "Y", "params", "message"),
    [
        (None, LABELS, {}, "Y is a ndarray; on a cluster"),
        (None, bag(LABELS.tolist(), [0, 90]), {}, "X has 4 partitions, but Y has 1"),
        (None, bag(LABELS.tolist(), [0, 7, 7, 31, 90]), {}, "partition 2: X has 23 examples, but Y has 24"),
        (bag([*ROWS[:30], *ROWS[30:, :3]], EDGES), None, {}, "partition 3: the number of features is 3, but 4"),
        (bag([*ROWS[:7], *ROWS[7:, :3]], EDGES), None, {}, "partition 2: the number of features is 3, but 4"),
        (bag([], [0, 0, 0]), bag([], [0, 0, 0]), {}, "there are no examples"),
        (None, None, {"solver": "n-slack"}, "does not run on a cluster; use 'dual' or '1-slack'"),
        (None, None, {"problem": Classes(threading.Lock())}, "must be sent to the workers, but cannot pickle"),
    ],
)
def test_bad_input_is_named(X, Y, params, message):
    data = [default if given is None else given for given, default in zip((X, Y), bags(), strict=True)]
    with pytest.raises(InputError, match=message):
        StructuredSVM(Multiclass()).set_params(**params).fit(*data)


def test_nothing_else_gathers_a_collection():
    svm, (X, Y) = StructuredSVM(Multiclass()).fit(ROWS, LABELS), bags()
    for call in (svm.losses_and_bounds, lambda *data: tune(svm, *data), lambda *data: check_problem(Classes(), *data)):
        with pytest.raises(InputError, match="only fit, predict, score and evaluate take Dask collections"):
            call(X, Y)


def test_a_fit_leaves_nothing_on_the_workers(client):
    StructuredSVM(Multiclass()).fit(*bags())
    for _ in range(100):
        if not any(client.run(lambda dask_worker: len(dask_worker.state.actors)).values()):
            return
        time.sleep(0.1)
    pytest.fail("the members were not released")


def test_scoring_uses_the_client_whatever_scheduler_is_configured():
    X, Y = dask.array.from_array(ROWS, (45, 4)), dask.array.from_array(LABELS, 45)
    svm = StructuredSVM(Multiclass(), random_state=0).fit(ROWS, LABELS)
    with dask.config.set(scheduler="threads"):
        assert svm.score(X, Y) == svm.score(ROWS, LABELS)


@pytest.mark.slow
def test_a_fit_wakes_an_adaptive_cluster_and_does_not_pass_for_idleness():
    X, Y = dask.array.from_array(ROWS, (45, 4)), dask.array.from_array(LABELS, 45)
    svm = StructuredSVM(Classes(lambda *_: time.sleep(0.005)), C=1000, tol=0, time_limit=4, max_passes=None)
    local = {"processes": False, "protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, **local) as cluster, Client(cluster):
        cluster.adapt(minimum=0, maximum=1)
        with pytest.warns(Warning, match="time limit"):
            svm.fit(X, Y)
        # These are what a scheduler's idle timeout looks at.
        finished = [step for step in cluster.scheduler.transition_log if step[2] == "memory"]
    assert sum(str(step[0]).startswith("int") for step in finished) >= 3
