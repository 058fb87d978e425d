"""Tags that mark spans, such as B-PER and I-PER, and the spans that they mark."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

_TAG = re.compile(r"([BIESLUM])(?:-(.+))?", re.DOTALL)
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


def continues(before: Tag, tag: Tag) -> bool:
    """Return whether `tag` continues the span of the tag `before` it."""
    return before.role in "BI" and tag.role in "IE" and before.type == tag.type


def find_spans(sequences: Iterable[list[Any]]) -> Iterator[tuple[str, int, int, int]]:
    """Yield each span's type, sequence, start and end.

    A stray I starts a span, and a label that is not a tag is a span of one token.
    """
    tags: dict[Any, Tag] = {}
    for index, labels in enumerate(sequences):
        before, start = OUTSIDE, 0
        for position, label in enumerate([*labels, "O"]):
            tag = tags.get(label) or tags.setdefault(label, parse_tag(label) or Tag("S", str(label)))
            if not continues(before, tag):
                if before != OUTSIDE:
                    yield before.type, index, start, position
                start = position
            before = tag
