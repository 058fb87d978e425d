"""The task `taxonomy`."""

from dataclasses import replace

from margrave.cli.tasks.base import Data, Reading, Source
from margrave.cli.tasks.rows import RowTask
from margrave.errors import InputError
from margrave.features.hierarchy import Hierarchy
from margrave.formats.edges import read_class_names, read_taxonomy
from margrave.formats.svmlight import Table
from margrave.formats.text import open_text
from margrave.structures import Taxonomy


class TaxonomyTask(RowTask):
    """Classification into a hierarchy."""

    problem: Taxonomy

    def read(self, path: str, reading: Reading, known: Source | None, *, training: bool) -> Data:
        names = (
            {} if reading.class_names is None else read_class_names(open_text(reading.class_names, reading.encoding))
        )
        if reading.taxonomy is not None:
            self.problem.edges = read_taxonomy(open_text(reading.taxonomy, reading.encoding), names).edges
        elif self.problem.edges is None:
            raise InputError("the task taxonomy needs --taxonomy FILE, with a parent and a child on each line")
        data = super().read(path, replace(reading, taxonomy=None, class_names=None), known, training=training)
        return data._replace(source=data.source | ({"class_names": names} if names else {}))

    def _labels(self, table: Table) -> list[object]:
        labels, hierarchy = table.required_labels(), Hierarchy(self.problem.edges)
        for row, label in enumerate(labels):
            if label not in hierarchy:
                advice = "; if the taxonomy has names for these numbers, give --class-names" * isinstance(label, int)
                raise table.error(row, f"the class {label!r:.60} is not in the taxonomy{advice}")
        return labels
