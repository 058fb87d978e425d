"""What a structure needs to know of its training data, in a form that adds up over shards.

A survey does not grow with the examples, but only with their labels and features. The sum of the shards' surveys, in
their order, is that of all the examples, so a model has the same weights in the same places however its data is cut.
"""

from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar

from margrave.errors import InputError

Value = TypeVar("Value")

Statistics = dict[str, Any]
"""Each value is None for nothing seen, another survey, or something with a `+`, such as a number or a Counter."""


def combined(first: Any, second: Any) -> Any:
    """The survey of two runs of examples, one after the other."""
    if first is None or second is None:
        return second if first is None else first
    if type(first) is dict:
        return {name: combined(value, second[name]) for name, value in first.items()}
    return first + second


@dataclass(frozen=True)
class First(Generic[Value]):
    """A value that the earliest examples settle."""

    value: Value

    def __add__(self, other: Self) -> Self:
        return self


@dataclass(frozen=True)
class Same(Generic[Value]):
    """A value that all examples share, and what it is in words."""

    value: Value
    what: str

    def __add__(self, other: Self) -> Self:
        if other.value != self.value:
            raise InputError(f"{self.what} is {other.value!r:.200}, but {self.value!r:.200} in earlier shards")
        return self


def same_width(width: int) -> Same[int] | None:
    """The number of features. Examples with no rows do not show it, and give 0."""
    return Same(width, "the number of features") if width else None


def value_of(tally: First[Value] | Same[Value] | None, default: Value) -> Value:
    """The value, or `default` if no example showed one."""
    return default if tally is None else tally.value
