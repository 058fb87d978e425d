"""Nyström's map (Williams and Seeger, NIPS 2000): dense features whose dot products are those of a kernel.

scikit-learn is imported only when a kernel is used, since that takes longer than many a linear fit.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from margrave.dense_rows import make_dense_rows
from margrave.errors import InputError
from margrave.features.matrices import Features, Matrix, as_sparse, check_values
from margrave.rows import Rows, no_rows
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.lazy_scipy import sparse
from margrave.runtime.memory import check_memory

MAX_LANDMARKS = 20_000
"""The limit on landmarks. LAPACK counts its workspace in 32 bits, which a few more would overflow."""

_MOST_DENSE_FEATURES = 4096
_VALUES_AT_ONCE = 2**22
_PROBES = 8
_FAITHFUL = 1e-6
_MOST_CANCELLING = 1e5


class Kernel(NamedTuple):
    """A kernel function: a built-in name or a function of two matrices, and the parameters of the built-in ones."""

    kind: str | Callable[[Any, Any], Any]
    degree: int
    gamma: float

    def between(self, first: Any, second: Any) -> Floats:
        """Return the kernel's value for each row of `first` with each row of `second`."""
        values: Any = self.kind(first, second) if callable(self.kind) else self._built_in(first, second)
        values = np.asarray(values.toarray() if sparse.issparse(values) else values, np.float64)
        if values.shape != (shape := (first.shape[0], second.shape[0])):
            raise InputError(
                f"kernel(A, B) has shape {values.shape}; expected {shape}, a value for each row of A with each of B"
            )
        if not np.isfinite(values).all():
            raise InputError("the kernel gives NaN or infinity; scale the features down, or lower gamma or the degree")
        return values

    @np.errstate(over="ignore", invalid="ignore")
    def _built_in(self, first: Any, second: Any) -> Floats:
        from scipy.spatial.distance import cdist
        from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel

        if self.kind == "poly":
            return polynomial_kernel(first, second, self.degree, self.gamma, 1.0)
        # The quick way takes distances from norms and products, which cancel for near rows that are far from zero.
        if self.gamma * (second * second).sum(axis=1).max() <= _MOST_CANCELLING:
            return rbf_kernel(first, second, self.gamma)
        if sparse.issparse(first):
            raise InputError("the rows are too long for this gamma, so rounding hides their distances; scale them down")
        return np.exp(-self.gamma * cdist(first, second, "sqeuclidean"))


@dataclass(frozen=True)
class KernelMap:
    """The Nyström feature map, which takes a row x to `normalisation` @ k(landmarks, x)."""

    kernel: Kernel
    landmarks: Matrix
    normalisation: Floats

    faithful: bool
    """A flag that is true if the landmarks' features give the kernel's values, with no error a solver could notice."""

    probed: Ints
    probe: Floats
    """The kernel's values among the `probed` landmarks, used to check that a function is the same kernel."""

    @classmethod
    def fitted(cls, kernel: Kernel, landmarks: Matrix) -> Self:
        """Return the map that reproduces the kernel on the `landmarks` exactly, apart from rounding."""
        from sklearn.kernel_approximation import Nystroem

        rows = _operand(landmarks)
        gram = kernel.between(rows, rows)
        # Small singular values are damped, so with no scaling one long row would erase all the others.
        norms = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), np.abs(gram).max() or 1.0))
        cosines = gram / norms / norms[:, None]
        normalisation = Nystroem("precomputed", n_components=len(gram), random_state=0).fit(cosines).normalization_
        features = cosines @ normalisation.T
        errors = np.abs(features @ features.T - cosines) + np.finfo(float).eps
        if not errors.max() <= 1e-4:  # The decomposition drops the signs of the eigenvalues.
            raise InputError("the kernel is not symmetric and positive semi-definite on the training rows")
        faithful = bool(np.linalg.norm(errors * norms * norms[:, None]) <= _FAITHFUL)

        # Narrow kernels differ only on near rows.
        np.fill_diagonal(cosines, -np.inf)
        near = np.argsort(-cosines.max(axis=1))[:_PROBES]
        probed = np.unique([*near, *cosines[near].argmax(axis=1), *range(len(near))])
        return cls(kernel, landmarks, normalisation / norms, faithful, probed, gram[np.ix_(probed, probed)])

    @property
    def size(self) -> int:
        """The number of landmarks, and so of features."""
        return self.landmarks.shape[0]

    @property
    def portion(self) -> int:
        """The number of rows to map at a time, so that mapping takes little memory."""
        return _VALUES_AT_ONCE // max(self.size, min(self.landmarks.shape[1], _MOST_DENSE_FEATURES)) + 1

    def continued(self, kind: Any, width: int) -> Self:
        """Return this map for rows of `width` features, which may be more. `kind` must give the same kernel values."""
        old, kernel = self.landmarks, self.kernel._replace(kind=kind)
        if callable(kind):
            rows = _operand(old[self.probed])
            if not np.allclose(kernel.between(rows, rows), self.probe, 1e-4, 1e-9 * np.abs(self.probe).max()):
                raise InputError("the kernel that is given is not the one that the model was trained with")
        return replace(self, kernel=kernel, landmarks=Matrix((old.data, old.indices, old.indptr), (self.size, width)))

    def lay_out(self, matrix: Features, stride: int, indicators: list[Ints]) -> Rows:
        """Map the rows, and return them as `matrices.lay_out` would, without making a second copy of them."""
        count, width = matrix.shape[0], self.size + len(indicators)
        check_mapping(count, self.size, decomposing=False)
        values = np.zeros((count, width))
        for start in range(0, count, self.portion):
            rows = slice(start, start + self.portion)
            values[rows, : self.size] = (
                self.kernel.between(_operand(as_sparse(matrix[rows])), self._rows) @ self.normalisation.T
            )
        for column, listed in enumerate(indicators, self.size):
            values[listed, column] = 1.0
        return no_rows(count)._replace(dense=make_dense_rows(values, stride, lists_zeros=True))

    def state(self) -> dict[str, Any]:
        """Return the map as arrays and numbers for a model file. A user's kernel function is left out."""
        kind, degree, gamma = self.kernel
        return {
            "kernel": [None if callable(kind) else kind, degree, gamma],
            "landmarks": [self.landmarks.data, self.landmarks.indices, self.landmarks.indptr],
            "normalisation": self.normalisation,
            "faithful": self.faithful,
            "probed": self.probed.tolist(),
            "probe": self.probe,
        }

    @classmethod
    def restore(cls, state: dict[str, Any], width: int, function: Any) -> Self:
        """Rebuild a map from `state`, and `function` if the kernel was one. Raise ValueError for any damage."""
        (kind, degree, gamma), normalisation = state["kernel"], np.asarray(state["normalisation"], np.float64)
        landmarks = Matrix(tuple(state["landmarks"]), (len(normalisation), width), dtype=np.float64)
        check_values(landmarks, "landmark {}".format)
        kernel = Kernel(kind or function, int(degree), float(gamma))
        sound = (kind in ("poly", "rbf") or callable(kernel.kind)) and kernel.degree > 0 and 0 < kernel.gamma < np.inf
        if not (sound and normalisation.shape == (landmarks.shape[0],) * 2 and np.isfinite(normalisation).all()):
            raise ValueError("there is no such kernel map")
        probed = np.array([range(len(normalisation)).index(row) for row in state["probed"]], np.int64)
        probe = np.asarray(state["probe"], np.float64).reshape(len(probed), len(probed))
        restored = cls(kernel, landmarks, normalisation, bool(state["faithful"]), probed, probe)
        return restored.continued(kernel.kind, width)

    @cached_property
    def _rows(self) -> Any:
        return _operand(self.landmarks)


def usual_gamma(landmarks: Matrix) -> float:
    """Return the default gamma, 1 / (features × the variance of their values), as in scikit-learn's `SVC`."""
    count = landmarks.shape[0] * landmarks.shape[1]
    mean = landmarks.data.sum() / count
    with np.errstate(over="ignore"):
        spread = (np.square(landmarks.data - mean).sum() + (count - landmarks.nnz) * mean**2) / landmarks.shape[0]
    return float(1.0 / spread) if 1e-300 < spread < np.inf else 1.0


def check_mapping(rows: int, landmarks: int, decomposing: bool) -> None:
    """Raise InputError if a map is too large to apply to `rows` rows or, when `decomposing`, to compute."""
    # The decomposition holds about ten square matrices.
    needed = max(8 * rows * landmarks + 8 * landmarks**2 * decomposing, 80 * landmarks**2 * decomposing)
    what = f"{rows:,} rows and {landmarks:,} components"
    check_memory(needed, what, "use fewer components")
    if landmarks > MAX_LANDMARKS:
        raise InputError(f"{what} need {needed / 2**30:,.1f} GB, and the limit is {MAX_LANDMARKS:,} components")


def _operand(matrix: Matrix) -> Any:
    """Return a matrix in the form to pass to a kernel: dense if it is narrow, or else sparse without duplicates.

    Dense products are much quicker. Sparse ones are wrong for a row that names a column twice.
    """
    if matrix.shape[1] <= _MOST_DENSE_FEATURES:
        return matrix.toarray()
    # Some of scikit-learn's kernels take only 32-bit indices.
    kind = np.int32 if matrix.nnz < 2**31 else np.int64
    matrix = Matrix((matrix.data.copy(), matrix.indices.astype(kind), matrix.indptr.astype(kind)), matrix.shape)
    matrix.sum_duplicates()
    return matrix
