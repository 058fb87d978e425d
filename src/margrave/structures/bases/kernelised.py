"""What structures share whose rows of features may go through a kernel's map first."""

import math
import sys
from collections.abc import Sequence
from numbers import Real
from typing import Any, Self, TypeVar

import numpy as np

from margrave.cuts import Oracle
from margrave.errors import InputError
from margrave.features.landmarks import Sample
from margrave.features.matrices import Matrix, lay_out
from margrave.features.nystroem import MAX_LANDMARKS, Kernel, KernelMap, check_mapping, usual_gamma
from margrave.features.vocabulary import Vocabulary
from margrave.rows import Rows
from margrave.runtime.arrays import Ints
from margrave.structures.bases.structure import Structure, check_count

AnyOracle = TypeVar("AnyOracle", bound=Oracle)


class Kernelised(Structure):
    """Its weights have a row for each input feature or, with a kernel, for each landmark."""

    kernel: Any
    degree: int
    gamma: float | None
    components: int

    _map: KernelMap | None = None
    _hashes: Sequence[int] = ()
    """Those of the landmarks."""

    _exact = False
    """Whether every training row is a landmark."""

    def _sample(self, matrix: Matrix, own: Vocabulary | None, previous: Self | None) -> Sample | None:
        """For a survey: rows that may become landmarks."""
        if self._kernel_params() is None:
            return None
        sample = Sample.of(matrix, own, min(int(self.components), MAX_LANDMARKS + 1))
        if previous is None:
            landmarks = (
                min(int(self.components), matrix.shape[0]) if len(sample.rows) > sample.size else len(sample.rows)
            )
            check_mapping(matrix.shape[0], landmarks, decomposing=True)
        return sample

    def _fit_map(self, sample: Sample | None, width: int, vocabulary: Vocabulary | None, previous: Self | None) -> None:
        """A model that is continued keeps its map, since its weights mean nothing under another."""
        if previous and (had := previous._kernel_params()) != self._kernel_params():
            shown = ", ".join(f"{name} {value}" for name, value in (had or {}).items() if value is not None)
            raise InputError(f"the model being continued has {shown or 'no kernel'}; give the same again")
        self._map = None
        if sample is None or not width:
            return
        if previous and previous._map:
            self._map, self._hashes = previous._map.continued(self.kernel, width), previous._hashes
            self._exact = width == previous._map.landmarks.shape[1] and sample.rows.keys() <= set(self._hashes)
            return
        self._hashes, self._exact = sample.hashes(), len(sample.rows) <= sample.size
        check_mapping(len(self._hashes), len(self._hashes), decomposing=True)
        landmarks = sample.matrix(width, vocabulary)
        gamma = usual_gamma(landmarks) if self.gamma is None else float(self.gamma)
        self._map = KernelMap.fitted(Kernel(self.kernel, int(self.degree), gamma), landmarks)

    def _kernel_params(self) -> dict[str, Any] | None:
        """The parameters that count, checked."""
        if self.kernel is None:
            return None
        if not (callable(self.kernel) or (isinstance(self.kernel, str) and self.kernel in ("poly", "rbf"))):
            raise InputError(f"kernel must be 'poly', 'rbf', a function or None, not {self.kernel!r:.60}")
        check_count(self, "degree", 1, 100)
        check_count(self, "components", 1, sys.maxsize)
        if not (self.gamma is None or (isinstance(self.gamma, Real) and 0 < float(self.gamma) < math.inf)):
            raise InputError(f"gamma must be a positive number or None, not {self.gamma!r:.60}")
        if callable(self.kernel):
            return {"kernel": "of your own", "components": self.components}
        names = ["kernel", *["degree"] * (self.kernel == "poly"), "gamma", "components"]
        return {name: getattr(self, name) for name in names}

    def _depth(self, width: int) -> int:
        """The rows of weights for so many input features."""
        return self._map.size if self._map else width

    def _row_names(self, names: Sequence[Any]) -> Sequence[Any]:
        """Their names, given those of the input features."""
        return [f"(component {number})" for number in range(self._map.size)] if self._map else names

    def _portion(self) -> int:
        """How many rows to predict for at a time."""
        return self._map.portion if self._map else sys.maxsize

    def _laid_out(self, matrix: Matrix, stride: int, indicators: list[Ints]) -> Rows:
        if (self.kernel is None) != (self._map is None):
            raise InputError(
                f"this {type(self).__name__} has not been fitted with kernel={self.kernel!r:.60}; "
                "fit an estimator with it, and use the copy in its problem_"
            )
        return (self._map.lay_out if self._map else lay_out)(matrix, stride, indicators)

    def _remarked(self, oracle: AnyOracle) -> AnyOracle:
        """The oracle, with a word on which objective it is for."""
        if self._map:
            landmarks = f"{self._map.size:,} landmark{'s' * (self._map.size > 1)}"
            remark = f"The objective is that of a map with {landmarks}, which approximates the kernel."
            if self._exact and self._map.faithful:
                remark = "The objective is the kernel's own, as every training row is a landmark."
            elif self._exact:
                remark += " Its values are too large or too rough for the map to be exact; scale the features down."
            oracle.remark = f"{oracle.remark} {remark}".strip()
        return oracle

    def _map_state(self) -> dict[str, Any]:
        return {"map": self._map.state() | {"hashes": np.array(self._hashes, np.uint64)}} if self._map else {}

    def _restore_map(self, state: dict[str, Any]) -> None:
        self._kernel_params()
        if saved := state.get("map"):
            self._map = KernelMap.restore(saved, int(state["features"]), self.kernel)
            self._hashes = saved["hashes"].ravel().tolist()
