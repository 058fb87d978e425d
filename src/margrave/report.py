"""The report of a fit: how it ended, and its progress after each pass."""

import math
from dataclasses import dataclass, field, fields
from typing import Any, Literal, NamedTuple, Self

StopReason = Literal["converged", "local_optimum", "max_passes", "time_limit", "stalled", "interrupted"]


class Progress(NamedTuple):
    """The state of a fit after a pass. The primal and the gap are infinite until first measured."""

    passes: int
    primal: float
    dual: float
    gap: float
    seconds: float

    def after(self, passes: int) -> Self:
        """Return a copy of this progress, with `passes` earlier passes added to its count."""
        return self._replace(passes=self.passes + passes)


@dataclass(frozen=True)
class Report:
    """The report of how a fit ended, and of how close to the optimum it is.

    Attributes
    ----------
    primal
        The objective of the weights returned, or an upper bound on it, from a full pass of the oracle. It is infinite
        if the fit was interrupted before any such pass.
    dual
        A lower bound on the optimum. With hidden variables, it holds for the last completions only.
    gap
        The relative duality gap, (primal − dual) / primal.
    certified
        Whether the gap is within `tol`, with no reason found to withhold the certificate.
    stop_reason
        "converged", "max_passes", "time_limit", "interrupted", or "stalled" when the oracle finds no violated cut but
        its bound leaves the gap open. With hidden variables, "local_optimum" takes the place of "converged", and no fit
        is certified.
    message
        A summary of the report in a sentence, with advice.
    passes
        The number of training passes over the data.
    seconds
        Wall-clock time of the passes and the solver, without compiling.
    history
        Passes, primal, dual, gap and seconds after each pass, as named tuples.
    outer_objectives
        With hidden variables, the objective after each completion of the outputs, and at the end.
    """

    primal: float
    dual: float
    gap: float
    certified: bool
    stop_reason: StopReason
    message: str
    passes: int
    seconds: float
    history: tuple[Progress, ...] = field(repr=False)
    outer_objectives: tuple[float, ...] = field(default=(), repr=False)

    def as_dict(self) -> dict[str, Any]:
        """Return the report's fields as values that JSON can hold.

        Returns
        -------
        dict
            Each field under its name, with None in place of infinity. `history` is a list with a dict for each pass,
            and `outer_objectives` is a list of numbers.
        """
        values = _finite({each.name: getattr(self, each.name) for each in fields(self)})
        history = [_finite(step._asdict()) for step in self.history]
        return values | {"history": history, "outer_objectives": list(self.outer_objectives)}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        """Return the report that `as_dict` turned into `values`."""
        values = _infinite(values)
        values["history"] = tuple(Progress(**_infinite(step)) for step in values["history"])
        values["outer_objectives"] = tuple(values.get("outer_objectives", ()))
        return cls(**values)


def relative_gap(primal: float, dual: float) -> float:
    """Return the relative duality gap, (primal − dual) / primal, or zero if the primal is zero."""
    if primal == math.inf:
        return math.inf
    return max(primal - dual, 0.0) / primal if primal > 0 else 0.0


def _finite(values: dict[str, Any]) -> dict[str, Any]:
    return {name: None if value == math.inf else value for name, value in values.items()}


def _infinite(values: dict[str, Any]) -> dict[str, Any]:
    return {name: math.inf if value is None else value for name, value in values.items()}
