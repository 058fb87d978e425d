"""Feature templates: CRF++'s language, with macros for lower case, shape and affixes added."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from margrave.errors import InputError

_MACRO = re.compile(
    r"%(x|lower|shape|prefix[1-9]|suffix[1-9])\[ *([-+]?[0-9]{1,2}) *, *([0-9]{1,4}) *\]", re.ASCII | re.IGNORECASE
)
_PLAIN_BIGRAM = re.compile(r"B\w*:?", re.IGNORECASE)


class Macro(NamedTuple):
    """A view of one column of the token `offset` places away."""

    view: str
    offset: int
    column: int


class Rule(NamedTuple):
    """A U line. Its feature's name is `texts` with the values of the macros between them."""

    line: int
    texts: tuple[str, ...]
    macros: tuple[Macro, ...]


@dataclass(frozen=True)
class Template:
    """The rules of a template, and whether it has a B line. `name` is for messages."""

    name: str
    rules: tuple[Rule, ...]
    transitions: bool

    def columns(self) -> dict[int, int]:
        """Each column that is named, with the first line that names it."""
        return {macro.column: rule.line for rule in reversed(self.rules) for macro in rule.macros}

    def check_columns(self, reason: Callable[[int], str | None]) -> None:
        """Refuse the first line that names a column for which there is a `reason` against."""
        for column, line in sorted(self.columns().items(), key=lambda pair: pair[::-1]):
            if why := reason(column):
                raise InputError(f"{self.name}, line {line}: it names column {column}, {why}")

    def text_for(self, columns: list[int]) -> str:
        """The template for tokens that hold only these of the columns. The features' names do not change."""
        lines = [
            rule.texts[0]
            + "".join(
                f"%{view}[{offset},{columns.index(column)}]{text}"
                for (view, offset, column), text in zip(rule.macros, rule.texts[1:], strict=True)
            )
            for rule in self.rules
        ]
        return "\n".join(lines + ["B"] * self.transitions)


@lru_cache(8)
def parse_template(text: str, name: str = "the template") -> Template:
    """Check the text of a template."""
    rules, transitions = [], False
    for number, line in enumerate(re.split(r"\r\n|\r|\n", text.lstrip("\ufeff")), 1):
        line = line.strip(" \t")
        if _PLAIN_BIGRAM.fullmatch(line):
            transitions = True
        elif line and not line.startswith("#"):
            try:
                rules.append(_parse_rule(number, line))
            except InputError as error:
                raise InputError(f"{name}, line {number}: {error}") from None
    if not any(rule.macros for rule in rules):
        raise InputError(f"{name} makes no feature from the data; expected lines such as U00:%x[0,0]")
    return Template(name, tuple(rules), transitions)


def _parse_rule(number: int, line: str) -> Rule:
    pieces = _MACRO.split(line)
    texts = tuple(pieces[::4])
    macros = tuple(Macro(view.lower(), int(offset), int(column)) for view, offset, column in _MACRO.findall(line))
    if line[0] in "Bb" and "%" in line:
        raise InputError(
            f"{line!r:.60} is a B line with a macro, which is not supported; keep the plain B, and make this a U line"
        )
    if line[0] not in "Uu" or (not macros and "%" not in line and " " in line):
        raise InputError(f"found {line!r:.60}; expected a line such as U00:%x[0,0], a plain B, or a comment after #")
    for text in texts:
        if "%" in text:
            raise InputError(
                f"{text[text.index('%') :]!r:.40} is not a macro; expected %x[row,column] with a row from -99 to 99, "
                "or lower, shape, prefix1 to prefix9 or suffix1 to suffix9 in place of x"
            )
    return Rule(number, texts, macros)


def default_template(columns: int) -> str:
    """Features for any language: the word in column 0 and its neighbours, and windows over the other columns."""
    lines = _windows("x", 0, [[0]])
    lines += _windows("lower", 0, [[-2], [-1], [0], [1], [2], [-1, 0], [0, 1]])
    lines += _windows("shape", 0, [[-2], [-1], [0], [1], [2], [-1, 0], [0, 1], [-1, 0, 1]])
    for size in range(1, 5):
        lines += _windows(f"prefix{size}", 0, [[0]]) + _windows(f"suffix{size}", 0, [[0]])
    lines += _windows("suffix2", 0, [[-1], [1]]) + _windows("suffix3", 0, [[-1], [1]])
    for column in range(1, columns):
        spans = [range(first, first + size) for size in (1, 2, 3) for first in range(-2, 4 - size)]
        lines += _windows("x", column, spans)
    return "\n".join([*lines, "B"])


def _windows(view: str, column: int, windows: Iterable[Iterable[int]]) -> list[str]:
    name = f"column{column}" if column else "word" if view == "x" else view
    return [
        f"U:{name}[{','.join(map(str, window))}]=" + "/".join(f"%{view}[{offset},{column}]" for offset in window)
        for window in windows
    ]
