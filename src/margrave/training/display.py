"""Progress on standard error: a live line in a terminal, and plain lines anywhere else."""

import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from margrave.report import Progress
from margrave.runtime.activities import write_line


class Display:
    """The base class of progress displays, which itself shows nothing."""

    def advance(self, fraction: float) -> None:
        """Show that `fraction` of the current pass is done."""

    def show(self, progress: Progress) -> None:
        """Show the state of the fit at the end of a pass."""

    def note(self, line: str) -> None:
        """Show a line about an event between two passes."""


class Later(Display):
    """A display for a run that continues another: it adds the `earlier` passes to the count that it shows."""

    def __init__(self, display: Display, earlier: int) -> None:
        self._display, self._earlier = display, earlier

    def advance(self, fraction: float) -> None:
        self._display.advance(fraction)

    def show(self, progress: Progress) -> None:
        self._display.show(progress.after(self._earlier))


class _Lines(Display):
    def show(self, progress: Progress) -> None:
        self.note(_describe(progress))

    def note(self, line: str) -> None:
        write_line(line)


class _Live(Display):
    def __init__(self) -> None:
        from rich import console, progress

        self.bar = progress.Progress(
            progress.SpinnerColumn(),
            progress.TextColumn("{task.description}"),
            progress.BarColumn(bar_width=8),
            console=console.Console(stderr=True),
            redirect_stdout=False,
        )
        self._task = self.bar.add_task("pass    1", total=1.0 + 1e-9)

    def advance(self, fraction: float) -> None:
        self.bar.update(self._task, completed=fraction)

    def show(self, progress: Progress) -> None:
        self.bar.update(self._task, description=_describe(progress))

    def note(self, line: str) -> None:
        self.bar.console.print(line, highlight=False)


@contextmanager
def open_display(verbose: bool) -> Iterator[Display]:
    """Yield a live display in a terminal, plain lines elsewhere, or a silent display unless `verbose`."""
    if not verbose:
        yield Display()
    elif not sys.stderr.isatty():
        yield _Lines()
    else:
        live = _Live()
        with live.bar:
            yield live


def _describe(progress: Progress) -> str:
    primal, gap = ("-", "-") if progress.primal == math.inf else (f"{progress.primal:.6g}", percent(progress.gap))
    return (
        f"pass {progress.passes:4}  primal {primal:>8}  dual {progress.dual:8.6g}  gap {gap:>6}  "
        f"time {progress.seconds:.1f} s"
    )


def percent(gap: float) -> str:
    """Format a relative gap as a percentage with three significant digits."""
    return f"{100 * gap:.3g}%"
