"""Feature templates: CRF++'s language, with macros for lower case, shape and affixes added."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from margrave.errors import InputError

_MACRO = re.compile(
    r"%(x|lower|shape|prefix[1-9]|suffix[1-9])\[ *([-+]?[0-9]{1,2}) *, *([0-9]{1,9}) *\]", re.ASCII | re.IGNORECASE
)
_PLAIN_BIGRAM = re.compile(r"B\w*(?::[^%]*|\s+#.*)?|B[0-9]*\s[^%]*", re.IGNORECASE)
_TITLE = re.compile(r"[^\W\d]{2,}\s[^%]*")


class Macro(NamedTuple):
    """A view of one column of the token `offset` places away."""

    view: str
    offset: int
    column: int

    def __str__(self) -> str:
        return f"%{self.view}[{self.offset},{self.column}]"


class Rule(NamedTuple):
    """A U line of a template. Its feature's name is `texts` with the values of the macros between them."""

    line: int
    texts: tuple[str, ...]
    macros: tuple[Macro, ...]


@dataclass(frozen=True)
class Template:
    """The rules of a template, and whether it has a B line. `name` is for messages."""

    name: str
    rules: tuple[Rule, ...]
    transitions: bool

    @cached_property
    def reach(self) -> int:
        """How many places the furthest macro looks away from its token."""
        return max(abs(macro.offset) for rule in self.rules for macro in rule.macros)

    def columns(self) -> dict[int, int]:
        """Return each column that the template names, with the number of the first line that names it."""
        return {macro.column: rule.line for rule in reversed(self.rules) for macro in rule.macros}

    def check_columns(self, reason: Callable[[int], str | None]) -> None:
        """Raise InputError at the first line that names a column for which `reason` returns an objection."""
        for column, line in sorted(self.columns().items(), key=lambda pair: pair[::-1]):
            if why := reason(column):
                raise InputError(f"{self.name}, line {line}: it names column {column}, {why}")

    def check_width(self, columns: int) -> None:
        """Refuse tokens with so few columns that the template names one which they lack."""
        lacking = f"counted from 0, but the tokens have only {columns}; give each token as a list of its columns"
        self.check_columns(lambda column: lacking if column >= columns else None)

    def text_for(self, columns: list[int]) -> str:
        """Return the template's text for tokens that hold only `columns`. The features' names do not change."""
        places = {column: place for place, column in enumerate(columns)}
        lines = [
            rule.texts[0]
            + "".join(
                f"{macro._replace(column=places[macro.column])}{text}"
                for macro, text in zip(rule.macros, rule.texts[1:], strict=True)
            )
            for rule in self.rules
        ]
        return "\n".join(lines + ["B"] * self.transitions)


@lru_cache(8)
def parse_template(text: str, name: str = "the template") -> Template:
    """Parse and check the text of a template."""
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
    if line[0] not in "Uu" or _TITLE.fullmatch(line):
        raise InputError(f"found {line!r:.60}; expected a line such as U00:%x[0,0], a plain B, or a comment after #")
    for text in texts:
        if "%" in text:
            raise InputError(
                f"{text[text.index('%') :]!r:.40} is not a macro; expected %x[row,column] with a row from -99 to 99, "
                "or lower, shape, prefix1 to prefix9 or suffix1 to suffix9 in place of x"
            )
    return Rule(number, texts, macros)


@lru_cache(8)
def default_template(columns: int) -> str:
    """Return a template for any language: the word in column 0 and its neighbours, and windows over other columns."""
    windows = [[-2], [-1], [0], [1], [2], [-1, 0], [0, 1], [-1, 0, 1]]
    rules = [[Macro(view, 0, 0)] for view in ["x", *(f"{end}fix{size}" for end in ("pre", "suf") for size in "1234")]]
    rules += ([Macro("lower", offset, 0) for offset in window] for window in windows if len(window) < 3)
    rules += [[Macro("lower", -1, 0), Macro("shape", 0, 0)], [Macro("shape", 0, 0), Macro("lower", 1, 0)]]
    for view, column in [("shape", 0), *(("x", column) for column in range(1, columns))]:
        rules += ([Macro(view, offset, column) for offset in window] for window in windows)
    lines = (f"U:{'/'.join(map(_title, rule))}={'/'.join(map(str, rule))}" for rule in rules)
    return "\n".join([*lines, "B"])


def _title(macro: Macro) -> str:
    name = f"column{macro.column}" if macro.column else "word" if macro.view == "x" else macro.view
    return f"{name}[{macro.offset}]"
