"""Finding, starting or joining a cluster."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import dask
from distributed import Client, LocalCluster, get_client

from margrave.errors import InputError
from margrave.training.interrupts import ctrl_c_held

CONNECT_SECONDS = 5

_LOCAL = {
    # Dask's setting hands freed memory back at once, so every batch would fault its buffers in again.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
    "distributed.worker.profile.enabled": False,
}


def current_client() -> Client:
    """Return the Dask client that the user's program has made, or raise InputError if there is none."""
    try:
        return get_client()
    except ValueError:
        raise InputError(
            "a Dask collection needs a cluster; make a distributed.Client first, or compute the collection"
        ) from None


@contextmanager
def local_client(workers: int) -> Iterator[Client]:
    """Start a cluster of processes that listens on the loopback address only, and yield its client."""
    with _quiet(), dask.config.set(_LOCAL), ExitStack() as stack:
        with ctrl_c_held():
            cluster = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host="127.0.0.1",
                # Without an address, the scheduler's status pages would listen on every interface.
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                worker_dashboard_address=None,
                # Dask can neither spill nor pause a fit, and would end a worker at its equal share of the memory.
                memory_limit=0,
                silence_logs=logging.CRITICAL,
            )
            stack.enter_context(cluster)
        yield stack.enter_context(Client(cluster, direct_to_workers=True))


@contextmanager
def joined_client(address: str) -> Iterator[Client]:
    """Yield a client of the scheduler at `address`, with the TLS settings of Dask's configuration."""
    with _quiet():
        try:
            client = Client(address, timeout=CONNECT_SECONDS)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            advice = "expected the address that `dask scheduler` prints, such as tcp://HOST:8786"
            if address.startswith("tls://"):
                advice = "check the address, and the certificates in Dask's settings under distributed.comm.tls"
            raise InputError(
                f"no Dask scheduler can be reached at {address!r:.200} ({_cause(error):.300}); {advice}"
            ) from None
        with client:
            yield client


def shared(client: Client, function: Any, content: bytes) -> Any:
    """Return a future of `function(content)`. Unlike scattered data, it survives the loss of its worker."""
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": 2 * len(content) + 2**20}):
        return client.submit(function, content, pure=False)


def _cause(error: BaseException) -> str:
    """Return the operating system's message for an error, without the name of Dask's connector."""
    return str(error.__cause__ or error).rpartition(">: ")[2] or "no answer in time"


@contextmanager
def _quiet() -> Iterator[None]:
    """Silence Dask's logs, which would show tracebacks of failures that margrave explains or recovers from."""
    loggers = [logging.getLogger(name) for name in ("distributed", "distributed.client", "tornado.application")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
