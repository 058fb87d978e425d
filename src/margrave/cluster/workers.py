"""Objects that live on workers for the length of a fit, and are built again when their worker is lost."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from typing import Any, Self

from distributed import CancelledError, Client, KilledWorker, wait

from margrave.cluster.messages import pack, serve, unpack
from margrave.errors import InputError

SPARE_SECONDS = 5.0
"""The seconds to wait for a free worker, while Dask replaces a lost one, before sharing a busy worker."""

ANY_SECONDS = 60.0
"""The seconds to wait when the cluster has no worker at all."""

_TRIES = 3
_POLL_SECONDS = 0.25
_LIFE_SECONDS = 1.0
_GONE = "the connection to the scheduler was lost"
_DEADLY = (
    "the same shards have crashed several workers in a row; they may need more memory than a worker has, "
    "the problem's code may crash, or they were scattered to a worker that is gone and cannot be computed again"
)

log = logging.getLogger("margrave.cluster")


class _Lost(Exception):
    pass


class _Host:
    """The Dask actor that holds one worker object. Dask neither copies an actor nor spills it to disk."""

    def __init__(self, kind: type, index: int, *partitions: Any) -> None:
        self._worker, self._setups_done = kind(index, list(partitions)), 0

    def call(self, request: bytes, setups_done: int, is_setup: bool) -> bytes | None:
        """Serve a request, or return None if this object has not had the set-up calls that the driver expects."""
        if setups_done != self._setups_done:
            return None
        self._setups_done += is_setup
        return serve(request, self._worker)

    async def stop(self) -> None:
        """Tell the worker object to stop. As a coroutine, this method does not wait for a running call to end."""
        self._worker.stop()


@dataclass
class _Placement:
    address: str
    future: Any
    actor: Any = None


class Workers:
    """A worker object for each group of partitions, made as `kind(index, partitions)` on its own Dask worker."""

    def __init__(self, client: Client, kind: type, groups: list[list[Any]]) -> None:
        self._client, self._kind, self._groups = client, kind, groups
        self._placements: dict[int, _Placement] = {}
        self._setup_calls: list[bytes] = []
        self._said: set[str] = set()
        self._next_sign_of_life = 0.0
        self.sent = self.received = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()
        for index in list(self._placements):
            self._release(index)

    def call(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        """Return the value of `function(worker, *arguments)` for each worker, in the workers' order."""
        return self._ask(self._to_all(pack(function, *arguments)), False)

    def call_each(self, function: Callable[..., Any], arguments: dict[int, tuple[Any, ...]]) -> list[Any]:
        """Call `function` on some workers, each with its own arguments, and return the values in the same order."""
        return self._ask({index: pack(function, *own) for index, own in arguments.items()}, False)

    def set_up(self, function: Callable[..., Any], *arguments: Any, later: tuple[Any, ...] | None = None) -> list[Any]:
        """Call `function` on each worker as `call` does, and record it as a set-up call for replacements to repeat.

        If `later` is given, a replacement is called with those arguments instead.
        """
        request = pack(function, *arguments)
        values = self._ask(self._to_all(request), True)
        self._setup_calls.append(request if later is None else pack(function, *later))
        return values

    def stop(self) -> None:
        """Tell the workers to stop whatever they are doing."""
        for placement in self._placements.values():
            if placement.actor is not None and placement.future.status == "finished":
                placement.actor.stop()

    def _to_all(self, request: bytes) -> dict[int, bytes]:
        return dict.fromkeys(range(len(self._groups)), request)

    def _ask(self, requests: dict[int, bytes], is_setup: bool) -> list[Any]:
        setups_done = len(self._setup_calls)
        for index in requests:
            if index not in self._placements:
                self._place(index, None)
        pending = {}
        for index, request in requests.items():
            with suppress(_Lost):
                pending[index] = self._send(index, request, setups_done, is_setup)
        values = []
        for index, request in requests.items():
            try:
                values.append(self._receive(index, pending.pop(index, None)))
            except _Lost:
                values.append(self._replace(index, request, is_setup))
        return values

    def _replace(self, index: int, request: bytes, is_setup: bool) -> Any:
        for _ in range(_TRIES):
            lost = self._release(index)
            self._place(index, lost)
            log.warning("The worker at %s was lost; %s reads its shards again.", lost, self._placements[index].address)
            with suppress(_Lost):
                for setups_done, earlier in enumerate(self._setup_calls):
                    self._receive(index, self._send(index, earlier, setups_done, True))
                return self._receive(index, self._send(index, request, len(self._setup_calls), is_setup))
        raise InputError(_DEADLY)

    def _place(self, index: int, lost: str | None) -> None:
        # The scheduler may still list the worker that was lost, so that one does not count as free.
        busy = Counter([lost, *(placement.address for placement in self._placements.values())])
        deadline = time.monotonic() + SPARE_SECONDS * bool(lost)
        while True:
            address = min(workers_of(self._client), key=busy.__getitem__)
            if not busy[address] or time.monotonic() >= deadline:
                break
            time.sleep(_POLL_SECONDS)
        partitions = self._client.compute(self._groups[index], workers=[address], allow_other_workers=True)
        future = self._client.submit(_Host, self._kind, index, *partitions, actor=True, workers=[address], pure=False)
        self._placements[index] = _Placement(address, future)

    def _release(self, index: int) -> str:
        placement = self._placements.pop(index)
        # Releasing the future is not enough, as the actor holds another.
        with suppress(ConnectionError), _scheduler_needed(self._client):
            placement.future.cancel()
        return placement.address

    def _send(self, index: int, request: bytes, setups_done: int, is_setup: bool) -> Any:
        placement = self._placements[index]
        while placement.actor is None:
            with suppress(TimeoutError, CancelledError):
                wait(placement.future, _POLL_SECONDS)
            if placement.future.status in ("finished", "error"):
                placement.actor = result_of(placement.future)
            else:
                self._check(placement)
        if placement.future.status != "finished":
            raise _Lost
        self.sent += len(request)
        return placement.actor.call(request, setups_done, is_setup)

    def _receive(self, index: int, pending: Any) -> Any:
        answer = None
        while pending is not None:
            self._show_life()
            try:
                answer, pending = pending.result(_POLL_SECONDS), None
            except TimeoutError:
                # Dask does not end a call to an actor that is gone.
                self._check(self._placements[index])
            except OSError:
                pending = None
        if answer is None:
            raise _Lost
        self.received += len(answer)
        return unpack(answer, self._said)

    def _show_life(self) -> None:
        """Submit a trivial task now and then, to show the scheduler that the cluster is in use.

        A scheduler counts calls to actors as idle time, and may shut down or give up workers after a while of it.
        """
        if time.monotonic() >= self._next_sign_of_life:
            self._next_sign_of_life = time.monotonic() + _LIFE_SECONDS
            with _scheduler_needed(self._client):
                self._sign_of_life = self._client.submit(int, pure=False)

    def _check(self, placement: _Placement) -> None:
        with _scheduler_needed(self._client):
            present = placement.address in self._client.nthreads()
        if not present or placement.future.status not in ("pending", "finished"):
            raise _Lost


def workers_of(client: Client) -> list[str]:
    """Return the addresses of a cluster's workers, waiting up to `ANY_SECONDS` for there to be one."""
    deadline = time.monotonic() + ANY_SECONDS
    with _scheduler_needed(client):
        for attempt in count():
            if workers := sorted(client.nthreads()):
                break
            if time.monotonic() >= deadline:
                raise InputError(f"the cluster has had no worker for {ANY_SECONDS:g} seconds; start one")
            if attempt == 0:
                log.warning("The cluster has no worker; waiting up to %g seconds for one.", ANY_SECONDS)
                _demand = client.submit(int, pure=False)  # An adaptive cluster starts a worker while a task waits.
            time.sleep(_POLL_SECONDS)
    return workers


def result_of(future: Any) -> Any:
    """Return the result of a task, which Dask runs again if its worker is lost."""
    try:
        return future.result()
    except KilledWorker:
        raise InputError(_DEADLY) from None
    except CancelledError as error:
        raise ConnectionError(_GONE) from error


@contextmanager
def _scheduler_needed(client: Client) -> Iterator[None]:
    if client.status != "running":
        raise ConnectionError(_GONE)
    try:
        yield
    except (OSError, RuntimeError) as error:
        raise ConnectionError(_GONE) from error
