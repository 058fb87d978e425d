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
from margrave.sparse_vectors import SparseVectors, empty_vectors, join_vectors
from margrave.sparse_weights import Sparsity, Weights, is_better_sparse

Rescaling = Literal["margin", "slack"]
Parallelism = Literal["threads", "processes"] | None

DECODER_ROUNDING = 1e-5
"""How far, relative to the scores and losses, an exact decoder may miss. This allows for single precision."""

ORACLE_ADVICE = "run check_problem, or set heuristic = True"


class Cuts(NamedTuple):
    """The cuts for a batch of examples, and what the oracle learned about L_i on the way.

    Cut j has a = Σ coefficients[e] · references[e] over e in `starts[j]:starts[j + 1]`, with its feature references
    ascending and distinct, and b = offsets[j]. At the weights asked about, `values[j]` is b − ⟨w, a⟩ and `bounds[j]`
    is at least L_i(w). The two are equal where the search is exact.
    """

    starts: Ints
    references: Ints
    coefficients: Floats
    offsets: Floats
    values: Floats
    bounds: Floats

    def terms(self) -> SparseVectors:
        """Return the vectors a, written in feature references."""
        return SparseVectors(self.starts, self.references, self.coefficients)


def no_cuts() -> Cuts:
    """Return a batch of no examples."""
    return Cuts(*empty_vectors(0, 0), *np.zeros((3, 0)))


def join_cuts(batches: list[Cuts]) -> Cuts:
    """Return the cuts of several batches as one batch."""
    if len(batches) == 1:
        return batches[0]
    figures = zip(*(cuts[3:] for cuts in batches), strict=True)
    return Cuts(*join_vectors([cuts.terms() for cuts in batches]), *map(np.concatenate, figures))


class Oracle(ABC):
    """A problem, its examples and a rescaling, seen as a source of cuts."""

    examples: int
    """The number of examples."""

    size: int
    """The number of weights."""

    rows: Rows
    """The feature rows that the cuts refer to."""

    sparsity: Sparsity | None = None
    """This is None unless the oracle can read `SparseWeights`."""

    cuts_each: int = 1
    """How many cuts a batch has for each example. They lie together, with the most violated first."""

    why_uncertified: str | None = None
    """The reason why `bounds` may fall below L_i, which rules out a certificate; None if they never do."""

    heuristic: bool = False
    """Whether that reason is one that the problem declared, rather than a fault that was found."""

    remark: str = ""
    """A sentence for the report, where the method qualifies what the primal or the optimum means."""

    latent: bool = False
    """Whether true outputs are partly hidden. Until `complete` is called, the cuts serve only to find first weights."""

    parallel: Parallelism = None
    """What a batch may be shared among, and gains by it. Each process has a copy of the oracle."""

    unbounded_time: bool = False
    """Whether a user's own code or an integer program does the searching, so that a pass may take any time at all."""

    rests_on_code: bool = False
    """Whether the cuts depend on a user's code in ways that `identity` may miss, so that saved ones need confirming."""

    efforts: Ints | Floats | None = None
    """How long each example takes, in any unit, where they differ enough to matter in sharing out a batch."""

    @abstractmethod
    def cuts(self, batch: Ints, w: Weights) -> Cuts:
        """Return the most violated cut that can be found at `w`, for each example whose number is in `batch`."""

    @abstractmethod
    def identity(self) -> tuple[object, ...]:
        """Return arrays and plain values that tell whether an earlier fit had the same data and problem.

        If they are equal for two oracles, a cut of one is a cut of the other, unless the oracle `rests_on_code`.
        """

    def chosen_sparsity(self) -> Sparsity | None:
        """Return `sparsity` if a fit is better off with sparse weights, and otherwise None."""
        own = self.sparsity
        return own if own and is_better_sparse(own.blocks, own.labels_touched * self.rows.count_entries()) else None

    def allow_more_rows(self) -> None:  # noqa: B027
        """Let the oracle replace `rows` by a table with spare rows, which it fills in as its cuts come to need them.

        A caller that does this must not copy the table.
        """

    def allow_more_cuts(self) -> None:  # noqa: B027
        """Let the oracle raise `cuts_each`. Where many outputs compete, that saves passes."""

    def remake_rows(self, references: Ints) -> bool:
        """Fill in the spare rows that the references of saved cuts name, and return whether that is possible."""
        return True

    def allow(self, seconds: float) -> None:  # noqa: B027
        """Ask searches that can stop early with a true bound to do so within this time, even if under way."""

    def complete(self, w: Weights) -> NDArray[np.bool]:
        """Take the best completions at `w` for the true outputs, and mark the examples whose cuts no longer hold."""
        return np.zeros(self.examples, bool)

    def outline(self) -> tuple[object, ...]:
        """Return values that tell whether the data has changed. Unlike `identity`, this calls no decoder."""
        return self.identity()

    def place(self, example: int) -> str:
        """Return the name of an example, for a message."""
        return f"example {example}"
