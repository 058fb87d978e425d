"""Nyström's map (Williams and Seeger, NIPS 2000): dense features whose dot products are those of a kernel.

scikit-learn is imported only when a kernel is used, since that takes longer than many a linear fit.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from margrave.arrays import Floats, Ints
from margrave.errors import InputError
from margrave.features.matrices import Matrix, check_values
from margrave.memory import check_memory
from margrave.rows import Rows, make_rows

MAX_LANDMARKS = 20_000
"""The workspace of LAPACK's decomposition is counted in 32 bits, which a few more would overflow."""

_MOST_DENSE_FEATURES = 4096
_VALUES_AT_ONCE = 2**22
_PROBES = 8


class Kernel(NamedTuple):
    """A name or a function of two matrices, and the numbers that the names take."""

    kind: str | Callable[[Any, Any], Any]
    degree: int
    gamma: float

    def between(self, first: Any, second: Any) -> Floats:
        """Its value for each row of one matrix with each row of another."""
        from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel

        if callable(self.kind):
            values = self.kind(first, second)
        else:
            with np.errstate(over="ignore", invalid="ignore"):
                if self.kind == "rbf":
                    values = rbf_kernel(first, second, self.gamma)
                else:
                    values = polynomial_kernel(first, second, self.degree, self.gamma, 1.0)
        values = np.asarray(values.toarray() if sparse.issparse(values) else values, np.float64)
        if values.shape != (shape := (first.shape[0], second.shape[0])):
            raise InputError(
                f"kernel(A, B) has shape {values.shape}; expected {shape}, a value for each row of A with each of B"
            )
        if not np.isfinite(values).all():
            raise InputError("the kernel gives NaN or infinity; scale the features down, or lower gamma or the degree")
        return values


@dataclass(frozen=True)
class KernelMap:
    """Takes a row x to `normalisation` @ k(landmarks, x)."""

    kernel: Kernel
    landmarks: Matrix
    normalisation: Floats

    @classmethod
    def fitted(cls, kernel: Kernel, landmarks: Matrix) -> Self:
        """The map that is exact on these rows."""
        from sklearn.kernel_approximation import Nystroem

        rows = _operand(landmarks)
        gram = kernel.between(rows, rows)
        scale = np.abs(gram).max() or 1.0  # scikit-learn's floor for singular values is absolute.
        fit = Nystroem("precomputed", n_components=len(gram), random_state=0).fit(gram / scale)
        normalisation = fit.normalization_ / np.sqrt(scale)
        # The decomposition drops the signs of the eigenvalues, and then the squares add up to more than the trace.
        if callable(kernel.kind) and not np.square(gram @ normalisation.T).sum() <= (1.0 + 1e-4) * np.trace(gram):
            raise InputError("the kernel is not symmetric and positive semi-definite on the training rows")
        return cls(kernel, landmarks, normalisation)

    @property
    def size(self) -> int:
        """The number of landmarks, and so of features."""
        return self.landmarks.shape[0]

    @property
    def portion(self) -> int:
        """So many rows take little memory to map."""
        return _VALUES_AT_ONCE // max(self.size, min(self.landmarks.shape[1], _MOST_DENSE_FEATURES)) + 1

    def widened(self, width: int) -> Self:
        """The same, for rows with more features."""
        old = self.landmarks
        return replace(self, landmarks=Matrix((old.data, old.indices, old.indptr), (self.size, width)))

    def lay_out(self, matrix: Matrix, stride: int, indicators: list[Ints]) -> Rows:
        """`matrices.lay_out` of the mapped rows, without a second copy of them."""
        count, width = matrix.shape[0], self.size + len(indicators)
        check_mapping(count, self.size, decomposing=False)
        values = np.zeros((count, width))
        for start in range(0, count, self.portion):
            rows = slice(start, start + self.portion)
            values[rows, : self.size] = self.kernel.between(_operand(matrix[rows]), self._rows) @ self.normalisation.T
        for column, listed in enumerate(indicators, self.size):
            values[listed, column] = 1.0
        positions = np.tile((np.arange(width) * stride).astype(np.uint32), count)
        return make_rows(np.arange(count + 1) * width, positions, values.ravel())

    def state(self) -> dict[str, Any]:
        """Arrays and numbers for a model file. A function is not among them, so some of its values stand for it."""
        kind, degree, gamma = self.kernel
        return {
            "kernel": [None if callable(kind) else kind, degree, gamma],
            "landmarks": [self.landmarks.data, self.landmarks.indices, self.landmarks.indptr],
            "normalisation": self.normalisation,
            "probe": self._probe() if callable(kind) else None,
        }

    @classmethod
    def restore(cls, state: dict[str, Any], width: int, function: Any) -> Self:
        """The inverse of `state`, with the kernel's function if it had one. It raises ValueError on any damage."""
        (kind, degree, gamma), normalisation = state["kernel"], np.asarray(state["normalisation"], np.float64)
        landmarks = Matrix(tuple(state["landmarks"]), (len(normalisation), width), dtype=np.float64)
        check_values(landmarks, "landmark {}".format)
        kernel = Kernel(kind or function, int(degree), float(gamma))
        sound = (kind in ("poly", "rbf") or callable(kernel.kind)) and kernel.degree > 0 and 0 < kernel.gamma < np.inf
        if not (sound and normalisation.shape == (landmarks.shape[0],) * 2 and np.isfinite(normalisation).all()):
            raise ValueError("there is no such kernel map")
        restored = cls(kernel, landmarks, normalisation)
        if kind is None and not np.allclose(restored._probe(), state["probe"], 1e-4, 1e-6 * abs(state["probe"]).max()):
            raise InputError("the kernel that is given is not the one that the model was trained with")
        return restored

    @cached_property
    def _rows(self) -> Any:
        return _operand(self.landmarks)

    def _probe(self) -> Floats:
        return self.kernel.between(self._rows[:_PROBES], self._rows[:_PROBES])


def usual_gamma(landmarks: Matrix) -> float:
    """1 / (features × the variance of their values), as in scikit-learn's `SVC`."""
    count = landmarks.shape[0] * landmarks.shape[1]
    mean = landmarks.data.sum() / count
    with np.errstate(over="ignore"):
        spread = (np.square(landmarks.data - mean).sum() + (count - landmarks.nnz) * mean**2) / landmarks.shape[0]
    return float(1.0 / spread) if 1e-300 < spread < np.inf else 1.0


def check_mapping(rows: int, landmarks: int, decomposing: bool) -> None:
    """Refuse a map that is too large to apply to so many rows or, if that is still to do, to compute."""
    # A value takes 12 bytes with its position. The decomposition holds about nine square matrices.
    needed = max(12 * rows * landmarks + 8 * landmarks**2 * decomposing, 72 * landmarks**2 * decomposing)
    what = f"{rows:,} rows and {landmarks:,} components"
    check_memory(needed, what, "use fewer components")
    if landmarks > MAX_LANDMARKS:
        raise InputError(f"{what} need {needed / 2**30:,.1f} GB, and the limit is {MAX_LANDMARKS:,} components")


def _operand(matrix: Matrix) -> Any:
    """Dense products are much the quicker. Sparse ones are wrong for a row that names a column twice."""
    if matrix.shape[1] <= _MOST_DENSE_FEATURES:
        return matrix.toarray()
    matrix = matrix.copy()
    matrix.sum_duplicates()
    return matrix
