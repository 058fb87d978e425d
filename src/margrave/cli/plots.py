"""Pictures of a model and of its mistakes. matplotlib is imported only to draw one."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from margrave.cli.messages import one_line
from margrave.cli.outputs import check_output
from margrave.errors import InputError
from margrave.report import Report
from margrave.runtime.arrays import Floats
from margrave.runtime.extras import can_import
from margrave.storage.atomic import open_atomically
from margrave.weights.layout import Table

_MOST_NAMED, _MOST_COUNTED = 80, 30


def check_picture(path: str, *others: str | None) -> None:
    """Check, before the work starts, that a picture can be written to `path`."""
    if not can_import("matplotlib"):
        raise InputError("a picture needs matplotlib; install margrave with its extra [plot]")
    if Path(path).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"cannot draw {path}: its name must end in .png, .svg or .pdf")
    check_output(path, *others)


def convergence(report: Report, tol: float, path: str) -> None:
    """Plot the primal, the dual and the gap between them after each pass."""
    passes, primal, dual, gap, _ = np.array(report.history).reshape(-1, 5).T
    with _figure(path, 9, 3.8) as figure:
        left, right = figure.subplots(1, 2)
        left.plot(passes, primal, ".-", label="primal, the best so far")
        left.plot(passes, dual, ".-", label="dual")
        left.set(xlabel="pass", ylabel="objective", title="The optimum lies between the two")
        right.semilogy(passes, np.maximum(gap, 1e-16), ".-", color="tab:green", label="gap")
        right.axhline(max(tol, 1e-16), linestyle="--", color="grey", label="tol")
        right.set(xlabel="pass", ylabel="relative gap", title="Certified" if report.certified else "Not certified")
        right.sharex(left)
        for axes in (left, right):
            axes.xaxis.get_major_locator().set_params(integer=True)
            axes.legend()


def transitions(table: Table, path: str) -> None:
    """Plot the weight of each transition from one label to the next."""
    reach = np.abs(table.values).max() or 1.0
    with _matrix(table, table.values, path, "weight", cmap="RdBu_r", vmin=-reach, vmax=reach) as axes:
        axes.set(ylabel="previous label", xlabel="next label", title="Transitions")


def confusion(table: Table, path: str) -> None:
    """Plot the confusion matrix. Colours show shares of a true label's row, so that rare labels are visible."""
    shares = table.values / np.maximum(table.values.sum(axis=1, keepdims=True), 1)
    with _matrix(table, shares, path, "share of the true label", cmap="Blues", vmin=0, vmax=1) as axes:
        axes.set(ylabel="true label", xlabel="predicted label", title="Confusion")
        for row, column in np.argwhere(table.values) if len(table.rows) <= _MOST_COUNTED else []:
            colour = "white" if shares[row, column] > 0.6 else "black"
            axes.text(column, row, f"{table.values[row, column]:.0f}", ha="center", va="center", color=colour, size=6.5)


@contextmanager
def _matrix(table: Table, values: Floats, path: str, meaning: str, **colours: Any) -> Iterator[Any]:
    side = float(np.clip(2 + 0.36 * len(table.rows), 4.5, 16))
    with _figure(path, side + 1, side) as figure:
        axes = figure.subplots()
        figure.colorbar(axes.imshow(values, interpolation="nearest", **colours), label=meaning, shrink=0.7)
        if len(table.rows) <= _MOST_NAMED:
            for axis, labels, turn in ((axes.yaxis, table.rows, 0), (axes.xaxis, table.columns, 90)):
                names = [f"{one_line(str(label)):.24}" for label in labels]
                axis.set_ticks(range(len(names)), names, rotation=turn, parse_math=False, usetex=False)
        yield axes


@contextmanager
def _figure(path: str, width: float, height: float) -> Iterator[Any]:
    from matplotlib.figure import Figure

    figure = Figure((width, height), dpi=110, layout="constrained")
    yield figure
    with open_atomically(path) as file:
        figure.savefig(file, format=Path(path).suffix[1:].lower())
