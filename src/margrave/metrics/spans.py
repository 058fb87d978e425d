"""Precision, recall and F1 of the spans that tags mark, in three ways of reading the tags."""

from collections import Counter
from functools import lru_cache
from itertools import chain, pairwise
from typing import Any

from margrave.features.labels import in_order
from margrave.features.spans import find_spans, parse_tag
from margrave.metrics.counts import Counts, count_overlap, counted_overlap, overlap, standard_overlap

_ENDS = {"BB", "BO", "IB", "IO", "EE", "EI", "EO"}
_STARTS = {"BB", "IB", "OB", "OI", "EE", "EI", "OE"}
"""The pairs of letters at which conlleval starts a span, beside any change of type. It knows no S, L, U or M."""


def count_spans(Y: list[list[Any]], predictions: list[list[Any]]) -> Counts:
    """Return the counts that `span_metrics` needs."""
    true, found = ({span[:4]: span for span in find_spans(each)} for each in (Y, predictions))
    right = (
        span._replace(begun=span.begun and other.begun, ended=span.ended and other.ended)
        for place, span in true.items()
        if (other := found.get(place))
    )
    kinds = {"right": right, "true": true.values(), "found": found.values()}
    counts = Counter(("span", kind, span.type, span.begun, span.ended) for kind in kinds for span in kinds[kind])
    return {**counts, **count_overlap(list(map(_count_as_conlleval, Y, predictions)), "conlleval")}


def span_metrics(counts: Counts, labels: list[Any]) -> dict[str, Any]:
    """Return the scores of spans: the lenient ones, those of each type under "types", the strict and conlleval's.

    A strict span opens with B if any of the `labels` is a B, and closes with E if any is an E; or it is one S.
    """
    roles = {tag.role for label in labels if (tag := parse_tag(label))}
    lenient: dict[str, Counter[str]] = {"right": Counter(), "true": Counter(), "found": Counter()}
    strict = dict.fromkeys(lenient, 0)
    for key, number in counts.items():
        if key[0] == "span":
            _, kind, name, begun, ended = key
            lenient[kind][name] += number
            strict[kind] += number * ((begun or "B" not in roles) and (ended or "E" not in roles))
    return (
        overlap_by_type(*lenient.values())
        | standard_overlap("strict", *strict.values())
        | standard_overlap("conlleval", *counted_overlap(counts, "conlleval"))
    )


def overlap_by_type(right: Counter[Any], true: Counter[Any], found: Counter[Any]) -> dict[str, Any]:
    """Return precision, recall and F1 from the numbers of spans of each type, with those of each under "types"."""
    types = {
        name: overlap(right[name], true[name], found[name]) | {"spans": true[name]} for name in in_order(true | found)
    }
    return overlap(right.total(), true.total(), found.total()) | {"types": types}


def _count_as_conlleval(y: list[Any], predicted: list[Any]) -> tuple[int, int, int]:
    """Return how many spans of one sequence conlleval counts as right, as true and as found."""
    right, true, found, agreeing = 0, 0, 0, False
    steps = (map(_boundary, pairwise(chain("O", labels, "O"))) for labels in (y, predicted))
    for (true_ends, true_starts, true_type), (ends, starts, found_type) in zip(*steps, strict=True):
        right += agreeing and true_ends and ends
        agreeing = true_type == found_type and ((true_starts and starts) or (agreeing and not (true_ends or ends)))
        true, found = true + true_starts, found + starts
    return right, true, found


@lru_cache(2**14)
def _boundary(pair: tuple[Any, Any]) -> tuple[bool, bool, str]:
    """Return whether conlleval ends a span between two tags, whether it starts one, and the second tag's type."""
    (before, _, old_type), (letter, _, new_type) = (str(label).partition("-") for label in pair)
    ends = before + letter in _ENDS or (before != "O" and old_type != new_type)
    return ends, before + letter in _STARTS or (letter != "O" and old_type != new_type), new_type
