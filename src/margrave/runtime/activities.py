"""What the process is busy with, apart from training, so that a long wait is never a silent one."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

FIRST_REPORT_SECONDS, _LONGEST_SILENCE, _GROWTH = 3.0, 60.0, 1.5

_begun: list[Callable[[], str]] = []
_reporter = threading.Lock()


@contextmanager
def activity(describe: Callable[[], str]) -> Iterator[None]:
    """Mark some work that may take long. `describe` says how far it has come, and is called from another thread."""
    _begun.append(describe)
    try:
        yield
    finally:
        _begun.remove(describe)


@contextmanager
def reporting(write: Callable[[str], None], wanted: bool = True) -> Iterator[None]:
    """Inside this context, write a line on the latest activity every few seconds, if there is one.

    The lines come less and less often. Only the outermost such context writes any.
    """
    if not (wanted and _reporter.acquire(blocking=False)):
        yield
        return
    ended = threading.Event()
    thread = threading.Thread(target=_report, args=(write, ended), daemon=True)
    try:
        thread.start()
        yield
    finally:
        ended.set()
        _reporter.release()


def write_line(line: str) -> None:
    """Write a line to standard error. If that is a closed pipe or a full disk, the work goes on without it."""
    with suppress(OSError):
        print(line, file=sys.stderr, flush=True)


def _report(write: Callable[[str], None], ended: threading.Event) -> None:
    silence, started = FIRST_REPORT_SECONDS, time.monotonic()
    while not ended.wait(silence):
        for describe in _begun[-1:]:
            write(f"{describe()} ({time.monotonic() - started:.0f} s in all)")
            silence = min(silence * _GROWTH, max(_LONGEST_SILENCE, silence))
