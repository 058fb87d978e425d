"""A taxonomy, as a parent and a child on each line; and the names of numbered classes, one on each line."""

import csv

from margrave.errors import InputError
from margrave.features.hierarchy import Hierarchy
from margrave.formats.text import Text
from margrave.formats.written_labels import parse_label


def read_taxonomy(text: Text, numbers: dict[str, int]) -> Hierarchy:
    """Read a taxonomy. Nodes are parsed as svmlight labels, but a name in `numbers` stands for its number."""
    edges: list[tuple[object, ...]] = []
    lines: list[int] = []
    for number, line in text.lines:
        if line.lstrip().startswith("#") or not (fields := _fields(line)):
            continue
        if len(fields) != 2:
            raise text.error(number, f"found {line!r:.60}; expected a parent and a child (start a title with #)")
        headings = [field.lower() for field in fields]
        if headings == ["child", "parent"] and not edges:
            raise text.error(number, "the child comes first here; give the parent first, and then the child")
        if headings != ["parent", "child"] or edges:
            edges.append(tuple(numbers.get(field, parse_label(field)) for field in fields))
            lines.append(number)
    if not edges:
        raise InputError(f"{text.name} has no edges; expected a parent and a child on each line")
    return Hierarchy(edges, lambda index: f"{text.name}, line {lines[index]}")


def read_class_names(text: Text) -> dict[str, int]:
    """Return the label of each class name: the number beside it or, in a plain list, its position from 1."""
    lines = [(number, line.strip()) for number, line in text.lines if line.strip(" \t,;")[:1] not in ("", "#")]
    pairs = [_numbered(line) for _, line in lines]
    labels: dict[str, int] = {}
    numbered = any(pairs)
    for place, ((number, line), pair) in enumerate(zip(lines, pairs, strict=True), 1):
        if pair is None and numbered:
            raise text.error(number, f"found {line!r:.60}; expected a number and a name (start a title with #)")
        name, label = pair or (line.strip('"'), place)
        if name in labels:
            raise text.error(number, f"the name {name!r:.40} is given twice")
        labels[name] = label
    if not labels:
        raise InputError(f"{text.name} has no names")
    return labels


def _numbered(line: str) -> tuple[str, int] | None:
    fields = _fields(line)
    for label, name in (fields, fields[::-1]) if len(fields) == 2 else ():
        if isinstance(number := parse_label(label), int):
            return name, number
    return None


def _fields(line: str) -> list[str]:
    separator = next((separator for separator in "\t;," if separator in line.strip()), " ")
    try:
        fields = next(csv.reader([line.strip()], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        fields = [line]
    return [field.strip() for field in fields if field.strip()]
