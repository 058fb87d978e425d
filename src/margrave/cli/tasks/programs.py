"""The task `integerprogram`, on .npz files."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from margrave.cli.tasks.base import Data, Reading, Source, Task, Writing, archived, open_archive
from margrave.errors import InputError
from margrave.features.input_list import InputList
from margrave.formats.npz import Archive
from margrave.runtime.lazy_scipy import sparse
from margrave.storage.model_file import Model
from margrave.structures.integer_program.programs import as_program

_REQUIRED = ["features", "terms", "lower", "upper"]
_KINDS = [*_REQUIRED, "cost", "miss_cost", "labels"]
_UNKNOWN = -1


class ProgramTask(Task):
    """The task `integerprogram`. Each row of `terms` is a constraint's number, a variable's, and their coefficient."""

    def read(self, path: str, reading: Reading, known: Source | None, *, training: bool) -> Data:
        archive = open_archive(path, reading, _KINDS)
        Y = [np.ma.MaskedArray(labels, labels == _UNKNOWN) for labels in archive.each("labels")]
        return Data(_inputs(archive), Y, {"format": "npz"})

    def predictions(self, path: str, reading: Reading, writing: Writing, model: Model) -> Iterator[list[str]]:
        yield [" ".join(map(str, y)) for y in self.arrays(path, reading, writing, model).values()]

    def arrays(self, path: str, reading: Reading, writing: Writing, model: Model) -> dict[str, Any]:
        writing.allow_only(for_what="the task integerprogram")
        archive = open_archive(path, reading, _KINDS)
        return archive.named("labels", model.predict(_inputs(archive)))


def _inputs(archive: Archive) -> InputList:
    given = archived(archive, list(archive.examples.values()))
    return given.with_items(given.each(_program, *map(archive.each, _REQUIRED)))


def _program(arrays: dict[str, Any], features: Any, terms: Any, lower: Any, upper: Any) -> tuple[Any, ...]:
    from scipy.optimize import LinearConstraint

    if not (all(each.dtype.kind in "biuf" for each in (terms, lower, upper)) and terms.shape[1:] == (3,)):
        raise InputError("terms must have three numbers in each row: a constraint, a variable and their coefficient")
    if lower.ndim != 1 or lower.shape != upper.shape:
        raise InputError("lower and upper must each have one number for every constraint")
    shape, places = (len(lower), as_program((features, None)).size), terms[:, :2].astype(np.float64)
    for row in np.flatnonzero(~np.all((places >= 0) & (places < shape) & (places == np.floor(places)), axis=1))[:1]:
        raise InputError(
            f"row {row} of terms names constraint {places[row, 0]:g} and variable {places[row, 1]:g}, but there are "
            f"{shape[0]} constraints and {shape[1]} variables, counted from 0"
        )
    matrix = sparse.csr_array((terms[:, 2].astype(np.float64), tuple(places.astype(np.int64).T)), shape=shape)
    return features, LinearConstraint(matrix, lower, upper), arrays.get("cost", 1.0), arrays.get("miss_cost")
