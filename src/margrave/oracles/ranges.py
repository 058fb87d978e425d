"""Branch and bound for a decoder in Python whose outputs are vectors of integers that can be kept within ranges."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from margrave.oracles import branch_and_bound
from margrave.oracles.branch_and_bound import Tree, begin, make_tree, split, take_output
from margrave.oracles.lambda_search import describe_losses
from margrave.oracles.rescaling import MARGIN
from margrave.runtime.arrays import Ints
from margrave.runtime.records import NONE


class Ranges(NamedTuple):
    """The least and the most that each variable may be."""

    least: Ints
    most: Ints


class Decoded(NamedTuple):
    """An output's variables, its loss, its score less the true score, and how much better another output could be."""

    variables: Ints
    loss: float
    lead: float
    shortfall: float = 0.0


class RangeDecoder(ABC):
    """The decoder of one example at fixed weights."""

    size: int
    """The work of one decode, in nodes or items."""

    step: float = 0.0
    """A number that every loss is a multiple of, or zero."""

    least_loss: float = 0.0
    """A number that no positive loss is below, if one above `step` is known."""

    slope: float = 1.0
    """A guess at h / d of the most violating output under slack rescaling."""

    def is_worth_splitting(self, value: float, bound: float) -> bool:
        """Return whether to branch on a node whose bound is above the best value. If not, its bound is given."""
        return True

    @abstractmethod
    def whole(self) -> Ranges:
        """Return new ranges that hold every output."""

    @abstractmethod
    def decode(self, ranges: Ranges | None, slope: float) -> Decoded:
        """Return the output within the ranges, which always hold one, that maximises score + slope·loss."""


def most_violating(decoder: RangeDecoder, aim: int) -> tuple[Ints | None, float, float, float]:
    """Return the best output's variables, or None for the true output; then its loss, its value and a bound."""
    if aim == MARGIN:  # One decode settles this, and a tree would take as long as a small decoder does.
        variables, loss, lead, shortfall = decoder.decode(None, 1.0)
        bound = max(loss + lead + shortfall, 0.0)
        return (variables, loss, loss + lead, bound) if loss + lead > 0.0 else (None, 0.0, 0.0, bound)
    tree, outputs = make_tree(aim, 1, 0), list[Ints]()
    job = tree.jobs[0]
    describe_losses(job, decoder.step, max(decoder.step, decoder.least_loss), np.inf)
    begin(tree, 0, decoder.slope, branch_and_bound.WORK // decoder.size)
    while job["busy"]:
        variables, *figures = decoder.decode(_ranges(decoder, tree, job["node"]), float(job["slope"]))
        outputs.append(variables)
        if take_output(tree, 0, len(outputs) - 1, *map(float, figures)):
            left, right, tree = outputs[job["left"]], outputs[job["right"]], tree.with_space_for(1)
            at = int(np.abs(left - right).argmax())
            is_split = left[at] != right[at] and decoder.is_worth_splitting(job["value"], job["ceiling"])
            split(tree, 0, at if is_split else NONE, int(left[at] + right[at]) // 2)
    return None if job["best"] == NONE else outputs[job["best"]], job["loss"], job["value"], job["bound"]


def _ranges(decoder: RangeDecoder, tree: Tree, node: int) -> Ranges | None:
    if node == NONE:
        return None
    least, most = ranges = decoder.whole()
    while node != NONE:
        _, _, node, variable, threshold, above, _ = tree.nodes[node].item()
        if above:
            least[variable] = max(least[variable], threshold + 1)
        else:
            most[variable] = min(most[variable], threshold)
    return ranges
