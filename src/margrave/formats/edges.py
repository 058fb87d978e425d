"""A taxonomy, as a parent and a child on each line; and the names of numbered classes, one on each line."""

import csv

from margrave.errors import InputError
from margrave.features.hierarchy import Hierarchy
from margrave.formats.svmlight import parse_label
from margrave.formats.text import Text


def read_taxonomy(text: Text, numbers: dict[str, int]) -> Hierarchy:
    """Nodes are read as svmlight labels are, but a name among `numbers` stands for its number."""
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
    """The number of each name, counted from 1."""
    numbers: dict[str, int] = {}
    for number, line in text.lines:
        if line.strip() in numbers:
            raise text.error(number, f"the name {line.strip()!r:.40} is given twice")
        if line.strip() and not line.lstrip().startswith("#"):
            numbers[line.strip()] = len(numbers) + 1
    return numbers


def _fields(line: str) -> list[str]:
    separator = next((separator for separator in "\t;," if separator in line.strip()), " ")
    try:
        fields = next(csv.reader([line.strip()], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        fields = [line]
    return [field.strip() for field in fields if field.strip()]
