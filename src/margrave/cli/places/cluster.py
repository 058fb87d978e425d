"""A command's files on the workers of a cluster."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from margrave.cli.places.local import Place, Result
from margrave.cli.shards import FileShare, Note, Reader, expand, read_alike, share_out, weights_of_classes
from margrave.cli.tasks.base import Reading, Source, Task
from margrave.cluster.clients import joined_client, local_client, shared
from margrave.cluster.messages import pack, serve, unpack
from margrave.cluster.shards import ClusterShards, check_plan
from margrave.cluster.worker import Worker
from margrave.cluster.workers import Workers, result_of, workers_of
from margrave.fitting.shards import LocalShards, Shards
from margrave.training.loop import Plan


class OnCluster(Place):
    """A cluster that is started, or joined, when it is first needed. Its workers may have another working folder."""

    def __init__(self, names: tuple[str, ...], count: int | None, scheduler: str | None) -> None:
        self._count, self._scheduler, self._stack = count, scheduler, ExitStack()
        if scheduler is None:
            self.files = expand(list(names))
        else:
            workers_of(self._client)
            request = pack(expand, [str(Path(name).absolute()) for name in names])
            self.files = unpack(result_of(self._client.submit(serve, request, pure=False)), set())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def check(self, plan: Plan) -> None:
        check_plan(plan)

    def compiling_ahead(self, plan: Plan) -> AbstractContextManager[None]:
        return nullcontext()  # The workers run the solver.

    @contextmanager
    def dataset(self, task: Task, reading: Reading, known: Source | None) -> Iterator[tuple[Shards, list[Note]]]:
        groups = share_out(self.files, len(workers_of(self._client)))
        with Workers(self._client, _FileWorker, [[] for _ in groups]) as workers:
            workers.set_up(_FileWorker.open, task, self.reading(reading), groups, len(self.files) == 1)
            notes = read_alike(task, lambda source: sum(workers.set_up(_FileWorker.read, source), []), known)  # noqa: RUF017
            workers.set_up(_FileWorker.hold_files, weights_of_classes(reading, notes))
            yield ClusterShards(workers), notes

    def each(self, work: Callable[[str], Iterator[Result]]) -> Iterator[Iterator[Result]]:
        """Yield what `work` gives for each file in turn. Only a few files run at once, to limit the driver's memory."""
        client, said = self._client, set[str]()
        request, ahead = shared(client, bytes, pack(_whole, work)), 2 * len(workers_of(client))
        running: deque[Any] = deque()
        for index, file in enumerate(self.files, 1):
            running.append(client.submit(serve, request, file, pure=False))
            while running and (len(running) >= ahead or index == len(self.files)):
                yield iter(unpack(result_of(running.popleft()), said))

    def reading(self, reading: Reading) -> Reading:
        return reading if self._scheduler is None else reading.absolute()

    @cached_property
    def _client(self) -> Any:
        opening = local_client(self._count or 1) if self._scheduler is None else joined_client(self._scheduler)
        return self._stack.enter_context(opening)


class _FileWorker(Worker):
    def open(self, task: Task, reading: Reading, groups: list[list[FileShare]], alone: bool) -> None:
        self._reader = Reader(task, reading, groups[self.index], alone)

    def read(self, known: Source | None) -> list[Note]:
        return self._reader.read(known)

    def hold_files(self, class_weights: dict[Any, float]) -> None:
        self.shards = LocalShards(self._reader.shards(class_weights))


def _whole(file: str, work: Callable[[str], Iterator[Result]]) -> list[Result]:
    return list(work(file))
