"""The task `graph`, on .npz files of images or of general graphs."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from margrave.cli.tasks.base import (
    Data,
    Predicted,
    Reading,
    Source,
    Task,
    Writing,
    archived,
    counted,
    joined,
    open_archive,
)
from margrave.cli.tasks.predicted import archived_predictions
from margrave.cli.tasks.warnings import warn_of_unknown_labels
from margrave.errors import InputError
from margrave.features.input_list import InputList
from margrave.formats.npz import Archive
from margrave.storage.model_file import Model

_KINDS = ["image", "nodes", "edges", "edge_features", "labels"]


class GraphTask(Task):
    """The task `graph`: labelling the pixels of images or the nodes of graphs."""

    def read(self, path: str, reading: Reading, known: Source | None, *, training: bool) -> Data:
        archive = open_archive(path, reading, _KINDS)
        X, Y = _inputs(archive), archive.each("labels")
        labels = list(set(self.labels_in(Y)))
        if known and not training:
            warn_of_unknown_labels(archive.name, labels, known.get("labels", []))
        counts = map(counted, (len(Y), sum(y.size for y in Y), len(labels)), ("example", "node", "label"))
        summary = f"Read {archive.name}: {', '.join(counts)}"
        return Data(X, Y, {"format": "npz"}, summary, labels)

    def read_predictions(self, path: str, reading: Reading, known: Source | None) -> Iterator[Predicted]:
        return archived_predictions(path, "labels")

    def labels_in(self, outputs: list[Any]) -> Iterable[Any]:
        return (label for y in outputs for label in np.unique(y).tolist())

    def predictions(self, path: str, reading: Reading, writing: Writing, model: Model) -> Iterator[list[str]]:
        for labels in self.arrays(path, reading, writing, model).values():
            yield [joined(row, " ") for row in ([*labels.tolist(), []] if labels.ndim == 2 else [labels.tolist()])]

    def arrays(self, path: str, reading: Reading, writing: Writing, model: Model) -> dict[str, Any]:
        writing.allow_only("labels_only", for_what="the task graph")
        archive = open_archive(path, reading, _KINDS)
        return archive.named("labels", model.predict(_inputs(archive)))


def _inputs(archive: Archive) -> InputList:
    kinds = {kind for arrays in archive.examples.values() for kind in arrays} - {"labels"}
    if "image" in kinds and len(kinds) > 1:
        raise InputError(f"{archive.name} has both images and graphs; expected one or the other")
    if "image" in kinds:
        return archived(archive, archive.each("image"))
    parts = map(archive.each, ["nodes", "edges", *kinds & {"edge_features"}])
    return archived(archive, list(zip(*parts, strict=True)))
