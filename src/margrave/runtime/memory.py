"""Refusing a job that memory cannot hold, before the system has to end it."""

import psutil

from margrave.errors import InputError

_TOO_SMALL_TO_ASK = 2**26


def check_memory(needed: float, what: str, advice: str) -> None:
    """Raise InputError if `needed` is more bytes than are free. `what` and `advice` go into the message."""
    if needed > _TOO_SMALL_TO_ASK and needed > (free := psutil.virtual_memory().available):
        raise InputError(f"{what} need {needed / 2**30:,.1f} GB of memory, but {free / 2**30:,.1f} are free; {advice}")
