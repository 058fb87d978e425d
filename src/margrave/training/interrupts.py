"""Ctrl-C and SIGTERM during a fit."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing import resource_tracker
from types import FrameType
from typing import Any, Self, TypeVar

from margrave.runtime.compiling import clock

Result = TypeVar("Result")

_USUAL_HANDLERS = {signal.SIGINT: signal.default_int_handler, signal.SIGTERM: signal.SIG_DFL}

_GRACE, _LEAST_GRACE = 0.1, 1.0
"""How long a user's code may go on measuring after the time limit: as a fraction of it, and at least in seconds."""


class Interrupts:
    """A context in which a signal is recorded rather than raised, so that the solver's state stays consistent.

    A handler that the application has installed is left alone. A second signal is raised at once.
    """

    def __init__(self) -> None:
        self.received: int | None = None
        self._breakable = False
        self._replaced: dict[signal.Signals, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number, usual in _USUAL_HANDLERS.items():
                if signal.getsignal(number) is usual:
                    self._replaced[number] = signal.signal(number, self._handle)
        return self

    def __exit__(self, *exception: object) -> None:
        for number, handler in self._replaced.items():
            signal.signal(number, handler)

    def breakable(self, work: Callable[[], Result]) -> Result | None:
        """Return `work()`, or None if a signal interrupts it. The work may be slow, but must change no state."""
        try:
            try:
                self._breakable = True
                return None if self.received else work()
            finally:
                self._breakable = False
        except KeyboardInterrupt:
            self.received = self.received or signal.SIGINT
            return None

    def _handle(self, number: int, frame: FrameType | None) -> None:
        again = self.received is not None
        self.received = number
        if self._breakable or again:
            raise KeyboardInterrupt


class Stopping:
    """A callable that returns whether a signal has come or the time is up. Time counts from its creation."""

    def __init__(self, interrupts: Interrupts, time_limit: float) -> None:
        self.interrupts, self._started = interrupts, clock()
        self.time_limit = time_limit

    def __call__(self) -> bool:
        return self.interrupts.received is not None or self.seconds() >= self.time_limit

    def is_overdue(self) -> bool:
        """Return whether the time limit is so long past that even a measuring pass must end."""
        return self.seconds() >= self.time_limit + self._grace()

    def seconds_left(self, share: float) -> float:
        """Return the seconds until the time limit, and this share of those for which measuring may go on after it."""
        return max(self.time_limit - self.seconds(), 0.0) + share * self._grace()

    def excuse(self, seconds: float) -> None:
        """Leave `seconds` that have already passed out of the time used."""
        self._started += seconds

    def seconds(self) -> float:
        """Return the seconds used so far."""
        return clock() - self._started

    def _grace(self) -> float:
        return max(_LEAST_GRACE, _GRACE * self.time_limit)


@contextmanager
def ctrl_c_held() -> Iterator[None]:
    """Hold back Ctrl-C inside this context, so that workers started here never receive it.

    Ctrl-C reaches every process, but is meant for the trainer. Workers inherit the signal mask, which protects them
    even during their imports.
    """
    if os.name != "posix":
        yield
        return
    resource_tracker.ensure_running()  # Starting it would lift the mask.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
