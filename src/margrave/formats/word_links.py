"""Sentence pairs with their word alignment: `a b<TAB>c d<TAB>0-0 1-1`, or with ` ||| ` for each tab."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from margrave.formats.text import Text

_LINK = re.compile("([0-9]{1,9})-([0-9]{1,9})")


class SentencePair(NamedTuple):
    """The words of two sentences, and their links."""

    line: int
    words: tuple[list[str], list[str]]
    links: list[tuple[int, int]]


def read_sentence_pairs(text: Text, labelled: bool) -> Iterator[SentencePair]:
    """One for each line that is not blank. Links are read only if it is `labelled`."""
    for number, line in text.lines:
        if not line.strip():
            continue
        fields = line.rstrip(" \t").split("\t") if "|||" not in line else line.split("|||")
        if not 2 <= len(fields) <= 3:
            raise text.error(
                number,
                f"{len(fields)} field{'s' * (len(fields) > 1)}; expected a sentence, its translation and any links, "
                "separated by tabs or by |||",
            )
        first, second, *links = (re.findall("[^ \t]+", field) for field in fields)
        yield SentencePair(number, (first, second), [_link(text, number, link) for link in chain(*links) if labelled])


def links_line(links: list[tuple[int, int]]) -> str:
    """Links as a file has them."""
    return " ".join(f"{first}-{second}" for first, second in links)


def _link(text: Text, number: int, written: str) -> tuple[int, int]:
    match = _LINK.fullmatch(written)
    if match is None:
        raise text.error(number, f"found {written!r:.40}; expected a link such as 0-2, with the words counted from 0")
    return int(match[1]), int(match[2])
