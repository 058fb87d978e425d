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


class Interrupts:
    """While entered, a signal is noted rather than raised, so that the solver's state stays consistent.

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
        """Do work that changes no state and may be slow. A signal abandons it, and the result is then None."""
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
    """Called, it says whether a signal has come or the time is up. The time runs from when it is made."""

    def __init__(self, interrupts: Interrupts, time_limit: float) -> None:
        self.interrupts, self._started = interrupts, clock()
        self.time_limit = time_limit

    def __call__(self) -> bool:
        return self.interrupts.received is not None or self.seconds() >= self.time_limit

    def excuse(self, seconds: float) -> None:
        """Do not count some time that has passed."""
        self._started += seconds

    def seconds(self) -> float:
        """The time used."""
        return clock() - self._started


@contextmanager
def ctrl_c_held() -> Iterator[None]:
    """Ctrl-C reaches every process, but is for the trainer. Workers inherit this mask, which covers their imports."""
    if os.name != "posix":
        yield
        return
    resource_tracker.ensure_running()  # Starting it would lift the mask.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
