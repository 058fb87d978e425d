"""Small problems on the contract for parts, each beside its Ψ, Δ and outputs written out plainly."""

from functools import cache
from itertools import combinations, pairwise

import numpy as np
from scipy import sparse

from margrave import Hypergraph, Parts, PartsProblem

TYPES = ["name", "verb"]
LONGEST = 2
FALSE_COSTS, MISS_COSTS = np.array([1.0, 0.3]), np.array([np.sqrt(2), 0.0])
"""For each type of segment. They are on no grid, and one of them is zero."""

SENTENCES = ["abab", "b", "bba", "aaab", "ba"]
SEGMENTS = [
    [(0, 2, "name"), (2, 3, "verb"), (3, 4, "name")],
    [(0, 1, "verb")],
    [(0, 1, "verb"), (1, 3, "name")],
    [(0, 1, "name"), (1, 2, "name"), (2, 4, "verb")],
    [(0, 2, "name")],
]


def spans(x):
    return [(start, end) for start in range(len(x)) for end in range(start + 1, min(start + LONGEST, len(x)) + 1)]


def span_strings(x, start, end):
    return [f"first={x[start]}", f"length={end - start}"]


class Segmenting(PartsProblem):
    """Cuts a string into typed segments. Features are strings, and steps between types have no cost and may repeat."""

    def parts(self, x):
        features = [span_strings(x, *span) for span in spans(x)]
        return {
            "segment": Parts(features, TYPES, cost=FALSE_COSTS, miss_cost=MISS_COSTS, intercept=True),
            "step": Parts(labels=(TYPES, TYPES), cost=0),
        }

    def to_parts(self, x, y):
        kinds = [TYPES.index(kind) for *_, kind in y]
        rows = [spans(x).index((start, end)) for start, end, _ in y]
        return {"segment": (rows, kinds), "step": list(pairwise(kinds))}

    def from_parts(self, x, parts):
        return [(*spans(x)[row], TYPES[kind]) for row, kind in zip(*parts["segment"], strict=True)]


class SegmentsByDecoder(Segmenting):
    def decode(self, x, scores):
        best = {(0, None): (0.0, [])}
        for row, (start, end) in sorted(enumerate(spans(x)), key=lambda each: each[1][1]):
            for (at, before), (total, y) in list(best.items()):
                for kind, name in enumerate(TYPES if at == start else []):
                    score = total + scores["segment"][row, kind] + (scores["step"][before, kind] if y else 0.0)
                    if (end, kind) not in best or score > best[end, kind][0]:
                        best[end, kind] = score, [*y, (start, end, name)]
        return self.to_parts(x, max(best[len(x), kind] for kind in range(len(TYPES)))[1])


class SegmentsByHypergraph(Segmenting):
    def hypergraph(self, x):
        def edges_into(node):
            if node == "whole":
                yield from (([(len(x), kind)], {}) for kind in range(len(TYPES)))
                return
            end, kind = node
            for start in range(max(end - LONGEST, 0), end):
                own = {"segment": (spans(x).index((start, end)), kind)}
                befores = [([(start, before)], own | {"step": (before, kind)}) for before in range(len(TYPES))]
                yield from befores if start else [([], own)]

        return Hypergraph.from_recursion("whole", edges_into)


def segmentations(x, start=0):
    if start == len(x):
        return [[]]
    ends = range(start + 1, min(start + LONGEST, len(x)) + 1)
    return [[(start, end, kind), *rest] for end in ends for kind in TYPES for rest in segmentations(x, end)]


def segment_features(x, y):
    names = ["first=a", "length=1", "length=2", "first=b"]  # In the order of their first mention.
    segments, steps = np.zeros((len(names) + 1, 2)), np.zeros((2, 2))
    for start, end, kind in y:
        segments[[*map(names.index, span_strings(x, start, end)), -1], TYPES.index(kind)] += 1
    for before, after in pairwise(y):
        steps[TYPES.index(before[2]), TYPES.index(after[2])] += 1
    return np.vstack([segments, steps])


def segment_loss(y_true, y):
    missed, false = ([TYPES.index(kind) for *_, kind in set(a) - set(b)] for a, b in [(y_true, y), (y, y_true)])
    return MISS_COSTS[missed].sum() + FALSE_COSTS[false].sum()


class Choosing(PartsProblem):
    """Picks at most two rows of a sparse matrix, so one output may hold another. A later row costs more."""

    def parts(self, x):
        return {"row": Parts(x, cost=1 + np.arange(x.shape[0]))}

    def to_parts(self, x, y):
        return {"row": y}

    def from_parts(self, x, parts):
        return set(parts["row"].tolist())

    def decode(self, x, scores):
        return {"row": [row for row in np.argsort(-scores["row"])[:2] if scores["row"][row] > 0]}


def choosing_data():
    random, Y = np.random.default_rng(8), [{0, 3}, set(), {1}, {2, 4}, set()]
    X = [random.normal(size=(rows, 3)) * (random.random((rows, 3)) < 0.8) for rows in (4, 2, 3, 5, 0)]
    for x, y in zip(X, Y, strict=True):
        x[list(y), 0] -= 1
    return list(map(sparse.csr_array, X)), Y


def choices(x):
    return [set(rows) for count in range(3) for rows in combinations(range(x.shape[0]), count)]


def choice_features(x, y):
    return x.toarray()[list(y)].sum(axis=0)


def choice_loss(y_true, y):
    return sum(1 + row for row in y_true ^ y)


class Bracketing(PartsProblem):
    """Builds a binary tree, and keeps any of its spans. x is dense, as (first word, last word, features)."""

    def parts(self, x):
        return {"span": Parts(x)}

    def to_parts(self, x, y):
        return {"span": sorted(y)}

    def from_parts(self, x, parts):
        return set(zip(*(axis.tolist() for axis in parts["span"]), strict=True))

    def hypergraph(self, x):
        return _charts(len(x))


class BracketingByF1(Bracketing):
    def count_loss(self, missed, false, true):
        return (missed + false) / (2 * true - missed + false)


@cache
def _charts(words):
    """A set of spans lies in many trees, so it has many derivations."""
    graph = Hypergraph()
    cells = graph.add_nodes(words, words)
    graph.add_edges(cells.diagonal())
    for first, last in combinations(range(words), 2):
        split = np.arange(first, last)
        graph.add_edges(cells[first, last], cells[first, split], cells[split + 1, last])
        graph.add_edges(cells[first, last], cells[first, split], cells[split + 1, last], span=(first, last))
    graph.add_edges(graph.root, cells[0, -1])
    return graph


def bracketing_data(sizes=(4, 1, 3, 5, 4)):
    random = np.random.default_rng(9)
    X = [random.normal(scale=0.7, size=(words, words, 3)) for words in sizes]
    Y = [bracketings(x)[random.integers(len(bracketings(x)))] for x in X]
    for x, y in zip(X, Y, strict=True):
        for span in y:
            x[span] += [-1, 0, 0.5]
    return X, Y


def bracketings(x):
    every = list(combinations(range(len(x)), 2))
    sets = (set(chosen) for count in range(len(x)) for chosen in combinations(every, count))
    return [y for y in sets if not any(a < c <= b < d for a, b in y for c, d in y)]


def bracket_features(x, y):
    return sum((x[span] for span in y), np.zeros(3))


def bracket_loss(y_true, y, f1=False):
    return len(y_true ^ y) / (max(len(y_true) + len(y), 1) if f1 else 1)
