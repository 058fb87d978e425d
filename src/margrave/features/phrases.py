"""Finding known phrases among tokens."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from margrave.features.coded import Coded
from margrave.runtime.arrays import Ints

MAX_PHRASE = 200
"""The most characters in a phrase. A longer one is never found."""


class Matches(NamedTuple):
    """Places where phrases occur: the first token of each, the token after its last, and the phrase's number."""

    starts: Ints
    ends: Ints
    numbers: Ints


class Phrases:
    """Phrases, each with a number that others may share. Spaces are ignored, so a phrase fits any way of tokenising."""

    def __init__(self, numbered: Iterable[tuple[str, int]]) -> None:
        self._numbers: dict[str, dict[int, None]] = defaultdict(dict)
        for phrase, number in numbered:
            if 0 < len(key := phrase.replace(" ", "")) <= MAX_PHRASE:
                self._numbers[key][number] = None
        self._sorted = sorted(self._numbers)

    def find(self, words: Coded, starts: Ints) -> Matches:
        """Return every match that lies within one text. Text i has the `words` in `starts[i]:starts[i + 1]`."""
        found, codes, values = [], words.codes.tolist(), words.values
        firsts = np.flatnonzero(np.array([bool(word) and self._begins_one(word) for word in values], bool)[words.codes])
        limits = np.minimum(starts[np.searchsorted(starts, firsts, "right")], firsts + MAX_PHRASE)
        for start, limit in zip(firsts.tolist(), limits.tolist(), strict=True):
            text, end = values[codes[start]], start + 1
            while True:
                if text in self._numbers:
                    found += [(start, end, number) for number in self._numbers[text]]
                if end == limit or not self._begins_one(text := text + values[codes[end]]):
                    break
                end += 1
        return Matches(*np.array(found, np.int64).reshape(-1, 3).T.copy())

    def _begins_one(self, text: str) -> bool:
        at = bisect_left(self._sorted, text)
        return at < len(self._sorted) and self._sorted[at].startswith(text)
