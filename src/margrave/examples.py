"""The training data, under the one name that it keeps from `fit` to the oracle."""

from typing import Any, NamedTuple


class Examples(NamedTuple):
    """Inputs X, their true outputs Y, and perhaps a weight for each pair.

    `Structure.check` takes them as their user gave them, and returns them with X in the structure's own form and Y as
    a list. One shard of a larger data set has a name, for messages.
    """

    X: Any
    Y: Any
    sample_weight: Any = None
    name: str = ""
