"""The training data, under the one name that it keeps from `fit` to the oracle."""

from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


class Examples(NamedTuple):
    """Inputs X, their true outputs Y, and perhaps a weight for each pair.

    `Structure.check` takes them as their user gave them, and returns them with X in the structure's own form and Y as
    a list. One shard of a larger data set has a name, for messages.
    """

    X: Any
    Y: Any
    sample_weight: Any = None
    name: str = ""

    unannotated: Any = None
    """For each example, the labels that nobody looked for in it; or None if all examples are fully annotated."""


def also_lower_case_y(function: Function) -> Function:
    """Let a function that takes the true outputs as `Y` take them as `y` too, which is scikit-learn's name."""

    @wraps(function)
    def with_either(*arguments: Any, **named: Any) -> Any:
        if "y" in named and "Y" not in named:
            named["Y"] = named.pop("y")
        return function(*arguments, **named)

    return cast(Function, with_either)
