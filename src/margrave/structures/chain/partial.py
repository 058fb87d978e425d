"""Training a chain on sequences in which some labels are unknown."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from margrave.runtime.arrays import Floats
from margrave.structures.chain.constraints import UNKNOWN, Limits
from margrave.structures.chain.cuts import ChainOracle, Chains, Truth


def pinned(chains: Chains, truth: Truth) -> Chains:
    """The sequences, with each known label the only one allowed. It must be among those allowed before."""
    kinds, masks, steps = chains.limits
    kinds = np.where(truth.known == UNKNOWN, kinds, len(masks) + truth.known)
    return chains._replace(limits=Limits(kinds, np.vstack([masks, _only_each(len(steps))]), steps))


@dataclass
class PartialChainOracle(ChainOracle):
    """Before the first completion it is a classifier of the known tokens, each on its own.

    Training tends to keep whatever labels it is first given, so these must come from weights that are good already.
    """

    partial = True

    def __post_init__(self) -> None:
        self._whole, self._pinned = self.chains, pinned(self.chains, self.truth)
        (kinds, masks, steps), unknown = self.chains.limits, self.truth.known == UNKNOWN
        # An unknown token that can only have its stand-in label adds nothing to any cut.
        masks = np.vstack([masks, _only_each(len(steps))[0]])
        limits = Limits(np.where(unknown, len(masks) - 1, kinds), masks, np.zeros_like(steps))
        self.chains = self.chains._replace(limits=limits, linked=False)
        self.truth = self.truth._replace(gold=np.where(unknown, 0, self.truth.known))
        super().__post_init__()

    def complete(self, w: Floats) -> NDArray[np.bool]:
        gold, _ = self._pinned.best_paths(w)
        changes = np.append(0, np.cumsum(gold != self.truth.gold))
        changed = (np.diff(changes[self.chains.starts]) > 0) | (self.chains is not self._whole)
        self.chains, self.truth = self._whole, self.truth._replace(gold=gold)
        return changed

    def identity(self) -> tuple[object, ...]:
        return (*super().identity(), *self._whole.limits, self._whole.linked)


def _only_each(labels: int) -> Floats:
    return np.where(np.eye(labels, dtype=bool), 0.0, -np.inf)
