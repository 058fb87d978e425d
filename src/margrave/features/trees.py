"""Phrase-structure trees in brackets. A tree is held as a list of spans, so its depth meets no limit of recursion.

NLTK's reader is not used because it names no line in its errors, and is a heavy import for this one job.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import dropwhile
from typing import Any, NamedTuple

from margrave.errors import InputError
from margrave.features.tagged import Sentence

_TOKEN = re.compile(r"[()]|[^()\s]+", re.ASCII)
_SPACE = re.compile(r"\s", re.ASCII)
_CATEGORY = re.compile(r"-.*|.[^-=]*|")
_COMMENTS = ("#", "*x*")
_WRAPPERS = ("", "ROOT", "TOP")
TRACE = "-NONE-"

Bracket = tuple[str, int, int]
"""A label, and the words that it spans as a slice."""

Fail = Callable[[int, str], InputError]


class Tree(NamedTuple):
    """A tree: its tagged words, its brackets from the outside in, and the label of any wrapper around it all."""

    tokens: Sentence
    brackets: list[Bracket]
    wrapper: str | None

    def __str__(self) -> str:
        openings: list[list[str]] = [[] for _ in self.tokens]
        closings = Counter(end for _, _, end in self.brackets)
        for label, start, _ in self.brackets:
            openings[start].append(f"({label} ")
        body = " ".join(
            f"{''.join(opening)}({tag} {word}){')' * closings[end]}"
            for end, (opening, (word, tag)) in enumerate(zip(openings, self.tokens, strict=True), 1)
        )
        return body if self.wrapper is None else f"({self.wrapper} {body})"


class TreeText(str):
    """The text of a tree that keeps the `tree` as well, so that `as_tree` need not parse it again."""

    tree: Tree


def as_text(tree: Tree) -> TreeText:
    """Return a tree in brackets."""
    text = TreeText(tree)
    text.tree = tree
    return text


def as_tree(y: Any) -> Tree:
    """Parse and check the text of one tree, or an object that prints as one, as NLTK's trees do."""
    if isinstance(y, TreeText):
        return y.tree
    trees = [tree for _, tree in read_trees([(1, str(y))], lambda _, message: InputError(message))]
    if len(trees) != 1:
        raise InputError(f"found {y!r:.60}; expected one tree in brackets")
    return trees[0]


def escaped(text: str) -> str:
    """Return a word or a tag with its brackets and spaces replaced, so that it can be written in a tree."""
    return _SPACE.sub("_", text.replace("(", "-LRB-").replace(")", "-RRB-"))


@dataclass
class _Open:
    """A bracket that is not yet closed. `at` is its place among the brackets, and `start` its first word."""

    line: int
    at: int
    start: int
    texts: list[str] = field(default_factory=list)
    has_children: bool = False


def read_trees(lines: Iterable[tuple[int, str]], fail: Fail) -> Iterator[tuple[int, Tree]]:
    """Yield each tree's first line number and the tree, without traces, phrases of only traces, and function tags."""
    opened: list[_Open] = []
    tokens: Sentence = []
    brackets: list[Bracket | None] = []
    for number, line in lines:
        for token in _TOKEN.findall(line) if opened or not line.lstrip().startswith(_COMMENTS) else []:
            if token == "(":
                if opened:
                    _check_parent(opened, number, fail)
                opened.append(_Open(number, len(brackets), len(tokens)))
                brackets.append(None)
            elif not opened:
                found = "a closing bracket too many" if token == ")" else f"{token!r:.40} outside any bracket"
                raise fail(number, f"found {found}; expected trees such as (S (NP (PRP It)) (VP (VBZ works)))")
            elif token != ")":
                if opened[-1].has_children or len(opened[-1].texts) == 2:
                    raise fail(number, f"the word {token!r:.40} has no tag of its own; write (TAG {token:.40})")
                opened[-1].texts.append(token)
            else:
                closed = opened.pop()
                label = _close(closed, tokens, number, fail)
                if label is not None and len(tokens) > closed.start:
                    brackets[closed.at] = label, closed.start, len(tokens)
                if not opened:
                    yield closed.line, _unwrapped(tokens, list(filter(None, brackets)), closed.line, fail)
                    tokens, brackets = [], []
    if opened:
        raise fail(opened[0].line, "the tree that starts here lacks a closing bracket")


def between_trees() -> Callable[[str], bool]:
    """Return a function that is given each line in turn, and returns whether no tree is open before that line."""
    depth = 0

    def is_between(line: str) -> bool:
        nonlocal depth
        before = depth
        if before or not line.lstrip().startswith(_COMMENTS):
            depth += line.count("(") - line.count(")")
        return before <= 0

    return is_between


def _check_parent(opened: list[_Open], number: int, fail: Fail) -> None:
    parent = opened[-1]
    if len(parent.texts) == 2:
        raise fail(number, f"the word {parent.texts[1]!r:.40} has no tag of its own, or lacks a closing bracket")
    if not parent.texts and len(opened) > 1:
        raise fail(
            parent.line, f"a bracket has no label, or the tree from line {opened[0].line} lacks a closing bracket"
        )
    parent.has_children = True


def _close(closed: _Open, tokens: Sentence, number: int, fail: Fail) -> str | None:
    """Return the label of a closed phrase or, for a leaf, add its word to `tokens` (unless it is a trace)."""
    if closed.has_children:
        return _CATEGORY.findall("".join(closed.texts))[0]
    if len(closed.texts) < 2:
        raise fail(number, f"found ({''.join(closed.texts):.40}); expected a tag and a word, or a label and brackets")
    if closed.texts[0] != TRACE:
        tokens.append((closed.texts[1], closed.texts[0]))
    return None


def _unwrapped(tokens: Sentence, brackets: list[Bracket], number: int, fail: Fail) -> Tree:
    if not tokens:
        raise fail(number, "the tree has no word but traces")
    wrapper = brackets[0][0] if brackets and brackets[0][0] in _WRAPPERS else None
    inner = dropwhile(lambda bracket: bracket[0] in _WRAPPERS and bracket[1:] == (0, len(tokens)), brackets)
    return Tree(tokens, list(inner), wrapper)
