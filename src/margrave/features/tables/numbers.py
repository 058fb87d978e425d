"""Numbers as people and spreadsheets write them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from unicodedata import normalize

import numpy as np

from margrave.runtime.arrays import Floats

EXACT_INTEGERS = 2.0**53
"""The size below which a float holds every whole number."""

_MISSING = {"", "?", "-", "--", "–", "—", ".", "na", "n/a", "n.a.", "nan", "null", "none", "#n/a", "<na>", "\\n"}
_NOT_PLAIN = re.compile("[^-+.eE0-9]")
_SPACES = " '’"


def _pattern(mark: str, other: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?P<group>[{other}{_SPACES}])\d{{3}}(?:(?P=group)\d{{3}})*"
    return re.compile(rf"[-+−]?(?:(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?")


_NUMBERS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_PLAIN = {mark: str.maketrans({**dict.fromkeys(other + _SPACES), mark: ".", "−": "-"}) for mark, other in (".,", ",.")}


def parse_numbers(cells: Sequence[str], decimal: str = ".") -> Floats:
    """Return the value of each cell, with NaN for one that marks a missing value, and infinity for any other text.

    `decimal` is the mark before a fraction. The other of "." and "," may group thousands, and so may a space.
    """
    if decimal == "." and not _NOT_PLAIN.search("".join(cells)):  # The usual column is converted in one call.
        with suppress(ValueError):
            return np.array([cell or "nan" for cell in cells], np.float64)
    is_number, plain = _NUMBERS[decimal].fullmatch, _PLAIN[decimal]
    values = (
        float(cell.translate(plain)) if is_number(cell) else np.nan if cell.lower() in _MISSING else np.inf
        for cell in (cell if cell.isascii() else normalize("NFKC", cell) for cell in cells)
    )
    return np.fromiter(values, np.float64, len(cells))


def write_number(value: float) -> str:
    """Return a number as a category: without a fraction if it is whole, and empty if it is missing."""
    return "" if value != value else str(int(value)) if value.is_integer() else repr(value)
