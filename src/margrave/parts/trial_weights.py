"""Random weights, at which a user's decoder is tried and ties are broken."""

from typing import Any, NamedTuple

import numpy as np

from margrave.blocks import END, START
from margrave.plain.answers import with_own_signs
from margrave.runtime.arrays import Ints
from margrave.sparse_weights import Weights, smaller_form
from margrave.vectors import Vector

_MOST_A_BLOCK = 2**20


class TrialWeights(NamedTuple):
    """A source of random weights for a problem. Where they may be sparse, a large block gets only some."""

    problem: Any
    size: int
    sparse_blocks: Ints | None

    def vector(self, random: "np.random.Generator") -> Vector:
        """Return weights between −1 and 1, with the signs that the problem's decoder relies on."""
        if self.sparse_blocks is None:
            indices = np.arange(self.size)
        else:
            indices = np.concatenate([_some(block[START], block[END], random) for block in self.sparse_blocks])
        return with_own_signs(self.problem, Vector(self.size, indices, random.uniform(-1.0, 1.0, len(indices))))

    def draw(self, random: "np.random.Generator") -> Weights:
        """Return such weights in the form that a search reads."""
        return smaller_form(self.vector(random), self.sparse_blocks)


def _some(start: int, end: int, random: "np.random.Generator") -> Ints:
    if end - start <= _MOST_A_BLOCK:
        return np.arange(start, end)
    return np.unique(random.integers(start, end, _MOST_A_BLOCK))
