"""Sharing examples among threads. Compiled functions release Python's lock, so the threads run in parallel."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import pairwise
from typing import TypeVar

import numpy as np

from margrave.runtime.arrays import Floats, Ints

Result = TypeVar("Result")

_team: ContextVar[tuple[ThreadPoolExecutor, int] | None] = ContextVar("team", default=None)


@contextmanager
def threads(count: int) -> Iterator[None]:
    """Let `in_threads` use `count` threads, including the caller's, inside this context."""
    with ThreadPoolExecutor(max(count - 1, 1)) as pool:
        token = _team.set((pool, count) if count > 1 else None)
        try:
            yield
        finally:
            _team.reset(token)


def in_threads(work: Callable[[Ints], Result], examples: Ints, efforts: Ints | Floats | None = None) -> list[Result]:
    """Call `work` on runs of `examples` in parallel, and return the results in order; none if there are no examples."""
    team = _team.get()
    if team is None or len(examples) < 2:
        return [work(examples)] if len(examples) else []
    pool, count = team
    own, *others = shares(examples, count, efforts)
    futures = [pool.submit(work, share) for share in others]
    return [work(own), *(future.result() for future in futures)]


def shares(examples: Ints, count: int, efforts: Ints | Floats | None = None) -> list[Ints]:
    """Split the examples into at most `count` runs, none empty, with about equal sums of `efforts[example]`."""
    own = np.ones(len(examples)) if efforts is None else efforts[examples] + 1.0
    ends = np.cumsum(own)
    count = min(count, len(examples))
    edges = np.searchsorted(ends - 0.5 * own, ends[-1] / count * np.arange(count + 1)).tolist()
    return [examples[start:end] for start, end in pairwise(edges) if start < end]
