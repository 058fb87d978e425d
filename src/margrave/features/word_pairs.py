"""Built-in features for linking the words of a sentence to those of its translation."""

import unicodedata
from collections.abc import Iterator
from typing import Any

import numpy as np

from margrave.runtime.arrays import Floats

MAX_WORDS = 500
_NEIGHBOURS = [(-1, -1), (1, 1), (-1, 1), (1, -1), (0, 1), (0, -1), (1, 0), (-1, 0), (-2, -2), (2, 2)]


def pair_features(first: list[str], second: list[str]) -> Iterator[dict[str, Any]]:
    """Yield the features of each word of the first sentence with each word of the second."""
    if not (first and second):
        return
    plain = [list(map(_plain, words)) for words in (first, second)]
    measures = {name: table.tolist() for name, table in _measures(*plain).items()}
    shapes = [list(map(_shape, words)) for words in (first, second)]
    for i, a in enumerate(plain[0]):
        for j, b in enumerate(plain[1]):
            words = {"words": f"{a} {b}", "first": a, "second": b, "endings": f"{a[-2:]} {b[-2:]}"}
            yield (
                words
                | {"shapes": f"{shapes[0][i]} {shapes[1][j]}"}
                | {name: table[i][j] for name, table in measures.items()}
            )


def _measures(first: list[str], second: list[str]) -> dict[str, Floats]:
    grams = [[{f" {word} "[at : at + 2] for at in range(len(word) + 1)} for word in words] for words in (first, second)]
    alike = np.array([[2 * len(a & b) / (len(a) + len(b)) for b in grams[1]] for a in grams[0]])
    (height, width), rows, columns = alike.shape, *np.indices(alike.shape)
    apart = np.abs((rows + 0.5) / height - (columns + 0.5) / width)
    # Look-alike words near the diagonal are anchors, which show where the words between them belong.
    rivalry = alike - 0.5 * apart
    anchors = (rivalry == rivalry.max(axis=0)) & (rivalry == rivalry.max(axis=1)[:, None]) & (alike > 0.45)
    marks = np.vstack([[-1, -1], np.argwhere(anchors), [height, width]])
    astray = np.abs(columns - np.interp(rows, *marks.T))
    around = np.pad(alike * anchors, 2)
    lengths = np.log([len(word) + 1 for word in first])[:, None] - np.log([len(word) + 1 for word in second])
    return {
        "same": 1.0 * (alike == 1),
        "alike": alike,
        "anchor": 1.0 * anchors,
        "beside an anchor's word": 1.0 * (anchors.any(axis=0) | anchors.any(axis=1)[:, None]) - anchors,
        "apart": apart,
        "near the diagonal": np.exp(-10 * apart),
        "near the anchors' line": np.exp(-0.5 * astray),
        "off the anchors' line": np.log1p(astray) / 2,
        "unlike in length": np.abs(lengths),
    } | {f"anchor at {i:+},{j:+}": around[2 + i :, 2 + j :][:height, :width] for i, j in _NEIGHBOURS}


def _plain(word: str) -> str:
    """Return the word without case and accents."""
    return "".join(char for char in unicodedata.normalize("NFKD", word.casefold()) if not "\u0300" <= char <= "\u036f")


def _shape(word: str) -> str:
    if not any(map(str.isalpha, word)):
        return "number" if any(map(str.isdigit, word)) else "mark"
    return "capital" if word[0].isupper() else "short" if len(word) < 4 else "long"
