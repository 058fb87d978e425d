import os
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from margrave.parameters import as_jobs
from margrave.runtime.threads import ahead, in_threads, shares, threads


@given(st.lists(st.integers(0, 1000), min_size=1, max_size=30), st.integers(1, 40))
def test_shares_keep_the_order_and_none_passes_the_mean_by_more_than_one_example(efforts, count):
    examples, efforts = np.arange(len(efforts))[::-1], np.array(efforts)
    runs = shares(examples, count, efforts)
    assert np.concatenate(runs).tolist() == examples.tolist()
    assert len(runs) <= count
    mean = (efforts + 1).sum() / min(count, len(efforts))
    assert all(0 < (efforts[run] + 1).sum() <= mean + efforts.max() + 1 for run in runs)


def test_the_shares_run_at_the_same_time_and_only_inside_the_block():
    barrier = threading.Barrier(3, timeout=60)

    def work(share):
        barrier.wait()
        return share.tolist()

    with threads(3):
        assert in_threads(work, np.arange(6)) == [[0, 1], [2, 3], [4, 5]]
        assert in_threads(work, np.arange(0)) == []
    assert in_threads(len, np.arange(6)) == [6]


def test_later_items_are_worked_on_while_the_caller_holds_a_result_and_come_in_order():
    last_done = threading.Event()

    def work(item):
        if item == 3:
            last_done.set()
        return item

    with threads(2):
        results = ahead(work, range(4))
        assert next(results) == 0
        assert last_done.wait(60)
        assert list(results) == [1, 2, 3]


def test_only_a_few_items_are_begun_before_they_are_wanted():
    begun = []
    with threads(2):
        results = ahead(begun.append, range(1000))
        next(results)
        results.close()
    assert 0 < len(begun) < 10


def test_an_error_in_another_thread_reaches_the_caller():
    with threads(3), pytest.raises(ZeroDivisionError):
        list(ahead(lambda item: 1 / item, [2, 1, 0, 3]))


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs to confine a process to one core")
def test_every_core_is_every_core_that_the_process_may_use():
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(before)])
    try:
        assert as_jobs(-1) == 1
    finally:
        os.sched_setaffinity(0, before)
