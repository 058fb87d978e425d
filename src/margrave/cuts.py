"""The contract between problems and solvers.

A cut is a vector a and a number b with b − ⟨w, a⟩ ≤ L_i(w) for every w. Margin rescaling gives (δΨ, Δ)
and slack rescaling (Δ·δΨ, Δ). A solver sees nothing else of a problem.
"""

from abc import ABC, abstractmethod
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from margrave.rows import Rows
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled
from margrave.runtime.sorting import sort_pairs

Rescaling = Literal["margin", "slack"]

DECODER_ROUNDING = 1e-5
"""How far, relative to the scores and losses, an exact decoder may miss. It allows for single precision."""

ORACLE_ADVICE = "run check_problem, or set heuristic = True"


class Cuts(NamedTuple):
    """One cut for each example of a batch, and what the oracle learned about L_i on the way.

    Cut j has a = Σ coefficients[e] · parts[e] over e in `starts[j]:starts[j + 1]`, with parts ascending
    and distinct, and b = offsets[j]. At the weights asked about, `values[j]` is b − ⟨w, a⟩ and `bounds[j]`
    is at least L_i(w). The two are equal where the search is exact.
    """

    starts: Ints
    references: Ints
    coefficients: Floats
    offsets: Floats
    values: Floats
    bounds: Floats


def empty_cuts(count: int, capacity: int) -> Cuts:
    """Buffers for `count` cuts with at most `capacity` terms between them."""
    return Cuts(
        np.zeros(count + 1, np.int64),
        np.empty(capacity, np.int64),
        np.empty(capacity),
        np.empty(count),
        np.empty(count),
        np.empty(count),
    )


def join_cuts(batches: list[Cuts]) -> Cuts:
    """Several batches as one."""
    if len(batches) == 1:
        return batches[0]
    return Cuts(
        np.cumsum(np.concatenate([[0], *(np.diff(cuts.starts) for cuts in batches)])),
        np.concatenate([cuts.references[: cuts.starts[-1]] for cuts in batches]),
        np.concatenate([cuts.coefficients[: cuts.starts[-1]] for cuts in batches]),
        np.concatenate([cuts.offsets for cuts in batches]),
        np.concatenate([cuts.values for cuts in batches]),
        np.concatenate([cuts.bounds for cuts in batches]),
    )


class Oracle(ABC):
    """A problem, its data and a rescaling, seen as a source of cuts."""

    examples: int
    """The number of examples."""

    size: int
    """The number of weights."""

    rows: Rows
    """The rows that the cuts' parts refer to."""

    why_uncertified: str | None = None
    """Why `bounds` may fall below L_i, or None if they never do. A doubt rules out a certificate."""

    heuristic: bool = False
    """Whether the doubt is one that the problem declared, rather than a fault that was found."""

    remark: str = ""
    """A sentence for the report, where the method qualifies what the primal or the optimum means."""

    partial: bool = False
    """Whether true outputs are partly hidden. Until `complete` is called, the cuts serve only to find first weights."""

    parallel: Literal["threads", "processes"] | None = None
    """What a batch may be shared among, and gains by it. Each process has a copy of the oracle."""

    efforts: Ints | Floats | None = None
    """How long each example takes, in any unit, where they differ enough to matter in sharing out a batch."""

    @abstractmethod
    def cuts(self, examples: Ints, w: Floats) -> Cuts:
        """The most violated cut that can be found at `w`, for each of `examples`."""

    @abstractmethod
    def identity(self) -> tuple[object, ...]:
        """Arrays and plain values that are equal for two oracles only if a cut of one is a cut of the other."""

    def complete(self, w: Floats) -> NDArray[np.bool]:
        """Take the best completions at `w` for the true outputs, and say whose earlier cuts no longer hold."""
        return np.zeros(self.examples, bool)

    def outline(self) -> tuple[object, ...]:
        """Like `identity`, to tell whether data has changed while the problem has not. It calls no decoder."""
        return self.identity()

    def place(self, example: int) -> str:
        """An example, as a message names it."""
        return f"example {example}"


@compiled
def put_term(cuts: Cuts, end: int, reference: int, coefficient: float) -> int:
    """Write a term at `end`, and return the new end."""
    cuts.references[end] = reference
    cuts.coefficients[end] = coefficient
    return end + 1


@compiled
def close_cut(cuts: Cuts, index: int, end: int) -> None:
    """Finish cut `index`, whose terms were put in any order up to `end`: sort them and add up repeats."""
    start = cuts.starts[index]
    sort_pairs(cuts.references[start:end], cuts.coefficients[start:end])
    kept = start
    total = 0.0
    for term in range(start, end):
        total += cuts.coefficients[term]
        if term + 1 == end or cuts.references[term + 1] != cuts.references[term]:
            if total != 0.0:
                kept = put_term(cuts, kept, cuts.references[term], total)
            total = 0.0
    cuts.starts[index + 1] = kept
