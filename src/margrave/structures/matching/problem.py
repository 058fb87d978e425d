"""`Matching`."""

from typing import Any

from margrave.decoders.assignment import best_links
from margrave.features.word_pairs import pair_features
from margrave.parts.declaration import Parts
from margrave.parts.problem import structure_of
from margrave.runtime.arrays import Floats
from margrave.structures.built_in import BuiltIn
from margrave.structures.matching.links import Links, as_links, as_pairing, check_one_to_one
from margrave.structures.matching.structure import MatchingStructure


class Matching(BuiltIn):
    """Links between the items of two sides, with at most one for each item. The sides may differ in size.

    An input is an array of (first side, second side, features), dense or a sparse COO array; or two lists of words,
    which get built-in features for word alignment. An output is a list of links (i, j), counted from 0. Ψ adds up the
    features of the links, and the loss counts those that are missed or false. There is a weight for each feature, and
    then the intercept.

    Parameters
    ----------
    reduce_links
        Whether a true output may give an item several links. Training then takes as many of them as one matching can
        hold. Metrics always count them all.
    intercept
        Whether each link has a bias.

    Attributes
    ----------
    features_
        The names of the built-in features, in the order of the weights; None for arrays.

    Examples
    --------
    >>> from margrave import StructuredSVM
    >>> X, Y = [(["the", "red", "planet"], ["el", "planeta", "rojo"])], [[(0, 0), (1, 2), (2, 1)]]
    >>> StructuredSVM(Matching(), C=10).fit(X, Y).predict(X)
    [[(0, 0), (1, 2), (2, 1)]]
    """

    _adjustable = ("reduce_links",)

    def __init__(self, *, reduce_links: bool = False, intercept: bool = True) -> None:
        self.reduce_links = reduce_links
        self.intercept = intercept

    @property
    def features_(self) -> list[str] | None:
        vocabulary = structure_of(self).vocabulary
        return vocabulary.names if vocabulary else None

    def parts(self, x: Any) -> dict[str, Parts]:
        _, words, matrix = as_pairing(x)
        return {"link": Parts(pair_features(*words) if words else matrix, intercept=self.intercept)}

    def to_parts(self, x: Any, y: Any) -> dict[str, Any]:
        sides = as_pairing(x).sides
        check_one_to_one(links := as_links(y, sides))
        return {"link": [first * sides[1] + second for first, second in links]}

    def from_parts(self, x: Any, parts: dict[str, Any]) -> Links:
        width = as_pairing(x).sides[1]
        return [divmod(link, width) for link in parts["link"].tolist()]

    def decode(self, x: Any, scores: dict[str, Floats]) -> dict[str, Any]:
        sides = as_pairing(x).sides
        firsts, seconds = best_links(scores["link"].reshape(sides))
        return {"link": firsts * sides[1] + seconds}

    def loss(self, y_true: Any, y: Any, *, x: Any = None) -> float:
        return float(len(set(as_links(y_true)) ^ set(as_links(y))))

    def _new_structure(self) -> MatchingStructure:
        return MatchingStructure(self)
