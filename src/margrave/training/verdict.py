"""The sentence that tells a user how a fit ended and what to do about it."""

import math
from enum import Enum

from margrave.report import StopReason
from margrave.training.display import percent

_EXACT_SEARCH = (
    "Use margin rescaling with a loss that counts parts, or shorter examples; or write a problem of your own as a "
    "PartsProblem, or give it an exact search (outputs, slack_argmax or argmax_per_loss)."
)


class Cause(Enum):
    """Why a gap is still open at a limit, as the advice that follows from that."""

    SLOW_CONVERGENCE = "Scale the features to similar, small ranges, lower C, or raise {limit} or tol."
    SHORT_TIME = "There was time for only a few passes over the examples; raise {limit}."
    SLOW_PROBLEM = (
        "The problem's own methods are so slow that there was time for only a few passes over the examples; raise "
        "{limit} or n_jobs, or write it as a PartsProblem with a hypergraph, whose searches are compiled."
    )
    LOOSE_BOUND = f"Most of it comes from the oracle's upper bound, which more passes cannot tighten. {_EXACT_SEARCH}"


def verdict(reason: StopReason, gap: float, tol: float, why_uncertified: str | None, remark: str, cause: Cause) -> str:
    """Return the report's message."""
    if reason == "converged" and why_uncertified is None:
        return f"Certified within {percent(gap)} of the optimum. {remark}".strip()
    reached = f"a gap of {percent(gap)} (tol is {percent(tol)})"
    state = "before the gap was measured" if gap == math.inf else f"with {reached}"
    kept = "latest weights" if gap == math.inf else "best weights so far"
    ending = {
        "converged": f"reached {reached}.",
        "local_optimum": (
            f"reached a local optimum. The weights are within {percent(gap)} of the best for their own completions of "
            "the hidden variables, but other completions may do better."
        ),
        "max_passes": f"stopped at the pass limit {state}. {cause.value.format(limit='the pass limit')}",
        "time_limit": f"stopped at the time limit {state}. {cause.value.format(limit='the time limit')}",
        "stalled": (
            f"no violated cut can be found, but the oracle's upper bound leaves {reached}. The weights may be "
            "near the optimum or far from it."
        ),
        "interrupted": f"interrupted {state}; the {kept} are kept.",
    }[reason]
    remark = remark or _EXACT_SEARCH * (reason == "stalled")
    warning = f"The gap cannot be trusted, because {why_uncertified}." if why_uncertified else ""
    return " ".join(filter(None, ["Not certified:", ending, remark, warning]))
