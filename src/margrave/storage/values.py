"""Python values as JSON that gives them back with their types. Only a closed list of types is ever built."""

import json
import math
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from margrave.errors import InputError
from margrave.runtime.lazy_scipy import sparse
from margrave.storage.container import Arrays
from margrave.vectors import as_vector

_COLLECTIONS: dict[str, Callable[[Any], Any]] = {"tuple": tuple, "frozenset": frozenset, "dict": dict}
_MANY_STRINGS = 1000
MAX_TEXT = 2**30


def encode(value: Any, arrays: Arrays) -> Any:
    """Return the JSON form of a value. Numeric arrays and long lists of strings go into `arrays`, under a name."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return {"array": _put(value, arrays)}
    if sparse.issparse(value) and value.ndim == 1:
        return {"sparse": encode(list(as_vector(value)), arrays)}
    if isinstance(value, np.number | np.bool | np.character):
        value = value.item()
    kind = type(value)
    if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
        return value
    if kind is float:
        return {"float": repr(value)}
    if kind is bytes:
        return {"bytes": value.hex()}
    if kind is list and len(value) >= _MANY_STRINGS and set(map(type, value)) <= {str, np.str_}:
        return {"strings": _put(_compress(value), arrays)}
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
    """Return the value that `encode` turned into `form` and `arrays`."""
    if isinstance(form, list):
        return [decode(item, arrays) for item in form]
    if not isinstance(form, dict):
        return form
    ((tag, content),) = form.items()
    if tag == "array":
        return arrays[content]
    if tag == "sparse":
        size, indices, values = decode(content, arrays)
        return sparse.coo_array((values, (indices,)), shape=(size,)).tocsr()
    if tag == "strings":
        return _decompress(arrays[content])
    if tag == "float":
        return float(content)
    if tag == "bytes":
        return bytes.fromhex(content)
    return _COLLECTIONS[tag](decode(content, arrays))


def _put(array: NDArray[Any], arrays: Arrays) -> str:
    name = f"array{len(arrays)}"
    arrays[name] = array
    return name


def _compress(strings: list[str]) -> NDArray[np.uint8]:
    text = json.dumps(strings, separators=(",", ":")).encode()
    if len(text) > MAX_TEXT:
        raise InputError(f"the names of the features are past the limit of {MAX_TEXT:,} bytes; raise the minimum count")
    return np.frombuffer(zlib.compress(text, 3), np.uint8)


def _decompress(array: NDArray[Any]) -> Any:
    try:
        return json.loads(zlib.decompressobj().decompress(array.tobytes(), MAX_TEXT))
    except zlib.error as error:
        raise ValueError(error) from None
