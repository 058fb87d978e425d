"""Where a command's files are read and worked on: in this process, or on the workers of a cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from margrave.cli.places.local import Place


@contextmanager
def open_place(names: tuple[str, ...], options: dict[str, Any]) -> Iterator[Place]:
    """Yield the place that `--workers` or `--scheduler` asks for, and take those two out of `options`."""
    workers, scheduler = options.pop("workers"), options.pop("scheduler")
    if workers is None and scheduler is None:
        yield Place(names)
        return
    if workers is not None and scheduler is not None:
        raise click.UsageError("give --workers or --scheduler, not both")
    if "-" in names:
        raise click.UsageError("workers cannot read standard input; name a file")
    from margrave.cli.places.cluster import OnCluster

    with OnCluster(names, workers, scheduler) as place:
        yield place
