"""A hash of a problem's data, attributes and code, by which a fit tells its own checkpoint from another's.

No certificate rests on this hash, which cannot see all that code depends on: see `training.confirmation`.
"""

import inspect
from pickle import PicklingError
from types import CodeType
from typing import Any

from margrave.problem import Problem


def source_hash(problem: Problem, data: list[Any]) -> bytes:
    """Return a hash of the data and of the problem's attributes and code, which is the same in every process.

    Private attributes are taken for caches and left out. The hash does not cover global variables, functions outside
    the class, or the contents of an object that cannot be pickled.
    """
    owners = [
        kind
        for kind in type(problem).__mro__[::-1]
        if kind is not object and not kind.__module__.startswith("margrave.")
    ]
    members = {name: value for owner in (*owners, problem) for name, value in vars(owner).items()}
    kept = {name: value for name, value in members.items() if not name.startswith("_") or inspect.isfunction(value)}
    return repr([_hash(data), [(name, _hash(kept[name])) for name in sorted(kept)]]).encode()


def _hash(value: Any) -> Any:
    if inspect.isfunction(value):
        return _hash(value.__code__)
    if isinstance(value, CodeType):
        return [value.co_code, value.co_names, [_hash(constant) for constant in value.co_consts]]
    import joblib

    try:
        return joblib.hash(sorted(map(repr, value)) if isinstance(value, frozenset) else value, "sha1")
    except (PicklingError, TypeError, AttributeError, RecursionError):
        return type(value).__name__
