"""From trees to the binary rules and stacks that `decoders.cky` takes, and back.

A phrase of several children is split from the left: its first child, and a *rest* that remembers the last few
children before it. Each tree has one derivation, and each derivation is that of one tree.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from margrave.decoders.cky import Groups, Rules
from margrave.features.trees import Bracket
from margrave.runtime.arrays import Ints
from margrave.runtime.records import NONE

Symbol = tuple[str, ...]
"""A symbol of the grammar: ("tag", tag), ("phrase", label) or ("rest", label, *earlier children)."""

Binary = tuple[Symbol, Symbol, Symbol]
"""A binary rule: a parent and its two children."""

Stack = tuple[Symbol, Symbol, tuple[str, ...]]
"""The brackets around one span: the top symbol, the bottom symbol, and the brackets' labels from the outside in."""

ROOT: Symbol = ("phrase", "")


class Use(NamedTuple):
    """A binary rule or, where `split` is 0, a stack, over a span."""

    start: int
    split: int
    end: int
    rule: Any


@dataclass
class _Span:
    """The words of a phrase or a tag, with every bracket around exactly those, and its children."""

    start: int
    end: int
    labels: list[str]
    children: list[Self] = field(default_factory=list)


def derivation(tags: list[str], brackets: list[Bracket], siblings: int) -> Iterator[Use]:
    """Yield each use of a binary rule or of a stack in a tree."""

    def symbols(span: _Span) -> tuple[Symbol, Symbol]:
        phrases: list[Symbol] = [("phrase", label) for label in span.labels]
        path = [*phrases, ("tag", tags[span.start])] if span.end - span.start == 1 else phrases
        return path[0], path[-1]

    for span in _spans(len(tags), brackets):
        top, parent = symbols(span)
        yield Use(span.start, 0, span.end, (top, parent, tuple(filter(None, span.labels))))
        tops = [symbols(child)[0] for child in span.children]
        for index, child in enumerate(span.children[:-1]):
            right = tops[-1]
            if index < len(tops) - 2:
                right = ("rest", parent[1], *(top[1] for top in tops[max(index + 1 - siblings, 0) : index + 1]))
                yield Use(child.end, 0, span.end, (right, right, ()))
            yield Use(child.start, child.end, span.end, (parent, tops[index], right))
            parent = right


def _spans(words: int, brackets: list[Bracket]) -> list[_Span]:
    """Return the spans of a tree, parents before children. The first is the root's, whose label is empty."""
    spans = [_Span(0, words, [""])]
    path = spans[:]
    leaves = [(None, word, word + 1) for word in range(words)]
    for label, start, end in sorted([*brackets, *leaves], key=lambda bracket: (bracket[1], -bracket[2])):
        while path[-1].end < end:
            path.pop()
        if (path[-1].start, path[-1].end) != (start, end):
            spans.append(_Span(start, end, []))
            path[-1].children.append(spans[-1])
            path.append(spans[-1])
        if label is not None:
            path[-1].labels.append(label)
    return spans


class RuleSet:
    """A grammar, numbered for the decoder."""

    def __init__(self, binary: list[Binary], stacks: list[Stack]) -> None:
        self.binary, self.stacks = binary, stacks
        self.numbers: dict[Any, int] = {rule: number for number, rule in enumerate([*binary, *stacks])}
        used = [ROOT, *(symbol for rule in binary for symbol in rule), *(end for stack in stacks for end in stack[:2])]
        self.symbols = {symbol: number for number, symbol in enumerate(dict.fromkeys(used))}
        self.labels = sorted({label for stack in stacks for label in stack[2]})
        self.columns = list(dict.fromkeys([*self.labels, *(_column(parent) for parent, _, _ in binary)]))
        self.height = max(len(stack[2]) for stack in stacks)

        columns = {column: number for number, column in enumerate(self.columns)}
        rules = np.array([[*map(self.symbols.get, rule), columns[_column(rule[0])]] for rule in binary], np.int64)
        rules, ends = rules.reshape(-1, 4), np.array([[self.symbols[end] for end in stack[:2]] for stack in stacks])
        scored = [stack[2] or [_column(stack[1])] * (stack[1][0] == "rest") for stack in stacks]
        members = np.array([columns[column] for each in scored for column in each], np.int64)
        is_tag = np.array([symbol[0] == "tag" for symbol in self.symbols])
        left_tag, right_tag = is_tag[rules[:, 1]], is_tag[rules[:, 2]]
        self.arrays = Rules(
            rules,
            ends,
            Groups(np.cumsum([0, *map(len, scored)]), members),
            len(self.labels),
            self._grouped(rules[:, 0]),
            self._grouped(ends[:, 0]),
            self._grouped(ends[:, 1]),
            self._grouped(np.where(left_tag, rules[:, 1], NONE)),
            self._grouped(np.where(right_tag & ~left_tag, rules[:, 2], NONE)),
            *_wide_rules(rules, np.flatnonzero(~left_tag & ~right_tag)),
            *_wide_stacks(ends, np.flatnonzero(~is_tag[ends[:, 1]]), scored, columns),
        )

    @classmethod
    def restore(cls, binary: Any, stacks: Any) -> Self:
        """Rebuild a grammar from a model file. Raise ValueError unless the arguments are valid rules and stacks."""
        symbols = [*(symbol for rule in binary for symbol in rule), *(end for stack in stacks for end in stack[:2])]
        texts = [*symbols, *(labels for _, _, labels in stacks)]
        if not all(type(each) is tuple and {*map(type, each)} <= {str} for each in texts):
            raise ValueError("a rule is not made of text")
        if not all(kind == "rest" or (kind in ("tag", "phrase") and not more) for kind, _, *more in symbols):
            raise ValueError("there is no such symbol")
        return cls([(parent, left, right) for parent, left, right in binary], stacks)

    def names(self) -> list[str]:
        """Return each binary rule and then each stack as text, with the symbol that is rewritten left of the arrow."""
        binary = [f"{_name(parent)} -> {_name(left)} {_name(right)}" for parent, left, right in self.binary]
        return binary + [
            f"{_name(top)} => {' '.join([*labels, *[_name(bottom)] * (bottom[0] != 'phrase' or not labels)])}"
            for top, bottom, labels in self.stacks
        ]

    def _grouped(self, keys: Any) -> Groups:
        """Group some rules or stacks by a symbol of each. Those whose key is NONE are in no group."""
        order = np.argsort(keys, kind="stable")
        return Groups(np.searchsorted(keys[order], np.arange(len(self.symbols) + 1)), order)


def _wide_rules(rules: Ints, wide: Ints) -> tuple[Any, Any]:
    """Return `Rules.wide` and `Rules.pairs`, given the numbers of the rules that have no tag for a child."""
    wide = wide[np.argsort(rules[wide, 1], kind="stable")]  # Neighbours with one pair would wait for each other.
    by_right, pair_of = np.unique(rules[wide][:, [2, 0, 3]], axis=0, return_inverse=True)
    table = np.column_stack([wide, rules[wide, 1], pair_of.ravel()])
    return table.astype(np.uint32, order="C"), by_right[:, [1, 0, 2]].astype(np.uint32, order="C")


def _wide_stacks(ends: Ints, wide: Ints, scored: list[Any], columns: dict[str, int]) -> tuple[Any, Any]:
    """Return `Rules.plain_stacks` and `Rules.repeating_stacks`, given the stacks whose bottom is no tag."""
    is_plain = np.array([len(set(scored[stack])) == len(scored[stack]) for stack in wide], bool)
    height = max((len(scored[stack]) for stack in wide[is_plain]), default=0)
    table = np.full((is_plain.sum(), 3 + height), len(columns), np.uint32)
    for row, stack in zip(table, wide[is_plain], strict=True):
        row[: 3 + len(scored[stack])] = stack, *ends[stack], *map(columns.get, scored[stack])
    return table, wide[~is_plain]


def _column(symbol: Symbol) -> str:
    """Return the name of a symbol's column of weights. "rest of X" cannot clash with a label, as none has a space."""
    return symbol[1] if symbol[0] == "phrase" and symbol[1] else f"rest of {symbol[1] or 'the root'}"


def _name(symbol: Symbol) -> str:
    if symbol[0] == "tag":
        return symbol[1]
    kind, label, *before = symbol
    return (label or "(root)") + f"({','.join(before)}…)" * (kind == "rest")
