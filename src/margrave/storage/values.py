"""Python values as JSON that gives them back with their types. Only a closed list of types is ever built."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from margrave.errors import InputError
from margrave.storage.container import Arrays

_COLLECTIONS: dict[str, Callable[[Any], Any]] = {"tuple": tuple, "frozenset": frozenset, "dict": dict}


def encode(value: Any, arrays: Arrays) -> Any:
    """The JSON form of a value. Numeric arrays are put in `arrays`, and named."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        name = f"array{len(arrays)}"
        arrays[name] = value
        return {"array": name}
    if isinstance(value, np.number | np.bool | np.character):
        value = value.item()
    kind = type(value)
    if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
        return value
    if kind is float:
        return {"float": repr(value)}
    if kind is bytes:
        return {"bytes": value.hex()}
    if kind in (list, range, np.ndarray):
        return [encode(item, arrays) for item in value]
    if kind is dict:
        return {"dict": [encode(list(pair), arrays) for pair in value.items()]}
    if kind in (tuple, frozenset):
        return {kind.__name__: [encode(item, arrays) for item in value]}
    raise InputError(
        f"a model file cannot hold {value!r:.60}, which is a {kind.__name__}; use labels that are numbers, "
        "strings, bytes, None, or tuples of those"
    )


def decode(form: Any, arrays: Arrays) -> Any:
    """The inverse of `encode`."""
    if isinstance(form, list):
        return [decode(item, arrays) for item in form]
    if not isinstance(form, dict):
        return form
    ((tag, content),) = form.items()
    if tag == "array":
        return arrays[content]
    if tag == "float":
        return float(content)
    if tag == "bytes":
        return bytes.fromhex(content)
    return _COLLECTIONS[tag](decode(content, arrays))
