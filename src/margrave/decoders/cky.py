"""Weighted CKY parsing, for a grammar of binary rules and stacks.

Each span of a parse is built in two steps. A binary rule, or for one word its tag, gives it a *bottom* symbol. A
*stack* then names all the brackets around it, of which there may be none, and gives it the *top* symbol that a
binary rule can use. So a unary chain of any length is one step, and unary cycles need no care. A part is one
rule or stack over one span.
"""

from typing import NamedTuple

import numpy as np

from margrave.decoders.pruning import PrunedGraph, add_edge, first_node, loss_bonus, next_node
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled, inlined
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
    by_left: Groups
    by_top: Groups
    by_bottom: Groups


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

    live: Ints
    """Flat, for each span: how many top symbols can be a left child there, and then those symbols."""


FIRST, LAST, SPLIT = range(3)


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
    for width in range(1, words + 1 if graph.state.must_fill else 0):
        for start in range(words - width + 1):
            _fill_span(chart, graph, start, start + width)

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
            for split in range(start + 1, end):
                lefts, rights = _node(chart, start, split, _TOP), _node(chart, split, end, _TOP)
                for rule in members(rules.by_parent, symbol):
                    left, right = lefts + rules.binary[rule, 1], rights + rules.binary[rule, 2]
                    if best[left] + best[right] > -np.inf:
                        score = chart.weights[rule] + chart.words[split, SPLIT, rules.binary[rule, 3]]
                        part = rule_part(words, start, split, end, rule)
                        add_edge(graph, left, right, best[left] + best[right], score, 0, 0, part)
        node = next_node(graph, best)


@compiled
def _node(chart: Chart, start: int, end: int, layer: int) -> int:
    """Return the node of a span's symbol 0. Those of the other symbols follow it."""
    return (((end - start) * len(chart.tags) + start) * 2 + layer) * (len(chart.rules.by_top.starts) - 1)


@compiled
def _fill_span(chart: Chart, graph: PrunedGraph, start: int, end: int) -> None:
    rules, symbols = chart.rules, len(chart.rules.by_top.starts) - 1
    bottoms = chart.best[_node(chart, start, end, _BOTTOM) :][:symbols]
    tops = chart.best[_node(chart, start, end, _TOP) :][:symbols]
    bottoms[:] = tops[:] = -np.inf
    if end - start == 1 and chart.tags[start] != NONE:
        bottoms[chart.tags[start]] = 0.0
    for split in range(start + 1, end):
        lefts, rights = chart.best[_node(chart, start, split, _TOP) :], chart.best[_node(chart, split, end, _TOP) :]
        live, at_split = chart.live[_node(chart, start, split, _BOTTOM) // 2 :], chart.words[split, SPLIT]
        for left in live[1 : 1 + live[0]]:
            for rule in members(rules.by_left, left):
                right = rights[rules.binary[rule, 2]]
                if right > -np.inf:
                    score = chart.weights[rule] + at_split[rules.binary[rule, 3]] + (lefts[left] + right)
                    bottoms[rules.binary[rule, 0]] = max(bottoms[rules.binary[rule, 0]], score)

    for bottom in range(symbols):
        if bottoms[bottom] > -np.inf:
            for stack in members(rules.by_bottom, bottom):
                score, true_positives, false_positives = _score_stack(chart, start, end, stack)
                top = rules.stacks[stack, 0]
                tops[top] = max(tops[top], score + loss_bonus(graph, true_positives, false_positives) + bottoms[bottom])
    live = chart.live[_node(chart, start, end, _BOTTOM) // 2 :]
    live[0] = 0
    # The root is never a child, which leaves a place for the count.
    for top in range(ROOT + 1, symbols):
        if tops[top] > -np.inf and len(members(rules.by_left, top)):
            live[0] += 1
            live[live[0]] = top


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
