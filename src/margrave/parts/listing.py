"""Reading what `parts(x)` declares, once for each input."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np

from margrave.errors import InputError
from margrave.features.collecting import FeatureCollector
from margrave.features.input_list import InputList
from margrave.features.labels import Labels
from margrave.features.matrices import Features
from margrave.features.vocabulary import Vocabulary
from margrave.parameters import check_switches
from margrave.parts.declaration import Parts
from margrave.parts.numbering import Shape
from margrave.runtime.arrays import Floats, Ints, runs
from margrave.sparse_weights import MAX_WEIGHTS

MAX_PARTS = MAX_WEIGHTS


class Kind(NamedTuple):
    """What a kind of part has in common over all inputs. An axis of `labels` is a number, or a tuple of names."""

    has_features: bool
    labels: tuple[Any, ...]
    intercept: bool

    @property
    def axes(self) -> list[Sequence[Any]]:
        """The labels along each axis."""
        return [range(axis) if isinstance(axis, int) else axis for axis in self.labels]

    @property
    def shape(self) -> Shape:
        """The number of labels along each axis."""
        return tuple(map(len, self.axes))

    def __str__(self) -> str:
        labels = f"the labels {self.labels[0] if len(self.labels) == 1 else self.labels!r:.200}"
        features = ("features" if self.has_features else "no features") + ", an intercept" * self.intercept
        return f"{features} and {labels if self.labels else 'no labels'}"


class Listed(NamedTuple):
    """The parts of one kind for every input. The feature rows of input i are `starts[i]:starts[i + 1]`."""

    kind: Kind
    shapes: list[Shape]
    starts: Ints
    matrix: Features
    vocabulary: Vocabulary | None

    costs: list[Floats]
    """For each input, (rows, labels, false or missed). An axis along which the costs do not vary has the length 1."""

    def select(self, indices: Ints) -> "Listed":
        """Return the parts of some of the inputs."""
        counts = np.diff(self.starts)[indices]
        rows = self.matrix[runs(self.starts[indices], counts)] if self.kind.has_features else self.matrix
        shapes, costs = ([each[index] for index in indices] for each in (self.shapes, self.costs))
        return Listed(self.kind, shapes, np.append(0, np.cumsum(counts)), rows, self.vocabulary, costs)


@dataclass(frozen=True)
class ListedInputs:
    """A user's inputs, with the parts of each kind that were declared for them."""

    inputs: InputList
    kinds: dict[str, Listed]

    def __len__(self) -> int:
        return len(self.inputs)

    def each(self, function: Callable[..., Any], *more: Any) -> list[Any]:
        """Apply a function to each input, as `InputList.each` does."""
        return self.inputs.each(function, *more)

    def select(self, indices: Ints) -> Self:
        """Return some of the inputs."""
        kinds = {name: listed.select(indices) for name, listed in self.kinds.items()}
        return replace(self, inputs=self.inputs.select(indices), kinds=kinds)


def list_parts(parts: Callable[[Any], Any], inputs: InputList, compose: bool) -> ListedInputs:
    """Ask for the parts of every input, and check them. With `compose`, two spellings of a feature are one."""
    readers: dict[str, _KindReader] = {}

    def read(x: Any) -> None:
        declared = parts(x)
        if not (isinstance(declared, Mapping) and declared and all(map(_is_declaration, declared.items()))):
            raise InputError(f"parts(x) returned {declared!r:.60}; expected a dict from names to margrave.Parts")
        if readers and list(declared) != list(readers):
            raise InputError(f"parts(x) has the kinds {list(declared)!r:.200}, but {list(readers)!r:.200} before")
        size = 0
        for name, each in declared.items():
            try:
                reader = readers.get(name) or readers.setdefault(name, _KindReader(each))
                size += math.prod(reader.add(each))
            except InputError as error:
                raise InputError(f"the parts {name!r:.60}: {error}") from None
        if size > MAX_PARTS:
            raise InputError(f"{size:,} parts is past the limit of {MAX_PARTS:,} for one input; split it")

    inputs.each(read)
    return ListedInputs(inputs, {name: reader.finish(inputs, name, compose) for name, reader in readers.items()})


def _is_declaration(item: tuple[Any, Any]) -> bool:
    return isinstance(item[0], str) and isinstance(item[1], Parts)


class _KindReader:
    """Gathers the declarations of one kind, an input at a time."""

    def __init__(self, first: Parts) -> None:
        self._kind, self._features = _kind_of(first), FeatureCollector()
        self._shapes: list[Shape] = []
        self._costs: list[Floats] = []
        self._counts = [0]
        self._uniform: dict[tuple[float, float], Floats] = {}
        check_switches(first, "intercept")
        for axis in self._kind.labels:
            if not (axis if isinstance(axis, int) else len(Labels(axis))) > 0:
                raise InputError("there are no labels; give at least one, or labels=None")
        if not self._kind.has_features and (first.intercept or not self._kind.labels):
            raise InputError("parts with no features need labels, and take no intercept, as each label has a weight")

    def add(self, parts: Parts) -> Shape:
        """Take the declaration for one more input, and return the shape of its parts."""
        if (kind := _kind_of(parts)) != self._kind:
            raise InputError(f"they have {kind}, but earlier inputs have {self._kind}")
        rows = self._features.add(parts.features) if kind.has_features else ()
        self._shapes.append(rows + kind.shape)
        self._counts.append(math.prod(rows))
        self._costs.append(self._costs_of(parts, rows, kind.shape))
        return self._shapes[-1]

    def finish(self, inputs: InputList, name: str, compose: bool) -> Listed:
        """Return the parts of all the inputs."""
        starts = np.cumsum(self._counts)
        matrix, vocabulary = self._features.finish(partial(_row_place, inputs, name, starts), compose)
        return Listed(self._kind, self._shapes, starts, matrix, vocabulary, self._costs)

    def _costs_of(self, parts: Parts, rows: Shape, labels: Shape) -> Floats:
        given: Any = parts.cost, parts.cost if parts.miss_cost is None else parts.miss_cost
        is_uniform = all(type(cost) in (int, float) for cost in given)
        if is_uniform and given in self._uniform:
            return self._uniform[given]
        tables = [
            _cost_table(cost, name, rows, labels) for cost, name in zip(given, ("cost", "miss_cost"), strict=True)
        ]
        costs = np.stack(np.broadcast_arrays(*tables), axis=-1)
        return self._uniform.setdefault(given, costs) if is_uniform else costs


def _kind_of(parts: Parts) -> Kind:
    labels = parts.labels
    several = isinstance(labels, tuple) and not any(isinstance(axis, str) for axis in labels)
    axes = () if labels is None else labels if several else (labels,)
    for axis in axes:
        if isinstance(axis, bool) or not isinstance(axis, Integral | list | tuple | range | np.ndarray):
            raise InputError(f"labels is {labels!r:.60}; expected a number, a list of names, or a tuple of those")
    named = tuple(int(axis) if isinstance(axis, Integral) else tuple(axis) for axis in axes)
    return Kind(parts.features is not None, named, bool(parts.intercept))


def _cost_table(given: Any, name: str, rows: Shape, labels: Shape) -> Floats:
    """Return costs as (rows, labels), with a length of 1 along an axis where they do not vary."""
    try:
        costs = np.asarray(given, np.float64)
        whole = np.broadcast_to(costs, rows + labels)
    except (ValueError, TypeError):
        raise InputError(f"{name} is {given!r:.60}; expected numbers that broadcast to {rows + labels}") from None
    if not np.all((costs >= 0) & (costs < np.inf)):
        raise InputError(f"{name} holds {costs[~((costs >= 0) & (costs < np.inf))].flat[0]:g}; expected 0 or more")
    if costs.size == 1:
        return costs.reshape(1, 1)
    table = whole.reshape(math.prod(rows), math.prod(labels))
    return table[tuple(slice(None if stride else 1) for stride in table.strides)]


def _row_place(inputs: InputList, name: str, starts: Ints, row: int) -> str:
    index = int(np.searchsorted(starts, row, side="right")) - 1
    return f"{inputs.place(index)}: the parts {name!r:.60}, row {row - starts[index]}"
