"""Asking the oracle for the cuts of a pass: in batches, on several threads or processes, and within the time limit.

The solver gets the same batches however they were shared out, so the number of jobs changes no result.
"""

import math
from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial
from itertools import islice

from margrave.cuts import Cuts, Oracle, join_cuts
from margrave.runtime.arrays import Ints
from margrave.runtime.compiling import clock
from margrave.runtime.threads import ahead, shares, thread_count
from margrave.sparse_weights import Weights
from margrave.training.interrupts import Stopping
from margrave.training.processes import Processes

_SECONDS_BETWEEN_LOOKS, _MOST_AT_ONCE = 0.1, 1024
"""Under a time limit, a user's code is given as many examples at once as it can search in about this many seconds."""

_LEAST_SHARE_SECONDS = 6e-4
"""A batch is not split into shares that are quicker than this, since handing one to a thread would cost as much."""

_FINE_SHARE_SECONDS, _MOST_SHARES_A_THREAD = 5e-3, 4
"""A slow batch is split into more shares than threads, so that none of them waits long for the last."""


class Asker:
    """A source of an oracle's cuts, a batch at a time."""

    def __init__(self, oracle: Oracle, stopping: Stopping, jobs: int) -> None:
        self._oracle, self._stopping, self._jobs, self._at_once = oracle, stopping, jobs, jobs
        self.processes = Processes(oracle, jobs)
        self._seconds_each = 0.0
        """A running mean of the time that one example takes."""

    def in_turn(
        self, batches: list[Ints], weights: Callable[[], Weights], is_late: Callable[[], bool]
    ) -> Generator[Cuts | None, None, None]:
        """Yield the cuts of each batch, found at the `weights` of the moment when the caller asks for them.

        If the oracle's time is unbounded, a batch ends as soon as `is_late`. It then has fewer cuts, or is None.
        """
        for examples in batches:
            yield self._in_time(examples, weights(), is_late)

    def at(self, batches: list[Ints], w: Weights, is_late: Callable[[], bool]) -> Generator[Cuts | None, None, None]:
        """Yield what `in_turn` does, at fixed weights. Other threads search later batches while the caller is busy."""
        if self._oracle.parallel != "threads" or self._is_timed():
            return self.in_turn(batches, lambda: w, is_late)
        return self._in_threads([self._shares(examples, _FINE_SHARE_SECONDS) for examples in batches], w)

    def _is_timed(self) -> bool:
        return self._oracle.unbounded_time and self._stopping.time_limit < math.inf

    def _in_time(self, examples: Ints, w: Weights, is_late: Callable[[], bool]) -> Cuts | None:
        """Return the cuts of as many of the examples as there is time for, or None if there is time for none."""
        if not self._is_timed():
            return self._ask(examples, w)
        share = 0.5 / self._oracle.examples  # The last pass at the limit, and the one that measures, both need time.
        found, done = [], 0
        while done < len(examples) and not is_late():
            some, started = examples[done : done + self._at_once], self._stopping.seconds()
            self._oracle.allow(self._stopping.seconds_left(share * len(some)))
            found.append(self._ask(some, w))
            fitting = len(some) * _SECONDS_BETWEEN_LOOKS / max(self._stopping.seconds() - started, 1e-9)
            self._at_once = max(int(min(fitting, 2 * self._at_once, _MOST_AT_ONCE)), self._jobs)
            done += len(some)
        return join_cuts(found) if found else None

    def _ask(self, examples: Ints, w: Weights) -> Cuts:
        if self._oracle.parallel == "processes":
            return self.processes.cuts(examples, w)
        if self._oracle.parallel is None or self._jobs == 1:
            return self._oracle.cuts(examples, w)
        return join_cuts(list(ahead(partial(self._timed_cuts, w), self._shares(examples, _LEAST_SHARE_SECONDS))))

    def _in_threads(self, batches: list[list[Ints]], w: Weights) -> Generator[Cuts, None, None]:
        with closing(ahead(partial(self._timed_cuts, w), [share for batch in batches for share in batch])) as found:
            for batch in batches:
                yield join_cuts(list(islice(found, len(batch))))

    def _shares(self, examples: Ints, least_seconds: float) -> list[Ints]:
        """Split a batch among the threads, as far as that leaves each share `least_seconds` of work."""
        threads, seconds = thread_count(), self._seconds_each * len(examples)
        each = min(max(int(seconds / _FINE_SHARE_SECONDS) // threads, 1), _MOST_SHARES_A_THREAD if threads > 1 else 1)
        return shares(examples, min(max(int(seconds / least_seconds), 1), each * threads), self._oracle.efforts)

    def _timed_cuts(self, w: Weights, examples: Ints) -> Cuts:
        started = clock()
        cuts = self._oracle.cuts(examples, w)
        self._seconds_each += 0.25 * (max(clock() - started, 0.0) / len(examples) - self._seconds_each)
        return cuts
