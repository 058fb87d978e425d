"""What a search maximises: the score, or the violation of the margin under one of the two rescalings."""

from margrave.cuts import Rescaling
from margrave.runtime.compiling import compiled

PREDICTION, MARGIN, SLACK = range(3)
"""The aims of a search."""

AIMS: dict[Rescaling, int] = {"margin": MARGIN, "slack": SLACK}

_ROUNDING = 1e-10


@compiled
def violation(aim: int, loss: float, lead: float) -> float:
    """Return the value of an output's cut, from its loss and from its score less that of the true output."""
    return loss * (1.0 + lead) if aim == SLACK else loss + lead


@compiled
def is_settled(value: float, bound: float, least_loss: float) -> bool:
    """Return whether an upper bound leaves nothing above a value, but for rounding.

    Small losses make every value small, so the tolerance shrinks with the least positive loss, if that is known.
    """
    return bound <= value + _ROUNDING * max(value, least_loss if 0.0 < least_loss < 1.0 else 1.0)
