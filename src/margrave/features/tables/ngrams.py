"""The n-grams of words and of characters in free texts. Saved models rely on how they are made."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, count, pairwise
from typing import Any

import numpy as np

from margrave.features.coded import coded
from margrave.features.words import compatible, split_text
from margrave.runtime.arrays import Ints, run_starts, runs

WORDS, CHARACTERS = "word ", "characters "
"""What the name of an n-gram begins with."""

_SIZES = range(2, 6)
_CHARACTERS_AT_ONCE = 2**20


def count_texts(texts: list[str], repeats: Ints) -> Counter[str]:
    """Return how many texts have each n-gram. A text counts as often as its `repeats` say."""
    numbers: dict[str, int] = defaultdict(count().__next__)
    totals: Any = np.zeros(0)
    for owners, ngrams, _ in find_ngrams(texts, lambda names: map(numbers.__getitem__, names)):
        totals = np.bincount(ngrams, repeats[owners], len(numbers)) + np.pad(totals, (0, len(numbers) - len(totals)))
    return Counter(dict(zip(numbers, totals.astype(np.int64).tolist(), strict=True)))


def known_in(numbers: Mapping[str, int]) -> Callable[[Iterable[str]], Iterable[int]]:
    """Return a function for `find_ngrams` that leaves out the n-grams which have no number."""
    return lambda names: (number for number in map(numbers.get, names) if number is not None)


def find_ngrams(
    texts: list[str], number: Callable[[Iterable[str]], Iterable[int]]
) -> Iterator[tuple[Ints, Ints, Ints]]:
    """Yield arrays of texts, of the numbers of their n-grams, and of how often each occurs, some texts at a time.

    The n-grams are the words, the pairs of neighbouring words, and 2 to 5 characters of what lies between spaces.
    """
    loads = np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts))) // _CHARACTERS_AT_ONCE
    for first, end in pairwise([*np.unique(loads, return_index=True)[1].tolist(), len(texts)]):
        plain = [compatible(text).casefold() for text in texts[first:end]]
        words, chunks = [list(number(_word_ngrams(text))) for text in plain], [text.split() for text in plain]
        distinct = coded(list(chain.from_iterable(chunks)))
        inside = [list(number(_character_ngrams(chunk))) for chunk in distinct.values]
        sizes, owners = _lengths(inside), np.arange(first, end)
        each = _joined(inside)[runs(run_starts(sizes)[distinct.codes], sizes[distinct.codes])]
        owners = np.append(
            np.repeat(owners, _lengths(words)), owners.repeat(_lengths(chunks)).repeat(sizes[distinct.codes])
        )
        pairs, counts = np.unique(owners << 32 | np.append(_joined(words), each), return_counts=True)
        yield pairs >> 32, pairs & (2**32 - 1), counts


def _word_ngrams(text: str) -> list[str]:
    words = [token for token in split_text(text) if token[0].isalnum()]
    return [WORDS + word for word in words] + [f"{WORDS}{word} {following}" for word, following in pairwise(words)]


def _character_ngrams(chunk: str) -> list[str]:
    padded = f"_{chunk}_"
    return [CHARACTERS + padded[at : at + size] for size in _SIZES for at in range(len(padded) - size + 1)]


def _lengths(lists: list[list[int]] | list[list[str]]) -> Ints:
    return np.fromiter(map(len, lists), np.int64, len(lists))


def _joined(lists: list[list[int]]) -> Ints:
    return np.fromiter(chain.from_iterable(lists), np.int64)
