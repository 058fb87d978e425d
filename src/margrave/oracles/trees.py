"""The best dependency tree of one sentence for an aim, from the scores of its arcs.

Eisner's algorithm is a dynamic program, so its chart is pruned. Where arcs may cross there is no chart, and the search
branches on whether a word has its true arc.
"""

from typing import Any, NamedTuple

import numpy as np

from margrave.decoders.arborescence import Contraction, find_heads, make_contraction
from margrave.decoders.eisner import Arcs, parse_projective
from margrave.oracles import branch_and_bound, charts
from margrave.oracles.branch_and_bound import Tree, make_tree, split, take_output
from margrave.oracles.charts import ChartSearch, Loss
from margrave.oracles.lambda_search import describe_losses
from margrave.oracles.rescaling import PREDICTION, SLACK
from margrave.oracles.search import Found, empty_found
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled
from margrave.runtime.records import NONE, Records, records

MAX_DECODES = 2560
"""The budget of one sentence whose arcs may cross."""

_FREE, _WRONG, _TRUE = -1, 0, 1


class Projective(NamedTuple):
    """The search for trees whose arcs do not cross, and its chart."""

    search: ChartSearch
    chart: Floats
    found: Found


class Crossing(NamedTuple):
    """The search for trees whose arcs may cross."""

    tree: Tree
    budget: int
    work: Contraction
    words: Records
    """Whether each word `must` have its true arc or not, whether it `has` that in the latest tree, and its `part`."""

    found: Found


def make_search(projective: bool, aim: int, words: Ints) -> Any:
    """Return a `Projective` or a `Crossing` search for sentences with so many words."""
    size = int(words.max()) + 1
    if projective:
        search = charts.make_search(aim, words, 4 * words + 4, Loss(words, 0), 0.0)
        return Projective(search, np.empty(4 * size * size), search.found)
    tree, found = make_tree(aim, 1, (MAX_DECODES + 1) * (aim == SLACK)), empty_found(len(words), words.sum())
    found.parts.values.fill(1.0)
    return Crossing(tree, MAX_DECODES, make_contraction(size), records(size, "", "must has part"), found)


@compiled
def search_projective(arcs: Arcs, index: int, state: Projective) -> None:
    """Write the result for the sentence at `index` of the batch. Sentences are taken in their order."""
    search = state.search
    search.jobs[index].true_score = _true_score(arcs)
    charts.begin(search, index)
    while search.state.busy:
        parse_projective(arcs, state.chart, search.graph)
        charts.review(search)


@compiled
def search_crossing(arcs: Arcs, index: int, state: Crossing) -> None:
    """Write the result for the sentence at `index` of the batch. Sentences are taken in their order."""
    tree, job, found, words = state.tree, state.tree.jobs[0], state.found, len(arcs.scores) - 1
    first, true_score, decodes, doubtful = found.parts.starts[index], _true_score(arcs), 0, NONE
    found.parts.starts[index + 1], tree.used.nodes = first, 0
    branch_and_bound.begin(tree, 0, 2.0 / (2.0 + words), state.budget)
    while job.busy:
        free, least, most = _confine(state, words)
        describe_losses(job, 1.0, max(least, 1), most)
        score, loss, changed = _decode(arcs, job.slope, state)
        if score == -np.inf:  # The node holds no tree.
            job.ceiling = 0.0
            split(tree, 0, NONE, 0)
            continue
        doubtful = changed if changed != NONE and job.decodes else doubtful if job.decodes else free
        must_split = take_output(tree, 0, decodes, loss, score - true_score, 0.0)
        if job.best == decodes:
            found.parts.starts[index + 1] = first + words
            for word in range(words):
                found.parts.indices[first + word] = state.words[word + 1].part
        if must_split:
            split(tree, 0, doubtful, _WRONG)
        decodes += 1
    found.losses[index], found.bounds[index] = job.loss, job.bound
    found.values[index] = -np.inf if tree.aim == PREDICTION and job.best == NONE else job.value


@compiled
def _true_score(arcs: Arcs) -> float:
    total = 0.0
    for word in range(1, len(arcs.scores)):
        total += arcs.true_scores[word] if arcs.true_heads[word] != NONE else 0.0
    return total


@compiled
def _confine(state: Crossing, words: int) -> tuple[int, int, int]:
    """Set each word's `must` from the current node. Return a free word or NONE, and the least and the most loss."""
    for word in range(1, words + 1):
        state.words[word].must = _FREE
    node, least, most, free = state.tree.jobs[0].node, 0, words, NONE
    while node != NONE:
        state.words[state.tree.nodes[node].variable].must = state.tree.nodes[node].above
        node = state.tree.nodes[node].parent
    for word in range(1, words + 1):
        must = state.words[word].must
        least, most, free = least + (must == _WRONG), most - (must == _TRUE), word if must == _FREE else free
    return free, least, most


@compiled
def _decode(arcs: Arcs, slope: float, state: Crossing) -> tuple[float, float, int]:
    """Return the score and the loss of the best tree, and a word that has lost or gained its true arc, or NONE."""
    size, work = len(arcs.scores), state.work
    for word in range(1, size):
        must, truth = state.words[word].must, arcs.true_heads[word]
        for head in range(size):
            work.incoming[word, head] = -np.inf if must == _TRUE or head == word else arcs.scores[head, word]
        if truth != NONE and must != _WRONG:
            work.incoming[word, truth] = max(work.incoming[word, truth], arcs.true_scores[word] - slope)
    if not find_heads(work, size):
        return -np.inf, 0.0, NONE
    score, loss, changed = 0.0, 0.0, NONE
    for word in range(1, size):
        own, head = state.words[word], work.words[word].head
        has = head == arcs.true_heads[word] and own.must != _WRONG
        has = has and (own.must == _TRUE or arcs.true_scores[word] - slope > arcs.scores[head, word])
        score, loss = score + (arcs.true_scores[word] if has else arcs.scores[head, word]), loss + (not has)
        own.part = arcs.true_parts[word] if has else arcs.parts[head, word]
        changed, own.has = word if has != own.has else changed, has
    return score, loss, changed
