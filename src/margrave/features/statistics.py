"""Data statistics: what a structure needs to know of its training data, in a form that adds up over shards.

The statistics do not grow with the examples, but only with their labels and features. The sum of the shards'
statistics, in their order, equals the statistics of all the examples. So a model has the same weights in the same
places however its data is split.
"""

from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar

from margrave.errors import InputError

Value = TypeVar("Value")

Statistics = dict[str, Any]
"""Named statistics. Each is None if nothing was seen, nested statistics, or a value with `+`, such as a Counter."""


def combined(first: Any, second: Any) -> Any:
    """Return the statistics of two consecutive runs of examples, given the statistics of each."""
    if first is None or second is None:
        return second if first is None else first
    if type(first) is dict:
        return {name: combined(value, second[name]) for name, value in first.items()}
    return first + second


@dataclass(frozen=True)
class First(Generic[Value]):
    """A statistic that keeps the value from the earliest examples."""

    value: Value

    def __add__(self, other: Self) -> Self:
        return self


@dataclass(frozen=True)
class Same(Generic[Value]):
    """A statistic whose value all examples must share. `what` names it in the error message."""

    value: Value
    what: str

    def __add__(self, other: Self) -> Self:
        if other.value != self.value:
            raise InputError(f"{self.what} is {other.value!r:.200}, but {self.value!r:.200} in earlier shards")
        return self


def same_width(width: int) -> Same[int] | None:
    """Return the number of features as a statistic, or None for 0, the width of examples that have no rows."""
    return Same(width, "the number of features") if width else None


def value_of(statistic: First[Value] | Same[Value] | None, default: Value) -> Value:
    """Return a statistic's value, or `default` if no example gave one."""
    return default if statistic is None else statistic.value
