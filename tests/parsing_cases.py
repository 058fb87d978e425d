"""Ψ, Δ and the outputs of alignments, grammars and dependency trees, written out plainly.

Nothing here comes from margrave but the names of features and their order, which a fitted model gives.
"""

import re
from collections import Counter
from functools import cache
from itertools import combinations, pairwise, product
from zlib import crc32

import networkx
import nltk
import numpy as np

from margrave.parts.problem import structure_of


def alignments(x):
    a, b = x
    if not a or not b:
        return [(a + "-" * len(b), "-" * len(a) + b)]
    steps = [(a[0], b[0], a[1:], b[1:]), (a[0], "-", a[1:], b), ("-", b[0], a, b[1:])]
    return [(p + first, q + second) for p, q, *rest in steps for first, second in alignments(rest)]


def aligned_pairs(y):
    places = [np.cumsum([letter != "-" for letter in row]) - 1 for row in y]
    return {(i, j) for i, j, p, q in zip(*places, *y, strict=True) if "-" not in (p, q)}


def missed_pairs(y_true, y):
    return len(aligned_pairs(y_true) - aligned_pairs(y))


def alignment_features(x, y, alphabet, prior=None, context=0, intercept=True):
    size = len(alphabet)
    pairs, neighbours, letters, gaps = np.zeros((size, size)), np.zeros((size, size)), np.zeros((size, 2)), np.zeros(4)
    found = [(x[0][i], x[1][j]) for i, j in aligned_pairs(y)]
    for (i, j), step in product(aligned_pairs(y), range(-context, context + 1)):
        if 0 <= i + step < len(x[0]) and 0 <= j + step < len(x[1]):
            (neighbours if step else pairs)[tuple(sorted(map(alphabet.index, (x[0][i + step], x[1][j + step]))))] += 1
    for sequence, row, other in zip(x, y, y[::-1], strict=True):
        for gap in re.finditer("-+", row):
            place = len(row[: gap.start()].replace("-", ""))
            gaps[slice(2, 4) if place in (0, len(sequence)) else slice(2)] += [1, len(gap[0]) - 1]
            for column, text in enumerate(
                [other[slice(*gap.span())], sequence[max(place - context, 0) : place + context]]
            ):
                letters[:, column] += list(map(text.count, alphabet))
    single = [sum(a == b for a, b in found), *[len(found)] * intercept]
    single += [sum(prior.get(pair, prior.get(pair[::-1], 0)) for pair in found)] if prior else []
    return np.concatenate([pairs.ravel(), gaps, single, *[neighbours.ravel(), letters.ravel()] * (context > 0)])


def labelled_spans(y):
    """(label, start, end) of each phrase, by NLTK."""
    tree = nltk.Tree.fromstring(y)
    leaves = tree.treepositions("leaves")
    for place in tree.treepositions():
        if not isinstance(tree[place], str) and tree[place].height() > 2:
            below = [index for index, leaf in enumerate(leaves) if leaf[: len(place)] == place]
            yield tree[place].label(), below[0], below[-1] + 1


@cache
def span_loss(y_true, y, f1=False):
    true, found = Counter(labelled_spans(y_true)), Counter(labelled_spans(y))
    right = (true & found).total()
    return 1 - 2 * right / (true.total() + found.total()) if f1 else (true - found).total() + (found - true).total()


def rule_uses(y, siblings):
    """Each rule of a tree by name, and (role, word, column) or ("length", words, column) for its span features."""

    def visit(node, start, top):
        end, chain = start + len(node.leaves()), []
        while node.height() > 2 and len(node) == 1:
            chain, node = [*chain, node.label()], node[0]
        yield f"{top} => {' '.join([*chain, node.label()])}"
        for label in chain + [node.label()] * (node.height() > 2):
            yield from [("first", start, label), ("last", end - 1, label), ("length", end - start, label)]
        parent, column = node.label(), node.label()
        for index, child in enumerate(node if node.height() > 2 else []):
            yield from visit(child, start, child.label())
            start += len(child.leaves())
            if index < len(node) - 1:
                before = [each.label() for each in node[: index + 1]][::-1][:siblings][::-1]
                right = node[-1].label() if index == len(node) - 2 else f"{node.label()}({','.join(before)}…)"
                yield from [f"{parent} -> {child.label()} {right}", ("split", start, column)]
                parent, column = right, f"rest of {node.label()}"
            if index < len(node) - 2:
                yield f"{right} => {right}"
                yield from [("first", start, column), ("last", end - 1, column), ("length", end - start, column)]

    return list(visit(nltk.Tree.fromstring(y), 0, "(root)"))


def parses(x, trees, siblings):
    """Every tree over the tagged words whose rules all occur in `trees`."""
    known = {use for tree in trees for use in rule_uses(tree, siblings) if isinstance(use, str)}
    chains = {tuple(rule.split(" => ")[1].split()) for rule in known if " => " in rule and "…" not in rule}
    labels = {label for tree in trees for label, _, _ in labelled_spans(tree)}

    def allowed(text):
        return all(use in known for use in rule_uses(text, siblings)[1:] if isinstance(use, str))

    @cache
    def over(start, end):
        if end - start == 1:
            cores = [(x[start][1], f"({x[start][1]} {x[start][0]})")]
        else:
            cuts = (each for count in range(1, end - start) for each in combinations(range(start + 1, end), count))
            rows = (row for each in cuts for row in product(*(over(*span) for span in pairwise([start, *each, end]))))
            cores = [(label, f"({label} {' '.join(row)})") for row in rows for label in sorted(labels)]
        return [
            "".join(f"({label} " for label in chain[:-1]) + text + ")" * (len(chain) - 1)
            for label, text in cores
            if allowed(text)
            for chain in sorted(chains)
            if chain[-1] == label
        ]

    return [tree for tree in over(0, len(x)) if rule_uses(tree, siblings)[0] in known]


def word_features(x, word, template):
    """The names that a template gives one word."""

    def value(macro):
        view, offset, column = macro[1], int(macro[2]), int(macro[3])
        if not 0 <= word + offset < len(x):
            return f"_B{word + offset}" if offset < 0 else f"_B+{word + offset - len(x) + 1}"
        text = x[word + offset][column]
        return {"x": text, "lower": text.lower(), "suffix2": text[-2:], "shape": re.sub("[a-z]+", "a", text)}[view]

    return [re.sub(r"%(\w+)\[(-?\d),(\d)\]", value, line) for line in template.splitlines()]


def add_word(matrix, state, x, word, column):
    names = state["contexts"]["vocabulary"]["names"]
    for name in set(word_features(x, word, state["contexts"]["template"])) & set(names):
        matrix[names.index(name), column] += 1


def grammar_features(x, y, fitted):
    uses, state = rule_uses(y, fitted.siblings), structure_of(fitted).state()
    rules = [uses.count(rule) for rule in fitted.rules_]
    if not fitted.span_features:
        return np.array(rules, float)
    columns = structure_of(fitted).rules.columns
    words, lengths = (
        np.zeros((len(state["contexts"]["vocabulary"]["names"]), 3 * len(columns))),
        np.zeros((8, len(columns))),
    )
    for role, at, column in (use for use in uses if not isinstance(use, str)):
        if role == "length":
            lengths[at - 1, columns.index(column)] += 1
        else:
            add_word(words, state, x, at, ["first", "last", "split"].index(role) * len(columns) + columns.index(column))
    return np.concatenate([words.ravel(), rules, lengths.ravel()])


def is_projective(heads):
    spans = [sorted(arc) for arc in enumerate(heads, 1)]
    return not any(a < c < b < d for (a, b), (c, d) in product(spans, spans))


@cache
def head_lists(words, projective):
    every = (heads for heads in product(range(words + 1), repeat=words) if heads.count(0) == min(words, 1))
    graphs = ((heads, networkx.DiGraph(list(enumerate(heads, 1)))) for heads in every)
    trees = (heads for heads, graph in graphs if networkx.is_directed_acyclic_graph(graph))
    return [heads for heads in trees if not projective or is_projective(heads)]


def dependency_trees(x, relations, projective):
    for heads in head_lists(len(x), projective):
        for labels in product(*(relations if head else ["root"] for head in heads)):
            yield list(zip(heads, labels, strict=True))


ODD = 0x9E3779B97F4A7C15


def mix(state, *values):
    for value in values:
        state = (state + value) * ODD % 2**64
        state ^= state >> 29
    return state


def dependency_features(x, y, fitted):
    """The hash is spelt out, since saved models depend on it. y may be a dict of some words' arcs."""
    state, x, labels = structure_of(fitted).state(), [("(root)", "(root)"), *x], fitted.labels_
    (arcs, relations), bits = state["templates"], state["bits"]
    words = np.zeros((len(state["contexts"]["vocabulary"]["names"]), 4 * len(labels)))
    slots = np.zeros(2**bits + len(labels))

    def view(atom, word):
        word += int(atom.lstrip("wordtagsufix") or 0)
        if not 0 <= word < len(x):
            return 0
        return crc32({"t": x[word][1], "w": x[word][0], "s": x[word][0][-3:]}[atom[0]].encode())

    def slot(key):
        return key * ODD % 2**64 >> 64 - bits

    for word, (head, relation) in y.items() if isinstance(y, dict) else enumerate(y, 1):
        label, after, distance = labels.index(relation), int(head < word), abs(head - word)
        distance = distance if distance < 5 else 5 if distance < 7 else 6 if distance < 11 else 7
        add_word(words, state, x, word, after * len(labels) + label)
        add_word(words, state, x, head, (2 + after) * len(labels) + label)
        for number, template in enumerate(arcs + relations):
            sides = enumerate(zip(template.split("|"), (head, word), strict=True))
            key = after + sum(
                mix(2 * number + side, 1, *(view(atom, at) for atom in text.split())) for side, (text, at) in sides
            )
            if number < len(arcs):
                slots[[slot(key), slot(key) ^ distance]] += 1
            else:
                slots[slot(key + 2 * distance * (number == len(arcs))) + label] += 1
        between = range(min(head, word) + 1, max(head, word)) if head else []
        slots[list({slot(mix(after, *(view("tag", at) for at in (head, word, k)))) for k in between})] += 1
    return np.concatenate([words.ravel(), slots])
