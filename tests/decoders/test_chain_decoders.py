from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from margrave.decoders.viterbi import best_path, make_transitions
from margrave.oracles.lambda_search import describe_losses, loss_grid
from margrave.oracles.paths import Sequence, make_workspace, margin_path, slack_path


@st.composite
def sequences(draw, lengths=(1, 5), labels=(1, 5)):
    """Integer scores make ties; costs are Hamming's, on a grid, or arbitrary."""
    length, count = draw(st.integers(*lengths)), draw(st.integers(*labels))
    random = np.random.default_rng(draw(st.integers(0, 10**6)))
    scale, whole = draw(st.sampled_from([0, 0.05, 0.3, 1, 5])), draw(st.booleans())
    scores, transitions = (
        scale * (random.integers(-1, 2, shape) * 1.0 if whole else random.normal(size=shape))
        for shape in ((length, count), (count, count))
    )
    gold = random.integers(count, size=length)
    scores[np.arange(length), gold] += draw(st.sampled_from([0, 0.5, 2]))
    costs = [1.0, random.integers(1, 4, (count, count)), random.uniform(0.1, 3, (count, count))][
        draw(st.integers(0, 2))
    ]
    return Sequence(scores, make_transitions(transitions), costs * (1 - np.eye(count)), gold, gold)


def score_and_loss(sequence, paths):
    paths = np.atleast_2d(paths)
    scores = sequence.scores[np.arange(paths.shape[1]), paths].sum(axis=1)
    scores += sequence.transitions.out_of[paths[:, :-1], paths[:, 1:]].sum(axis=1)
    return scores, sequence.costs[sequence.gold, paths].sum(axis=1)


def every_path(sequence):
    return np.array(list(product(range(len(sequence.costs)), repeat=len(sequence.gold))))


def violation(sequence, paths, slack):
    scores, losses = score_and_loss(sequence, paths)
    lead = scores - score_and_loss(sequence, sequence.gold)[0]
    return (losses * (1 + lead) if slack else losses + lead).max()


def decode_slack(sequence, prefixes=10**5):
    path, costs = np.empty_like(sequence.gold), sequence.costs
    work = make_workspace(*sequence.scores.shape, prefixes)
    describe_losses(work.lambdas, *loss_grid(costs), np.inf)
    return slack_path(sequence, work, path), path


@given(sequences())
def test_viterbi_matches_enumeration(sequence):
    path = np.empty_like(sequence.gold)
    score = best_path(sequence.scores, sequence.transitions, np.empty_like(sequence.scores), path)
    assert score == pytest.approx(score_and_loss(sequence, every_path(sequence))[0].max())
    assert score == pytest.approx(score_and_loss(sequence, path)[0][0])


def test_ties_go_to_the_lowest_label():
    path = np.ones(3, np.int64)
    best_path(np.zeros((3, 4)), make_transitions(np.zeros((4, 4))), np.empty((3, 4)), path)
    assert path.tolist() == [0, 0, 0]


@given(sequences())
def test_margin_decoder_matches_enumeration(sequence):
    path = np.empty_like(sequence.gold)
    value = margin_path(sequence, make_workspace(*sequence.scores.shape, 0), path)
    assert value == pytest.approx(violation(sequence, every_path(sequence), slack=False), abs=1e-9)
    assert value == pytest.approx(violation(sequence, path, slack=False), abs=1e-9)


@given(sequences() | sequences(lengths=(7, 9), labels=(2, 3)))
def test_slack_decoder_matches_enumeration(sequence):
    value, path = decode_slack(sequence)
    assert value == pytest.approx(violation(sequence, every_path(sequence), slack=True), abs=1e-9)
    assert value == pytest.approx(violation(sequence, path, slack=True), abs=1e-9)


@given(sequences(labels=(3, 3)))
def test_slack_decoder_is_exact_when_one_cost_dwarfs_the_others(sequence):
    sequence = sequence._replace(costs=np.array([[0, 1, 1e17], [1, 0, 1], [1, 1, 0]]))
    sequence.scores[:] += np.random.default_rng(0).normal(scale=0.01, size=sequence.scores.shape)
    assert decode_slack(sequence)[0] == pytest.approx(violation(sequence, every_path(sequence), slack=True))


@given(sequences(), st.sampled_from([0, 3]))
def test_slack_decoder_gives_a_true_bound_when_past_its_budget(sequence, prefixes):
    bound, path = decode_slack(sequence, prefixes)
    assert bound >= violation(sequence, every_path(sequence), slack=True) - 1e-9
    assert bound >= violation(sequence, path, slack=True) - 1e-9


@given(sequences(lengths=(40, 80), labels=(2, 6)))
def test_slack_decoder_matches_a_table_over_loss_values_on_long_sequences(sequence):
    length, labels = sequence.scores.shape
    sequence = sequence._replace(costs=1 - np.eye(labels))
    table = np.full((labels, length + 1), -np.inf)
    for position, gold in enumerate(sequence.gold):
        if position == 0:
            table[:, 0] = 0
        else:
            table = (table[:, None, :] + sequence.transitions.out_of[:, :, None]).max(axis=0)
        wrong = np.arange(labels) != gold
        table[wrong] = np.roll(table[wrong], 1, axis=1)
        table += sequence.scores[position][:, None]
    heights = 1 + table.max(axis=0) - score_and_loss(sequence, sequence.gold)[0]
    value, path = decode_slack(sequence)
    assert value == pytest.approx((np.arange(length + 1) * heights).max(), abs=1e-8)
    assert value == pytest.approx(violation(sequence, path, slack=True), abs=1e-8)
