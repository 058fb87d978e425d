"""Sharing a slow oracle in plain Python among processes, since threads would wait for Python's lock."""

import os
import signal
import threading
import time
import warnings
from concurrent.futures import wait
from typing import Any, Self

import cloudpickle

from margrave.cuts import Cuts, Oracle, join_cuts
from margrave.runtime.arrays import Ints
from margrave.runtime.compiling import clock
from margrave.runtime.threads import shares
from margrave.sparse_weights import Weights
from margrave.training.interrupts import ctrl_c_held

START_SECONDS = 1.0
"""The rough time to start the processes. They are started only if one pass, or all the work so far, takes this long."""

WAIT_SECONDS = 0.0
"""How long a batch waits for the processes to start. Until they have, this process searches alone."""

BATCH_SECONDS = 0.01
"""The least time that a batch must take, beyond the time to send the weights, to gain from more processes."""

_BYTES_A_SECOND, _SENDING_SECONDS = 2e8, 1e-3

_copy: Oracle
"""The copy of the oracle in a worker process."""


class Processes:
    """A source of an oracle's cuts. Once the oracle proves slow, copies in other processes share the work."""

    def __init__(self, oracle: Oracle, count: int) -> None:
        self._oracle, self._count = oracle, count
        self._pool: Any = None
        self._ready: Any = None
        self._seconds, self._batches, self._examples = 0.0, 0, 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._pool is not None:
            self._pool.shutdown(kill_workers=True)
        self._pool, self._count = None, 1

    def cuts(self, examples: Ints, w: Weights) -> Cuts:
        """Return the cuts of `examples` at the weights `w`, as `Oracle.cuts` does."""
        if self._pool is None and not self._would_pay(w):
            started = clock()
            cuts = self._oracle.cuts(examples, w)
            self._seconds, self._batches = self._seconds + clock() - started, self._batches + 1
            self._examples += len(examples)
            return cuts
        try:
            return self._with_workers(examples, w)
        except Exception as error:
            self.__exit__()
            failure = f"{type(error).__name__}: {error}".strip().splitlines()[0]
        # If the fault is in the problem's own code, this call raises it again, with its true traceback.
        cuts = self._oracle.cuts(examples, w)
        warnings.warn(f"training goes on in one process, as the problem failed in others ({failure})", stacklevel=1)
        return cuts

    def _would_pay(self, w: Weights) -> bool:
        least = BATCH_SECONDS + self._count * w.nbytes / _BYTES_A_SECOND
        foreseen = self._seconds * max(self._oracle.examples / max(self._examples, 1), 1.0)
        return self._count > 1 and self._seconds >= least * self._batches and foreseen >= START_SECONDS

    def _with_workers(self, examples: Ints, w: Weights) -> Cuts:
        if self._pool is None:
            self._start()
        own, *others = shares(examples, self._count if wait([self._ready], WAIT_SECONDS).done else 1)
        futures = [self._pool.submit(_answer, share, w) for share in others]
        time.sleep(_SENDING_SECONDS * bool(futures))  # The threads that send the work need Python's lock for that.
        answers = [(self._oracle.cuts(own, w), None), *(future.result() for future in futures)]
        batches, reasons = zip(*answers, strict=True)
        self._oracle.why_uncertified = self._oracle.why_uncertified or next(filter(None, reasons), None)
        return join_cuts(list(batches))

    def _start(self) -> None:
        # Unlike the standard library's, these workers do not run the user's script again.
        from loky import ProcessPoolExecutor

        arguments = cloudpickle.dumps(self._oracle), os.getpid()
        self._pool = ProcessPoolExecutor(self._count - 1, initializer=_install, initargs=arguments)
        with ctrl_c_held():
            self._ready = self._pool.submit(int)  # The first task starts the workers.


def _install(pickled: bytes, trainer: int) -> None:
    global _copy
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        threading.Thread(target=_end_with, args=(trainer,), daemon=True).start()
    _copy = cloudpickle.loads(pickled)


def _end_with(trainer: int) -> None:
    """End this worker once its parent is no longer `trainer`, since a killed trainer cannot end its workers."""
    while os.getppid() == trainer:
        time.sleep(0.5)
    os._exit(1)


def _answer(examples: Ints, w: Weights) -> tuple[Cuts, str | None]:
    return _copy.cuts(examples, w), _copy.why_uncertified
