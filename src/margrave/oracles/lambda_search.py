"""Slack rescaling with nothing but the margin decoder.

Give each output a point (d, h), with d its loss and h = 1 − ⟨w, δΨ⟩; the aim is the largest d·h. Decoding
with w / λ maximises h + λd, so it finds a corner of the points' upper hull and a line that no point is above.
The best corner need not be the best point, but the lines give a true upper bound on d·h.
"""

import math
from typing import NamedTuple

from margrave.arrays import Floats
from margrave.cuts import DECODER_ROUNDING
from margrave.oracles.examples import Example, Output, read_only

_MAX_DECODES = 24
_ROUNDING = 1e-9


class _Corner(NamedTuple):
    """The point that maximises h + slope·d."""

    loss: float
    height: float
    slope: float

    def line(self, loss: float) -> float:
        """The most h that an output with this loss can have."""
        return self.height + self.slope * (self.loss - loss)


def search_lambda(example: Example, w: Floats) -> tuple[Output, float, float]:
    """The best output found, its d·h, and an upper bound on d·h over all outputs.

    The bound is −∞ if the decoder is seen to miss, by giving an output that the true one beats.
    """
    base = 1.0 - example.gold.features.dot(w)
    best, best_value = example.gold, 0.0
    left: _Corner | None = None
    right: _Corner | None = None
    slope, bound = 1.0, math.inf
    for _ in range(_MAX_DECODES):
        y = example.problem.loss_augmented_argmax(example.x, example.y, read_only(w / slope))
        output = example.describe(y)
        corner = _Corner(output.loss, base + output.features.dot(w), slope)
        if corner.line(0.0) < 1.0 - DECODER_ROUNDING * (1.0 + abs(base)):
            return best, best_value, -math.inf
        if corner.loss * corner.height > best_value:
            best, best_value = output, corner.loss * corner.height

        nothing_new = left and right and corner.line(0.0) <= left.height + slope * left.loss + _ROUNDING
        # Along this corner's line, d·h peaks to the right of the corner exactly if h > λd.
        if corner.height > slope * corner.loss:
            left = corner
        else:
            right = corner
        bound = min(bound, _peak(left or corner, right or corner))
        if nothing_new or bound <= best_value + _ROUNDING * max(best_value, 1.0):
            break
        slope = _next_slope(left, right, corner)
        if not 0.0 < slope < math.inf:
            break
    return best, best_value, max(bound, best_value)


def _next_slope(left: _Corner | None, right: _Corner | None, last: _Corner) -> float:
    if left and right and left.loss < right.loss:
        return (left.height - right.height) / (right.loss - left.loss)
    if last.loss == 0.0:
        return 16.0 * last.slope
    # h / d makes the line touch the hyperbola through the corner. Below the axis, aim at the true output.
    return (last.height if last.height > 0.0 else 1.0 - last.height) / last.loss


def _peak(first: _Corner, second: _Corner) -> float:
    """The largest d·h under both lines: at the peak along one of them, or where they cross."""
    losses = [0.0] + [corner.line(0.0) / (2.0 * corner.slope) for corner in (first, second)]
    if first.slope != second.slope:
        losses.append((first.line(0.0) - second.line(0.0)) / (first.slope - second.slope))
    return max(loss * min(first.line(loss), second.line(loss)) for loss in losses if loss >= 0.0)
