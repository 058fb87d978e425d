"""A user's spans, and the nearest that a model can give: whole tokens, and no overlap."""

import warnings
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Mapping, Set
from numbers import Integral
from typing import Any

from margrave.errors import InputError
from margrave.features.documents import Document
from margrave.features.input_list import InputList
from margrave.features.labels import distinct_labels, plain
from margrave.features.statistics import First, Statistics

Span = tuple[int, int, Any]

_REPAIRS = {
    "trimmed": "white space at an edge is left out of the span",
    "widened": "a span that begins or ends inside a token is widened to the whole token",
    "blank": "a span that holds no token is left out",
    "overlapped": "a span that overlaps a longer one, or an earlier one that is as long, is left out",
}


class Annotation(list[Span]):
    """The user's own spans of a document, in order."""

    in_tokens: list[Span]
    """The spans that training aims at, by the numbers of their tokens."""

    target: list[Span]
    """The same spans, counted as the user counts."""

    repairs: list[tuple[str, Span]]
    """The spans that had to change, each after the kind of change."""

    def repaired(self) -> "Annotation":
        """Return the annotation whose own spans are the target of this one."""
        repaired = Annotation(self.target)
        repaired.in_tokens, repaired.target, repaired.repairs = self.in_tokens, self.target, []
        return repaired


def as_spans(y: Any) -> list[Span]:
    """Check the form of an output, and return its distinct spans in order."""
    if isinstance(y, str | bytes | Mapping) or not hasattr(y, "__iter__"):
        raise InputError(f"found {y!r:.60}; expected a list of spans, each (start, end, label)")
    spans = list(map(_as_span, y))
    if None in distinct_labels([label for *_, label in spans], "span {}".format):
        raise InputError("the label of a span is None; give it a label, or leave the span out")
    return sorted(dict.fromkeys(spans), key=lambda span: (span[0], span[1], repr(span[2])))


def annotate(document: Document, y: Any) -> Annotation:
    """Check the true spans of a document, and find those that training aims at."""
    annotation, size = Annotation(as_spans(y)), len(document.text)
    annotation.repairs, aligned = [], []
    starts, ends = document.bounds.T.tolist() if annotation else ([], [])
    for span in annotation:
        start, end, label = span
        if not 0 <= start <= end <= size:
            unit = "characters" if isinstance(document.text, str) else "tokens"
            raise InputError(f"the span {span!r:.80} does not lie within the {size:,} {unit}, counted from 0")
        first, stop = bisect_right(ends, start), bisect_left(starts, end)
        if first >= stop or start == end:
            annotation.repairs.append(("blank", span))
            continue
        aligned.append((first, stop, label, span))
        if start < starts[first] or end > ends[stop - 1]:
            annotation.repairs.append(("trimmed", span))
        if start > starts[first] or end < ends[stop - 1]:
            annotation.repairs.append(("widened", span))
    kept, covered = [], bytearray(len(starts))
    for first, stop, label, span in sorted(aligned, key=lambda each: each[0] - each[1]):
        if covered[first] or covered[stop - 1]:  # No span that was kept before is short enough to lie between.
            annotation.repairs.append(("overlapped", span))
        else:
            covered[first:stop] = b"\1" * (stop - first)
            kept.append((first, stop, label))
    annotation.in_tokens = sorted(kept, key=lambda span: span[0])
    annotation.target = [(starts[first], ends[stop - 1], label) for first, stop, label in annotation.in_tokens]
    return annotation


def count_repairs(documents: InputList, Y: list[Annotation]) -> Statistics:
    """Return how many spans there are, how many have each kind of repair, and the first of each kind in words."""
    counts, firsts = Counter[str](), dict[str, First[str] | None].fromkeys(_REPAIRS)
    for index, annotation in enumerate(Y):
        for kind, (start, end, _) in annotation.repairs:
            counts[kind] += 1
            if not firsts[kind]:
                covered = documents.items[index].text[start:end]
                firsts[kind] = First(f"{covered!r:.60} at {start} to {end} in {documents.place(index)}")
    return {"spans": sum(map(len, Y)), "counts": counts, "firsts": firsts}


def warn_of_repairs(repairs: Statistics) -> None:
    """Warn once for each kind of repair that `count_repairs` found."""
    for kind, count in repairs["counts"].items():
        warnings.warn(
            f"for training, {_REPAIRS[kind]}: {count:,} of {repairs['spans']:,} spans, the first being "
            f"{repairs['firsts'][kind].value}",
            stacklevel=1,
        )


def _as_span(given: Any) -> Span:
    span = given if type(given) is list else plain(given)
    if isinstance(span, str | bytes | Mapping | Set) or not hasattr(span, "__len__") or len(span) != 3:
        raise InputError(f"found {given!r:.60}; expected a span (start, end, label)")
    start, end, label = map(plain, span)
    if not all(isinstance(edge, Integral) and not isinstance(edge, bool) for edge in (start, end)):
        raise InputError(f"the start and the end of {given!r:.60} must be whole numbers")
    return int(start), int(end), label.item() if hasattr(label, "item") else label
