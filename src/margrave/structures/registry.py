"""Which problems are built in."""

from typing import Any

from margrave.errors import InputError
from margrave.problem import Problem
from margrave.structures.alignment.structure import Alignment
from margrave.structures.bases.structure import Structure
from margrave.structures.chain.structure import Chain
from margrave.structures.custom import Custom
from margrave.structures.dependency.structure import Dependency
from margrave.structures.flat.binary import Binary
from margrave.structures.flat.multiclass import Multiclass
from margrave.structures.flat.taxonomy import Taxonomy
from margrave.structures.grammar.structure import Grammar
from margrave.structures.graph.structure import Graph
from margrave.structures.matching.structure import Matching
from margrave.structures.multilabel.structure import Multilabel
from margrave.structures.ranking.structure import Ranking

BUILT_IN: dict[str, type[Structure]] = {
    kind.__name__.lower(): kind
    for kind in (
        Binary,
        Multiclass,
        Taxonomy,
        Chain,
        Alignment,
        Grammar,
        Dependency,
        Multilabel,
        Graph,
        Ranking,
        Matching,
    )
}


def as_structure(problem: Any) -> Structure:
    """The problem itself if it is built in, and otherwise an adapter."""
    if isinstance(problem, type) and issubclass(problem, Problem):
        raise InputError(f"the problem must be an instance: write {problem.__name__}(), with brackets")
    if not isinstance(problem, Problem):
        raise InputError(f"the problem is {problem!r:.60}; expected a margrave.Problem, such as Chain()")
    if not isinstance(problem, Structure):
        return Custom(problem)
    if type(problem) not in BUILT_IN.values():
        raise InputError(
            f"{type(problem).__name__} extends a built-in structure, whose compiled code would ignore its "
            "methods; extend Problem instead, and call the built-in's methods from there"
        )
    return problem
