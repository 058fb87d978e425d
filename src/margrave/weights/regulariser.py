"""The regulariser R, which holds all that is known of the weights before training.

With a prior w₀ and r = `l1_ratio`, R(w) = (1 − r)·½‖w − w₀‖² + r·‖w − w₀‖₁. It is infinite where a fixed weight leaves
its prior, or a weight has a forbidden sign. The solvers keep v = Σ α·a, and their weights are the w that maximises
⟨v, w⟩ − R(w). That maximum is the *conjugate* R*(v), and the dual objective is Σ α·b − R*(v).

R is a sum over the weights, so each weight follows from its own v alone: the *raw* weight w₀ + v / (1 − r) is shrunk
towards w₀ by r / (1 − r), and then clipped to its sign.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from margrave.runtime.arrays import Floats, inner
from margrave.runtime.compiling import compiled
from margrave.vectors import Vector
from margrave.weights.runs import Runs


class RegulariserTable(NamedTuple):
    """R for compiled code. Each array has an entry for every stored weight, or is empty if it would hold only zeros."""

    l1_ratio: float
    prior: Floats
    fixed: NDArray[np.bool]
    signs: Floats

    @property
    def is_quadratic(self) -> bool:
        """Whether R is ½‖w − w₀‖² alone, so that every weight is its raw weight."""
        return not (self.l1_ratio or len(self.fixed) or len(self.signs))

    def value(self, w: Floats) -> float:
        """Return R(w), for stored weights that it allows."""
        return _value(self.l1_ratio, w - self.prior[: len(w)] if len(self.prior) else w)

    def solve(self, v: Floats, w: Floats) -> float:
        """Write into `w` the weights that belong to `v`, and return R*(v)."""
        return _solve(self, v, w)


class Regulariser(NamedTuple):
    """The settings of R. A weight that is `fixed` has 1 there."""

    l1_ratio: float = 0.0
    prior: Runs = Runs()
    fixed: Runs = Runs()
    signs: Runs = Runs()

    def value(self, w: Vector) -> float:
        """Return R(w), for weights that it allows. No index may repeat."""
        if not self.prior:
            return _value(self.l1_ratio, w.values)
        return _value(self.l1_ratio, (w.as_scipy() - self.prior.vector(w.size).as_scipy()).data)

    def nearest_allowed(self, w: Vector) -> Vector:
        """Return the weights nearest to `w` that have their signs, and the prior's values where they are fixed."""
        is_kept = (self.fixed.at(w.indices) == 0) & (w.values * self.signs.at(w.indices) >= 0)
        prior = self.prior.vector(w.size)
        is_fixed = self.fixed.at(prior.indices) != 0
        indices = np.concatenate([w.indices[is_kept], prior.indices[is_fixed]])
        return Vector(w.size, indices, np.concatenate([w.values[is_kept], prior.values[is_fixed]]))


def _value(l1_ratio: float, change: Floats) -> float:
    lengths = float(np.abs(change).sum()) if l1_ratio else 0.0
    return (1.0 - l1_ratio) * 0.5 * inner(change, change) + l1_ratio * lengths


@compiled
def prior_of(regulariser: RegulariserTable, at: Any) -> float:
    """Return the prior of one weight."""
    return regulariser.prior[at] if len(regulariser.prior) else 0.0


@compiled
def shrunk(regulariser: RegulariserTable, at: Any, raw: float, threshold: float) -> float:
    """Return one weight from its raw value: moved by `threshold` towards its prior but not past it, then clipped."""
    prior = prior_of(regulariser, at)
    if len(regulariser.fixed) and regulariser.fixed[at]:
        return prior
    w = min(max(prior, raw - threshold), raw + threshold)
    return 0.0 if len(regulariser.signs) and w * regulariser.signs[at] < 0.0 else w


@compiled
def solve_weight(regulariser: RegulariserTable, at: Any, v: float) -> tuple[float, float]:
    """Return the weight that belongs to one entry of v, and its term of R*(v)."""
    prior, ratio, scale = prior_of(regulariser, at), regulariser.l1_ratio, 1.0 / (1.0 - regulariser.l1_ratio)
    w = shrunk(regulariser, at, prior + scale * v, scale * ratio)
    return w, v * w - 0.5 * (1.0 - ratio) * (w - prior) * (w - prior) - ratio * abs(w - prior)


@compiled
def sparse_mean(regulariser: RegulariserTable, at: Any, mean: float, v: float) -> float:
    """Return a mean of one weight's iterates, or the very value at which R holds that weight for this v.

    A mean is never exactly at the prior once any iterate has left it, so it would not be sparse.
    """
    is_held = abs(v) < regulariser.l1_ratio or (len(regulariser.fixed) and regulariser.fixed[at])
    return solve_weight(regulariser, at, v)[0] if is_held else shrunk(regulariser, at, mean, 0.0)


@compiled
def _solve(regulariser: RegulariserTable, v: Floats, w: Floats) -> float:
    conjugate = 0.0
    for at in range(len(v)):
        w[at], term = solve_weight(regulariser, at, v[at])
        conjugate += term
    return conjugate
