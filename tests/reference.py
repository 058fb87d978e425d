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

    def primal(self, w, C, rescaling, sample_weight=1.0, squared=False):
        return 0.5 * w @ w + C * np.sum(sample_weight * self.bounds(w, rescaling) ** (2 if squared else 1))

    def solve(self, C, rescaling, sample_weight=1.0, squared=False, signs=None, regulariser=0.5):
        """The least value of regulariser·‖w‖² + C Σ s_i L_i, and the w that has it."""
        count, size = len(self.losses), self.size
        penalties = C * sample_weight * np.ones(count)
        rows, limits = [], []
        for example in range(count):
            a, b = self.cuts(example, rescaling)
            rows.append(np.hstack([-a, -np.eye(count)[[example] * len(b)]]))
            limits.append(-b)
        if signs is not None:
            rows.append(np.hstack([-np.diag(signs), np.zeros((size, count))])[signs != 0])
            limits.append(np.zeros(np.count_nonzero(signs)))
        # The slack of an example with no weight would be unbounded, which an interior-point solver handles badly.
        rows, limits = ([each[at] for at in np.flatnonzero(penalties)] + each[count:] for each in (rows, limits))
        quadratic = np.concatenate([np.full(size, 2.0 * regulariser), 2.0 * penalties * squared + (penalties == 0)])
        linear = np.concatenate([np.zeros(size), penalties * (not squared)])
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
        return solution.obj_val, np.array(solution.x[:size])


def assert_brackets(report, optimum):
    """The dual and the primal lie on their own sides of the optimum."""
    assert report.dual <= optimum * (1 + 1e-7)
    assert report.primal >= optimum * (1 - 1e-7)
