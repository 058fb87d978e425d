"""A solver's progress as plain arrays, for a warm start or a checkpoint."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from margrave.rows import Rows, references_fit
from margrave.runtime.arrays import Floats, Ints
from margrave.solvers.cut_store import MAX_SLOTS


class SavedCuts(NamedTuple):
    """The cuts of each example in turn. `slots` numbers the cut, from 1, that each term belongs to."""

    term_counts: Ints
    cut_counts: Ints
    references: Ints
    coefficients: Floats
    slots: NDArray[np.uint8]
    offsets: Floats
    alphas: Floats


class SavedPlanes(NamedTuple):
    """The 1-slack solver's planes, as sparse rows of the size of w."""

    starts: Ints
    positions: Ints
    values: Floats
    offsets: Floats
    alphas: Floats


class Snapshot(NamedTuple):
    """A solver's saved progress. Any solver can start from it, but only with the oracle that gave the cuts."""

    penalties: Floats
    cuts: SavedCuts
    planes: SavedPlanes


def no_planes() -> SavedPlanes:
    """Return an empty set of planes, for a solver that has none."""
    return SavedPlanes(np.zeros(1, np.int64), np.zeros(0, np.int64), np.zeros(0), np.zeros(0), np.zeros(0))


def cold_start(examples: int) -> Snapshot:
    """Return a snapshot with no cuts and no planes, for this many examples."""
    counts, ints, floats = np.zeros(examples, np.int64), np.zeros(0, np.int64), np.zeros(0)
    cuts = SavedCuts(counts, counts, ints, floats, np.zeros(0, np.uint8), floats, floats)
    return Snapshot(np.zeros(examples), cuts, no_planes())


def without(snapshot: Snapshot, examples: NDArray[np.bool]) -> Snapshot:
    """Return the snapshot without the cuts of the examples that the mask marks, and therefore without any planes."""
    old, kept = snapshot.cuts, ~examples
    terms, cuts = np.repeat(kept, old.term_counts), np.repeat(kept, old.cut_counts)
    by_term = old.references[terms], old.coefficients[terms], old.slots[terms]
    saved = SavedCuts(old.term_counts * kept, old.cut_counts * kept, *by_term, old.offsets[cuts], old.alphas[cuts])
    return Snapshot(snapshot.penalties, saved, no_planes())


def is_sound(snapshot: Snapshot, examples: int, size: int, rows: Rows) -> bool:
    """Return whether a snapshot that was read from a file is safe for compiled code, which checks no index."""
    penalties, cuts, planes = snapshot
    model = cold_start(0)
    pairs: Iterable[tuple[Any, Any]] = zip(
        (penalties, *cuts, *planes), (model.penalties, *model.cuts, *model.planes), strict=True
    )
    return bool(
        all(array.dtype == like.dtype and array.ndim == 1 and np.isfinite(array).all() for array, like in pairs)
        and len(penalties) == len(cuts.term_counts) == len(cuts.cut_counts) == examples
        and _within(cuts.cut_counts, MAX_SLOTS)
        and _within(cuts.term_counts, len(cuts.references) + 1)
        and len(cuts.references) == len(cuts.coefficients) == len(cuts.slots) == cuts.term_counts.sum()
        and len(cuts.offsets) == len(cuts.alphas) == cuts.cut_counts.sum()
        and np.all((cuts.slots >= 1) & (cuts.slots <= np.repeat(cuts.cut_counts, cuts.term_counts)))
        and references_fit(rows, cuts.references, size)
        and len(planes.offsets) == len(planes.alphas) == len(planes.starts) - 1
        and planes.starts[0] == 0
        and planes.starts[-1] == len(planes.positions) == len(planes.values)
        and _within(planes.starts, len(planes.positions) + 1)
        and _within(planes.positions, size)
        and all(_within(array, np.inf) for array in (penalties, cuts.alphas, planes.alphas, np.diff(planes.starts)))
    )


def _within(array: Ints | Floats, end: float) -> bool:
    return bool(np.all((array >= 0) & (array < end)))
