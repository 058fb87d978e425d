"""When to write a checkpoint."""

from collections.abc import Callable

from margrave.runtime.compiling import clock


class CheckpointSchedule:
    """A callable that calls `write` once a tenth of the run so far, or a minute, would otherwise be lost.

    Writing never takes more than about a tenth of the time.
    """

    def __init__(self, write: Callable[[], None]) -> None:
        self._write = write
        self._started = clock()
        self._due = self._started + 0.1

    def __call__(self) -> None:
        before = clock()
        if before >= self._due:
            self._write()
            now = clock()
            self._due = now + max(10 * (now - before), min((now - self._started) / 10, 60.0), 0.1)
