"""`Dependency`."""

from typing import Any

from margrave.errors import InputError
from margrave.structures.built_in import BuiltIn
from margrave.structures.dependency.structure import DependencyStructure


class Dependency(BuiltIn):
    """A dependency tree with a single root and labelled arcs, in which each arc is scored on its own.

    An input is a list of (word, tag). An output is a list of (head, relation), one for each word; words count from
    1, and the root has the head 0. The loss counts the words whose head or relation is wrong.

    The weights begin with a matrix that has a row for each feature of a word in its context, and a column for each
    relation with each of four roles of the word. The hashed features of arcs follow.

    Parameters
    ----------
    projective
        Whether arcs may not cross. Training then lifts the crossing arcs of a true tree.
    hash_bits
        The features of arcs share 2 ** hash_bits weights. By default it grows with the training data, from 12 to 22.

    Attributes
    ----------
    labels_
        The relations, in the order of the columns.
    tags_
        The tags seen in training.

    Examples
    --------
    >>> from margrave import StructuredSVM
    >>> X, Y = [[("dogs", "N"), ("chase", "V"), ("cats", "N")]], [[(2, "subject"), (0, "root"), (2, "object")]]
    >>> StructuredSVM(Dependency()).fit(X, Y).predict([[("birds", "N"), ("sing", "V")]])
    [[(2, 'subject'), (0, 'root')]]
    """

    _adjustable = ("projective",)

    def __init__(self, *, projective: bool = True, hash_bits: int | None = None) -> None:
        self.projective = projective
        self.hash_bits = hash_bits

    def loss(self, y_true: Any, y: Any, *, x: Any = None) -> float:
        if len(y_true) != len(y):
            raise InputError(f"cannot compare trees of {len(y_true)} and {len(y)} words")
        return float(sum(tuple(true) != tuple(found) for true, found in zip(y_true, y, strict=True)))

    def _new_structure(self) -> DependencyStructure:
        return DependencyStructure(self)
