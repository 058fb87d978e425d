"""Cuts from terms that were worked out on whole arrays."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from margrave.cuts import Cuts, close_cut, empty_cuts, put_term
from margrave.errors import InputError
from margrave.rows import Rows, add_reference, sum_references
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled

_SPELL_OUT = 8
"""A cut is written as single weights if w has at most so many times as many of them as the cut has terms."""

_MAX_SCORE = 1e150


class Terms(NamedTuple):
    """Terms of δΨ in any order and with repeats. `owners` gives each one's place in the batch."""

    owners: Ints
    references: Ints
    coefficients: Floats | Ints


class Outcomes(NamedTuple):
    """For each example of a batch, the loss and the value of the output found, and a bound on any output's value."""

    losses: Floats
    values: Floats
    bounds: Floats


def gather_cuts(rows: Rows, size: int, terms: Iterable[Terms], outcomes: Outcomes, slack: bool) -> Cuts:
    """The cuts of a batch, for `size` weights."""
    owners, references, coefficients = map(np.concatenate, zip(*terms, strict=True))
    order, counts = np.argsort(owners, kind="stable"), np.bincount(owners, minlength=len(outcomes.losses))
    coefficients = coefficients * outcomes.losses[owners] if slack else coefficients.astype(np.float64)
    given = Cuts(np.append(0, np.cumsum(counts)), references[order], coefficients[order], *map(np.array, outcomes))
    spelled = size <= _SPELL_OUT * counts
    cuts = Cuts(*empty_cuts(len(counts), np.where(spelled, size, counts).sum())[:3], *given[3:])
    _close(rows, given, spelled, np.zeros(size if spelled.any() else 0), cuts)
    return cuts


def sum_terms(rows: Rows, size: int, terms: Iterable[Terms]) -> Any:
    """The sum of some terms, as a sparse vector."""
    _, references, coefficients = map(np.concatenate, zip(*terms, strict=True))
    return sum_references(rows, references, coefficients, size)


def check_scores(*arrays: Floats) -> None:
    """Refuse scores whose sums could overflow."""
    if not all(-_MAX_SCORE <= scores.min(initial=0) <= scores.max(initial=0) <= _MAX_SCORE for scores in arrays):
        raise InputError("the scores are too large to hold as numbers; scale the features down")


@compiled
def _close(rows: Rows, given: Cuts, spelled: NDArray[np.bool], zeros: Floats, cuts: Cuts) -> None:
    for index in range(len(spelled)):
        end = cuts.starts[index]
        for term in range(given.starts[index], given.starts[index + 1]):
            if spelled[index]:
                add_reference(rows, given.references[term], given.coefficients[term], zeros)
            else:
                end = put_term(cuts, end, given.references[term], given.coefficients[term])
        for weight in range(len(zeros) if spelled[index] else 0):
            end, zeros[weight] = put_term(cuts, end, weight, zeros[weight]), 0.0
        close_cut(cuts, index, end)
