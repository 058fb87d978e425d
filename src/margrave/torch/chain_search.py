"""Searching a padded batch of label sequences, from which any places may be taken out."""

from typing import Any, NamedTuple, NoReturn

import numpy as np

from margrave.decoders.viterbi import Transitions, best_path, make_transitions, path_score
from margrave.errors import InputError
from margrave.oracles.paths import Sequence, Workspace, most_violating_path, path_loss, workspace_for
from margrave.oracles.rescaling import SLACK, violation
from margrave.runtime.arrays import MAX_MAGNITUDE, Floats, Ints
from margrave.runtime.compiling import compiled
from margrave.runtime.threads import in_threads
from margrave.torch.arrays import PADDING, Mask, Slopes, checked, no_slopes, warn_cut_short

_EDGE = -1
"""What stands for the label before the first token, and for the one after the last."""

_ROUNDING = 1e-9


class Chains(NamedTuple):
    """The scores of a batch: `emissions` is (batch, length, labels), of which only the places that are `kept` count."""

    emissions: Floats
    kept: Mask
    transitions: Transitions
    first: Floats
    last: Floats


class Truth(NamedTuple):
    """The true label of each place, as (batch, length), and its row of `costs`. See `Sequence`."""

    gold: Ints
    known: Ints
    costs: Floats


class Hinges(NamedTuple):
    """The hinge of each sequence, and its gradient. The places are in the flattened emissions, and then the steps."""

    values: Floats
    slopes: Slopes


class _Buffers(NamedTuple):
    """One sequence without its holes. `places` says where each of its tokens is in the padded batch."""

    scores: Floats
    places: Ints
    gold: Ints
    known: Ints
    path: Ints


def make_chains(emissions: Floats, kept: Mask, steps: Floats) -> Chains:
    """Return a batch. `steps` has the transitions row by row, then the scores of a first label, then of a last."""
    labels, steps = emissions.shape[2], checked(steps, "transitions")
    transitions = make_transitions(steps[: labels * labels].reshape(labels, labels))
    return Chains(emissions, kept, transitions, *steps[labels * labels :].reshape(2, labels))


def best_paths(chains: Chains, agreeing: str = "") -> Ints:
    """Return the best label of each place, or `PADDING` where it is taken out. `agreeing` is for a message."""
    found, totals = np.full(chains.kept.shape, PADDING, np.int64), np.empty(len(chains.kept))

    def search(share: Ints) -> None:
        buffers = _make_buffers(chains)
        _decode(chains, share, buffers, np.empty_like(buffers.scores), found, totals)

    in_threads(search, np.arange(len(totals)), chains.kept.sum(axis=1))
    for index in np.flatnonzero(~np.isfinite(totals))[:1]:
        _check_emissions(chains, index)
        raise InputError(f"sequence {index}: scores of −inf or constraints forbid every labelling{agreeing}")
    return found


def completed(chains: Chains, possible: Mask, costs: Floats) -> Truth:
    """Return the truth of partly known labels: the best labelling among those `possible`, and their least costs."""
    for index in np.flatnonzero((chains.kept & ~(chains.emissions.max(axis=2) <= MAX_MAGNITUDE)).any(axis=1))[:1]:
        _check_emissions(chains, index)
    agreeing = chains._replace(emissions=np.where(possible, chains.emissions, -np.inf))
    gold = best_paths(agreeing, " that agrees with the known labels")
    known, rows = np.zeros_like(gold), dict[bytes, int]()
    known[chains.kept] = [rows.setdefault(each.tobytes(), len(rows)) for each in possible[chains.kept]]
    least = [costs[np.frombuffer(each, bool)].min(axis=0) for each in rows]
    return Truth(gold, known, np.array(least).reshape(-1, len(costs)))


def hinges(chains: Chains, truth: Truth, aim: int) -> Hinges:
    """Return the hinges of a batch under one rescaling."""
    size, longest = chains.kept.shape
    found = Hinges(np.empty(size), no_slopes(size, 4 * longest + 2))
    most_costs = truth.costs.max(axis=1)

    def search(share: Ints) -> bool:
        work = workspace_for(longest, truth.costs, aim == SLACK)
        return _most_violating(chains, truth, most_costs, aim, share, _make_buffers(chains), work, found)

    are_exact = in_threads(search, np.arange(size), chains.kept.sum(axis=1))
    for index in np.flatnonzero(np.isnan(found.values))[:1]:
        _check_emissions(chains, index)
        _refuse_truth(chains, truth.gold[index], index)
    if not all(are_exact):
        warn_cut_short()
    return found


def _make_buffers(chains: Chains) -> _Buffers:
    return _Buffers(np.empty(chains.emissions.shape[1:]), *np.empty((4, chains.kept.shape[1]), np.int64))


def _check_emissions(chains: Chains, index: int) -> None:
    checked(chains.emissions[index, chains.kept[index]], f"emissions[{index}]")


def _refuse_truth(chains: Chains, gold: Ints, index: int) -> NoReturn:
    places = np.flatnonzero(chains.kept[index])
    labels, own = gold[places], chains.emissions[index, places, gold[places]]
    steps = np.append(chains.first[labels[0]], chains.transitions.out_of[labels[:-1], labels[1:]])
    at = np.append(np.minimum(own, steps) < -MAX_MAGNITUDE, True).argmax()
    if at == len(labels):
        fault = f"the label {labels[-1]} at the end"
    else:
        context = "" if steps[at] > -np.inf else f", after the label {labels[at - 1]}" if at else ", at the start"
        fault = f"the label {labels[at]} at place {places[at]}{context}"
    raise InputError(f"sequence {index}: a score of −inf or a constraint forbids its true labels: {fault}")


@compiled
def _take(chains: Chains, index: int, buffers: _Buffers) -> int:
    """Copy one sequence into the buffers, and return its length; or −1 if a score is NaN or too high."""
    length, faults = 0, 0
    for place in range(chains.kept.shape[1]):
        if chains.kept[index, place]:
            given, scores = chains.emissions[index, place], buffers.scores[length]
            for label in range(np.uint64(len(given))):
                faults += not given[label] <= MAX_MAGNITUDE
                scores[label] = -np.inf if given[label] < -MAX_MAGNITUDE else given[label]
            buffers.places[length], length = place, length + 1
    for label in range(len(chains.first) if length else 0):
        buffers.scores[0, label] += chains.first[label]
        buffers.scores[length - 1, label] += chains.last[label]
    return -1 if faults else length


@compiled
def _decode(chains: Chains, share: Ints, buffers: _Buffers, ahead: Floats, found: Ints, totals: Floats) -> None:
    for index in share:
        length = _take(chains, index, buffers)
        path = buffers.path[: max(length, 0)]
        totals[index] = np.nan if length < 0 else best_path(buffers.scores, chains.transitions, ahead, path)
        for token in range(length):
            found[index, buffers.places[token]] = path[token]


@compiled
def _most_violating(
    chains: Chains,
    truth: Truth,
    most_costs: Floats,
    aim: int,
    share: Ints,
    buffers: _Buffers,
    work: Workspace,
    found: Hinges,
) -> bool:
    """Write the hinges of some sequences, with NaN for one that cannot be searched. Return whether all are exact."""
    is_exact, scores, transitions = True, buffers.scores, chains.transitions
    for index in share:
        length = _take(chains, index, buffers)
        gold, known, path = buffers.gold[:length], buffers.known[:length], buffers.path[:length]
        for token in range(length):
            place = buffers.places[token]
            gold[token], known[token] = truth.gold[index, place], truth.known[index, place]
        true_score = path_score(scores, transitions, gold) if length >= 0 else -np.inf
        found.values[index] = 0.0 if true_score > -np.inf else np.nan
        if length == 0 or true_score == -np.inf:
            continue
        _limit_loss(work.lambdas, most_costs, known)
        sequence = Sequence(scores, transitions, truth.costs, gold, known)
        bound = most_violating_path(sequence, work.lambdas, work, path)
        loss = path_loss(sequence, path)
        value = max(violation(aim, loss, path_score(scores, transitions, path) - true_score), 0.0)
        is_exact &= aim != SLACK or bound <= value + _ROUNDING * (1.0 + value + loss * abs(true_score))
        if value > 0.0 and loss > 0.0:
            found.values[index] = value
            _write_slopes(chains, index, buffers, length, loss if aim == SLACK else 1.0, found)
    return is_exact


@compiled
def _limit_loss(lambdas: Any, most_costs: Floats, known: Ints) -> None:
    """Tell the search over λ of the highest loss. A new network gets most tokens wrong, and this then ends it early."""
    if lambdas is not None:
        lambdas.most_loss = 0.0
        for row in known:
            lambdas.most_loss += most_costs[row]
        lambdas.most_loss = max(lambdas.most_loss, lambdas.least_loss)


@compiled
def _write_slopes(chains: Chains, index: int, buffers: _Buffers, length: int, scale: float, found: Hinges) -> None:
    """Write `scale` for each part that only the path has, and −`scale` for each that only the true labels have."""
    labels, path, gold = len(chains.first), buffers.path, buffers.gold
    first_step, before, true_before = chains.emissions.size, _EDGE, _EDGE
    for token in range(length + 1):
        label, true = (path[token], gold[token]) if token < length else (_EDGE, _EDGE)
        if label != true:
            row = (index * chains.kept.shape[1] + buffers.places[token]) * labels
            _write_pair(found.slopes, index, 2 * token + 1, row + label, row + true, scale)
        if label != true or before != true_before:
            own, true_own = _step(labels, before, label), _step(labels, true_before, true)
            _write_pair(found.slopes, index, 2 * token, first_step + own, first_step + true_own, scale)
        before, true_before = label, true


@compiled
def _write_pair(slopes: Slopes, index: int, pair: int, found: int, true: int, scale: float) -> None:
    slopes.places[index, 2 * pair], slopes.amounts[index, 2 * pair] = found, scale
    slopes.places[index, 2 * pair + 1], slopes.amounts[index, 2 * pair + 1] = true, -scale


@compiled
def _step(labels: int, before: int, after: int) -> int:
    """Return the place of a pair of labels among the `steps` of `make_chains`."""
    if after == _EDGE:
        return (labels + 1) * labels + before
    return (labels if before == _EDGE else before) * labels + after
