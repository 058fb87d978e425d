"""Sets of spans, written out by their definitions, for tokens that are single small letters."""

import re
from itertools import pairwise

import numpy as np


def span_sets(tokens, labels, first=0):
    """Every set of labelled spans that do not overlap."""
    yield []
    for start in range(first, tokens):
        for end in range(start + 1, tokens + 1):
            for label in labels:
                yield from ([(start, end, label), *rest] for rest in span_sets(tokens, labels, end))


def span_loss(y_true, y, f1=False, miss_cost=2, false_cost=1):
    missed, false = len(set(y_true) - set(y)), len(set(y) - set(y_true))
    return (missed + false) / (len(y_true) + len(y) or 1) if f1 else miss_cost * missed + false_cost * false


def has_feature(tokens, at, name):
    """A name such as word[-1]/word[0]=a/b says what it asks of the tokens around a place."""
    seen = []
    for view, step in re.findall(r"(\w+)\[(-?\d)\]", name.partition("=")[0]):
        place = at + int(step)
        outside = f"_B{place}" if place < 0 else f"_B+{place - len(tokens) + 1}" if place >= len(tokens) else None
        seen.append(outside or {"shape": "a", "abbreviates": ""}.get(view, tokens[place]))
    return name.partition("=")[2] == "/".join(seen)


def span_features(x, y, names, labels, texts):
    tokens, vectors = x if isinstance(x, tuple) else (x, None)

    def value(at, name):
        return vectors[at, int(name[7:-1])] if name.startswith("vector") else has_feature(tokens, at, name)

    rows = 0.2 * np.array([[value(at, name) for name in names] for at in range(len(tokens))])
    of_tokens, of_spans = np.zeros((len(names), 3, len(labels) + 1)), np.zeros((6 + len(texts), len(labels) + 1))
    transitions = np.zeros((len(labels), 2, len(labels)))
    for start, end, label in y:
        for column in (labels.index(label), len(labels)):
            of_tokens[:, :, column] += np.column_stack([rows[start], rows[start:end].sum(axis=0), rows[end - 1]])
            of_spans[min(end - start, 6) - 1, column] += 0.4
            of_spans[6:, column] += [0.4 * (text.split() == tokens[start:end]) for text in texts]
    for (_, end, before), (start, _, label) in pairwise(y):
        transitions[labels.index(before), int(start > end), labels.index(label)] += 1
    return np.concatenate([of_tokens.ravel(), of_spans.ravel(), transitions.ravel()])
