"""Weighted CKY parsing, for a grammar of binary rules and stacks.

Each span of a parse is built in two steps. A binary rule, or for one word its tag, gives it a *bottom* symbol. A
*stack* then names all the brackets around it, of which there may be none, and gives it the *top* symbol that a
binary rule can use. So a unary chain of any length is one step, and unary cycles need no care. A part is one
rule or stack over one span.

Filling the chart would take a step for each rule, span and split. But a rule with a tag for a child has only one split
that can work. The others are *wide*, and are first reduced to their *pairs* of a parent and a right child, once for
each span that could be the left child. That leaves only a vector of pairs to add up
for each split.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from margrave.decoders.pruning import PrunedGraph, add_edge, first_node, least_kept, loss_bonus, next_node
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled, inlined
from margrave.runtime.lanes import LANES, larger, load, spread, store
from margrave.runtime.records import NONE

ROOT = 0
_BOTTOM, _TOP = 0, 1


class Groups(NamedTuple):
    """The rules or stacks of symbol s are `members[starts[s]:starts[s + 1]]`."""

    starts: Ints
    members: Ints


class Rules(NamedTuple):
    """A grammar as numbers. Spans are scored by *column*: the label of a bracket, or of the rest of one."""

    binary: Ints
    """(rules, 4): the parent, the left and right children, and the parent's column."""

    stacks: Ints
    """(stacks, 2): the top and the bottom."""

    columns: Groups
    """The columns of each stack. Those below `labels` are brackets, which the loss counts."""

    labels: int
    by_parent: Groups
    by_top: Groups
    by_bottom: Groups

    by_left_tag: Groups
    by_right_tag: Groups
    """The rules whose left child is a tag; and the other rules whose right child is one."""

    wide: NDArray[np.uint32]
    """(wide rules, 3): the rule, its left child and its pair."""

    pairs: NDArray[np.uint32]
    """(pairs, 3): the parent, the right child, and the parent's column."""

    plain_stacks: NDArray[np.uint32]
    """For each stack over several words that has no label twice: its number, its top, its bottom and its columns.

    A stack that has fewer columns than others is filled up with the one after the last, which scores 0.
    """

    repeating_stacks: Ints


class Chart(NamedTuple):
    """A sentence of n words, to parse."""

    rules: Rules
    tags: Ints
    """Each word's symbol, or NONE."""

    weights: Floats
    """The score of each binary rule, and then of each stack."""

    words: Floats
    """(n, 3, columns): the score of a span that starts with a word, ends with it, or is split before it."""

    lengths: Floats
    """(n + 1, columns)"""

    true_stacks: Ints
    """(n + 1, n + 1): the true stack from one boundary to another, or NONE."""

    best: Floats
    """Flat: (width, start, bottom or top, symbol)."""

    lefts: Floats
    """(spans, `pair_space`): the best score of each pair's rule with the span as its left child."""

    rights: Floats
    """(n + 1, `pair_space`): the score of each pair's right child, from a word to the end of the present span."""

    by_column: Floats
    """The score of the present span in each column, and then a 0."""


FIRST, LAST, SPLIT = range(3)


def pair_space(rules: Rules) -> int:
    """Return the number of pairs, rounded up to whole vectors."""
    return -(-len(rules.pairs) // LANES) * LANES


@compiled
def rule_part(words: int, start: int, split: int, end: int, rule: int) -> int:
    """Return the part for a binary rule or, with any `split`, a stack, which is numbered after the rules."""
    return ((rule * (words + 1) + start) * (words + 1) + split) * (words + 1) + end


@compiled
def split_rule(words: int, part: int) -> tuple[int, int, int, int]:
    """Return the start, split, end and rule of a part."""
    size = words + 1
    return part // size**2 % size, part // size % size, part % size, part // size**3


@inlined
def members(groups: Groups, group: int) -> Ints:
    """Return the members of one group."""
    return groups.members[groups.starts[group] : groups.starts[group + 1]]


@compiled
def parse(chart: Chart, graph: PrunedGraph) -> None:
    """Fill the chart, and walk down its edges."""
    rules, best, words = chart.rules, chart.best, len(chart.tags)
    for end in range(1, words + 1 if graph.state.must_fill else 0):
        for start in range(end - 1, -1, -1):
            _fill_bottoms(chart, start, end)
            _fill_tops(chart, graph, start, end)
            _fill_pairs(chart, start, end)

    symbols, node = len(rules.by_top.starts) - 1, first_node(graph, _node(chart, 0, words, _TOP) + ROOT)
    while node != NONE:
        symbol, layer, (width, start) = node % symbols, node // symbols % 2, divmod(node // symbols // 2, words)
        end = start + width
        if layer == _TOP:
            for stack in members(rules.by_top, symbol):
                tail = _node(chart, start, end, _BOTTOM) + rules.stacks[stack, 1]
                score, true_positives, false_positives = _score_stack(chart, start, end, stack)
                part = rule_part(words, start, 0, end, len(rules.binary) + stack)
                add_edge(graph, tail, NONE, best[tail], score, true_positives, false_positives, part)
        elif width == 1:
            add_edge(graph, NONE, NONE, 0.0, 0.0, 0, 0, NONE)
        else:
            _add_rules(chart, graph, start, end, symbol)
        node = next_node(graph, best)


@compiled
def _add_rules(chart: Chart, graph: PrunedGraph, start: int, end: int, parent: int) -> None:
    """Add the edges of the binary rules that give a span its bottom symbol."""
    rules, best, floor = chart.rules, chart.best, least_kept(graph, -np.inf)
    for split in range(start + 1, end):
        lefts, rights, at_split = (
            _node(chart, start, split, _TOP),
            _node(chart, split, end, _TOP),
            chart.words[split, SPLIT],
        )
        for rule in members(rules.by_parent, parent):
            own = rules.binary[np.uint64(rule)]
            left, right = lefts + own[1], rights + own[2]
            inside = best[np.uint64(left)] + best[np.uint64(right)]
            score = chart.weights[np.uint64(rule)] + at_split[np.uint64(own[3])]
            if inside + score > floor:
                add_edge(graph, left, right, inside, score, 0, 0, rule_part(len(chart.tags), start, split, end, rule))
                floor = least_kept(graph, inside + score)


@compiled
def _node(chart: Chart, start: int, end: int, layer: int) -> int:
    """Return the node of a span's symbol 0. Those of the other symbols follow it."""
    return (((end - start) * len(chart.tags) + start) * 2 + layer) * (len(chart.rules.by_top.starts) - 1)


@inlined
def _layer(chart: Chart, start: int, end: int, layer: int) -> Floats:
    return chart.best[_node(chart, start, end, layer) :][: len(chart.rules.by_top.starts) - 1]


@compiled
def _span(chart: Chart, start: int, end: int) -> int:
    """Return a span's row of `lefts`. Spans with one start lie together, in order."""
    return start * (2 * len(chart.tags) - start + 1) // 2 + end - start - 1


@compiled
def _fill_bottoms(chart: Chart, start: int, end: int) -> None:
    """Give each symbol its best binary rule over a span. This overwrites the span's own row of `rights`."""
    rules, bottoms, best_pairs = chart.rules, _layer(chart, start, end, _BOTTOM), chart.rights[start]
    bottoms[:] = -np.inf
    if end - start == 1:
        if chart.tags[start] != NONE:
            bottoms[chart.tags[start]] = 0.0
        return
    space = len(best_pairs)
    for first in range(0, space, LANES):
        highest, left = spread(-np.inf), _span(chart, start, start + 1) * space + first
        for split in range(start + 1, end):
            highest = larger(load(chart.lefts, left) + load(chart.rights, split * space + first), highest)
            left += space
        store(best_pairs, first, highest)
    for pair in range(len(rules.pairs)):
        bottoms[rules.pairs[pair, 0]] = larger(best_pairs[pair], bottoms[rules.pairs[pair, 0]])
    _try_rules(chart, rules.by_left_tag, chart.tags[start], start, start + 1, end)
    _try_rules(chart, rules.by_right_tag, chart.tags[end - 1], start, end - 1, end)


@compiled
def _try_rules(chart: Chart, by_tag: Groups, tag: int, start: int, split: int, end: int) -> None:
    if tag == NONE:
        return
    lefts, rights = _layer(chart, start, split, _TOP), _layer(chart, split, end, _TOP)
    bottoms, at_split = _layer(chart, start, end, _BOTTOM), chart.words[split, SPLIT]
    for rule in members(by_tag, tag):
        own = chart.rules.binary[rule]
        parent, left, right, column = np.uint64(own[0]), np.uint64(own[1]), np.uint64(own[2]), np.uint64(own[3])
        bottoms[parent] = larger(
            chart.weights[rule] + at_split[column] + (lefts[left] + rights[right]), bottoms[parent]
        )


@compiled
def _fill_tops(chart: Chart, graph: PrunedGraph, start: int, end: int) -> None:
    """Give each symbol its best stack over a span."""
    rules, bottoms, tops = chart.rules, _layer(chart, start, end, _BOTTOM), _layer(chart, start, end, _TOP)
    tops[:] = -np.inf
    is_word, tag = end - start == 1, chart.tags[start]
    if is_word and tag == NONE:
        return
    for stack in members(rules.by_bottom, tag) if is_word else rules.repeating_stacks:
        score, true_positives, false_positives = _score_stack(chart, start, end, stack)
        score += loss_bonus(graph, true_positives, false_positives) + bottoms[rules.stacks[stack, 1]]
        tops[rules.stacks[stack, 0]] = larger(score, tops[rules.stacks[stack, 0]])
    if is_word:
        return
    _score_columns(chart, graph, start, end)
    weights = chart.weights[len(rules.binary) :]
    for plain in rules.plain_stacks:
        score = weights[plain[0]] + bottoms[plain[2]]
        for place in range(3, len(plain)):
            score += chart.by_column[plain[place]]
        tops[plain[1]] = larger(score, tops[plain[1]])


@compiled
def _score_columns(chart: Chart, graph: PrunedGraph, start: int, end: int) -> None:
    """Set `by_column` to the score of one bracket around a span, with its bonus."""
    rules, truth = chart.rules, chart.true_stacks[start, end]
    firsts, lasts, lengths = chart.words[start, FIRST], chart.words[end - 1, LAST], chart.lengths[end - start]
    if_false, if_true = loss_bonus(graph, 0, 1), loss_bonus(graph, 1, 0)
    for column in range(len(lengths)):
        chart.by_column[column] = firsts[column] + lasts[column] + lengths[column] + if_false * (column < rules.labels)
    if truth != NONE:
        for column in members(rules.columns, truth):
            if column < rules.labels:
                chart.by_column[column] = firsts[column] + lasts[column] + lengths[column] + if_true


@compiled
def _fill_pairs(chart: Chart, start: int, end: int) -> None:
    """Prepare a span to be the left child or the right child of a wide rule."""
    wide, pairs, tops = chart.rules.wide, chart.rules.pairs, _layer(chart, start, end, _TOP)
    lefts, rights = chart.lefts[_span(chart, start, end)], chart.rights[start]
    for pair in range(len(pairs)):
        rights[pair] = tops[pairs[pair, 1]]
    if end == len(chart.tags):
        return
    lefts[:] = -np.inf
    for rule in range(len(wide)):
        lefts[wide[rule, 2]] = larger(chart.weights[wide[rule, 0]] + tops[wide[rule, 1]], lefts[wide[rule, 2]])
    for pair in range(len(pairs)):
        lefts[pair] += chart.words[end, SPLIT, pairs[pair, 2]]


@compiled
def _score_stack(chart: Chart, start: int, end: int, stack: int) -> tuple[float, int, int]:
    """Return a stack's score, and how many of its brackets are true and how many false. A label can repeat."""
    rules, truth = chart.rules, chart.true_stacks[start, end]
    score, columns = chart.weights[len(rules.binary) + stack], members(rules.columns, stack)
    true_positives, false_positives = 0, 0
    for index, column in enumerate(columns):
        score += chart.words[start, FIRST, column] + chart.words[end - 1, LAST, column]
        score += chart.lengths[end - start, column]
        if column >= rules.labels:
            continue
        if truth != NONE and _count(columns[:index], column) < _count(members(rules.columns, truth), column):
            true_positives += 1
        else:
            false_positives += 1
    return score, true_positives, false_positives


@compiled
def _count(columns: Ints, column: int) -> int:
    count = 0
    for other in columns:
        count += other == column
    return count
