"""The names of the features that a template gives to tokens. Saved models rely on how they are made."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache
from itertools import groupby, repeat

from margrave.features.templates import Template


def names_by_rule(template: Template, columns: list[list[str]]) -> Iterator[Iterable[str]]:
    """Yield, for each rule in turn, the name of its feature at every token of one sequence."""
    length, reach, padded = len(columns[0]), template.reach, dict[tuple[str, int], list[str]]()
    before, after = outside_names(-reach)[::-1], outside_names(reach)
    for _, texts, macros in template.rules:
        pieces: list[Iterable[str]] = [repeat(texts[0], length)]
        for (view, offset, column), text in zip(macros, texts[1:], strict=True):
            if (view, column) not in padded:
                padded[view, column] = [*before, *map(view_named(view), columns[column]), *after]
            pieces.append(padded[view, column][reach + offset : reach + offset + length])
            if text:
                pieces.append(repeat(text, length))
        yield map("".join, zip(*pieces, strict=True))


def outside_names(offset: int) -> list[str]:
    """Return what a macro reads past an end of a sequence, the nearest first: CRF++'s _B-1, _B-2, ... or _B+1, ..."""
    return [f"_B{'-' if offset < 0 else '+'}{distance}" for distance in range(1, abs(offset) + 1)]


@cache
def view_named(view: str) -> Callable[[str], str]:
    """Return what a template's macro makes of a value: the value itself, its shape, its lower case or an affix."""
    if view in (plain := {"x": str, "shape": _shape, "lower": str.lower}):
        return plain[view]  # type: ignore[return-value]
    affix = slice(int(view[-1])) if view.startswith("prefix") else slice(-int(view[-1]), None)
    return lambda value: value.lower()[affix]


def _shape(value: str) -> str:
    return "".join([kind for kind, _ in groupby(filter(None, map(_kind, value)))])


@lru_cache(2**14)
def _kind(character: str) -> str:
    """Return the symbol for a character in a word's shape.

    A letter gives its case or, if it has none, its script. A digit gives 0, an accent nothing, and any other character
    itself.
    """
    category = unicodedata.category(character)
    if category in ("Lo", "Lm"):
        return "<" + unicodedata.name(character, "LETTER").replace("-", " ").split()[0] + ">"
    return {"Lu": "A", "Lt": "A", "Ll": "a", "Nd": "0", "Mn": "", "Mc": "", "Me": ""}.get(category, character)
