"""Where a command's files are read and worked on: in this process, or on the workers of a cluster."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import click

from margrave.cli.shards import Note, Piece, Reader, expand, read_alike
from margrave.cli.tasks.base import Reading, Source, Task
from margrave.fitting.datasets import Dataset, Holding
from margrave.training.loop import Plan

Result = TypeVar("Result")


class Place:
    """This process. The `files` are those that the names stand for."""

    def __init__(self, names: tuple[str, ...]) -> None:
        self.files = expand(list(names))

    def check(self, plan: Plan) -> None:
        """Refuse a way of training that is not possible here."""

    def reading(self, reading: Reading) -> Reading:
        """The options, with their files named so that they are found here."""
        return reading

    @contextmanager
    def dataset(self, task: Task, reading: Reading, known: Source | None) -> Iterator[tuple[Dataset, list[Note]]]:
        """The files as training data, and what was learned by reading them."""
        reader = Reader(task, reading, list(map(Piece, self.files)), len(self.files) == 1)
        notes = read_alike(task, reader.read, known)
        yield Holding(reader.shards()), notes

    def each(self, work: Callable[[str], Iterator[Result]]) -> Iterator[Iterator[Result]]:
        """For each file in turn, what some work on it yields."""
        return map(work, self.files)


@contextmanager
def open_place(names: tuple[str, ...], options: dict[str, Any]) -> Iterator[Place]:
    """The place that `--workers` and `--scheduler` ask for, which are taken out of the options."""
    workers, scheduler = options.pop("workers"), options.pop("scheduler")
    if workers is None and scheduler is None:
        yield Place(names)
        return
    if workers is not None and scheduler is not None:
        raise click.UsageError("give --workers or --scheduler, not both")
    if "-" in names:
        raise click.UsageError("workers cannot read standard input; name a file")
    from margrave.cli.workers import Workers

    with Workers(names, workers, scheduler) as place:
        yield place
