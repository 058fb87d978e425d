"""Sharing examples among threads. Compiled functions release Python's lock, so the threads run in parallel."""

from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice, pairwise
from typing import TypeVar

import numpy as np

from margrave.runtime.arrays import Floats, Ints

Item = TypeVar("Item")
Result = TypeVar("Result")

_LEAD = 3
"""How many items for each thread may be begun before their results are wanted."""

_team: ContextVar[tuple[ThreadPoolExecutor, int] | None] = ContextVar("team", default=None)


@contextmanager
def threads(count: int) -> Iterator[None]:
    """Let `in_threads` and `ahead` use `count` threads, including the caller's, inside this context."""
    with ThreadPoolExecutor(max(count - 1, 1)) as pool:
        token = _team.set((pool, count) if count > 1 else None)
        try:
            yield
        finally:
            _team.reset(token)


def usable_cores() -> int:
    """Return the number of cores. This count heeds the affinity and a container's quota, as scikit-learn does."""
    from loky import cpu_count

    return cpu_count()


def thread_count() -> int:
    """Return how many threads may share work here."""
    team = _team.get()
    return team[1] if team else 1


def in_threads(work: Callable[[Ints], Result], examples: Ints, efforts: Ints | Floats | None = None) -> list[Result]:
    """Call `work` on runs of `examples` in parallel, and return the results in order; none if there are no examples."""
    return list(ahead(work, shares(examples, thread_count(), efforts)))


def ahead(work: Callable[[Item], Result], items: Sequence[Item]) -> Generator[Result, None, None]:
    """Yield `work(item)` for each item in order, while other threads work on the next few.

    The caller's thread never waits while an item is unclaimed, so the threads are kept busy whether it is the work that
    takes the time or what the caller does with the results.
    """
    team = _team.get()
    if team is None or len(items) < 2:
        yield from map(work, items)
        return
    pool, count = team
    coming, queue = iter(items[1:]), deque[tuple[Item, Future[Result]]]([(items[0], Future())])
    try:
        while queue:
            queue.extend((item, pool.submit(work, item)) for item in islice(coming, _LEAD * count - len(queue)))
            for place in range(len(queue)):
                item, future = queue[place]
                if not queue[0][1].done() and future.cancel():
                    queue[place] = item, Future()
                    queue[place][1].set_result(work(item))
            yield queue.popleft()[1].result()
    finally:
        for _, future in queue:
            future.cancel()


def shares(examples: Ints, count: int, efforts: Ints | Floats | None = None) -> list[Ints]:
    """Split the examples into at most `count` runs, none empty, with about equal sums of `efforts[example]`."""
    if count == 1 or len(examples) < 2:
        return [examples] if len(examples) else []
    own = np.ones(len(examples)) if efforts is None else efforts[examples] + 1.0
    ends = np.cumsum(own)
    count = min(count, len(examples))
    edges = np.searchsorted(ends - 0.5 * own, ends[-1] / count * np.arange(count + 1)).tolist()
    return [examples[start:end] for start, end in pairwise(edges) if start < end]
