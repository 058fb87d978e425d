"""The built-in structures. To be listed in `__all__` here is what makes a `PartsProblem` one of them."""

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
