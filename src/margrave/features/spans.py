"""Tags that mark spans, such as B-PER and I-PER, and the spans that they mark."""

import re
import warnings
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

_TAG = re.compile(r"([BIESLUM])(?:-(.+))?", re.DOTALL)
_NEAR_TAG = re.compile(r"([BIESLUM])[-–_:.].+|.+[-_]([BIESLUM])|[O0]", re.DOTALL | re.IGNORECASE)
_ROLES = {"B": "B", "I": "I", "M": "I", "E": "E", "L": "E", "S": "S", "U": "S"}


class Tag(NamedTuple):
    """A parsed tag: its role, one of B, I, E, S and O, and the type of its span, which is empty for a bare B."""

    role: str
    type: str


OUTSIDE = Tag("O", "")


def parse_tag(label: Any) -> Tag | None:
    """Return the role and type of a BIO, BIOES, BILOU or BMES tag, or None if the label is not one."""
    if not isinstance(label, str):
        return None
    match = _TAG.fullmatch(label)
    return Tag(_ROLES[match[1]], match[2] or "") if match else OUTSIDE if label == "O" else None


def are_span_tags(labels: list[Any]) -> bool:
    """Return whether all the labels are span tags. Bare letters must fit a scheme, since S, M and L may be sizes."""
    tags = [tag for label in labels if (tag := parse_tag(label))]
    bare = {"B", "I"} <= set(labels) or {"B", "E", "S"} <= set(labels) or {"B", "M", "E"} <= set(labels)
    return len(tags) == len(labels) and (bare or any(tag.type and tag.role in "BI" for tag in tags))


def warn_of_odd_tags(labels: list[Any]) -> None:
    """Warn if most labels look like span tags, but spans cannot be scored because some are written in another way."""
    near = [match for label in labels if (match := _NEAR_TAG.fullmatch(str(label)))]
    opens_spans = any((match[1] or match[2]) in ("B", "I", "b", "i") for match in near)
    odd = sorted((label for label in labels if not parse_tag(label)), key=str)
    if odd and 3 * len(near) >= 2 * len(labels) and opens_spans:
        warnings.warn(
            f"the labels look like span tags, but {odd[0]!r:.40} is not one, so evaluate gives no scores of spans; "
            "write them as B-PER, I-PER and O",
            stacklevel=1,
        )


def continues(before: Tag, tag: Tag) -> bool:
    """Return whether `tag` continues the span of the tag `before` it."""
    return before.role in "BI" and tag.role in "IE" and before.type == tag.type


class Span(NamedTuple):
    """A span's type and place, and whether its first and last tags are such as begin and end a span."""

    type: str
    sequence: int
    start: int
    end: int
    begun: bool
    ended: bool


def find_spans(sequences: Iterable[list[Any]]) -> Iterator[Span]:
    """Yield the spans of some sequences. A stray I starts a span, and a label that is not a tag is one of one token."""
    tags: dict[Any, Tag] = {}
    for index, labels in enumerate(sequences):
        first, before, start = OUTSIDE, OUTSIDE, 0
        for position, label in enumerate([*labels, "O"]):
            tag = tags.get(label) or tags.setdefault(label, parse_tag(label) or Tag("S", str(label)))
            if not continues(before, tag):
                if before != OUTSIDE:
                    yield Span(before.type, index, start, position, first.role in "BS", before.role in "ES")
                first, start = tag, position
            before = tag
