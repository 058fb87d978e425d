"""Structured SVMs with margin and slack rescaling, and a certificate of optimality."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from margrave.checking import check_problem
    from margrave.classifier import StructuredClassifier
    from margrave.errors import InputError
    from margrave.estimator import StructuredSVM, load
    from margrave.features.graphs import grid_graph
    from margrave.features.sequences import Constrained
    from margrave.parts.declaration import Parts
    from margrave.parts.hypergraph import Hypergraph
    from margrave.parts.problem import PartsProblem
    from margrave.predictor import Predictor
    from margrave.problem import Problem
    from margrave.tuning import tune

__all__ = [
    "Constrained",
    "Hypergraph",
    "InputError",
    "Parts",
    "PartsProblem",
    "Predictor",
    "Problem",
    "StructuredClassifier",
    "StructuredSVM",
    "check_problem",
    "grid_graph",
    "load",
    "tune",
]

# Names are imported on first use, so that `margrave --help` does not wait for Numba and scikit-learn.
_HOMES = {
    "Constrained": "features.sequences",
    "Hypergraph": "parts.hypergraph",
    "InputError": "errors",
    "Parts": "parts.declaration",
    "PartsProblem": "parts.problem",
    "Predictor": "predictor",
    "Problem": "problem",
    "StructuredClassifier": "classifier",
    "StructuredSVM": "estimator",
    "check_problem": "checking",
    "grid_graph": "features.graphs",
    "load": "estimator",
    "tune": "tuning",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'margrave' has no attribute {name!r}")
    return getattr(import_module(f"margrave.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
