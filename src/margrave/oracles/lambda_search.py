"""Slack rescaling with nothing but the margin decoder.

Give each output a point (d, h), with d its loss and h = 1 − ⟨w, δΨ⟩; the aim is the largest d·h. Decoding
with w / λ maximises h + λd, so it finds a corner of the points' upper hull and a line that no point is above.
The best corner need not be the best point, but the lines give a true upper bound on d·h.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from margrave.cuts import DECODER_ROUNDING
from margrave.oracles.examples import Example, Output, read_only
from margrave.runtime.arrays import Floats

_MAX_DECODES = 24
_ROUNDING = 1e-10


class Corner(NamedTuple):
    """The output that a decoder finds for h + slope·d, and by how much any other could be better."""

    output: Any
    loss: float
    height: float
    slope: float
    shortfall: float = 0.0

    def line(self, loss: float) -> float:
        """The most h that an output with this loss can have."""
        return self.height + self.shortfall + self.slope * (self.loss - loss)


class Climb(NamedTuple):
    """The best corner and an upper bound on d·h; and the nearest corners on each side of where the bound is reached."""

    best: Corner
    bound: float
    left: Corner | None
    right: Corner | None
    decodes: int


def is_settled(value: float, bound: float) -> bool:
    """Whether a bound leaves no room above a value, but for rounding."""
    return bound <= value + _ROUNDING * max(value, 1.0)


def product(corner: Corner) -> float:
    """Its d·h."""
    return corner.loss * corner.height


def climb(decode: Callable[[float], Corner], slope: float, known: float = 0.0, step: float = 0.0) -> Climb:
    """Search over λ from `slope`, until no output could beat the best one or a `known` d·h, or no corner is left.

    Every loss is a multiple of `step`, unless that is zero.
    """
    corners: list[Corner] = []
    left: Corner | None = None
    right: Corner | None = None
    bound = math.inf
    while len(corners) < _MAX_DECODES and 0.0 < slope < math.inf:
        corner = decode(slope)
        corners.append(corner)
        known = max(known, product(corner))

        nothing_new = left and right and not left.loss < corner.loss < right.loss
        # Along this corner's line, d·h peaks to the right of the corner exactly if h > λd.
        if corner.height > slope * corner.loss:
            left = corner
        else:
            right = corner
        bound = min(bound, _peak(left or corner, right or corner, step))
        before, slope = slope, _next_slope(left, right, corner)
        if nothing_new or slope == before or is_settled(known, bound):
            break
    return Climb(max(corners, key=product), bound, left, right, len(corners))


def search_lambda(example: Example, w: Floats) -> tuple[Output, float, float]:
    """For a plain problem: the best output found, its d·h, and an upper bound on d·h over all outputs.

    The bound is −∞ if the decoder is seen to miss, by giving an output that the true one beats.
    """
    base, missed = 1.0 - example.gold.features.dot(w), False

    def decode(slope: float) -> Corner:
        nonlocal missed
        output = example.describe(example.problem.loss_augmented_argmax(example.x, example.y, read_only(w / slope)))
        corner = Corner(output, output.loss, base + output.features.dot(w), slope)
        missed |= corner.line(0.0) < 1.0 - DECODER_ROUNDING * (1.0 + abs(base))
        return corner

    found = climb(decode, 1.0)
    output, value = (found.best.output, product(found.best)) if product(found.best) > 0.0 else (example.gold, 0.0)
    return output, value, -math.inf if missed else max(found.bound, value)


def _next_slope(left: Corner | None, right: Corner | None, last: Corner) -> float:
    if left and right and left.loss < right.loss:
        return (left.height - right.height) / (right.loss - left.loss)
    if last.loss == 0.0:
        return 16.0 * last.slope
    if last.height > 0.0:
        return last.height / last.loss  # The line then touches the hyperbola through the corner.
    # Aim at the true output or, if that cannot be among the decoder's, level the line.
    to_truth = (1.0 - last.height) / last.loss
    return to_truth if to_truth < 0.999 * last.slope else last.slope / 16.0


def _peak(first: Corner, second: Corner, step: float) -> float:
    """The largest d·h under both lines: at the peak along one of them, or where they cross."""
    losses = [0.0] + [corner.line(0.0) / (2.0 * corner.slope) for corner in (first, second)]
    if first.slope != second.slope:
        losses.append((first.line(0.0) - second.line(0.0)) / (first.slope - second.slope))
    if step:
        losses = [step * (loss // step + up) for loss in losses for up in (0, 1)]
    return max(loss * min(first.line(loss), second.line(loss)) for loss in losses if loss >= 0.0)
