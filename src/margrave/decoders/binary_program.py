"""The best 0/1 vector under linear constraints, by HiGHS, for one objective after another.

The linear relaxation is kept, so that each solve starts from the basis of the one before. Branching is needed only
where its solution is fractional, and runs on a copy that is thrown away. HiGHS cannot take rows while it branches, so
with lazy rows it branches again after each answer that breaks some.
"""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import Any, NamedTuple

import numpy as np

from margrave.decoders.inequalities import TOLERANCE, Inequalities
from margrave.errors import InputError
from margrave.runtime.arrays import Floats, inner

_WHOLE = 1e-6
"""How far from 0 or 1 a solver's value may be, and still count as that."""

_LEAST_VIOLATION = 1e-4
"""How far a solution must break a lazy row for the solver to be sure to heed that row."""

_ABSOLUTE_GAP, _ROUNDING = 2e-6, 1e-13
"""A bound is reached within twice HiGHS's own gap, in the units that it is given, and the rounding of the score."""

_LEAST_TO_PURGE = 1000

_OPTIONS = {
    "output_flag": False,
    "parallel": "off",
    "mip_rel_gap": 0.0,
    "mip_feasibility_tolerance": TOLERANCE,
    "mip_heuristic_run_feasibility_jump": False,  # This takes most of the time of a small program.
}

_ENDINGS = {
    "kOptimal": "optimal",
    "kInfeasible": "infeasible",
    "kUnboundedOrInfeasible": "infeasible",  # Every variable has bounds.
    "kTimeLimit": "stopped",
    "kInterrupt": "stopped",
}


class Limits(NamedTuple):
    """The least and the most that each variable may be in one solve, and any further row that holds in it."""

    least: Floats
    most: Floats
    row: Inequalities | None = None


class Solution(NamedTuple):
    """The best values found, or None; an upper bound on the best score; and whether there was time to finish.

    The bound is −∞ if nothing satisfies the constraints.
    """

    values: Floats | None
    bound: float
    is_final: bool = True


class BinaryProgram:
    """One set of constraints. `lazy` takes values of the variables, and returns further rows that they may break."""

    def __init__(self, rows: Inequalities, lazy: Callable[[Floats], Inequalities] | None) -> None:
        self._size, self._lazy, self._given = rows.matrix.shape[1], lazy, len(rows.lower)
        self._columns = np.arange(self._size, dtype=np.int32)
        self._relaxation = _new_solver()
        self._relaxation.addVars(self._size, np.zeros(self._size), np.ones(self._size))
        self._limits = self._no_limits = Limits(np.zeros(self._size), np.ones(self._size))
        self._rows = rows.select(np.zeros(self._given, bool))
        self._add(rows)

    def maximise(self, scores: Floats, limits: Limits | None, seconds_left: Callable[[], float]) -> Solution:
        """Return the values with the largest sum of scores, or the best that are found in the time."""
        if not self._size:
            return Solution(scores, 0.0) if self._broken_rows(scores) is None else Solution(None, -math.inf)
        unit = _unit_of(scores)
        self._purge()
        self._relaxation.changeColsCost(self._size, self._columns, -scores / unit)
        limits, extra = limits or self._no_limits, len(self._rows.lower)
        if limits.row:
            self._add(limits.row)
        try:
            values, bound, is_final = self._solve(scores / unit, limits, seconds_left)
        finally:
            if limits.row:
                self._keep(np.arange(len(self._rows.lower)) != extra)
        if values is not None and _reaches(scores / unit, values, bound):
            return Solution(values, inner(scores, values))
        return Solution(values, unit * bound, is_final)

    def _solve(self, scores: Floats, limits: Limits, seconds_left: Callable[[], float]) -> Solution:
        values, bound, is_final = relaxed = self._relax_lazily(scores, limits, seconds_left)
        if values is None or _is_whole(values):
            return relaxed
        best = self._dive(scores, limits, values, seconds_left) if self._lazy else None
        while is_final and not (best is not None and _reaches(scores, best, bound)):
            found, branched, is_final = self._branch(limits, best, seconds_left)
            bound = min(bound, branched)
            if found is None:
                break
            if (broken := self._broken_rows(found)) is None:
                best = found if best is None or inner(scores, found) > inner(scores, best) else best
                break
            self._add(broken)
        return Solution(best, bound, is_final)

    def _relax_lazily(self, scores: Floats, limits: Limits, seconds_left: Callable[[], float]) -> Solution:
        """Solve the relaxation, and add the rows that its solution breaks, until that is an output or breaks none."""
        if limits is not self._limits:
            self._relaxation.changeColsBounds(self._size, self._columns, limits.least, limits.most)
            self._limits = limits
        bound = inner(scores, np.where(scores > 0, limits.most, limits.least))
        while seconds_left() > 0:
            values, relaxed, is_final = self._relax(scores, limits, seconds_left())
            bound, broken = min(bound, relaxed), None
            if values is not None and _is_whole(values):
                broken = self._broken_rows(values := np.rint(values))
            elif values is not None and self._lazy:
                rows = self._lazy(values)
                broken = rows.select(rows.broken_by(values, _LEAST_VIOLATION))
            if broken is None or not len(broken.lower):
                return Solution(values, bound, is_final)
            self._add(broken)
        return Solution(None, bound, False)

    def _dive(self, scores: Floats, limits: Limits, start: Floats, seconds_left: Callable[[], float]) -> Floats | None:
        """Return an output near a fractional solution, or None, by fixing one variable after another.

        Without this, a search with lazy rows that runs out of time would seldom have any output to give.
        """
        values: Floats | None = start
        while values is not None and not _is_whole(values):
            chosen = np.where(values < 1.0 - _WHOLE, values, 0.0).argmax()
            least, most = np.maximum(limits.least, values >= 1.0 - _WHOLE), limits.most.copy()
            for value in (1.0, 0.0):
                least[chosen] = most[chosen] = value
                limits = Limits(least, most)
                if (values := self._relax_lazily(scores, limits, seconds_left).values) is not None:
                    break
        return values

    def _relax(self, scores: Floats, limits: Limits, seconds: float) -> Solution:
        """Solve the linear relaxation. Its values are None unless they are its optimum."""
        solver = self._relaxation
        solver.setOptionValue("time_limit", solver.getRunTime() + max(seconds, 0.0))  # Its clock runs on.
        if (status := _run(solver)) == "infeasible":
            return Solution(None, -math.inf)
        solution = solver.getSolution()
        bound = self._dual_bound(scores, limits, -np.array(solution.row_dual)) if solution.dual_valid else math.inf
        values = np.clip(solution.col_value, 0.0, 1.0) if status == "optimal" else None
        return Solution(values, bound, status == "optimal")

    def _branch(self, limits: Limits, start: Floats | None, seconds_left: Callable[[], float]) -> Solution:
        """Solve the integer program under the rows that are known so far. `start` is an output, if one is known."""
        solver = _new_solver()
        solver.passModel(self._relaxation.getLp())
        solver.changeColsIntegrality(self._size, self._columns, np.ones(self._size, np.uint8))
        solver.changeColsBounds(self._size, self._columns, limits.least, limits.most)
        if start is not None:
            solver.setSolution(self._size, self._columns, start)
        solver.setOptionValue("time_limit", max(seconds_left(), 0.0))
        if (status := _run_interruptibly(solver, seconds_left)) == "infeasible":
            return Solution(None, -math.inf)
        solution, info = solver.getSolution(), solver.getInfo()
        values = np.rint(np.clip(solution.col_value, 0.0, 1.0)) if solution.value_valid else None
        return Solution(values, -info.mip_dual_bound if info.valid else math.inf, status == "optimal")

    def _dual_bound(self, scores: Floats, limits: Limits, multipliers: Floats) -> float:
        """Return an upper bound on the score. It is true for any multipliers, whatever the solver's tolerances."""
        matrix, lower, upper, _ = self._rows
        sides = np.where(multipliers > 0, upper, lower)
        multipliers = np.where(np.isfinite(sides) & np.isfinite(multipliers), multipliers, 0.0)
        reduced = scores - matrix.T @ multipliers
        of_rows = inner(multipliers, np.where(multipliers != 0, sides, 0.0))
        return of_rows + inner(reduced, np.where(reduced > 0, limits.most, limits.least))

    def _broken_rows(self, values: Floats) -> Inequalities | None:
        """Return rows that cut off some whole values, or None if those are an output."""
        if not self._rows.broken_by(values)[: self._given].any():
            if not (self._lazy and (rows := self._lazy(values)).broken_by(values).any()):
                return None
            if (broken := rows.broken_by(values, _LEAST_VIOLATION)).any():
                return rows.select(broken)
        # These values break a row by so little that the solver would let them through. This row forbids them alone.
        return Inequalities.one(2.0 * values - 1.0, -math.inf, values.sum() - 1.0)

    def _add(self, rows: Inequalities) -> None:
        matrix, lower, upper, _ = rows
        starts, columns = matrix.indptr.astype(np.int32), matrix.indices.astype(np.int32)
        self._relaxation.addRows(len(lower), lower, upper, matrix.nnz, starts, columns, matrix.data)
        self._rows = Inequalities.stacked([self._rows, rows])

    def _keep(self, kept: Any) -> None:
        dropped = np.flatnonzero(~kept).astype(np.int32)
        self._relaxation.deleteRows(len(dropped), dropped)
        self._rows = self._rows.select(kept)

    def _purge(self) -> None:
        """Once the lazy rows are many, drop those that the last basis does not rest on."""
        if len(self._rows.lower) - self._given > max(self._size, _LEAST_TO_PURGE):
            basis = self._relaxation.getBasis()
            if basis.valid:
                kept = np.array([status.name != "kBasic" for status in basis.row_status])
                kept[: self._given] = True
                self._keep(kept)


def _unit_of(scores: Floats) -> float:
    """Return what to divide the scores by, so that even the small ones are far above HiGHS's absolute tolerances."""
    sizes = np.abs(scores)
    if not (largest := sizes.max()):
        return 1.0
    sizes = sizes[sizes > _ROUNDING * largest]
    return float(max(min(sizes.min(), np.median(sizes) / 256), largest / 1e8))


def _is_whole(values: Floats) -> bool:
    return bool(np.abs(values - np.rint(values)).max() <= _WHOLE)


def _reaches(scores: Floats, values: Floats, bound: float) -> bool:
    """Return whether the score of some values is an upper bound, but for rounding."""
    return bool(bound <= inner(scores, values) + _ABSOLUTE_GAP + _ROUNDING * inner(np.abs(scores), values))


def _new_solver() -> Any:
    import highspy

    solver = highspy.Highs()
    for name, value in _OPTIONS.items():
        solver.setOptionValue(name, value)
    return solver


def _run_interruptibly(solver: Any, seconds_left: Callable[[], float]) -> str:
    """Run a solver of integer programs as `_run` does, but stop it on Ctrl-C or once there is no time left.

    It runs on a thread of its own, since HiGHS would swallow a KeyboardInterrupt that is raised in a callback.
    """
    abandoned = Event()
    solver.cbMipInterrupt += lambda event: event.interrupt(abandoned.is_set() or seconds_left() <= 0)
    solver.setOptionValue("threads", 1)  # HiGHS would start a pool for each new thread.
    with ThreadPoolExecutor(1) as pool:
        try:
            return pool.submit(_run, solver).result()
        finally:
            abandoned.set()


def _run(solver: Any) -> str:
    """Run a solver, and return how it ended: "optimal", "infeasible" or "stopped"."""
    for _ in range(2):
        solver.run()
        if (status := solver.getModelStatus()).name in _ENDINGS:
            return _ENDINGS[status.name]
        solver.clearSolver()  # The basis may be at fault.
    raise InputError(
        f"HiGHS could not solve the program ({solver.modelStatusToString(status)}); "
        "scale the features and the constraints to similar ranges"
    )
