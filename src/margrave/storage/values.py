"""Python values as JSON that gives them back with their types. Only a closed list of types is ever built."""

import json
import math
import re
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from margrave.errors import InputError
from margrave.runtime.lazy_scipy import sparse
from margrave.storage.container import Arrays
from margrave.vectors import as_vector

_COLLECTIONS: dict[str, Callable[[Any], Any]] = {"tuple": tuple, "frozenset": frozenset, "dict": dict}
_VOCABULARY = ["names", "vectors", "columns"]
_MANY_STRINGS = 1000
MAX_TEXT = 2**30

_PACKED_AT_ONCE = 2**15
_BETWEEN_STRINGS = re.compile(rb'[^\\,\[]","')
"""The end of a string and the start of the next. The first quote is not escaped, and cannot open a string."""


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


def decode(form: Any, arrays: Arrays, lazily: bool = False) -> Any:
    """Return the value that `encode` turned into `form` and `arrays`.

    With `lazily`, the names of a large `Vocabulary` come as a function that yields them in runs.
    """
    if isinstance(form, list):
        return [decode(item, arrays, lazily) for item in form]
    if not isinstance(form, dict):
        return form
    ((tag, content),) = form.items()
    if tag == "array":
        return arrays[content]
    if tag == "sparse":
        size, indices, values = decode(content, arrays)
        return sparse.coo_array((values, (indices,)), shape=(size,)).tocsr()
    if tag == "strings":
        return list(chain.from_iterable(_runs_of_strings(arrays[content])))
    if tag == "float":
        return float(content)
    if tag == "bytes":
        return bytes.fromhex(content)
    if lazily and tag == "dict" and [key for key, _ in content] == _VOCABULARY and isinstance(content[0][1], dict):
        (_, names), *others = content
        return dict(decode(others, arrays), names=partial(_runs_of_strings, arrays[names["strings"]]))
    return _COLLECTIONS[tag](decode(content, arrays, lazily))


def _put(array: NDArray[Any], arrays: Arrays) -> str:
    name = f"array{len(arrays)}"
    arrays[name] = array
    return name


def _compress(strings: list[str]) -> NDArray[np.uint8]:
    text = json.dumps(strings, separators=(",", ":")).encode()
    if len(text) > MAX_TEXT:
        raise InputError(f"the names of the features are past the limit of {MAX_TEXT:,} bytes; raise the minimum count")
    return np.frombuffer(zlib.compress(text, 3), np.uint8)


def _runs_of_strings(array: NDArray[Any]) -> Iterator[list[str]]:
    """Yield the strings that `_compress` was given, a few thousand at a time, so that a reader need not keep all."""
    unpacker, text, size, packed = zlib.decompressobj(), bytearray(), 0, array.tobytes()
    for start in range(0, len(packed), _PACKED_AT_ONCE):
        piece = unpacker.decompress(packed[start : start + _PACKED_AT_ONCE])
        if (size := size + len(piece)) > MAX_TEXT:
            raise ValueError("the strings are too long")
        text += piece
        if between := _BETWEEN_STRINGS.search(text, max(len(text) - 1000, 0)):
            yield json.loads(text[: between.end() - 2] + b"]")
            text[: between.end() - 1] = b"["
    if not text.startswith(b"["):
        raise ValueError("the strings are not a list")
    yield json.loads(text)
