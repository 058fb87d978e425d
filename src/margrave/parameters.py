"""Checks on the parameters of a problem, and on those of prediction."""

from numbers import Integral
from typing import Any

import numpy as np

from margrave.errors import InputError
from margrave.runtime.threads import usable_cores

MAX_K = 100_000


def check_switches(problem: object, *names: str) -> None:
    """Refuse a parameter that is not True or False."""
    for name in names:
        if not isinstance(getattr(problem, name), bool | np.bool):
            raise InputError(f"{name} must be True or False, not {getattr(problem, name)!r:.60}")


def check_count(problem: object, name: str, least: int, most: int) -> None:
    """Refuse a parameter that is not a whole number in a range."""
    value = getattr(problem, name)
    if isinstance(value, bool) or not (isinstance(value, int | np.integer) and least <= value <= most):
        raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {value!r:.60}")


def check_choice(problem: object, name: str, *choices: str) -> None:
    """Refuse a parameter that is not one of some words."""
    value = getattr(problem, name)
    if not (isinstance(value, str) and value in choices):
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r:.60}")


def as_k(k: Any) -> int:
    """Check and return `k`, the number of best outputs to find."""
    if not (isinstance(k, Integral) and 1 <= int(k) <= MAX_K):
        raise InputError(f"k must be an integer from 1 to the limit of {MAX_K:,}, not {k!r}")
    return int(k)


def as_ks(ks: Any) -> list[int]:
    """Check one value of k or several, and return the distinct ones in ascending order."""
    return sorted(set(map(as_k, ks if np.iterable(ks) and not isinstance(ks, str) else [ks])))


def as_jobs(n_jobs: Any) -> int:
    """Return the number of threads or processes that `n_jobs` asks for. -1 means one for each core."""
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"n_jobs must be a positive integer, or -1 for every core, not {n_jobs!r}")
    if int(n_jobs) > 0:
        return int(n_jobs)
    return max(usable_cores() + 1 + int(n_jobs), 1)
