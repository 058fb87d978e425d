"""Alignments and trees that are small enough to enumerate, and large enough for a search to have work to do."""

from functools import cache

import numpy as np

from margrave.structures import Alignment, Dependency, Grammar

import pieced_cases
from reference import Enumerated, dense

AMBIGUOUS = ["(A (A (t x) (t y)) (t x))", "(A (t y) (B (A (t x) (t x))))", "(A (A (t x) (t x)) (A (t y) (t y)))"]


def alignments(random):
    X = [tuple("".join(random.choice(list("abc"), size)) for size in sizes) for sizes in [(6, 6), (7, 4)]]
    return Alignment(context=1), X, [pieced_cases.alignments(x) for x in X]


def parses(random, **params):
    X = [[(word, "t") for word in random.choice(list("xy"), size)] for size in (6, 6, 5)]
    return Grammar(**params), X, [pieced_cases.parses(x, AMBIGUOUS, 0) for x in X]


def dependencies(random, projective):
    X = [[(word, word.upper()) for word in random.choice(list("abc"), size)] for size in (5, 5)]
    outputs = [list(pieced_cases.dependency_trees(x, "x", projective)) for x in X]
    return Dependency(projective=projective, hash_bits=6), X, outputs


MAKERS = {
    "alignment": alignments,
    "grammar": parses,
    "grammar-f1": lambda random: parses(random, loss_type="f1"),
    "projective": lambda random: dependencies(random, True),
    "crossing": lambda random: dependencies(random, False),
}


@cache
def enumerated(name):
    """Random true outputs, a fitted structure, and every cut. Ψ and Δ are checked in the shared suite."""
    random = np.random.default_rng(0)
    problem, X, outputs = MAKERS[name](random)
    # Most alignments are nearly all gaps, and so leave few values of the loss to search.
    Y = [min((each[at] for at in random.integers(len(each), size=200)), key=lambda y: len(y[0])) for each in outputs]
    extra = AMBIGUOUS * isinstance(problem, Grammar)
    fitted = problem.fitted(*problem.pairs(X + extra, Y + extra), None)
    listed = iter(outputs)
    table = Enumerated.of(lambda x, y: dense(fitted.joint_feature(x, y)), fitted.loss, lambda x: next(listed), X, Y)
    return fitted, X, Y, table


def trial_weights(table, count=300):
    """Of many sizes, and partly in favour of the true outputs."""
    random, towards = np.random.default_rng(1), sum(difference.mean(axis=0) for difference in table.differences)
    for _ in range(count):
        yield 10 ** random.uniform(-2.5, 0) * (random.normal(size=table.size) + random.uniform(0, 2) * towards)
