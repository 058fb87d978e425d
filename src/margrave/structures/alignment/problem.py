"""`Alignment`."""

from itertools import product
from typing import Any

from margrave.parts.problem import structure_of
from margrave.runtime.arrays import Floats
from margrave.structures.alignment import rows
from margrave.structures.alignment.structure import AlignmentStructure
from margrave.structures.built_in import BuiltIn
from margrave.weights.layout import Table


class Alignment(BuiltIn):
    """The global alignment of two sequences, with affine gaps and scores of their own for gaps at the ends.

    An input is two sequences, each a string, one of Biopython's, or a list of any hashable letters. An output is
    two rows of equal length, in which a gap is "-" in a string and None in a list. The loss counts the pairs of
    letters in the true alignment that are missed.

    The weights are, in order: a (letters, letters) matrix, used on and above its diagonal; the first and each
    later column of a gap, and of a gap at an end; a pair of identical letters; any pair, with `intercept`; the
    `prior`; and with `context`, a second matrix for neighbours, and two weights for each letter.

    Parameters
    ----------
    prior
        A known substitution matrix, whose score is one more feature. It is a dict from pairs of letters to numbers, or
        one of Biopython's matrices.
    context
        How many letters on each side count. A pair is then also scored by the pairs next to it on its diagonal, and a
        gap by the letters that it skips and by those around the place where it opens.
    intercept
        Whether any pair of letters has a weight.

    Attributes
    ----------
    alphabet_
        The letters, in the order of the weights.

    Examples
    --------
    >>> from margrave import StructuredSVM
    >>> X, Y = [("colour", "color"), ("flavour", "flavor")], [("colour", "colo-r"), ("flavour", "flavo-r")]
    >>> StructuredSVM(Alignment()).fit(X, Y).predict([("humour", "humor")])
    [('humour', 'humo-r')]
    """

    alphabet_: list[Any]

    def __init__(self, *, prior: Any = None, context: int = 0, intercept: bool = True) -> None:
        self.prior = prior
        self.context = context
        self.intercept = intercept

    def loss(self, y_true: Any, y: Any, *, x: Any = None) -> float:
        return float(len(rows.paired(y_true) - rows.paired(y)))

    def substitution_scores(self, w: Floats) -> dict[tuple[Any, Any], float]:
        """Return the score of each pair of letters, with the prior but without any context.

        Parameters
        ----------
        w
            The weights, such as the estimator's `coef_`.

        Returns
        -------
        dict
            A score for each pair of letters of `alphabet_`, in both orders.
        """
        letters, _, matrix = self._table("substitutions", w)
        return dict(zip(product(letters, repeat=2), matrix.ravel().tolist(), strict=True))

    def gap_scores(self, w: Floats) -> dict[str, float]:
        """Return the scores of gaps. A gap of k columns scores open + (k − 1)·extend.

        Parameters
        ----------
        w
            The weights, such as the estimator's `coef_`.

        Returns
        -------
        dict
            The scores "open" and "extend", and "end_open" and "end_extend" for a gap at an end.
        """
        _, names, scores = self._table("gaps", w)
        return dict(zip(names, scores[0].tolist(), strict=True))

    def _table(self, name: str, w: Floats) -> Table:
        structure = structure_of(self).ready_for(None)
        return structure.weight_tables(structure.checked_weights(w))[name]

    def _new_structure(self) -> AlignmentStructure:
        return AlignmentStructure(self)
