"""The decoders that rule labels out by bounds, against plain NumPy and enumeration."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from margrave.decoders.shortlists import make_shortlists, shortlisted_path
from margrave.decoders.topology import make_topology, tree_topology
from margrave.decoders.viterbi import best_path, make_transitions, path_score
from margrave.oracles.counted_sets import SetLoss, best_sets
from margrave.oracles.rescaling import MARGIN, SLACK

from relational_cases import set_loss


def lattice(seed):
    """Whole numbers make ties, and −∞ forbids labels and transitions. With small transitions, bounds rule out most."""
    random = np.random.default_rng(seed)
    length, labels = random.integers(1, 7), random.integers(48, 70)
    scores, steps = random.normal(size=(length, labels)), random.normal(size=(labels, labels))
    steps = steps * random.choice([0, 0.02, 0.2, 2]) + random.choice([-1, 0, 0, 1])
    if random.random() < 0.3:
        scores, steps = np.round(2 * scores), np.round(2 * steps)
    for table in (scores, steps):
        table[random.random(table.shape) < random.choice([0, 0, 0, 0.002, 0.3, 0.97])] = -np.inf
    ahead = np.zeros_like(scores)
    for position in range(length - 1, 0, -1):
        ahead[position - 1] = (steps + (scores[position] + ahead[position])).max(axis=1)
    return scores, make_transitions(steps), ahead


def test_pruned_viterbi_gives_the_table_of_plain_viterbi_to_the_last_bit():
    for scores, transitions, expected in map(lattice, range(600)):
        ahead, path = np.empty_like(scores), np.empty(len(scores), np.int64)
        score = best_path(scores, transitions, ahead, path)
        np.testing.assert_array_equal(ahead, expected)
        assert score == (scores[0] + expected[0]).max() == pytest.approx(path_score(scores, transitions, path))
        for position in range(1, len(path)):
            assert path[position] == np.argmax(transitions.out_of[path[position - 1]] + (scores + ahead)[position])


def test_shortlists_give_a_best_path_or_give_up():
    solved = 0
    for scores, transitions, ahead in map(lattice, range(1500)):
        path, lists = np.empty(len(scores), np.int64), make_shortlists(*scores.shape)
        score = shortlisted_path(scores, transitions, transitions.ranges, lists, np.empty_like(scores), path)
        if not np.isnan(score):
            solved += 1
            assert score == pytest.approx((scores[0] + ahead[0]).max())
            assert score == pytest.approx(path_score(scores, transitions, path))
    assert 300 < solved < 1500


@given(st.integers(0, 10**6), st.sampled_from([SetLoss(), SetLoss(miss_cost=4.5), SetLoss(False, 0.2), SetLoss(True)]))
@pytest.mark.parametrize("aim", [MARGIN, SLACK])
def test_the_best_label_set_matches_enumeration(aim, seed, loss):
    random = np.random.default_rng(seed)
    is_true = random.random(7) < random.choice([0, 0.2, 0.6, 1])
    scores = random.normal(size=7) * random.choice([0, 0.05, 0.4, 3]) + random.choice([0, 0.1, 1]) * (2 * is_true - 1)

    def loss_and_value(mask):
        delta = set_loss(*(set(np.flatnonzero(each)) for each in (is_true, mask)), *loss)
        lead = scores @ mask - scores @ is_true
        return delta, delta * (1 + lead) if aim == SLACK else delta + lead

    (chosen,), (delta,), (value,) = best_sets(scores[None], is_true[None], loss, aim)
    assert (delta, value) == pytest.approx(loss_and_value(chosen))
    assert value == pytest.approx(max(loss_and_value(mask)[1] for mask in product([0, 1], repeat=7)))


@pytest.mark.parametrize("nodes", [2, 3, 9, 40])
def test_a_tree_has_the_links_that_it_has_as_a_graph(nodes):
    random = np.random.default_rng(nodes)
    names = random.permutation(nodes)
    edges = np.sort([names[[random.integers(child), child]] for child in range(1, nodes)], axis=1)
    for found, expected in zip(tree_topology(nodes, edges), make_topology(np.array([0, nodes]), edges), strict=True):
        assert np.array_equal(found, expected)
