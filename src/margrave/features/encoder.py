"""The input encoder: from users' matrices, tables and string features to a model's feature rows."""

import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np

from margrave.errors import InputError
from margrave.features.landmarks import Sample
from margrave.features.matrices import Entries, Features, Matrix, as_sparse, entries_of, lay_out
from margrave.features.nystroem import MAX_LANDMARKS, Kernel, KernelMap, check_mapping, usual_gamma
from margrave.features.statistics import Statistics, same_width, value_of
from margrave.features.tables.frame import Frame
from margrave.features.tables.table_encoder import TableEncoder
from margrave.features.vocabulary import Vocabulary
from margrave.parameters import check_count
from margrave.rows import Rows
from margrave.runtime.arrays import Ints


class KernelSettings(NamedTuple):
    """The four parameters by which a problem asks for a kernel."""

    kernel: Any
    degree: int
    gamma: float | None
    components: int

    @classmethod
    def of(cls, problem: Any) -> Self | None:
        """Return a problem's checked settings, or None if it has no kernel."""
        kind, gamma = problem.kernel, problem.gamma
        if kind is None:
            return None
        if not (callable(kind) or (isinstance(kind, str) and kind in ("poly", "rbf"))):
            raise InputError(f"kernel must be 'poly', 'rbf', a function or None, not {kind!r:.60}")
        check_count(problem, "degree", 1, 100)
        check_count(problem, "components", 1, sys.maxsize)
        if not (gamma is None or (isinstance(gamma, Real) and 0 < float(gamma) < math.inf)):
            raise InputError(f"gamma must be a positive number or None, not {gamma!r:.60}")
        return cls(kind, int(problem.degree), None if gamma is None else float(gamma), int(problem.components))

    def __str__(self) -> str:
        """Return the settings that have an effect, in words."""
        if callable(self.kernel):
            return f"kernel of your own, components {self.components}"
        shown = self._asdict() | {"degree": self.degree if self.kernel == "poly" else None}
        return ", ".join(f"{name} {value}" for name, value in shown.items() if value is not None)


class _Mapping(NamedTuple):
    """A kernel's map, the hashes of its landmarks, and whether every training row is a landmark."""

    settings: KernelSettings | None
    map: KernelMap
    hashes: list[int]
    has_every_row: bool


@dataclass(frozen=True)
class Encoder:
    """What a model knows of its features: their number, the strings or the table behind them, and any kernel's map."""

    width: int
    vocabulary: Vocabulary | None = None
    _mapping: _Mapping | None = None
    table: TableEncoder | None = None

    @staticmethod
    def statistics(
        matrix: Features | Frame,
        own: Vocabulary | None,
        previous: "Encoder | None" = None,
        kernel: KernelSettings | None = None,
    ) -> Statistics:
        """Return what `fitted` needs to know of some training rows. `own` names their columns, if they are strings."""
        size = min(kernel.components, MAX_LANDMARKS + 1) if kernel else 0
        found: Statistics
        if isinstance(matrix, Frame):
            table = TableEncoder.statistics(matrix, previous.table if previous else None)
            found = {"strings": None, "width": None, "table": table, "sample": kernel and Sample.of_table(matrix, size)}
        else:
            found = {
                "strings": own and own.count_features(matrix),
                "width": None if own else same_width(matrix.shape[1]),
            }
            found |= {"table": None, "sample": kernel and Sample.of(as_sparse(matrix), own, size)}
        sample = found["sample"]
        if kernel and sample and previous is None:
            every_row_fits = len(sample.rows) <= sample.size
            landmarks = len(sample.rows) if every_row_fits else min(kernel.components, matrix.shape[0])
            check_mapping(matrix.shape[0], landmarks, decomposing=True)
        return found

    @classmethod
    def fitted(
        cls, statistics: Statistics, previous: Self | None, kernel: KernelSettings | None = None, min_count: int = 1
    ) -> Self:
        """Return the encoder of the training data. The features of a model that is being continued come first."""
        if statistics.get("table") or (previous and previous.table):
            return cls._fitted_to_table(statistics, previous, kernel)
        strings, known = statistics["strings"], previous.vocabulary if previous else None
        if strings and statistics["width"]:
            raise InputError("the features are strings in some shards, and numbers in others")
        if previous and previous.width and (statistics["width"] if known else strings):
            raise InputError(f"the model being continued has {'string' if known else 'numeric'} features")
        vocabulary = strings.kept(min_count, known) if strings else known
        before = previous.width if previous else 0
        width = vocabulary.width if vocabulary else value_of(statistics["width"], before)
        if width < before:
            raise InputError(
                f"X has {width} features, but the model being continued has {before}; "
                "keep its columns, and add new ones at the end"
            )
        return cls(width, vocabulary, _fitted_mapping(statistics["sample"], width, vocabulary, previous, kernel))

    @classmethod
    def _fitted_to_table(cls, statistics: Statistics, previous: Self | None, kernel: KernelSettings | None) -> Self:
        if statistics["width"] or (previous and not previous.table):
            raise InputError(
                "some of the data, or the model being continued, has plain numbers, and the rest is a table whose "
                "columns are encoded; give all of it in one way, as column_types='auto' does for data frames"
            )
        table = TableEncoder.fitted(statistics["table"], previous.table if previous else None)
        if previous and previous.table and previous._mapping:  # The landmarks know the features by their places.
            table = previous.table
        encoder, cells = cls(len(table.names), table=table), statistics["sample"]
        sample = cells and Sample.of(encoder.translate(cells.as_table(), None), None, cells.size)
        mapping = _fitted_mapping(sample, encoder.width, None, previous, kernel)
        if mapping and len(cells.rows) > cells.size:  # Rows that were left out may differ, even if these do not.
            mapping = mapping._replace(has_every_row=False)
        return replace(encoder, _mapping=mapping)

    @property
    def names(self) -> Sequence[Any]:
        """The name of each row of weights: a string feature, the number of a column, or a component of the kernel."""
        if self._mapping:
            return [f"(component {number})" for number in range(self._mapping.map.size)]
        if self.table:
            return self.table.names
        return FeatureNames(self.vocabulary) if self.vocabulary else range(self.width)

    @property
    def portion(self) -> int:
        """The most rows to encode at a time in prediction, so that a kernel's features take little memory."""
        return self._mapping.map.portion if self._mapping else sys.maxsize

    @property
    def remark(self) -> str:
        """A sentence for the report on which objective a kernel's map gives, or nothing if there is no kernel."""
        if self._mapping is None:
            return ""
        _, mapping, _, has_every_row = self._mapping
        if has_every_row and mapping.faithful:
            return "The objective is the kernel's own, as every training row is a landmark."
        landmarks = f"{mapping.size:,} landmark{'s' * (mapping.size > 1)}"
        rough = " Its values are too large or too rough for the map to be exact; scale the features down."
        return (
            f"The objective is that of a map with {landmarks}, which approximates the kernel." + rough * has_every_row
        )

    def translate(self, matrix: Features | Frame, own: Vocabulary | None) -> Any:
        """Return a matrix with the model's columns, dense if it was. `own` names its own, if they are strings."""
        if isinstance(matrix, Frame) and self.table:
            rows, features, values = self.table.entries(matrix)
            return Matrix((values, (rows, features)), shape=(matrix.shape[0], self.width))
        if isinstance(matrix, Frame):
            raise InputError("X is a table that is not all numbers, but the model was trained on a matrix of numbers")
        if self.table and matrix.shape[0]:
            raise InputError(
                f"the model was trained on a table, so X needs the columns {[*self.table.encoders]!r:.200}"
            )
        if self.vocabulary and (own or not matrix.shape[1]):
            return self.vocabulary.translate(matrix, own or Vocabulary.of([]))
        if own and matrix.shape[0]:
            raise InputError("the features are strings, but the model was trained on numbers")
        if matrix.shape[0] and matrix.shape[1] != self.width:
            raise InputError(f"X has {matrix.shape[1]} features, but the model has {self.width}")
        return matrix

    def entries(self, matrix: Features | Frame) -> Entries:
        """Return the entries of what `translate` gives for numbers or a table, without SciPy."""
        if isinstance(matrix, Frame) and self.table:
            return self.table.entries(matrix).canonical()
        return entries_of(matrix if self.vocabulary and not matrix.shape[1] else self.translate(matrix, None))

    def rows(self, matrix: Features, columns: int, indicators: Sequence[Ints] = (), start: int = 0) -> Rows:
        """Return the feature rows of a matrix that has the model's columns.

        The weights are a block of so many `columns` that begins at `start`. Each of `indicators` adds a feature after
        the others, which is 1 in the rows that it lists.
        """
        rows = (self._mapping.map.lay_out if self._mapping else lay_out)(matrix, columns, list(indicators))
        if start:
            rows.positions[:] += start
        return rows._replace(dense=rows.dense._replace(start=start)) if rows.dense else rows

    def state(self) -> dict[str, Any]:
        """Return the fields for a model file."""
        state = {"features": self.width, "vocabulary": self.vocabulary and self.vocabulary.state()}
        if self.table:
            state["table"] = self.table.state()
        if self._mapping:
            state["map"] = self._mapping.map.state() | {"hashes": np.array(self._mapping.hashes, np.uint64)}
        return state

    @classmethod
    def restore(cls, state: dict[str, Any], kernel: KernelSettings | None = None) -> Self:
        """Return the encoder whose `state` this is, and raise ValueError if that is damaged."""
        width, names, saved = int(state["features"]), state.get("vocabulary"), state.get("map")
        if width < 0 or (saved is None) != (kernel is None):
            raise ValueError("there is no such encoder")
        mapping = None
        if saved and kernel:
            restored = KernelMap.restore(saved, width, kernel.kernel)
            mapping = _Mapping(kernel, restored, saved["hashes"].ravel().tolist(), False)
        table = TableEncoder.restore(state["table"], width) if "table" in state else None
        return cls(width, Vocabulary.restore(names, width) if names else None, mapping, table)


def _fitted_mapping(
    sample: Sample | None, width: int, names: Vocabulary | None, previous: Encoder | None, kernel: KernelSettings | None
) -> _Mapping | None:
    """A model that is continued keeps its map, since its weights mean nothing under another."""
    before = previous._mapping if previous else None
    if previous and (had := str(before and before.settings)) != str(kernel):
        raise InputError(f"the model being continued has {had if before else 'no kernel'}; give the same again")
    if kernel is None or sample is None or not width:
        return None
    if before:
        has_every_row = width == before.map.landmarks.shape[1] and sample.rows.keys() <= set(before.hashes)
        return _Mapping(kernel, before.map.continued(kernel.kernel, width), before.hashes, has_every_row)
    hashes = sample.hashes()
    check_mapping(len(hashes), len(hashes), decomposing=True)
    landmarks = sample.matrix(width, names)
    function = Kernel(kernel.kernel, kernel.degree, kernel.gamma or usual_gamma(landmarks))
    return _Mapping(kernel, KernelMap.fitted(function, landmarks), hashes, len(sample.rows) <= sample.size)


class FeatureNames(Sequence[str]):
    """The names of a vocabulary, which become Python strings only if they are read."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary

    def __len__(self) -> int:
        return self.vocabulary.width

    def __getitem__(self, index: Any) -> Any:
        return self.vocabulary.names[index]

    def __iter__(self) -> Iterator[str]:
        return iter(self.vocabulary.names)
