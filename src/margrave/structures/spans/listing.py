"""A fitted `Spans` in the terms of `PartsProblem`: its parts, and the hypergraph of its outputs.

This is the definition of the model, and gives the k best outputs and max-marginals. It lists every span, so it grows
with the square of a text's length. Training and prediction use `search.py`, which finds the same in linear time.
"""

from itertools import pairwise
from typing import Any

import numpy as np

from margrave.decoders.segments import APART, FIRST, INSIDE, LAST, TOUCHING
from margrave.errors import InputError
from margrave.features.documents import as_document
from margrave.parts.declaration import Parts
from margrave.parts.hypergraph import Hypergraph
from margrave.runtime.lazy_scipy import sparse
from margrave.structures.spans.annotations import Span, annotate
from margrave.structures.spans.search import LENGTHS, SPAN_SCALE, TOKEN_SCALE
from margrave.structures.spans.structure import ROLES, SpansStructure

MAX_LISTED = 2**22


def parts(model: SpansStructure, x: Any) -> dict[str, Parts]:
    """Return the parts for an input. Spans are in the order of their starts and then their ends."""
    X, labels = model.check_inputs([x]), _count_labels(model)
    tokens = _checked_length(X.starts[-1], labels)
    starts, ends = np.triu_indices(tokens + 1, 1)
    phrases = model.phrases_in(X)
    rows = np.append(np.arange(len(starts)), _span_number(tokens, phrases.starts, phrases.ends))
    columns = np.append(np.minimum(ends - starts, LENGTHS) - 1, LENGTHS + phrases.numbers)
    shape = len(starts), LENGTHS + len(model.word_lists) + len(model.known_texts)
    whole = sparse.csr_array((np.full(len(rows), SPAN_SCALE), (rows, columns)), shape=shape)
    miss_cost, false_cost = (np.append(np.full(labels, cost), 0.0) for cost in model.costs())
    return {
        "token": Parts(TOKEN_SCALE * model.token_features(X), (len(ROLES), labels + 1), cost=0),
        "span": Parts(whole, labels + 1, cost=false_cost, miss_cost=miss_cost),
        "transition": Parts(labels=(labels, 2, labels), cost=0),
    }


def to_parts(model: SpansStructure, x: Any, y: Any) -> dict[str, Any]:
    """Return the parts of some spans. Each has its parts twice: under its label, and under the one that all share."""
    document, shared = as_document(x), _count_labels(model)
    spans = model.numbered(annotate(document, y))
    twice = [(start, end, column) for start, end, label in spans for column in (label, shared)]
    tokens = [(start, FIRST, column) for start, _, column in twice] + [
        (end - 1, LAST, column) for _, end, column in twice
    ]
    return {
        "token": tokens + [(at, INSIDE, column) for start, end, column in twice for at in range(start, end)],
        "span": [(_span_number(len(document.bounds), start, end), column) for start, end, column in twice],
        "transition": [(a, TOUCHING if end == start else APART, b) for (_, end, a), (start, _, b) in pairwise(spans)],
    }


def from_parts(model: SpansStructure, x: Any, chosen: dict[str, Any]) -> list[Span]:
    """Return the spans that some parts stand for."""
    document, shared = as_document(x), _count_labels(model)
    starts, ends = np.triu_indices(len(document.bounds) + 1, 1)
    spans = zip(*chosen["span"], strict=True)
    return [model.named(document, starts[span], ends[span], label) for span, label in spans if label != shared]


def hypergraph(model: SpansStructure, x: Any) -> Hypergraph:
    """Return the hypergraph in which a span opens, grows by a token at a time, and closes."""
    labels, graph = _count_labels(model), Hypergraph()
    tokens = _checked_length(len(as_document(x).bounds), labels)
    start, end = (edges[:, None] for edges in np.triu_indices(tokens + 1, 1))
    span, label, (token, role, _) = (
        np.arange(len(start))[:, None],
        np.arange(labels),
        np.ogrid[:tokens, : len(ROLES), :1],
    )

    shared_role, shared_span = graph.add_nodes(tokens, len(ROLES), 1), graph.add_nodes(len(span), 1)
    roles, grown = graph.add_nodes(tokens, len(ROLES), labels), graph.add_nodes(len(span), labels)
    graph.add_edges(shared_role, token=(token, role, labels))
    graph.add_edges(roles, shared_role, token=(token, role, label))
    graph.add_edges(shared_span, span=(span, labels))

    opens, closes, free = graph.add_nodes(3, tokens + 1, labels)
    graph.add_edges(opens[:-1], roles[:, FIRST])
    for way, before in ((TOUCHING, closes), (APART, free)):
        step = label[:, None], way, label
        graph.add_edges(opens[:-1, None], before[:-1, :, None], roles[:, None, FIRST], transition=step)
    begun = np.where(end == start + 1, opens[start, label], grown[span - 1, label])
    graph.add_edges(grown, begun, roles[end - 1, INSIDE, label])
    graph.add_edges(closes[end, label], grown, roles[end - 1, LAST, label], shared_span, span=(span, label))
    graph.add_edges(free[1:], np.stack([free[:-1], closes[:-1]]))
    graph.add_edges(graph.root)
    graph.add_edges(graph.root, np.stack([free[-1], closes[-1]]))
    return graph


def _count_labels(model: SpansStructure) -> int:
    return len(model.ready_for(None).labels)


def _checked_length(tokens: int, labels: int) -> int:
    if (count := tokens * (tokens + 1) // 2 * (labels + 1)) > MAX_LISTED:
        raise InputError(
            f"a text of {tokens:,} tokens has {count:,} labelled spans, and the limit on listing them is "
            f"{MAX_LISTED:,}; split it, or use predict, which lists none"
        )
    return tokens


def _span_number(tokens: int, start: Any, end: Any) -> Any:
    return start * tokens - start * (start - 1) // 2 + end - start - 1
