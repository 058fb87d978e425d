"""The search over λ, which bounds slack rescaling with nothing but a decoder for margin rescaling.

Give each output a point (d, h), with d its loss and h = 1 + its score − the true score. The aim is the largest d·h.
A decode that maximises h + λd finds a corner of the points' upper hull, and a line of slope −λ that no point is above.
The best corner need not be the best point, but the lines give a true upper bound on d·h.

The search is a record that its caller drives, since Numba cannot cache a function that takes another:

    start_search(search, slope)
    while take_decode(search, *decode(search.slope)) and search.ceiling > best: ...
"""

from typing import Any

import numpy as np

from margrave.runtime.arrays import Floats
from margrave.runtime.compiling import compiled
from margrave.runtime.records import NONE, Records, records

MAX_DECODES = 24

_FLOATS = (
    "slope ceiling step least_loss most_loss "
    "left_loss left_height left_slope left_intercept right_loss right_height right_slope right_intercept"
)


def lambda_searches(count: int, floats: str = "", ints: str = "") -> Records:
    """Return records for `count` searches, with any further fields that the caller keeps beside them.

    `slope` is the λ to decode with next, and `ceiling` is the bound on d·h. `left` and `right` are the caller's numbers
    for the nearest corners on each side of where that bound is reached, or NONE.
    """
    # The caller's fields are not last, as Numba would take such a record for a subtype of the bare one, and warn.
    return records(count, f"{_FLOATS} {floats}", f"{ints} decodes left right")


def loss_grid(costs: Floats) -> tuple[float, float]:
    """Return the `step` and the `least_loss` of a loss that adds up some of these costs."""
    positive = costs[costs > 0]
    least = float(positive.min()) if positive.size else 1.0
    multiples = positive / least
    return least if np.all(np.abs(multiples - np.rint(multiples)) < 1e-13) else 0.0, least


@compiled
def describe_losses(search: Any, step: float, least_loss: float, most_loss: float) -> None:
    """Note that every positive loss lies in a range, and is a multiple of `step` unless that is zero."""
    search.step, search.least_loss, search.most_loss = step, least_loss, most_loss


@compiled
def start_search(search: Any, slope: float) -> None:
    """Forget any earlier decodes, and ask for one at `slope`."""
    search.slope, search.ceiling, search.decodes = slope, np.inf, 0
    search.left = search.right = NONE


@compiled
def take_decode(search: Any, output: int, loss: float, height: float, shortfall: float) -> bool:
    """Take the result of a decode, lower the ceiling, and return whether the next slope may find a new corner.

    `shortfall` is how far the maximum of h + λd may lie above that of this output.
    """
    slope, has_both = search.slope, search.left != NONE and search.right != NONE
    is_new = not has_both or search.left_loss < loss < search.right_loss
    # Along this corner's line, d·h peaks to the right of the corner exactly if h > λd.
    is_left, intercept = height > slope * loss, height + shortfall + slope * loss
    if is_left or search.left == NONE:
        search.left_slope, search.left_intercept = slope, intercept
    if not is_left or search.right == NONE:
        search.right_slope, search.right_intercept = slope, intercept
    if is_left:
        search.left, search.left_loss, search.left_height = output, loss, height
    else:
        search.right, search.right_loss, search.right_height = output, loss, height
    search.ceiling, search.decodes = min(search.ceiling, _peak(search)), search.decodes + 1
    search.slope = _next_slope(search, loss, height)
    return is_new and 0.0 < search.slope < np.inf and search.slope != slope and search.decodes < MAX_DECODES


@compiled
def needed_to_beat(search: Any, best: float, slope: float) -> float:
    """Return the value of h + slope·d that an output under the lines must exceed, if its d·h is to exceed `best`."""
    low, high, step = 0.0, np.inf, search.step
    for intercept, fall in ((search.left_intercept, search.left_slope), (search.right_intercept, search.right_slope)):
        reach = np.sqrt(max(intercept * intercept - 4.0 * fall * best, 0.0))
        low, high = max(low, (intercept - reach) / (2.0 * fall)), min(high, (intercept + reach) / (2.0 * fall))
    if step:
        low, high = step * (np.floor(low / step + 1e-9) + 1.0), step * (np.ceil(high / step - 1e-9) - 1.0)
    loss = max(min(np.sqrt(best / slope), high, search.most_loss), low, search.least_loss)
    below = step * np.floor(loss / step + 1e-9) if step else loss
    above = max(min(below + step, high), below)
    return min(best / below + slope * below, best / above + slope * above)


@compiled
def _next_slope(search: Any, loss: float, height: float) -> float:
    if search.left != NONE and search.right != NONE and search.left_loss < search.right_loss:
        return (search.left_height - search.right_height) / (search.right_loss - search.left_loss)
    if loss <= 0.0:
        return 16.0 * search.slope
    if height > 0.0:
        return height / loss  # The line then touches the hyperbola through the corner.
    # Aim at the true output or, if that cannot be among the decoder's, level the line.
    to_truth = (1.0 - height) / loss
    return to_truth if to_truth < 0.999 * search.slope else search.slope / 16.0


@compiled
def _peak(search: Any) -> float:
    """Return the largest d·h under both lines, which is at the peak along one of them or where they cross."""
    a, a_fall, b, b_fall = search.left_intercept, search.left_slope, search.right_intercept, search.right_slope
    peak, step = 0.0, search.step
    for ideal in (a / (2.0 * a_fall), b / (2.0 * b_fall), (a - b) / (a_fall - b_fall) if a_fall != b_fall else 0.0):
        near = min(max(ideal, search.least_loss), search.most_loss)
        below = step * np.floor(near / step) if step else near
        for loss in (below, min(below + step, search.most_loss)):
            peak = max(peak, loss * min(a - a_fall * loss, b - b_fall * loss))
    return peak
