"""A semi-Markov chunker, which scores whole chunks. Its loss counts the chunks that are missed or false.

An input is a list of (word, tag), and an output a list of (start, end, type). A word outside a chunk has the type O.
"""

import gzip
from functools import cache
from itertools import pairwise

import numpy as np

from margrave import Hypergraph, Parts, PartsProblem

TYPES = ["O", "NP", "VP", "PP", "ADVP", "SBAR", "ADJP", "PRT", "CONJP", "INTJ", "LST", "UCP"]
LONGEST, (FIRST, LATER, LAST) = 15, range(3)


class Segments(PartsProblem):
    def parts(self, x):
        words, tags = (["", "", *column, "", ""] for column in zip(*x, strict=True))
        tokens = (window(words[at : at + 5], tags[at : at + 5]) for at in range(len(x)))
        spans = ([f"length={b - a}", f"ends={tags[a + 2]} {tags[b + 1]}"] for a, b in numbered_spans(len(x)))
        return {
            "span": Parts(spans, TYPES, cost=[kind != "O" for kind in TYPES]),
            "token": Parts(tokens, (["first", "later", "last"], TYPES), cost=0),
            "step": Parts(labels=(TYPES, TYPES), cost=0),
        }

    def to_parts(self, x, y):
        spans, kinds, tokens = numbered_spans(len(x)), [TYPES.index(kind) for *_, kind in y], []
        for (start, end, _), kind in zip(y, kinds, strict=True):
            tokens += [(at, LATER if at > start else FIRST, kind) for at in range(start, end)] + [(end - 1, LAST, kind)]
        return {"span": ([spans[chunk[:2]] for chunk in y], kinds), "token": tokens, "step": (kinds[:-1], kinds[1:])}

    def from_parts(self, x, parts):
        spans = list(numbered_spans(len(x)))
        return [(*spans[span], TYPES[kind]) for span, kind in zip(*parts["span"], strict=True)]

    def hypergraph(self, x):
        return segmentations(len(x))


def window(words, tags):
    word, words = words[2], [word.lower() for word in words]
    features = [f"w{at}={' '.join(words[at : at + size])}" for size in (1, 2) for at in range(size - 1, 7 - 2 * size)]
    features += [f"t{at}={' '.join(tags[at : at + size])}" for size in (1, 2, 3) for at in range(6 - size)]
    features += [f"w{a}t{b}={words[a]} {tags[b]}" for a, b in [(2, 1), (2, 2), (2, 3), (1, 2), (3, 2)]]
    return [*features, f"suffix={word[-3:]}", f"capital={word[:1].isupper()}"]


@cache
def numbered_spans(length):
    spans = [(start, end) for start in range(length) for end in range(start + 1, min(start + LONGEST, length) + 1)]
    return {span: number for number, span in enumerate(spans)}


@cache
def segmentations(length):
    """A chunk is opened on its first word, grows by a word at a time unless its type is O, and is closed."""
    graph, kind, (start, end) = Hypergraph(), np.arange(len(TYPES)), np.array([*numbered_spans(length)]).T[..., None]
    opened, closed = graph.add_nodes(len(start), len(TYPES)), graph.add_nodes(length, len(TYPES))
    short, long = np.flatnonzero(end == start + 1), np.flatnonzero(end > start + 1)
    at, span, before = np.arange(1, length)[:, None, None], np.arange(len(start))[:, None], kind[:, None]
    graph.add_edges(opened[0], token=(0, FIRST, kind))
    graph.add_edges(opened[short[at], kind], closed[at - 1, before], token=(at, FIRST, kind), step=(before, kind))
    graph.add_edges(opened[long, 1:], opened[long - 1, 1:], token=(end[long] - 1, LATER, kind[1:]))
    graph.add_edges(closed[end - 1, kind], opened, span=(span, kind), token=(end - 1, LAST, kind))
    graph.add_edges(graph.root, closed[-1])
    return graph


def read(path):
    with (gzip.open if path.endswith(".gz") else open)(path, "rt", encoding="utf-8") as file:
        sentences = [[line.split() for line in block.splitlines()] for block in file.read().strip().split("\n\n")]
    return [[row[:2] for row in rows] for rows in sentences], [chunks([row[-1] for row in rows]) for rows in sentences]


def chunks(labels):
    cuts = [at for at, label in enumerate([*labels, "O"]) if not label.startswith("I-")]
    return [(start, end, labels[start].removeprefix("B-")) for start, end in pairwise(cuts)]
