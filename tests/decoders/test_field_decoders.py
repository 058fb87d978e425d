"""The decoders of pairwise fields, against SciPy's max-flow and against enumeration."""

from itertools import combinations, product

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import maximum_flow

from margrave.decoders.fields import Field, make_arcs
from margrave.decoders.linear_program import solve_integer_program, solve_relaxation
from margrave.decoders.max_flow import best_cut, max_flow
from margrave.decoders.message_passing import pass_messages
from margrave.features.graphs import grid_edges


def random_links(random, nodes, share):
    pairs = [random.permutation(pair) for pair in combinations(range(nodes), 2) if random.random() < share]
    return np.array(pairs, np.int64).reshape(-1, 2)


def random_field(seed, labels):
    """Every third has small integers, which tie; the others are on scales far apart."""
    random = np.random.default_rng(seed)
    nodes = random.integers(1, 10 if labels == 2 else 7)
    links = random_links(random, nodes, random.uniform(0.3, 1))
    unary, tables = 0.5 * random.normal(size=(nodes, labels)), random.normal(size=(len(links), labels, labels))
    change = np.round if seed % 3 == 0 else lambda scores: scores * 10.0 ** (seed % 19 - 9)
    return Field(change(unary), links, change(tables))


def scores(field, labellings):
    ys = np.array(list(labellings))
    pairs = field.tables[np.arange(len(field.links)), ys[:, field.links[:, 0]], ys[:, field.links[:, 1]]]
    return field.unary[np.arange(ys.shape[1]), ys].sum(axis=1) + pairs.sum(axis=1)


def regret(field, labels):
    """How far a labelling is below the best, and a size of the scores for tolerances."""
    every = scores(field, product(range(field.unary.shape[1]), repeat=len(labels)))
    return every.max() - scores(field, [labels])[0], np.abs(every).max() or 1.0


@pytest.mark.parametrize("shape", ["random", "grid"])
def test_max_flow_agrees_with_scipy_on_integer_graphs(shape):
    for seed in range(150):
        random = np.random.default_rng(seed)
        side = int(random.integers(1, 25))
        nodes = side * side if shape == "grid" else side
        links = grid_edges(side, side, seed % 2)[0] if shape == "grid" else random_links(random, nodes, random.random())
        room, surplus = random.integers(6, size=links.size), random.integers(-9, 10, size=nodes)
        surplus *= random.random(nodes) < random.random()
        tails = np.concatenate([links.ravel(), np.full(nodes, nodes), np.arange(nodes)]).astype(np.int32)
        heads = np.concatenate([links[:, ::-1].ravel(), np.arange(nodes), np.full(nodes, nodes + 1)]).astype(np.int32)
        capacities = np.concatenate([room, surplus.clip(0), (-surplus).clip(0)]).astype(np.int32)
        network = sparse.csr_array((capacities, (tails, heads)), shape=(nodes + 2, nodes + 2))
        expected = maximum_flow(network, nodes, nodes + 1).flow_value

        left = surplus.astype(float)
        sides = np.append(max_flow(make_arcs(nodes, links), room.astype(float), left), [1, 0])
        assert surplus.clip(0).sum() - left.clip(0).sum() == expected
        assert capacities[sides[tails] > sides[heads]].sum() == expected


def test_a_graph_cut_finds_the_best_labelling():
    for seed in range(200):
        field = random_field(seed, 2)
        repelling = np.einsum("eab,ab->e", field.tables, [[1, -1], [-1, 1]]) < 0
        field.tables[repelling] *= -1
        missed, size = regret(field, best_cut(field, make_arcs(len(field.unary), field.links)))
        assert missed <= 1e-12 * size


@pytest.mark.parametrize("decoder", [pass_messages, solve_relaxation, solve_integer_program])
def test_the_shortfall_bounds_what_a_decoder_misses(decoder):
    results = []
    for seed in range(120):
        field = random_field(seed, 2 + seed % 2)
        labels, shortfall = decoder(field, make_arcs(len(field.unary), field.links))
        missed, size = regret(field, labels)
        results.append((missed / size, shortfall / size))
    missed, shortfalls = np.array(results).T
    assert np.all(missed <= shortfalls + 1e-9)
    assert np.mean(missed < 1e-9) > 0.9
    assert (shortfalls.max() < 1e-9) == (decoder is solve_integer_program)


def test_the_relaxation_of_a_frustrated_triangle_is_a_half_for_every_label():
    """Two of three edges can join different labels, but the relaxation has all three do so."""
    field = Field(np.zeros((3, 2)), np.array([[0, 1], [1, 2], [0, 2]]), np.tile(1 - np.eye(2), (3, 1, 1)))
    labels, shortfall = solve_relaxation(field, make_arcs(3, field.links))
    assert (scores(field, [labels])[0], shortfall) == pytest.approx((2, 1))


def test_one_huge_score_does_not_hide_the_others_from_the_integer_program():
    for seed in range(0, 120, 3):
        field = random_field(seed, 3)
        field.unary[0, 0] = 1e12
        assert regret(field, solve_integer_program(field, make_arcs(len(field.unary), field.links))[0])[0] == 0
