"""The reasons for one prediction."""

from typing import Any, NamedTuple


class Reason(NamedTuple):
    """Why a prediction has one of its parts, as `StructuredSVM.explain` gives it.

    Attributes
    ----------
    part
        A class, or a label of a set; a token's (position, label); a span's (start, end, label); or, in a problem of
        your own, (kind, indices).
    rival
        The best whole output that lacks the part, or None if every output has it.
    margin
        The score of the prediction less that of the rival. It is infinite if there is no rival.
    amounts
        What each feature adds to that difference, by name, from the most in favour to the most against. They add up
        to the margin. A positive amount is a good feature of the prediction, or a bad one of the rival.
    """

    part: Any
    rival: Any
    margin: float
    amounts: dict[str, float]
