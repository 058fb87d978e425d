"""The estimator's parameters, checked and turned into what the training loop takes."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from margrave.errors import InputError
from margrave.parameters import as_jobs
from margrave.runtime.arrays import Floats
from margrave.solvers.registry import SOLVERS
from margrave.storage.header import SAVED_SETTINGS
from margrave.training.loop import Plan
from margrave.weights.settings import in_plain_types


def make_plan(params: dict[str, Any]) -> Plan:
    """Check the estimator's parameters that do not depend on the data, and return the plan for training."""
    _choice(params, "rescaling", ("margin", "slack"))
    solver = SOLVERS[_choice(params, "solver", SOLVERS)]
    for name in ("squared_slacks", "warm_start", "resume"):
        _choice(params, name, (False, True))
    if params["squared_slacks"] and not solver.takes_squared_slacks:
        able = " or ".join(repr(name) for name, kind in SOLVERS.items() if kind.takes_squared_slacks)
        raise InputError(f"the {params['solver']} solver cannot take squared slacks; use the solver {able}")
    if params["resume"] and params["checkpoint"] is None:
        raise InputError("resume needs a checkpoint file to resume from")
    if _positive(params, "C") == math.inf:
        raise InputError("C must be finite")
    if not (isinstance(params["tol"], Real) and 0 <= float(params["tol"]) < 1):
        raise InputError(f"tol is a relative gap, at least 0 and below 1, not {params['tol']!r}")
    if not (isinstance(params["l1_ratio"], Real) and 0 <= float(params["l1_ratio"]) < 1):
        raise InputError(f"l1_ratio must be at least 0 and below 1, not {params['l1_ratio']!r}")
    return Plan(
        solver=solver,
        tol=float(params["tol"]),
        max_passes=math.inf if params["max_passes"] is None else _positive(params, "max_passes", Integral),
        time_limit=math.inf if params["time_limit"] is None else _positive(params, "time_limit"),
        budget=_positive(params, "memory_limit") * 2**20,
        jobs=as_jobs(params["n_jobs"]),
        seed=seed_from(params["random_state"]),
    )


def saved_settings(params: dict[str, Any]) -> dict[str, Any]:
    """Return the estimator's parameters that a model file keeps. A random generator is saved as None."""
    seed = params["random_state"]
    saved = {name: params[name] for name in SAVED_SETTINGS}
    saved |= {name: in_plain_types(params[name]) for name in ("prior", "fixed", "signs")}
    return saved | {"random_state": seed if isinstance(seed, Integral) else None}


def as_sample_weights(given: Any, examples: int) -> Floats:
    """Check and return one sample weight for each example. No weight may be negative, and not all may be zero."""
    weights = shard_weights(given, examples)
    check_total_weight(weights.sum())
    return weights


def check_total_weight(total: float) -> None:
    """Raise InputError if the sample weights add up to zero, so that no example counts."""
    if total == 0:
        raise InputError("sample_weight is zero for every example")


def shard_weights(given: Any, examples: int) -> Floats:
    """Check and return one sample weight for each example of a shard. No weight may be negative; all may be zero."""
    if given is None:
        return np.ones(examples)
    try:
        weights = np.array(given, dtype=np.float64)
    except (ValueError, TypeError):
        raise InputError("sample_weight must be a list of numbers") from None
    if weights.shape != (examples,):
        raise InputError(f"sample_weight has shape {weights.shape}, but there are {examples} examples")
    for index in np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))[:1]:
        raise InputError(f"example {index}: sample_weight is {weights[index]:g}; it must be finite and not negative")
    return weights


def seed_from(random_state: Any) -> int:
    """Draw a seed from `random_state`, which is None, an integer, or one of NumPy's random generators."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    if isinstance(random_state, Integral) and 0 <= int(random_state) < 2**32:
        random_state = np.random.RandomState(int(random_state))
    # As in scikit-learn, None is NumPy's global generator.
    if not (random_state is None or isinstance(random_state, np.random.RandomState)):
        raise InputError(f"the seed must be None, an integer from 0 to 2³² − 1 or a generator, not {random_state!r}")
    return int((random_state or np.random).randint(2**31 - 1))


def _choice(params: dict[str, Any], name: str, choices: Collection[Any]) -> Any:
    if not any(isinstance(params[name], str | int | np.bool) and params[name] == choice for choice in choices):
        raise InputError(f"{name} must be {' or '.join(map(repr, choices))}, not {params[name]!r}")
    return params[name]


def _positive(params: dict[str, Any], name: str, kind: type = Real) -> float:
    value = params[name]
    if not (isinstance(value, kind) and params[name] > 0):
        raise InputError(f"{name} must be a positive {'integer' if kind is Integral else 'number'}, not {value!r}")
    return float(params[name])
