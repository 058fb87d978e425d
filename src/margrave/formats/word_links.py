"""Sentence pairs with their word alignment: `a b<TAB>c d<TAB>0-0 1-1`, or with ` ||| ` for each tab."""

import re
import warnings
from collections.abc import Iterator
from typing import NamedTuple

from margrave.formats.text import Text

_LINK = re.compile("([0-9]{1,9})-([0-9]{1,9})")


class SentencePair(NamedTuple):
    """The words of two sentences, and their links."""

    line: int
    words: tuple[list[str], list[str]]
    links: list[tuple[int, int]]


def read_sentence_pairs(text: Text, labelled: bool) -> Iterator[SentencePair]:
    """Yield a sentence pair for each line that is not blank. Links are read only if `labelled` is true."""
    for number, line in text.lines:
        if not line.strip():
            continue
        fields = line.split("|||" if "|||" in line else "\t")
        first, *rest = (re.findall("[^ \t]+", field) for field in fields)
        if not rest or any(rest[2:]) or (labelled and len(rest) < 2):
            raise text.error(
                number,
                f"{len(fields)} field{'s' * (len(fields) > 1)}; expected a sentence, its translation and its links, "
                "separated by tabs or by ||| (for no links, end the line with the separator)",
            )
        if number == 1 and bool(first) != bool(rest[0]):
            warnings.warn(f"{text.name}, line 1: one sentence is empty; if this is a title, remove it", stacklevel=1)
        links = [_link(text, number, written) for written in rest[1]] if labelled else []
        for i, j in links:
            if i >= len(first) or j >= len(rest[0]):
                raise text.error(
                    number,
                    f"the link {i}-{j} is out of range for {len(first)} and {len(rest[0])} words; "
                    "words count from 0 here, so if the file counts from 1, lower every number by 1",
                )
        yield SentencePair(number, (first, rest[0]), links)


def read_links(text: Text) -> Iterator[tuple[int, list[tuple[int, int]]]]:
    """Yield the number of each line and its links, from a text that has nothing else. A blank line has none."""
    for number, line in text.lines:
        yield number, [_link(text, number, written) for written in line.split()]


def links_line(links: list[tuple[int, int]]) -> str:
    """Format links as they are written in a file, such as `0-0 1-1`."""
    return " ".join(f"{first}-{second}" for first, second in links)


def _link(text: Text, number: int, written: str) -> tuple[int, int]:
    match = _LINK.fullmatch(written)
    if re.fullmatch("[0-9]+[p?][0-9]+", written):
        raise text.error(number, f"{written!r:.40} is only a possible link; drop such links, or write them with -")
    if match is None:
        raise text.error(number, f"found {written!r:.40}; expected a link such as 0-2")
    return int(match[1]), int(match[2])
