"""Refusing a job that memory cannot hold, before the system has to end it."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from margrave.errors import InputError

_TOO_SMALL_TO_ASK = 2**26

_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_FILES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}
"""By the controller's name in versions 2 and 1 of Linux's control groups: the limit, the use, and what can be freed."""


def check_memory(needed: float, what: str, advice: str) -> None:
    """Raise InputError if `needed` is more bytes than are free. `what` and `advice` go into the message."""
    if needed > _TOO_SMALL_TO_ASK and needed > (free := free_memory()):
        raise InputError(f"{what} need {needed / 2**30:,.1f} GB of memory, but {free / 2**30:,.1f} are free; {advice}")


def free_memory() -> int:
    """Return the bytes that this process can still take, on the machine and within any container or batch job."""
    import psutil

    return max(min([psutil.virtual_memory().available, *_free_in_groups()]), 0)


def free_addresses() -> float:
    """Return the bytes that this process may still reserve, whether or not it uses them, as `ulimit -v` limits them."""
    import psutil

    process = psutil.Process()
    limit = process.rlimit(psutil.RLIMIT_AS)[0] if hasattr(process, "rlimit") else -1
    return math.inf if limit < 0 else max(limit - process.memory_info().vms, 0)


def _free_in_groups() -> Iterator[int]:
    """Yield the free bytes of each control group with a limit that this process is in. psutil sees none of them."""
    for line in _OWN_GROUPS.read_text(errors="replace").splitlines() if _OWN_GROUPS.exists() else []:
        _, controller, group = line.split(":", 2)
        if controller not in _FILES:
            continue
        # A container may have its own group at the root, and a limit on any group above applies too.
        own, (limit, use, freeable) = Path(group.lstrip("/")), _FILES[controller]
        for folder in (_GROUPS / controller / each for each in (own, *own.parents)):
            with suppress(OSError, ValueError):  # A limit of "max" is none.
                free = int((folder / limit).read_text()) - int((folder / use).read_text())
                statistics = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                yield free + int(statistics.get(freeable, 0))
