"""Splitting a text into tokens, and the form of a token that features are made from."""

from functools import cache
from typing import Any
from unicodedata import normalize

import numpy as np

from margrave.runtime.arrays import Ints

_IN_A_WORD = r"[[\p{WB=ALetter}\p{WB=Hebrew_Letter}\p{WB=Numeric}]--\p{Hangul}]"
_TOKEN = (
    r"(?V1)([A-Za-z0-9]++(?![^\x00-\x7f])"  # This is only a short cut for the next line.
    rf"|{_IN_A_WORD}[{_IN_A_WORD}\p{{WB=Extend}}\p{{WB=ZWJ}}\p{{WB=Format}}]*(?<!\p{{WB=Format}})"
    r"|\p{WB=Katakana}[\p{WB=Katakana}\p{WB=Extend}]*"
    r"|\p{RI}{1,2}[\p{GCB=Extend}\p{GCB=ZWJ}\p{GCB=SpacingMark}]*"  # For a flag, \X looks back over all before it.
    r"|(?![\s\p{Cc}\p{Cf}])\X)"
)
"""A run of letters and digits, or of katakana, by Unicode's Word_Break property; or else one grapheme cluster.

That is finer than Unicode's words (UAX #29), since a name may end where they go on: at an apostrophe or a full stop,
and before a Korean particle. Chinese, Japanese and Thai get a token for each character. Saved models rely on this rule.
"""

_MANY_MARKS = r"([\p{M}\uff9e\uff9f]{30})[\p{M}\uff9e\uff9f]+"


@cache
def unicode_pattern(pattern: str) -> Any:
    """Return a pattern as the library `regex` compiles it. A tagger of words starts without importing that."""
    import regex

    return regex.compile(pattern)


def tokenize(text: str) -> tuple[list[str], Ints]:
    """Return the tokens of a text, and the start and the end of each in characters, as (tokens, 2)."""
    pieces = unicode_pattern(_TOKEN).split(text)  # The tokens, with what lies before, between and after them.
    return pieces[1::2], np.cumsum(np.fromiter(map(len, pieces), np.int64, len(pieces)))[:-1].reshape(-1, 2)


def split_text(text: str) -> list[str]:
    """Return the tokens of a text."""
    return unicode_pattern(_TOKEN).findall(text)


def compatible(text: str) -> str:
    """Return a text in Unicode's compatibility form (NFKC), in which Ａ is A and ﬁ is fi.

    Accents after the 30th on one letter are dropped, since the time to sort them grows with their square.
    """
    if text.isascii():
        return text
    return normalize("NFKC", unicode_pattern(_MANY_MARKS).sub(r"\1", text) if len(text) > 30 else text)


def normalised(token: str) -> str:
    """Return a token as its features see it: in the `compatible` form, and without white space."""
    return "".join(compatible(token).split())
