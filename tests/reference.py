"""The method by enumeration, and its optimum by a general QP solver. Nothing here comes from margrave."""

from dataclasses import dataclass

import clarabel
import numpy as np
from scipy import sparse


def dense(vector):
    return (vector.toarray() if sparse.issparse(vector) else np.asarray(vector, float)).ravel()


@dataclass
class Enumerated:
    """For each example, δΨ and Δ of every output."""

    differences: list
    losses: list

    @classmethod
    def of(cls, joint_feature, loss, outputs, X, Y):
        differences, losses = [], []
        for x, y_true in zip(X, Y, strict=True):
            every = list(outputs(x))
            gold = dense(joint_feature(x, y_true))
            differences.append(np.array([gold - dense(joint_feature(x, y)) for y in every]))
            losses.append(np.array([loss(y_true, y) for y in every], float))
        return cls(differences, losses)

    @property
    def size(self):
        return self.differences[0].shape[1]

    def cuts(self, example, rescaling):
        difference, loss = self.differences[example], self.losses[example]
        return (difference * loss[:, None] if rescaling == "slack" else difference), loss

    def bounds(self, w, rescaling):
        cuts = (self.cuts(example, rescaling) for example in range(len(self.losses)))
        return np.array([np.max(b - a @ w) for a, b in cuts])

    def primal(self, w, C, rescaling, sample_weight=1.0, squared=False, prior=0.0, l1_ratio=0.0):
        change = w - prior
        regulariser = (1 - l1_ratio) * 0.5 * change @ change + l1_ratio * np.abs(change).sum()
        return regulariser + C * np.sum(sample_weight * self.bounds(w, rescaling) ** (2 if squared else 1))

    def solve(
        self,
        C,
        rescaling,
        sample_weight=1.0,
        squared=False,
        signs=None,
        regulariser=0.5,
        prior=0.0,
        fixed=False,
        l1_ratio=0.0,
    ):
        """The least value of (1 − l1_ratio)·regulariser·‖u‖² + l1_ratio·‖u‖₁ + C Σ s_i L_i, and the w that has it.

        The variables are u = w − prior without the fixed weights, the slacks, and bounds on |u|.
        """
        count, prior = len(self.losses), prior * np.ones(self.size)
        spread = np.eye(self.size)[:, ~(fixed & np.ones(self.size, bool))]
        size = spread.shape[1]
        sizes = size * (l1_ratio > 0)
        penalties = C * sample_weight * np.ones(count)
        rows, limits = [], []
        # The slack of an example with no weight would be unbounded, which an interior-point solver handles badly.
        for example in np.flatnonzero(penalties):
            a, b = self.cuts(example, rescaling)
            rows.append(np.hstack([-a @ spread, -np.eye(count)[[example] * len(b)], np.zeros((len(b), sizes))]))
            limits.append(a @ prior - b)
        if signs is not None:
            signed = (signs != 0) & spread.any(axis=1)
            rows.append(np.hstack([-np.diag(signs) @ spread, np.zeros((self.size, count + sizes))])[signed])
            limits.append((signs * prior)[signed])
        for sign in (1, -1) if sizes else ():
            rows.append(np.hstack([sign * np.eye(size), np.zeros((size, count)), -np.eye(size)]))
            limits.append(np.zeros(size))
        curvature = np.full(size, 2.0 * regulariser * (1 - l1_ratio))
        quadratic = np.concatenate([curvature, 2.0 * penalties * squared + (penalties == 0), np.zeros(sizes)])
        linear = np.concatenate([np.zeros(size), penalties * (not squared), np.full(sizes, l1_ratio)])
        settings = clarabel.DefaultSettings()
        settings.verbose = False
        settings.tol_gap_abs = settings.tol_gap_rel = 1e-10
        limits = np.concatenate(limits)
        solution = clarabel.DefaultSolver(
            sparse.csc_matrix(np.diag(quadratic)),
            linear,
            sparse.csc_matrix(np.vstack(rows)),
            limits,
            [clarabel.NonnegativeConeT(len(limits))],
            settings,
        ).solve()
        assert str(solution.status) == "Solved"
        return solution.obj_val, prior + spread @ np.array(solution.x[:size])


def knowledge(case, names):
    """Some of the settings `prior`, `fixed`, `l1_ratio` and `signs` for a case. Free priors often break their signs."""
    size = case.enumerated.size
    signs, fixed = np.resize([1.0, 1.0, 0.0, -1.0], size), np.resize([False, True, False, False, False], size)
    signs = signs if case.signs is None else np.where(case.signs, case.signs, signs)
    prior = np.random.default_rng(0).normal(scale=0.3, size=size) * np.resize([1, 1, 0], size)
    prior = np.where(fixed & (prior * signs < 0), -prior, prior)
    every = {"prior": prior, "fixed": fixed, "l1_ratio": 0.3, "signs": signs}
    return {name: every[name] for name in names}


def assert_brackets(report, optimum):
    """The dual and the primal lie on their own sides of the optimum."""
    assert report.dual <= optimum * (1 + 1e-7)
    assert report.primal >= optimum * (1 - 1e-7)
