"""The built-in structures."""

from margrave.structures.alignment import Alignment
from margrave.structures.chain import Chain
from margrave.structures.dependency import Dependency
from margrave.structures.flat import Binary, Multiclass
from margrave.structures.grammar import Grammar
from margrave.structures.graph import Graph
from margrave.structures.matching import Matching
from margrave.structures.multilabel import Multilabel
from margrave.structures.ranking import Ranking
from margrave.structures.taxonomy import Taxonomy

__all__ = [
    "Alignment",
    "Binary",
    "Chain",
    "Dependency",
    "Grammar",
    "Graph",
    "Matching",
    "Multiclass",
    "Multilabel",
    "Ranking",
    "Taxonomy",
]
