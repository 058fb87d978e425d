"""Short ways to the library's side of a problem, for tests that look behind the estimator."""

from contextlib import ExitStack
from unittest.mock import patch

import numpy as np

from margrave import sparse_weights
from margrave.examples import Examples
from margrave.oracles import branch_and_bound, charts, paths, trees
from margrave.rows import sum_references
from margrave.solvers import sparse_places
from margrave.structures.registry import as_structure
from margrave.vectors import as_vector
from margrave.weights import layout


def fitted_to(problem, X, Y, previous=None):
    """Return a copy of the problem that knows the labels and features of the data, without training."""
    structure, before = as_structure(problem), previous and as_structure(previous)
    return structure.fitted(structure.statistics(structure.check(Examples(X, Y)), before), before).problem


def oracle_of(fitted, X, Y, rescaling):
    structure = as_structure(fitted)
    return structure.oracle(structure.check(Examples(X, Y)), rescaling)


def joint_features(fitted, x, outputs):
    """Return Ψ of many outputs as a matrix. The input is encoded in one batch, which is far quicker than one by one."""
    structure = as_structure(fitted)
    search = structure.search(*structure.check(Examples([x] * len(outputs), outputs))[:2])
    starts, references, coefficients = search.terms(np.arange(len(outputs)), search.truth)
    features = np.zeros((len(outputs), structure.layout.size))
    for row, start, end in zip(features, starts, starts[1:], strict=False):
        row[:] = sum_references(search.rows, references[start:end], coefficients[start:end], len(row)).toarray()
    return features


def carried_over(svm, later, size):
    """Return the weights of an estimator in the layout of a later problem."""
    return as_structure(later).carry_over(as_structure(svm.problem_), as_vector(svm.coef_), size).dense()


def cramped(problem):
    """Give every search next to no budget, so that a small example is cut short as a large one would be."""
    stack, edges_of_one_output = ExitStack(), {"Alignment": 14, "Grammar": 23, "Spans": 17}.get(type(problem).__name__)
    small_workspace, small_graph = paths.make_workspace, charts.make_pruned_graph
    for module, name, value in [
        (paths, "make_workspace", lambda length, labels, _: small_workspace(length, labels, 4)),
        (charts, "MAX_EDGES", 0),
        (charts, "make_pruned_graph", lambda edges, counts: small_graph(edges_of_one_output or edges, counts)),
        (trees, "MAX_DECODES", 1),
        (branch_and_bound, "WORK", 0),
    ]:
        stack.enter_context(patch.object(module, name, value))
    return stack


def stored_sparsely(spelled_share=np.inf):
    """Store even a tiny problem's weights sparsely, and tidy them after every batch and pass, as for a large one.

    With a finite `spelled_share`, the commoner features have their weights spelled out in training.
    """
    stack = ExitStack()
    for module, values in [
        (layout, {"_FEWEST_SPARSE_WEIGHTS": 0, "_FEWEST_SPARSE_COLUMNS": 0}),
        (sparse_weights, {"_FEWEST_COLUMNS": 0, "_SPARSE_SHARE": np.inf, "SPELLED_SHARE": 0.7}),
        (sparse_places, {"_SMALL_BLOCK": 0, "_FEW_ENTRIES": 0, "_FEW_PLACES": 0, "SPELLED_SHARE": spelled_share}),
    ]:
        stack.enter_context(patch.multiple(module, **values))
    return stack
