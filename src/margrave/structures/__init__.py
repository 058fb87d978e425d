"""The built-in structures. A `PartsProblem` becomes one by being listed here, in `__all__` and in `_HOMES`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from margrave.structures.alignment.problem import Alignment
    from margrave.structures.chain.problem import Chain
    from margrave.structures.dependency.problem import Dependency
    from margrave.structures.flat.binary import Binary
    from margrave.structures.flat.multiclass import Multiclass
    from margrave.structures.flat.taxonomy import Taxonomy
    from margrave.structures.grammar.problem import Grammar
    from margrave.structures.graph.problem import Graph
    from margrave.structures.integer_program.problem import IntegerProgram
    from margrave.structures.matching.problem import Matching
    from margrave.structures.multilabel.problem import Multilabel
    from margrave.structures.ranking.problem import Ranking
    from margrave.structures.spans.problem import Spans

__all__ = [
    "Alignment",
    "Binary",
    "Chain",
    "Dependency",
    "Grammar",
    "Graph",
    "IntegerProgram",
    "Matching",
    "Multiclass",
    "Multilabel",
    "Ranking",
    "Spans",
    "Taxonomy",
]

# A structure is imported on first use, so that opening one model does not wait for all the others.
_HOMES = {
    "Alignment": "alignment.problem",
    "Binary": "flat.binary",
    "Chain": "chain.problem",
    "Dependency": "dependency.problem",
    "Grammar": "grammar.problem",
    "Graph": "graph.problem",
    "IntegerProgram": "integer_program.problem",
    "Matching": "matching.problem",
    "Multiclass": "flat.multiclass",
    "Multilabel": "multilabel.problem",
    "Ranking": "ranking.problem",
    "Spans": "spans.problem",
    "Taxonomy": "flat.taxonomy",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'margrave.structures' has no attribute {name!r}")
    return getattr(import_module(f"margrave.structures.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
