"""A tiny case of every structure. A new structure adds itself here, and gets the shared suite and the solver table.

Each case writes out Ψ, Δ and the outputs on its own, so that the structure is compared with something independent.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import pairwise, product

import numpy as np
from scipy import sparse

from margrave import Constrained, Problem, StructuredSVM
from margrave.structures import (
    Alignment,
    Binary,
    Chain,
    Dependency,
    Grammar,
    Graph,
    IntegerProgram,
    Matching,
    Multiclass,
    Multilabel,
    Ranking,
    Spans,
    Taxonomy,
)
from margrave.structures.ranking.structure import Swaps
from margrave.structures.registry import as_structure

import parsing_cases
import parts_cases
import program_cases
import relational_cases
import span_cases
import toy_problems
from internals import fitted_to
from reference import Enumerated, dense

NAMES = ["ant", "bee", "cat"]
# Not symmetric, and on no grid.
COSTS = np.array([[0, 1, np.pi], [0.3, 0, np.sqrt(2)], [2, 0.7, 0]])


@dataclass
class Case:
    problem: Problem
    X: object
    Y: list
    joint_feature: Callable
    loss: Callable
    outputs: Callable
    signs: object = None
    """Those that the structure itself imposes."""

    @property
    def inputs(self):
        return [self.X[[row]] for row in range(len(self.Y))] if sparse.issparse(self.X) else list(self.X)

    @cached_property
    def enumerated(self):
        return Enumerated.of(self.joint_feature, self.loss, self.outputs, self.inputs, self.Y)

    def fit(self, sample_weight=None, **params):
        return StructuredSVM(self.problem, random_state=0, **params).fit(self.X, self.Y, sample_weight)


def _features(labels, random):
    return (np.eye(3)[labels] + random.normal(scale=0.7, size=(len(labels), 3))) * (
        random.random((len(labels), 3)) < 0.8
    )


def _cost(costs):
    return lambda a, b: float(a != b) if costs is None else costs[NAMES.index(a), NAMES.index(b)]


def _one_hot(name):
    return np.eye(3)[NAMES.index(name)]


def binary(form=np.asarray, intercept=True):
    labels = np.arange(12) % 2
    return Case(
        Binary(intercept=intercept),
        form(_features(labels, np.random.default_rng(1))),
        [NAMES[label] for label in labels],
        lambda x, y: np.append(dense(x), [1] * intercept) * (1 if y == "bee" else -1),
        _cost(None),
        lambda x: NAMES[:2],
    )


def multiclass(form=np.asarray, intercept=True, costs=None):
    labels = np.arange(12) % 3
    return Case(
        Multiclass(intercept=intercept, costs=costs),
        form(_features(labels, np.random.default_rng(2))),
        [NAMES[label] for label in labels],
        lambda x, y: np.outer(np.append(dense(x), [1] * intercept), _one_hot(y)),
        _cost(costs),
        lambda x: NAMES,
    )


def chain(form=np.asarray, intercept=True, costs=None):
    random = np.random.default_rng(3)
    paths = [random.integers(3, size=length) for length in (3, 1, 4, 0, 2, 3)]

    def joint_feature(x, y):
        rows = dense(x).reshape(len(y), 3)
        emissions, transitions = np.zeros((3 + 3 * intercept, 3)), np.zeros((3, 3))
        for position, (row, name) in enumerate(zip(rows, y, strict=True)):
            extra = [1, position == 0, position == len(y) - 1] * intercept
            emissions += np.outer(np.append(row, extra), _one_hot(name))
        for before, after in pairwise(y):
            transitions += np.outer(_one_hot(before), _one_hot(after))
        return np.vstack([emissions, transitions])

    return Case(
        Chain(intercept=intercept, costs=costs),
        [form(_features(path, random)) for path in paths],
        [[NAMES[label] for label in path] for path in paths],
        joint_feature,
        lambda y_true, y: sum(map(_cost(costs), y_true, y)),
        lambda x: map(list, product(NAMES, repeat=x.shape[0])),
    )


def shared_chain():
    """The first two labels share their first component, and the last two one of their second field."""
    plain, tags = chain(sparse.csr_array), dict(zip(NAMES, ["N a=1", "N a=2|b=1", "V b=1"], strict=True))
    names, codes = {tag: name for name, tag in tags.items()}, [[1, 0, 0, 1, 0], [0, 1, 0, 1, 1], [0, 0, 1, 0, 1]]

    def joint_feature(x, y):
        rows = plain.joint_feature(x, [names[tag] for tag in y])
        return np.append(rows[:-3] @ codes, rows[-3:])

    return Case(
        Chain(share_weights=True),
        plain.X,
        [[tags[name] for name in y] for y in plain.Y],
        joint_feature,
        plain.loss,
        lambda x: map(list, product(names, repeat=x.shape[0])),
    )


TAGS = ["B-x", "I-x", "O"]


def constrained_chain():
    """BIO, one forbidden pair, and limits at some positions."""
    plain, rename = chain(costs=COSTS), dict(zip(TAGS, NAMES, strict=True))
    Y = [["B-x", "I-x", "O"], ["O"], ["O", "B-x", "I-x", "B-x"], [], ["O", "O"], ["B-x", "O", "B-x"]]
    allowed = [{1: {"I-x", "O"}}, {0: ["O"]}, {0: ["O"], 3: ["B-x", "I-x"]}, {}, {}, {}]

    def outputs(x):
        for y in product(TAGS, repeat=len(x.tokens)):
            legal = not {("O", "I-x"), ("B-x", "B-x")} & set(pairwise(["O", *y]))
            if legal and all(y[position] in labels for position, labels in x.allowed.items()):
                yield list(y)

    return Case(
        Chain(costs=COSTS, scheme="bio", forbidden=[("B-x", "B-x")]),
        [Constrained(*pair) for pair in zip(plain.X, allowed, strict=True)],
        Y,
        lambda x, y: plain.joint_feature(x.tokens, [rename[tag] for tag in y]),
        lambda *ys: plain.loss(*([rename[tag] for tag in y] for y in ys)),
        outputs,
    )


def template_chain():
    """Words and the words before them, and with no B line, no transitions."""
    X, Y = ["pq", "q", "", "qpp", "pp"], [["ant", "bee"], ["cat"], [], ["bee", "ant", "cat"], ["cat", "ant"]]
    features = ["p", "after _", "q", "after p", "after q"]

    def joint_feature(x, y):
        weights = np.zeros((5, 3))
        for word, before, name in zip(x, ["_", *x], y, strict=False):
            weights[[features.index(word), features.index(f"after {before}")]] += _one_hot(name)
        return weights

    return Case(
        Chain(template="U0:%x[0,0]\nU1:%x[-1,0]", intercept=False),
        [list(words) for words in X],
        Y,
        joint_feature,
        lambda y_true, y: sum(map(_cost(None), y_true, y)),
        lambda x: map(list, product(NAMES, repeat=len(x))),
    )


def taxonomy():
    """Ants have two parents, and bees are both a class and a parent."""
    plain, nodes = multiclass(sparse.csr_array), ["animal", "ant", "bee", "cat", "insect", "pest"]
    edges = [("animal", "insect"), ("insect", "bee"), ("bee", "ant"), ("pest", "ant"), ("animal", "cat")]
    above = {"ant": set(nodes) - {"cat"}, "bee": {"bee", "insect", "animal"}, "cat": {"cat", "animal"}}
    return Case(
        Taxonomy(edges),
        plain.X,
        plain.Y,
        lambda x, y: np.outer(np.append(dense(x), 1), [node in above[y] for node in nodes]),
        lambda a, b: len(above[a] ^ above[b]) / 2,
        plain.outputs,
    )


def alignment(**params):
    Y = [("abca", "a-cb"), ("-ab", "cab"), ("--", "ba"), ("bb-a", "-bcc"), ("c--", "cab"), ("ab", "ab")]
    return Case(
        Alignment(**params),
        [tuple(row.replace("-", "") for row in y) for y in Y],
        Y,
        partial(parsing_cases.alignment_features, alphabet="abc", **params),
        parsing_cases.missed_pairs,
        parsing_cases.alignments,
    )


TREES = [
    "(S (N (d a) (n b)) (V (v c)))",
    "(S (N (N (n b))) (V (v c) (N (n a))))",
    "(S (V (v c) (N (n b)) (N (n b))))",
    "(N (n b) (v c) (n b))",
    "(N (N (n a)) (V (v a)))",
    "(N (n b))",
    "(S (N (n b)) (v c) (N (d a) (n b)))",
]


def _fitted(problem, X, Y):
    """The names of a structure's features, once they are needed."""
    return cache(lambda: fitted_to(problem, X, Y))


def grammar(**params):
    """Unary chains, a label twice over one span, and long rules."""
    X = [[(word, tag) for tag, word in re.findall(r"\((\w) (\w)\)", tree)] for tree in TREES]
    fitted = _fitted(Grammar(**params), X, TREES)
    parses = cache(partial(parsing_cases.parses, trees=TREES, siblings=params.get("siblings", 0)))
    return Case(
        Grammar(**params),
        X,
        TREES,
        lambda x, y: parsing_cases.grammar_features(x, y, fitted()),
        partial(parsing_cases.span_loss, f1=params.get("loss_type") == "f1"),
        lambda x: parses(tuple(x)),
    )


def dependency(projective):
    X = [[(word, word.upper()) for word in words] for words in ("ab", "", "abb", "b", "bab")]
    heads = [[2, 0], [], [2, 0, 2], [0], [3, 1, 0] if projective else [3, 0, 2]]
    Y = [[(head, "xy"[word > 0] if head else "root") for word, head in enumerate(each)] for each in heads]
    problem = Dependency(projective=projective, hash_bits=4)
    fitted = _fitted(problem, X, Y)
    return Case(
        problem,
        X,
        Y,
        lambda x, y: parsing_cases.dependency_features(x, y, fitted()),
        lambda y_true, y: sum(a != b for a, b in zip(y_true, y, strict=True)),
        partial(parsing_cases.dependency_trees, relations="xy", projective=projective),
    )


# Several components, a star, a pair that is joined three times and both ways, and no node at all.
FORESTS = [(4, [(2, 0), (1, 3)]), (4, [(1, 0), (1, 2), (3, 1)]), (3, [(0, 1), (1, 0), (0, 1)]), (0, []), (1, [])]
CYCLES = [(4, [(0, 1), (2, 1), (2, 0), (3, 2), (3, 0)]), (3, [(0, 1), (1, 2)]), (3, [(0, 1), (1, 2), (2, 0), (1, 0)])]


def graph(shapes, labels, edge_features=True, form=np.asarray, **params):
    random, labels = np.random.default_rng(5), NAMES[:labels]
    truths = [np.sort(random.integers(len(labels), size=size)) for size, _ in shapes]
    X = [
        (form(_features(truth, random)), edges, random.random((len(edges), 2)))[: 2 + edge_features]
        for truth, (_, edges) in zip(truths, shapes, strict=True)
    ]
    layout = {"directed": params.get("directed", edge_features), "intercept": params.get("intercept", True)}
    return Case(
        Graph(**params),
        X,
        [[labels[label] for label in truth] for truth in truths],
        partial(relational_cases.graph_features, labels=labels, **layout),
        relational_cases.wrong_nodes,
        lambda x: map(list, product(labels, repeat=x[0].shape[0])),
        np.array([0] * 8 + [1, -1, -1, 1] * 2) if params.get("inference") == "graph-cut" else None,
    )


def multilabel(form=np.asarray, **params):
    labels, X = [*NAMES, "dog"], form(_features(np.arange(8) % 3, np.random.default_rng(6)))
    Y = [{labels[at] for at in each} for each in ([0, 3], [1], [2, 1], [0, 3], [], [2, 1, 0], [0], [1, 2, 3, 0])]
    fitted = _fitted(Multilabel(**params), X, Y)
    return Case(
        Multilabel(**params),
        X,
        Y,
        lambda x, y: relational_cases.set_features(x, y, labels, fitted().pairs_, params.get("intercept", True)),
        partial(relational_cases.set_loss, f1=params.get("loss_type") == "f1", miss_cost=params.get("miss_cost", 1)),
        lambda x: map(set, relational_cases.subsets(labels)),
    )


def ranking(measure):
    """Three grades, two equal items, and a query that ties."""
    Y = [[2, 0, 1, 0], [0, 1], [1, 1, 1], [0, 3, 1], [1, 0, 0, 1], [0]]
    X = [_features(np.minimum(y, 2), np.random.default_rng(seed)) for seed, y in enumerate(Y)]
    X[4][2] = X[4][1]
    grades = {id(x): y for x, y in zip(X, Y, strict=True)}
    as_swapped = partial(relational_cases.as_swapped, measure=measure, k=2)
    return Case(
        Ranking(loss_type=measure, k=2),
        X,
        Y,
        lambda x, y: relational_cases.ranking_features(x, grades[id(x)], as_swapped(grades[id(x)], y).drops, measure),
        lambda y_true, y: as_swapped(y_true, y).loss,
        lambda x: [Swaps(grades[id(x)], *y[:2]) for y in relational_cases.rankings(grades[id(x)], measure, 2)],
    )


def matching():
    random = np.random.default_rng(7)
    shapes, Y = [(3, 3), (2, 4), (3, 1), (0, 2), (2, 2)], [[(0, 1), (1, 0), (2, 2)], [(1, 3)], [(2, 0)], [], []]
    X = [random.normal(scale=0.7, size=(*shape, 3)) for shape in shapes]
    for x, y in zip(X, Y, strict=True):
        for link in y:
            x[link] += [1, -0.5, 0]
    links = relational_cases.matching_features, lambda y_true, y: len(set(y_true) ^ set(y)), relational_cases.matchings
    return Case(Matching(), X, Y, *links)


def program():
    definition = program_cases.program_features, program_cases.wrong_variables, program_cases.solutions
    return Case(IntegerProgram(), *program_cases.program_data(), *definition)


def groups():
    definition = program_cases.grouping_features, program_cases.grouping_loss, program_cases.groupings
    return Case(program_cases.Grouping(), *program_cases.grouping_data(), *definition)


def own(problem):
    plain = toy_problems.Tagging()
    return Case(problem, *toy_problems.tagging_data(), plain.joint_feature, plain.loss, toy_problems.taggings)


def segments(problem):
    definition = parts_cases.segment_features, parts_cases.segment_loss, parts_cases.segmentations
    return Case(problem, parts_cases.SENTENCES, parts_cases.SEGMENTS, *definition)


def choices():
    definition = parts_cases.choice_features, parts_cases.choice_loss, parts_cases.choices
    return Case(parts_cases.Choosing(), *parts_cases.choosing_data(), *definition)


def brackets(f1):
    problem = parts_cases.BracketingByF1() if f1 else parts_cases.Bracketing()
    definition = parts_cases.bracket_features, partial(parts_cases.bracket_loss, f1=f1), parts_cases.bracketings
    return Case(problem, *parts_cases.bracketing_data(), *definition)


def spans(vectors=False, **params):
    """Spans that touch, a text with none, and one with no token. Only the commonest features are kept."""
    X = [list(word) for word in ("abab", "bba", "", "ab", "aab")]
    Y = [[(0, 2, "x"), (2, 3, "y")], [(0, 1, "y"), (2, 3, "x")], [], [], [(0, 3, "x")]]
    X = [(x, np.random.default_rng(len(x)).normal(size=(len(x), 2))) for x in X] if vectors else X
    problem, texts = Spans(min_count=8, **params), ["a b", "a", "b", "a a b"]
    names = cache(lambda: list(as_structure(fitted_to(problem, X, Y)).encoder.names))
    return Case(
        problem,
        X,
        Y,
        lambda x, y: span_cases.span_features(x, y, names(), ["x", "y"], texts),
        partial(span_cases.span_loss, f1=params.pop("loss_type", None) == "f1", **params),
        lambda x: span_cases.span_sets(len(x[0] if vectors else x), "xy"),
    )


BUILT_IN = {
    "binary": binary(),
    "binary-sparse": binary(sparse.csr_matrix, intercept=False),
    "multiclass": multiclass(intercept=False),
    "multiclass-costs-sparse": multiclass(sparse.csc_array, costs=COSTS),
    "chain": chain(intercept=False),
    "chain-costs-sparse": chain(sparse.csr_array, costs=COSTS),
    "chain-constrained": constrained_chain(),
    "chain-template": template_chain(),
    "chain-shared": shared_chain(),
    "spans-costs-vectors": spans(True, miss_cost=np.sqrt(2), false_cost=0.7),
    "spans-f1": spans(loss_type="f1"),
    "taxonomy": taxonomy(),
    "alignment": alignment(intercept=False),
    "alignment-prior-context": alignment(prior={("a", "a"): 2, ("c", "a"): -0.7, ("b", "c"): 0.4}, context=2),
    "grammar": grammar(),
    "grammar-f1-rules": grammar(loss_type="f1", span_features=False, siblings=1),
    "dependency-projective": dependency(True),
    "dependency-crossing": dependency(False),
    "graph-forests": graph(FORESTS, 3),
    "graph-symmetric-sparse": graph(FORESTS, 3, False, sparse.csr_array, intercept=False),
    "graph-cut": graph(CYCLES, 2, inference="graph-cut"),
    "graph-ilp": graph(CYCLES, 3, directed=False, inference="ilp"),
    "multilabel-none-sparse": multilabel(sparse.csr_array, interactions="none", intercept=False),
    "multilabel-none-f1": multilabel(sparse.csr_array, interactions="none", loss_type="f1"),
    "multilabel-misses": multilabel(sparse.csr_array, interactions="tree", miss_cost=2.5),
    "multilabel-tree-f1": multilabel(interactions="tree", loss_type="f1"),
    "multilabel-full": multilabel(interactions="full"),
    "ranking-pairs": ranking("pairs"),
    "ranking-map": ranking("map"),
    "ranking-ndcg": ranking("ndcg"),
    "matching": matching(),
    "integer-program": program(),
}

OWN_PARTS = {
    "parts-decode-strings": segments(parts_cases.SegmentsByDecoder()),
    "parts-decode-sparse": choices(),
    "parts-hypergraph-strings": segments(parts_cases.SegmentsByHypergraph()),
    "parts-hypergraph-dense": brackets(f1=False),
    "parts-hypergraph-f1": brackets(f1=True),
    "parts-constraints-lazy": groups(),
}

CASES = (
    BUILT_IN
    | OWN_PARTS
    | {
        "own-outputs": own(toy_problems.ByOutputs()),
        "own-per-loss": own(toy_problems.PerLoss()),
        "own-slack-argmax": own(toy_problems.OwnSlackSparse()),
    }
)
