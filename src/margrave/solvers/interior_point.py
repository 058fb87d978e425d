"""An interior-point method for the quadratic programme over the cuts held, where the weights are few.

Ascent on one example at a time crawls where features differ widely in scale. Newton's steps do not mind the scale, but
each solves a linear system of the size of w. This is Mehrotra's predictor-corrector method (SIAM J. Optim. 2, 1992) on

    minimise ½‖w‖² + Σ penalties[i]·ξ_i (or ξ_i²)  subject to  ξ_i + ⟨w, a⟩ − b ≥ 0 for each cut (a, b) of example i,

with the ξ eliminated from each system. No certificate rests on it: its α are made feasible before they give a bound.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from margrave.runtime.arrays import Floats, Ints, largest, run_starts

ITERATIONS = 40
"""The most iterations. About half as many are usual."""

_PRECISION, _TO_THE_EDGE = 1e-9, 0.995


class Programme(NamedTuple):
    """The cuts of some examples, end to end, as `normals` (cuts, weights) and `offsets`. Each has its zero cut."""

    normals: Floats
    offsets: Floats
    counts: Ints
    penalties: Floats
    squared: bool

    def sums(self, by_cut: Floats) -> Floats:
        """Return the sum over each example's cuts."""
        return np.add.reduceat(by_cut, run_starts(self.counts))

    def repeated(self, by_example: Floats) -> Floats:
        """Return an example's value for each of its cuts."""
        return np.repeat(by_example, self.counts, axis=0)


class _Point(NamedTuple):
    """An iterate, or a step from one. `surpluses` are the left sides of the constraints."""

    w: Floats
    slacks: Floats
    surpluses: Floats
    alphas: Floats

    def moved(self, step: "_Point", length: float) -> "_Point":
        return _Point(*(own + length * change for own, change in zip(self, step, strict=True)))

    def room(self, step: "_Point") -> float:
        """Return the longest step, up to a whole one, that leaves no surplus and no α below zero."""
        return 1.0 / max(1.0, -(step.surpluses / self.surpluses).min(), -(step.alphas / self.alphas).min())


def solve(programme: Programme, must_stop: Callable[[], bool]) -> tuple[Floats, Floats] | None:
    """Return the weights and the α that solve a programme, or None if rounding or `must_stop()` prevents that."""
    normals, offsets, counts, penalties, _ = programme
    slacks = np.maximum.reduceat(offsets, run_starts(counts)) + (largest(offsets) or 1.0)
    point = _Point(
        np.zeros(normals.shape[1]), slacks, programme.repeated(slacks) - offsets, programme.repeated(penalties / counts)
    )
    first_gap = gap = point.surpluses @ point.alphas
    with _blas().limit(limits=1), np.errstate(all="ignore"):  # More threads would round in another way.
        for _ in range(ITERATIONS):
            try:
                newton = _Newton(programme, point)
                guess = newton.step(-point.surpluses * point.alphas)
                trial = point.moved(guess, point.room(guess))
                target = (trial.surpluses @ trial.alphas / gap) ** 3 * gap / len(offsets)
                step = newton.step(target - point.surpluses * point.alphas - guess.surpluses * guess.alphas)
            except np.linalg.LinAlgError:
                break
            if must_stop() or not all(np.isfinite(each).all() for each in step):
                break
            point = point.moved(step, _TO_THE_EDGE * point.room(step))
            gap, drift = point.surpluses @ point.alphas, point.w - point.alphas @ normals
            if gap + drift @ drift <= _PRECISION * (point.alphas @ offsets):
                return point.w, point.alphas
    return (point.w, point.alphas) if gap <= 1e3 * _PRECISION * first_gap else None


class _Newton:
    """The linear system of Newton's method at one point."""

    def __init__(self, programme: Programme, point: _Point) -> None:
        self._programme, self._point, normals = programme, point, programme.normals
        self._stiffness = point.alphas / point.surpluses
        total, curvature = programme.sums(self._stiffness), 2.0 * programme.penalties * programme.squared
        self._pulls, self._scale = programme.sums(self._stiffness[:, None] * normals), total + curvature
        # Centring each example's cuts, rather than subtracting afterwards, keeps the matrix positive definite.
        means = self._pulls / total[:, None]
        centred = (normals - programme.repeated(means)) * np.sqrt(self._stiffness)[:, None]
        self._matrix = np.eye(normals.shape[1]) + centred.T @ centred
        if programme.squared:
            self._matrix += means.T @ (means * (total * curvature / self._scale)[:, None])
        prices = curvature * point.slacks if programme.squared else programme.penalties
        self._unpaid = prices - programme.sums(point.alphas)

    def step(self, changes: Floats) -> _Point:
        """Return the step that, to first order, meets every equation and changes each surplus·α by `changes`."""
        programme, point = self._programme, self._point
        pushes = changes / point.surpluses
        rises = (programme.sums(pushes) - self._unpaid) / self._scale
        w: Any = np.linalg.solve(
            self._matrix, (point.alphas + pushes) @ programme.normals - point.w - rises @ self._pulls
        )
        slacks = rises - self._pulls @ w / self._scale
        surpluses = programme.repeated(slacks) + programme.normals @ w
        return _Point(w, slacks, surpluses, pushes - self._stiffness * surpluses)


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
