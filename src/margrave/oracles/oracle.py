"""The one oracle, which assembles cuts from the outputs that any search finds."""

import time

import numpy as np
from numpy.typing import NDArray

from margrave.cuts import Cuts, Oracle, Rescaling
from margrave.oracles.rescaling import AIMS, SLACK
from margrave.oracles.search import Found, Search
from margrave.rows import Rows, add_reference
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled
from margrave.runtime.lanes import prefetch
from margrave.sparse_vectors import SparseVectors, append_tidy, empty_vectors, put, sort_entries
from margrave.sparse_weights import Sparsity, Weights

_SPELL_OUT = 8
"""A cut is written as single weights if w has at most so many times as many of them as the cut has terms."""

_END = np.iinfo(np.int64).max


class SearchOracle(Oracle):
    """Cuts for the examples of a search, which has their true outputs, and for `size` weights."""

    def __init__(
        self, search: Search, size: int, rescaling: Rescaling, remark: str = "", sparse_blocks: Ints | None = None
    ) -> None:
        self.sparsity = None if sparse_blocks is None else Sparsity(sparse_blocks, search.labels_touched)
        self.search, self.size, self._aim = search, size, AIMS[rescaling]
        self.examples, self.rows, self.efforts = len(search.truth.starts) - 1, search.rows, search.efforts
        self.why_uncertified, self.heuristic, self.latent = search.why_uncertified, search.heuristic, search.latent
        self.parallel, self.unbounded_time = search.parallel, search.unbounded_time
        self.rests_on_code = search.rests_on_code
        self._remark, self.remark = remark, f"{search.remark} {remark}".strip()

    def cuts(self, batch: Ints, w: Weights) -> Cuts:
        search = self.search
        found, batch = search.find(batch, w, self._aim), batch.repeat(self.cuts_each) if self.cuts_each > 1 else batch
        self.why_uncertified = self.why_uncertified or search.why_uncertified
        self.remark = f"{search.remark} {self._remark}".strip()
        # Parts in common cancel before they become terms, of which one part may have many.
        differences = empty_vectors(len(batch), _count_parts(search.truth, batch, found))
        longest = _subtract(search.truth, batch, found, self._aim, differences)
        terms = search.terms(batch, differences)
        if terms is not differences or self.size <= _SPELL_OUT * longest:
            terms = self._tidied(terms)
        return Cuts(*terms, found.losses, found.values, found.bounds)

    def allow_more_rows(self) -> None:
        self.search.allow_more_rows()
        self.rows = self.search.rows

    def allow_more_cuts(self) -> None:
        self.search.allow_more_outputs()
        self.cuts_each = self.search.outputs_each

    def remake_rows(self, references: Ints) -> bool:
        return self.search.remake_rows(references)

    def allow(self, seconds: float) -> None:
        self.search.deadline = time.perf_counter() + seconds

    def identity(self) -> tuple[object, ...]:
        identity = self.search.identity(self._aim, self.size)
        self.why_uncertified = self.why_uncertified or self.search.why_uncertified
        return identity

    def outline(self) -> tuple[object, ...]:
        return self.search.outline(self._aim, self.size)

    def complete(self, w: Weights) -> NDArray[np.bool]:
        changed = self.search.complete(w)
        self.why_uncertified = self.why_uncertified or self.search.why_uncertified
        return changed

    def _tidied(self, terms: SparseVectors) -> SparseVectors:
        counts = terms.starts[1:] - terms.starts[:-1]
        spelled = self.size <= _SPELL_OUT * counts
        tidied = empty_vectors(len(counts), np.where(spelled, self.size, counts).sum())
        _tidy(self.rows, terms, spelled, np.zeros(self.size if spelled.any() else 0), tidied)
        return tidied


@compiled
def _count_parts(truth: SparseVectors, batch: Ints, found: Found) -> int:
    """Return the most parts that the differences of a batch can have, and start to fetch the true ones."""
    total = found.parts.starts[len(batch)]
    for index, example in enumerate(batch):
        if found.values[index] > 0.0:
            total += truth.starts[example + 1] - truth.starts[example]
            prefetch(truth.indices, truth.starts[example])
            prefetch(truth.values, truth.starts[example])
    return total


@compiled
def _subtract(truth: SparseVectors, batch: Ints, found: Found, aim: int, differences: SparseVectors) -> int:
    """Write the true parts less those found, times the loss under slack rescaling. Return the longest vector's length.

    An output that does not violate the margin gives way to the true one, whose cut is zero.
    """
    parts, end, longest = found.parts, 0, 0
    for index, example in enumerate(batch):
        if found.values[index] > 0.0:
            true, true_end = truth.starts[example], truth.starts[example + 1]
            other, other_end = parts.starts[index], parts.starts[index + 1]
            sort_entries(parts, other, other_end)
            scale = found.losses[index] if aim == SLACK else 1.0
            while true < true_end or other < other_end:
                part = truth.indices[true] if true < true_end else _END
                part, count = min(part, parts.indices[other] if other < other_end else _END), 0.0
                if true < true_end and truth.indices[true] == part:
                    count, true = truth.values[true], true + 1
                while other < other_end and parts.indices[other] == part:
                    count, other = count - parts.values[other], other + 1
                if scale * count != 0.0:
                    end = put(differences, end, part, scale * count)
        else:
            found.losses[index] = found.values[index] = 0.0
            found.bounds[index] = max(found.bounds[index], 0.0)
        differences.starts[index + 1] = end
        longest = max(longest, end - differences.starts[index])
    return longest


@compiled
def _tidy(rows: Rows, terms: SparseVectors, spelled: NDArray[np.bool], zeros: Floats, tidied: SparseVectors) -> None:
    """Write each vector of terms in tidy form: as single weights if it is to be `spelled` out, and otherwise sorted."""
    end = 0
    for index in range(len(spelled)):
        if spelled[index]:
            for term in range(terms.starts[index], terms.starts[index + 1]):
                add_reference(rows, terms.indices[term], terms.values[term], zeros)
            for weight in range(len(zeros)):
                if zeros[weight] != 0.0:
                    end, zeros[weight] = put(tidied, end, weight, zeros[weight]), 0.0
        else:
            end = append_tidy(terms, terms.starts[index], terms.starts[index + 1], tidied, end)
        tidied.starts[index + 1] = end
