"""Many short strings as one array of bytes.

A template makes hundreds of thousands of feature names. Kept like this they are built, compared and looked up
by compiled code, and take a fifth of the memory of a list and a dict.
"""

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from margrave.runtime.arrays import Ints
from margrave.runtime.compiling import compiled, signed
from margrave.runtime.lanes import prefetch

_AHEAD = 24
_HALF = np.uint64(32)

Hashes = NDArray[np.uint64]


class Strings(NamedTuple):
    """A packed list of strings: string i is the UTF-8 in `text[starts[i]:starts[i + 1]]`."""

    text: NDArray[np.uint8]
    starts: Ints

    @property
    def size(self) -> int:
        """The number of strings."""
        return len(self.starts) - 1


def pack(strings: Iterable[str]) -> Strings:
    """Pack the strings, in their order, into one array of bytes."""
    listed = list(strings)
    text = np.frombuffer(bytearray("".join(listed), "utf-8", "surrogatepass"), np.uint8)
    starts = np.append(0, np.cumsum(np.fromiter(map(len, listed), np.int64, len(listed))))
    later = _later_bytes(text)
    return Strings(text, starts + np.searchsorted(later - np.arange(len(later)), starts, side="right"))


def unpack(strings: Strings) -> list[str]:
    """Return packed strings as a list of Python strings."""
    text = strings.text.tobytes().decode(errors="surrogatepass")
    starts = strings.starts - np.searchsorted(_later_bytes(strings.text), strings.starts)
    return [text[start:end] for start, end in pairwise(starts.tolist())]


def _later_bytes(text: NDArray[np.uint8]) -> Ints:
    """Return the positions of the bytes that do not start a character."""
    return np.flatnonzero(text & 0xC0 == 0x80)


def chained(lists: list[Strings]) -> Strings:
    """Concatenate several packed lists of strings into one."""
    lengths = np.concatenate([[0], *(np.diff(strings.starts) for strings in lists)])
    return Strings(np.concatenate([strings.text for strings in lists]), np.cumsum(lengths))


def joined(pool: Strings, pieces: Ints) -> Strings:
    """Return a string for each column of `pieces`, made by joining the strings of `pool` that the column indexes."""
    starts = np.append(0, np.cumsum(np.diff(pool.starts)[pieces].sum(axis=0)))
    text = np.empty(starts[-1], np.uint8)
    _join(pool, np.ascontiguousarray(pieces), text)
    return Strings(text, starts)


class Index:
    """A hash index of a list of strings, which may have repeats. `firsts` is the result of `find` on the list."""

    def __init__(self, strings: Strings) -> None:
        self._strings, self._table = strings, np.zeros(2 << strings.size.bit_length(), np.uint64)
        self.firsts = self._search(strings, add=True)

    def find(self, queries: Strings) -> Ints:
        """Return the first position of each query in the list, or -1 if it is absent."""
        return self._search(queries, add=False)

    def _search(self, queries: Strings, add: bool) -> Ints:
        places = np.empty(queries.size, np.int64)
        _search(self._strings, self._table, queries, np.zeros(queries.size + _AHEAD, np.uint64), add, places)
        return places


@compiled
def _join(pool: Strings, pieces: Ints, text: NDArray[np.uint8]) -> None:
    end = np.uint64(0)
    for string in range(pieces.shape[1]):
        for piece in pieces[:, string]:
            for at in range(np.uint64(pool.starts[piece]), np.uint64(pool.starts[piece + 1])):
                text[end] = pool.text[at]
                end += np.uint64(1)


@compiled
def _search(strings: Strings, table: Hashes, queries: Strings, hashes: Hashes, add: bool, places: Ints) -> None:
    """Write each query's position into `places`, by linear probing, and insert the missing queries if `add`.

    An entry of `table` is the upper half of a hash, and then a position counted from 1.
    """
    for query in range(len(places)):
        code = np.uint64(0xCBF29CE484222325)  # FNV-1a
        for byte in queries.text[queries.starts[query] : queries.starts[query + 1]]:
            code = (code ^ byte) * np.uint64(0x100000001B3)
        hashes[query] = (code ^ (code >> _HALF)) * np.uint64(0x9E3779B97F4A7C15) >> _HALF

    mask = len(table) - 1
    for query in range(len(places)):
        prefetch(table, signed(hashes[query + _AHEAD]) & mask)
        prefetch(strings.starts, np.uint32(table[signed(hashes[query + _AHEAD * 2 // 3]) & mask]))
        prefetch(strings.text, strings.starts[np.uint32(table[signed(hashes[query + _AHEAD // 3]) & mask])] - 1)
        slot, found = signed(hashes[query]) & mask, -1
        while table[slot] and found < 0:
            place = signed(np.uint32(table[slot])) - 1
            if table[slot] >> _HALF == hashes[query] and _equal(strings, place, queries, query):
                found = place
            slot = (slot + 1) & mask
        if found < 0 and add:
            found, table[slot] = query, hashes[query] << _HALF | np.uint64(query + 1)
        places[query] = found


@compiled
def _equal(first: Strings, i: int, second: Strings, j: int) -> bool:
    a, b = first.text[first.starts[i] : first.starts[i + 1]], second.text[second.starts[j] : second.starts[j + 1]]
    if len(a) != len(b):
        return False
    differences = 0
    for at in range(len(a)):
        differences |= a[at] ^ b[at]
    return differences == 0
