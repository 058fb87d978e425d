"""The sentence that tells a user how a fit ended and what to do about it."""

import math

from margrave.report import StopReason
from margrave.training.display import percent

_ADVICE = "Scale the features to similar, small ranges, lower C, or raise {} or tol."
_IF_STALLED = (
    "Use margin rescaling with a loss that counts parts, or shorter examples; "
    "or give a problem of your own an exact search (outputs, slack_argmax or argmax_per_loss)."
)


def verdict(reason: StopReason, gap: float, tol: float, why_uncertified: str | None, remark: str) -> str:
    """The report's message."""
    reached = f"a gap of {percent(gap)} (tol is {percent(tol)})"
    if reason == "converged" and why_uncertified is None:
        return f"Certified within {percent(gap)} of the optimum. {remark}".strip()
    ending = {
        "converged": f"reached {reached}.",
        "local_optimum": (
            f"reached a local optimum. The weights are within {percent(gap)} of the best for their own completions of "
            "the hidden variables, but other completions may do better."
        ),
        "max_passes": f"stopped at the pass limit with {reached}. {_ADVICE.format('the pass limit')}",
        "time_limit": f"stopped at the time limit with {reached}. {_ADVICE.format('the time limit')}",
        "stalled": (
            f"no violated cut can be found, but the oracle's upper bound leaves {reached}. The weights may be "
            "near the optimum or far from it."
        ),
        "interrupted": (
            "interrupted before the gap was measured; the latest weights are kept."
            if gap == math.inf
            else f"interrupted with {reached}; the best weights so far are kept."
        ),
    }[reason]
    remark = remark or _IF_STALLED * (reason == "stalled")
    warning = f"The gap cannot be trusted, because {why_uncertified}." if why_uncertified else ""
    return " ".join(filter(None, ["Not certified:", ending, remark, warning]))
