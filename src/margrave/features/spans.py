"""Tags that mark spans, such as B-PER and I-PER, and the spans that they mark."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

_TAG = re.compile(r"([BIESLUM])(?:-(.+))?", re.DOTALL)
_ROLES = {"B": "B", "I": "I", "M": "I", "E": "E", "L": "E", "S": "S", "U": "S"}


class Tag(NamedTuple):
    """A role, which is one of B, I, E, S and O, and the type of the span, which a bare B lacks."""

    role: str
    type: str


OUTSIDE = Tag("O", "")


def parse_tag(label: Any) -> Tag | None:
    """What a label says, if it is a tag of BIO, BIOES, BILOU or BMES."""
    if not isinstance(label, str):
        return None
    match = _TAG.fullmatch(label)
    return Tag(_ROLES[match[1]], match[2] or "") if match else OUTSIDE if label == "O" else None


def are_span_tags(labels: list[Any]) -> bool:
    """Whether these are all tags. Bare letters must look like a scheme, since S, M and L may be sizes."""
    tags = [tag for label in labels if (tag := parse_tag(label))]
    bare = {"B", "I"} <= set(labels) or {"B", "E", "S"} <= set(labels) or {"B", "M", "E"} <= set(labels)
    return len(tags) == len(labels) and (bare or any(tag.type and tag.role in "BI" for tag in tags))


def continues(before: Tag, tag: Tag) -> bool:
    """Whether two neighbours are in one span."""
    return before.role in "BI" and tag.role in "IE" and before.type == tag.type


def find_spans(sequences: Iterable[list[Any]]) -> Iterator[tuple[str, int, int, int]]:
    """Each span's type, sequence, start and end. A stray I starts a span, and a label that is no tag is one."""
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
