"""Examples that are small enough to enumerate, and large enough for a search to have work to do."""

from functools import cache, partial

import numpy as np

from margrave.structures import Alignment, Dependency, Grammar, Spans

import parsing_cases
import parts_cases
import span_cases
from internals import fitted_to, joint_features
from reference import Enumerated

AMBIGUOUS = ["(A (A (t x) (t y)) (t x))", "(A (t y) (B (A (t x) (t x))))", "(A (A (t x) (t x)) (A (t y) (t y)))"]


def alignments(random):
    X = [tuple("".join(random.choice(list("abc"), size)) for size in sizes) for sizes in [(6, 6), (7, 4)]]
    return Alignment(context=1), X, [parsing_cases.alignments(x) for x in X]


def parses(random, **params):
    X = [[(word, "t") for word in random.choice(list("xy"), size)] for size in (6, 6, 5)]
    return Grammar(**params), X, [parsing_cases.parses(x, AMBIGUOUS, 0) for x in X]


def dependencies(random, projective):
    X = [[(word, word.upper()) for word in random.choice(list("abc"), size)] for size in (5, 5)]
    outputs = [list(parsing_cases.dependency_trees(x, "x", projective)) for x in X]
    return Dependency(projective=projective, hash_bits=6), X, outputs


def spans(random, labels, sizes, **params):
    X = [list(random.choice(list("ab"), size)) for size in sizes]
    problem = Spans(word_lists={"list": ["a b", "b", "".join(X[0][:7])]}, labels=list(labels), min_count=4, **params)
    return problem, X, [list(span_cases.span_sets(len(x), labels)) for x in X]


def segments(random, problem):
    X = ["".join(random.choice(list("ab"), size)) for size in (7, 6)]
    return problem, X, list(map(parts_cases.segmentations, X))


def brackets(random, problem):
    X = [random.normal(size=(words, words, 6)) for words in (6, 5)]
    return problem, X, list(map(parts_cases.bracketings, X))


MAKERS = {
    "alignment": alignments,
    "grammar": parses,
    "grammar-f1": lambda random: parses(random, loss_type="f1"),
    "spans": partial(spans, labels="x", sizes=(8, 7)),  # Some spans are longer than those with an edge each.
    "spans-f1": partial(spans, labels="xy", sizes=(6, 5, 6), loss_type="f1"),
    "projective": lambda random: dependencies(random, True),
    "crossing": lambda random: dependencies(random, False),
    "decode": partial(segments, problem=parts_cases.SegmentsByDecoder()),
    "hypergraph": partial(segments, problem=parts_cases.SegmentsByHypergraph()),
    "count-loss": partial(brackets, problem=parts_cases.BracketingByF1()),
}


@cache
def enumerated(name):
    """Random true outputs, a fitted structure, and every cut. Ψ and Δ are checked in the shared suite."""
    random = np.random.default_rng(0)
    problem, X, outputs = MAKERS[name](random)
    # Most alignments are nearly all gaps, and so leave few values of the loss to search.
    length = (lambda y: len(y[0])) if isinstance(problem, Alignment | Dependency | Grammar) else (lambda y: 0)
    Y = [min((each[at] for at in random.integers(len(each), size=200)), key=length) for each in outputs]
    extra = AMBIGUOUS * isinstance(problem, Grammar)
    fitted = fitted_to(problem, X + extra, Y + extra)
    differences, losses = [], []
    for x, y_true, every in zip(X, Y, outputs, strict=True):
        features = joint_features(fitted, x, [y_true, *every])
        differences.append(features[0] - features[1:])
        losses.append(np.array([fitted.loss(y_true, y, x=x) for y in every]))
    return fitted, X, Y, Enumerated(differences, losses)


def trial_weights(table, count=300):
    """Of many sizes, and partly in favour of the true outputs."""
    random, towards = np.random.default_rng(1), sum(difference.mean(axis=0) for difference in table.differences)
    for _ in range(count):
        yield 10 ** random.uniform(-2.5, 0) * (random.normal(size=table.size) + random.uniform(0, 2) * towards)
