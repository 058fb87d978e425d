"""Labels of any hashable type, numbered for compiled code, and the costs of confusing them."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Set
from typing import Any

import numpy as np
from numpy.typing import NDArray

from margrave.errors import InputError
from margrave.runtime.arrays import Floats, Ints

Place = Callable[[int], str]

_PLAIN_TYPES = {str, int, float, bool, bytes, type(None)}


def as_list(items: Any, name: str) -> list[Any]:
    """Return the items of a list, an array or another iterable as a list. An array gives plain Python values."""
    if type(items) is list:
        return items.copy()
    if hasattr(items, "to_pylist"):  # Arrow
        return items.to_pylist()
    if hasattr(items, "to_numpy"):  # Iterating over a data frame would give its column names.
        items = items.to_numpy()
    if isinstance(items, np.ndarray) and items.ndim == 1 and items.dtype.kind in "biufUS":
        return items.tolist()
    if not np.iterable(items) or isinstance(items, Mapping | Set):
        raise InputError(f"{name} is {items!r:.60}; expected a list")
    return list(items)


def as_labels(items: Any, name: str) -> list[Any]:
    """Return labels as a list of their values, whichever array library holds them.

    The items of a tensor are tensors, which hash by identity, so each would otherwise be a class of its own.
    """
    if type(items) is list and set(map(type, items)) <= _PLAIN_TYPES:
        return items.copy()
    listed = as_list(items if isinstance(items, np.ndarray) or hasattr(items, "to_numpy") else plain(items), name)
    return listed if set(map(type, listed)) <= _PLAIN_TYPES else list(map(plain, listed))


def plain(value: Any) -> Any:
    """Return a scalar or an array of any library, or a tuple of those, in Python's own types. Leave anything else."""
    if type(value) is tuple:
        return tuple(map(plain, value))
    if isinstance(value, np.generic | type) or type(value) in _PLAIN_TYPES:
        return value
    if hasattr(value, "as_py"):  # Arrow
        return value.as_py()
    if hasattr(value, "tolist"):
        return value.tolist()
    return np.asarray(value).tolist() if hasattr(value, "__array__") else value


def warn_if_split(text: Any, name: str) -> None:
    """Warn if a string stands where a list of labels belongs, since it may have been meant as one label."""
    if isinstance(text, str | bytes) and len(text) > 1:
        warnings.warn(
            f"{name} is the string {text!r:.40}, so each of its characters is taken as a label; "
            "if that is meant, give list(...) of it",
            stacklevel=1,
        )


def check_true_labels(labels: list[Any], known: list[Any], place: Place, takes_none: bool = False) -> None:
    """Refuse NaN and its like among true labels, and None too unless it is `known` or the structure `takes_none`.

    Warn of a label that is a known one in another type, as "1" is 1.
    """
    distinct, spellings = distinct_labels(labels, place), {str(label): label for label in known}
    if None in distinct and not (takes_none or None in known):
        raise InputError(
            f"{place(labels.index(None))}: the label is None, and so missing; fill it in, or leave the example out "
            "(if None is a class, name it in labels=)"
        )
    for label in [label for label in set(distinct).difference(known, [None]) if str(label) in spellings][:1]:
        warnings.warn(
            f"the label {label!r:.40} is not the model's {spellings[str(label)]!r:.40}, and counts as a mistake; "
            "give the labels in the type that they had in training",
            stacklevel=1,
        )


def refuse_masked(values: Any, name: str) -> None:
    """Refuse an array with masked entries, whose mask a conversion to numbers would drop without a word."""
    if np.ma.is_masked(values):
        raise InputError(f"{name} is masked at {np.argwhere(values.mask)[0].tolist()}; fill it in, or leave it out")


def is_pair(item: Any) -> bool:
    """Return whether `item` holds two items in a known order, and is not a string of two characters."""
    return hasattr(item, "__len__") and not isinstance(item, str | Mapping | Set) and len(item) == 2


def are_plain_pairs(items: list[Any], first: set[type], second: set[type]) -> bool:
    """Return whether every item is a tuple of two values of exactly these types, which is quick to tell."""
    if set(map(type, items)) != {tuple} or set(map(len, items)) != {2}:
        return False
    firsts, seconds = zip(*items, strict=True)
    return set(map(type, firsts)) <= first and set(map(type, seconds)) <= second


def distinct_labels(labels: list[Any], place: Place) -> list[Any]:
    """Return the distinct labels in order of first use, or raise InputError for a value that cannot be a label."""
    try:
        found = list(dict.fromkeys(labels))
        if all(label == label for label in found):
            return [label.item() if isinstance(label, np.number | np.bool | np.character) else label for label in found]
    except TypeError:
        pass
    index = next(index for index, label in enumerate(labels) if not _is_label(label))
    advice = (
        "if the labels are a column, flatten it"
        if isinstance(labels[index], list | np.ndarray) and len(labels[index]) == 1
        else "use a number other than NaN, a string, a tuple or another hashable value; in a chain, None is unknown"
    )
    raise InputError(f"{place(index)}: {labels[index]!r:.60} cannot be a label; {advice}")


def _is_label(label: Any) -> bool:
    try:
        hash(label)
        return bool(label == label)
    except TypeError:
        return False


def in_order(labels: Iterable[Any]) -> list[Any]:
    """Return the labels sorted. Labels that cannot be compared are sorted by type and then by text."""
    labels = list(labels)
    try:
        return sorted(labels)
    except TypeError:
        return sorted(labels, key=lambda label: (type(label).__name__, repr(label)))


class Labels:
    """A fixed list of labels, with the cost of predicting one for another."""

    def __init__(self, values: Any, costs: Any = None) -> None:
        given = as_labels(values, "labels")
        self.values = distinct_labels(given, lambda index: f"labels[{index}]")
        if len(self.values) != len(given):
            raise InputError(f"labels names a label twice: {given!r:.200}")
        self.costs = None if costs is None else _check_costs(costs, self.values)
        self._numbers = {label: number for number, label in enumerate(self.values)}

    def __len__(self) -> int:
        return len(self.values)

    def encode(self, labels: list[Any], place: Place, others: dict[Any, int] | None = None) -> Ints:
        """Return each label's number. A label that is not in the list or in `others` is an error at `place`."""
        numbers = self._numbers | others if others else self._numbers
        try:
            return np.fromiter(map(numbers.__getitem__, labels), np.int64, len(labels))
        except (KeyError, TypeError):
            index = next(i for i, y in enumerate(labels) if not _is_label(y) or y not in numbers)
            raise InputError(
                f"{place(index)}: the label {labels[index]!r:.60} is not among {self.values!r:.200}"
            ) from None

    def named(self, name: Any) -> Any:
        """Return the label that a name is, or else that is written like it."""
        alike = [label for label in self.values if label == name] or [each for each in self.values if str(each) == name]
        if not alike:
            raise InputError(f"no example has the unannotated label {name!r:.60}; the labels are {self.values!r:.200}")
        return alike[0]

    def held_out_numbers(self, labels: list[Any], fewest: int = 2) -> Ints:
        """Return each true label's number for calibration, or −1 if it is None or, with a warning, not in the list.

        With fewer distinct labels than `fewest`, the examples look unannotated, and are refused.
        """
        numbers = np.fromiter((self._numbers.get(label, -1) for label in labels), np.int64, len(labels))
        if not len(known := np.unique(numbers[numbers >= 0])):
            raise InputError(f"the examples have none of the model's labels, which are {self.values!r:.100}")
        if len(known) < min(fewest, len(self)):
            raise InputError(
                f"the only label of the model's that the examples have is {self.values[known[0]]!r:.60}, so any other "
                "would get a probability near 0; calibrate on examples that are annotated as those of training were"
            )
        if new := [label for label, number in zip(labels, numbers, strict=True) if number < 0 and label is not None]:
            share = f"{len(new):,} of the {len(labels):,} true labels, such as {new[0]!r:.60}"
            warnings.warn(f"calibration leaves out what the model lacks: {share}", stacklevel=1)
        return numbers

    def as_objects(self) -> NDArray[Any]:
        """Return the labels as an array of Python objects."""
        return np.fromiter(self.values, object, len(self))

    def decode(self, numbers: Ints) -> NDArray[Any]:
        """Return the labels with these numbers, in an array of their own type where NumPy has one that is exact."""
        table = self.as_objects()
        if {type(label) for label in self.values} in ({int}, {float}, {bool}, {str}):
            typed = np.array(self.values)
            if typed.tolist() == self.values and type(typed.tolist()[0]) is type(self.values[0]):
                table = typed
        return table[numbers]

    def cost(self, true: Any, predicted: Any) -> float:
        """Return the cost of one prediction. A mistake with a label that is not in the list has the highest cost."""
        if true == predicted:
            return 0.0
        if self.costs is None:
            return 1.0
        if true in self._numbers and predicted in self._numbers:
            return float(self.costs[self._numbers[true], self._numbers[predicted]])
        return float(self.costs.max())


def used_labels(labels: list[Any], place: Place) -> Counter[Any]:
    """Return the distinct labels as a Counter, for the data statistics."""
    return Counter(distinct_labels(labels, place))


def chosen_labels(given: Any, known: list[Any], used: Iterable[Any]) -> Labels:
    """Return a model's labels: `given` or, if that is None, those `known` before and those `used` in the data."""
    return Labels(in_order(dict.fromkeys([*known, *used])) if given is None else given)


def _check_costs(costs: Any, labels: list[Any]) -> Floats:
    if hasattr(costs, "loc") and hasattr(costs, "columns"):
        if not set(labels) == set(costs.index) == set(costs.columns):
            raise InputError(f"costs is a data frame, so its rows and columns must be named {labels!r:.200}")
        costs = costs.loc[labels, labels]
    try:
        matrix = np.array(costs, dtype=np.float64, order="C")
    except (ValueError, TypeError):
        raise InputError("costs must be a square matrix of numbers, indexed [true, predicted]") from None
    if matrix.shape != (len(labels), len(labels)):
        raise InputError(
            f"costs has shape {matrix.shape}, but there are {len(labels)} labels: {labels!r:.200}; "
            "if the data lacks some, name them all with labels="
        )
    allowed = np.where(np.eye(len(labels), dtype=bool), matrix == 0, (matrix > 0) & np.isfinite(matrix))
    if not allowed.all():
        true, predicted = np.argwhere(~allowed)[0]
        rule = "a right answer must cost 0" if true == predicted else "a mistake must have a positive, finite cost"
        raise InputError(
            f"costs[{true}, {predicted}] (true {labels[true]!r}, predicted {labels[predicted]!r}) "
            f"is {matrix[true, predicted]:g}; {rule}"
        )
    return matrix
