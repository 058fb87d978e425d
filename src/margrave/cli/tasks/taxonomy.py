"""The task `taxonomy`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from margrave.cli.tasks.base import Data, Reading, Source, counted
from margrave.cli.tasks.rows import RowTask
from margrave.cli.tasks.warnings import warn_of_odd_taxonomy
from margrave.errors import InputError
from margrave.features.hierarchy import Hierarchy
from margrave.formats.edges import read_class_names, read_taxonomy
from margrave.formats.text import open_text
from margrave.structures import Taxonomy


class TaxonomyTask(RowTask):
    """The task `taxonomy`: classification into a hierarchy."""

    problem: Taxonomy

    def read(self, path: str, reading: Reading, known: Source | None, *, training: bool) -> Data:
        rows = replace(reading, taxonomy=None, class_names=None)
        if not training:
            return super().read(path, rows, known, training=False)
        if reading.taxonomy is None:
            raise InputError("the task taxonomy needs --taxonomy FILE, with a parent and a child on each line")
        names = read_class_names(open_text(reading.class_names, reading.encoding)) if reading.class_names else {}
        text = open_text(reading.taxonomy, reading.encoding)
        hierarchy = read_taxonomy(text, names)
        self.problem.edges = hierarchy.edges
        data = super().read(path, rows, known, training=True)
        warn_of_odd_taxonomy(text.name, hierarchy, set(data.labels))
        roots = ", ".join(map(str, hierarchy.roots))
        summary = (
            f"{data.summary}\nRead {text.name}: {counted(len(hierarchy.nodes), 'node')}, under {roots:.80}".lstrip()
        )
        return data._replace(source=data.source | ({"class_names": names} if names else {}), summary=summary)

    def check_labels(self, labels: list[Any], error: Callable[[int, str], InputError]) -> None:
        if self.problem.edges is None:
            raise InputError("the loss of the task taxonomy needs the taxonomy, so name a model and not the task")
        hierarchy = Hierarchy(self.problem.edges)
        for row, label in enumerate(labels):
            if label not in hierarchy:
                advice = "; to join numbers to its names, give --class-names with a number and a name on each line"
                raise error(row, f"the class {label!r:.60} is not in the taxonomy{advice * isinstance(label, int)}")
