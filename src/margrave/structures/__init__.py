"""The built-in structures."""

from margrave.structures.alignment.structure import Alignment
from margrave.structures.chain.structure import Chain
from margrave.structures.dependency.structure import Dependency
from margrave.structures.flat.binary import Binary
from margrave.structures.flat.multiclass import Multiclass
from margrave.structures.flat.taxonomy import Taxonomy
from margrave.structures.grammar.structure import Grammar
from margrave.structures.graph.structure import Graph
from margrave.structures.matching.structure import Matching
from margrave.structures.multilabel.structure import Multilabel
from margrave.structures.ranking.structure import Ranking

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
