"""Checks on the parameters of a problem."""

import numpy as np

from margrave.errors import InputError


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
