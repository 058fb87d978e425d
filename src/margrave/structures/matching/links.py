"""The inputs of a matching, and its outputs as lists of links."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from margrave.decoders.assignment import best_links
from margrave.errors import InputError
from margrave.features.graphs import as_index_pairs
from margrave.features.labels import is_pair
from margrave.features.matrices import Matrix, check_values
from margrave.features.word_pairs import MAX_WORDS
from margrave.runtime.lazy_scipy import sparse

MAX_ITEMS = 5000

Links = list[tuple[int, int]]


class Pairing(NamedTuple):
    """The input of a matching: the sizes of two sides, and either their words or a feature row for each pair."""

    sides: tuple[int, int]
    words: tuple[list[str], list[str]] | None
    matrix: Matrix | None


def as_pairing(x: Any) -> Pairing:
    """Check an array of (first side, second side, features), or two lists of words, and return it as a `Pairing`."""
    if isinstance(x, Pairing):
        return x
    if isinstance(x, list | tuple) and is_pair(x) and all(map(_is_sentence, x)):
        sides = _checked_sides(len(x[0]), len(x[1]), MAX_WORDS)
        return Pairing(sides, (list(x[0]), list(x[1])), None)
    try:
        array = x if sparse.issparse(x) else np.asarray(x)
    except ValueError:
        array = np.array(None)
    if array.ndim != 3 or array.dtype.kind not in "biuf":
        found = f"an array of shape {array.shape}" if array.dtype.kind in "biuf" else f"{x!r:.60}"
        raise InputError(
            f"found {found}; expected an array of (first side, second side, features), or two lists of words"
        )
    height, width = sides = _checked_sides(array.shape[0], array.shape[1], MAX_ITEMS)
    matrix = Matrix(array.reshape((height * width, array.shape[2])).astype(np.float64))
    check_values(matrix, lambda row: f"the pair {divmod(row, width)}")
    return Pairing(sides, None, matrix)


def as_links(y: Any, sides: tuple[int, int] = (MAX_ITEMS, MAX_ITEMS)) -> Links:
    """Check pairs of items, and return them sorted and without repeats."""
    pairs = as_index_pairs(y, "link", sides, "the sides have {} and {} items".format(*sides))
    return sorted(set(map(tuple, pairs.tolist())))


def check_one_to_one(links: Links) -> None:
    """Refuse links that are not one-to-one."""
    for side, name in enumerate(("first", "second")):
        for item, count in Counter(link[side] for link in links).most_common(1):
            if count > 1:
                one, other, *_ = (link for link in links if link[side] == item)
                raise InputError(
                    f"item {item} of the {name} side has the links {one} and {other}, but a matching gives it one at "
                    "most; to train on a one-to-one part of the links, set reduce_links (--reduce-links)"
                )


def reduced(links: Links) -> Links:
    """Return as many of the links as one matching can hold; where there is a choice, those of later items."""
    firsts, seconds = np.array(links, np.int64).reshape(-1, 2).T
    scores = np.zeros((firsts.max(initial=0) + 1, seconds.max(initial=0) + 1))
    scores[firsts, seconds] = len(links) * scores.size + (firsts + 1) * (seconds + 1)
    return list(zip(*(ends.tolist() for ends in best_links(scores)), strict=True))


def _is_sentence(words: Any) -> bool:
    return isinstance(words, list | tuple) and all(isinstance(word, str) for word in words)


def _checked_sides(height: int, width: int, most: int) -> tuple[int, int]:
    if max(height, width) > most:
        raise InputError(f"a side has {max(height, width):,} items, but the limit is {most:,}; split it")
    return height, width
