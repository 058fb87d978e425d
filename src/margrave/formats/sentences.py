"""Tagged sentences for a grammar to parse: taken from trees, from columns, or from lines of word/TAG."""

import re
from collections.abc import Iterator
from typing import Any

from margrave.errors import NoExamples
from margrave.features.tagged import Sentence
from margrave.features.trees import read_trees
from margrave.formats.conll import Conll, count_columns
from margrave.formats.conllu import FORM, UPOS, XPOS, Conllu, is_conllu
from margrave.formats.text import Text, split_fields
from margrave.formats.tokens import TokenFormat

FORMATS = ("brackets", "conll", "conllu", "tagged")

_LEAF = re.compile(r"\([ \t]*+[^ \t()]++[ \t]++[^ \t()]++[ \t]*+\)")


def recognise_sentences(text: Text) -> str:
    """Return the name of the sentence format that the first lines are in."""
    lines = [line.strip(" \t") for _, line in text.sample]
    fields = [field for line in lines for field in split_fields(line)]
    if 2 * sum("/" in field[1:] for field in fields) > len(fields):
        return "tagged"
    if any(map(_LEAF.search, lines)):
        return "brackets"
    return "conllu" if 2 * sum(map(is_conllu, lines)) > len(lines) else "conll"


def read_sentences(text: Text, format: str, tags: set[str]) -> Iterator[tuple[int, Sentence]]:
    """Return an iterator over the sentences, each after the number of its first line.

    In CoNLL-U a word's tag is its XPOS if that is among `tags`, and otherwise its UPOS.
    """
    if not text.sample:
        raise NoExamples(f"{text.name} has no examples")
    if format == "brackets":
        return ((number, tree.tokens) for number, tree in read_trees(text.lines, text.error))
    if format == "tagged":
        rows = ((number, split_fields(line)) for number, line in text.lines if not line.startswith("# "))
        return ((number, [_word_and_tag(text, number, field) for field in row]) for number, row in rows if row)
    if format == "conllu":
        sentences = _from_columns(text, Conllu([FORM, UPOS, XPOS], [UPOS]))
        return ((number, [(word, own if own in tags else tag) for word, tag, own in x]) for number, x in sentences)
    columns = count_columns(text)
    if columns.width < 2:
        raise text.error(columns.line, "1 column; expected a word and its tag")
    return ((number, [token[:2] for token in x]) for number, x in _from_columns(text, Conll(columns, None, False)))


def _word_and_tag(text: Text, number: int, field: str) -> tuple[str, str]:
    word, _, tag = field.rpartition("/")
    if not (word and tag):
        raise text.error(number, f"found {field!r:.40}; expected word/TAG")
    return word, tag


def _from_columns(text: Text, format: TokenFormat) -> Iterator[tuple[int, list[Any]]]:
    for passage in text.passages(format.separates):
        tagged = format.read(passage, [])
        yield from zip(tagged.first_lines().lines.tolist(), tagged.X, strict=True)
