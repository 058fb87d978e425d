"""A command's files, read and worked on in this process."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING, TypeVar

from margrave.cli.shards import FileShare, Note, Reader, expand, read_alike, weights_of_classes
from margrave.cli.tasks.base import Reading, Source, Task

# Training's modules are imported where they are used, so that `predict` starts without them.
if TYPE_CHECKING:
    from margrave.fitting.shards import Shards
    from margrave.training.loop import Plan

Result = TypeVar("Result")


class Place:
    """The place where a command's files are worked on: this process. `files` are those that the names stand for."""

    def __init__(self, names: tuple[str, ...]) -> None:
        self.files = expand(list(names))

    def check(self, plan: "Plan") -> None:
        """Refuse a way of training that is not possible here."""

    def compiling_ahead(self, plan: "Plan") -> AbstractContextManager[None]:
        """Return the context to read and train in. On a first run, another core compiles the solver meanwhile."""
        from margrave.solvers.dual import DualSolver
        from margrave.solvers.rehearsal import solver_compiled_aside

        return solver_compiled_aside() if issubclass(plan.solver, DualSolver) else nullcontext()

    def reading(self, reading: Reading) -> Reading:
        """Return the options for reading, with their files named so that they can be found in this place."""
        return reading

    @contextmanager
    def dataset(self, task: Task, reading: Reading, known: Source | None) -> Iterator[tuple["Shards", list[Note]]]:
        """Yield the files as training data, with the notes on what was learned by reading them."""
        from margrave.fitting.shards import LocalShards

        reader = Reader(task, reading, list(map(FileShare, self.files)), len(self.files) == 1)
        notes = read_alike(task, reader.read, known)
        yield LocalShards(reader.shards(weights_of_classes(reading, notes))), notes

    def each(self, work: Callable[[str], Iterator[Result]]) -> Iterator[Iterator[Result]]:
        """Return an iterator that gives, for each file in turn, an iterator over what `work` yields for that file."""
        return map(work, self.files)
