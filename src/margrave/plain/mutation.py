"""Noticing that a problem's method has changed an argument of unknown type."""

import zlib
from collections import deque
from collections.abc import Iterable, Mapping
from itertools import islice
from numbers import Number
from typing import Any

import numpy as np

from margrave.runtime.lazy_scipy import sparse

_MAX_PLACES = 2000


def describe_contents(name: str, value: Any) -> dict[str, object]:
    """Return a summary of each place inside a value, such as `x[2].words`, outermost first and up to a limit."""
    contents: dict[str, object] = {}
    waiting = deque([(name, value)])
    while waiting:
        place, item = waiting.popleft()
        contents[place] = _summary(item)
        room = _MAX_PLACES - len(contents) - len(waiting)
        waiting.extend((place + step, child) for step, child in islice(_children(item), max(room, 0)))
    return contents


def first_change(before: dict[str, object], after: dict[str, object]) -> str | None:
    """Return the first place whose summary differs, or None. A new attribute is taken for a cache, and is no change."""
    return next((place for place, summary in before.items() if after.get(place, summary) != summary), None)


def _summary(item: Any) -> object:
    if isinstance(item, np.ndarray) and not item.dtype.hasobject:
        return item.shape, zlib.crc32(item.tobytes())
    if sparse.issparse(item):
        # SciPy itself sorts and merges entries in place, which changes nothing.
        entries = item.tocoo(copy=True)
        entries.sum_duplicates()
        entries.eliminate_zeros()
        return item.shape, [_summary(array) for array in (*entries.coords, entries.data)]
    if isinstance(item, str | bytes | bytearray | Number | np.generic):
        return repr(item)
    if isinstance(item, set | frozenset):
        return frozenset(item)
    return len(item) if isinstance(item, list | tuple | deque | Mapping) else type(item)


def _children(item: Any) -> Iterable[tuple[str, Any]]:
    if isinstance(item, Mapping):
        return ((f"[{key!r}]", child) for key, child in item.items())
    if isinstance(item, np.ndarray) and item.dtype.hasobject:
        item = list(item.flat)
    if isinstance(item, list | tuple | deque):
        return ((f"[{index}]", child) for index, child in enumerate(item))
    attributes = {} if sparse.issparse(item) else getattr(item, "__dict__", {})
    return ((f".{name}", child) for name, child in attributes.items() if not name.startswith("_"))
