"""Data frames and Dask collections. A matrix is taken by position, so its column names only catch a mix-up."""

from itertools import zip_longest
from typing import Any

from margrave.errors import InputError


def column_names(X: Any) -> list[str] | None:
    """Return the column names of a data frame, or of the first frame in a list; None unless all are strings."""
    frame = X[0] if isinstance(X, list | tuple) and X else X
    names = list(frame.columns) if hasattr(frame, "columns") and hasattr(frame, "to_numpy") else []
    return names if names and all(isinstance(name, str) for name in names) else None


def check_columns(names: list[str] | None, expected: list[str] | None, where: str, other: str) -> None:
    """Refuse names that differ from the expected ones, where both are known."""
    if names is None or expected is None:
        return
    for position, (name, wanted) in enumerate(zip_longest(names, expected)):
        if name != wanted:
            raise InputError(
                f"column {position} of {where} is {name!r:.60}, but {other} has {wanted!r:.60} there; "
                "give the same columns in the same order"
            )


def is_collection(data: Any) -> bool:
    """Return whether `data` is a Dask collection, without importing Dask."""
    return hasattr(type(data), "__dask_graph__") and data.__dask_graph__() is not None


def refuse_collections(*data: Any) -> None:
    """Raise InputError for any Dask collection, which would silently be gathered in this process if used as a list."""
    if any(map(is_collection, data)):
        raise InputError("only fit, predict, score and evaluate take Dask collections; compute some of it for this")
