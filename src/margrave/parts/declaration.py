"""`Parts`, by which a problem declares one kind of part."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from numpy.typing import ArrayLike


@dataclass(frozen=True, eq=False)
class Parts:
    """One kind of part that the outputs for an input may have, such as labelled spans or transitions.

    There is a part for each row of `features` under each of the `labels`. The parts form an array of shape (rows,
    labels), without the axis of either argument that is None. Scores and indices of the kind have that shape.

    Parameters
    ----------
    features
        A row of features for each candidate: a dense array or a SciPy sparse matrix, or a list with a dict, list or set
        of strings for each row, as `Chain` takes its tokens. Further leading axes of a dense array become axes of the
        parts, and so do further levels of lists around rows of strings. An array with no columns, such as
        `numpy.zeros((n, n, 0))`, gives parts that have no score of their own. With None, each label is one part and has
        one weight.
    labels
        The number of labels, or a list of their names. Each label has its own weight for every feature. A tuple of
        numbers or lists gives several axes, such as (previous label, next label). Every input must have the same.
    cost
        What the loss charges for a false part: one number, or an array that broadcasts to the shape of the parts.
    miss_cost
        What the loss charges for a true part that is missed, in the same form. By default it is `cost`. A part that has
        either cost may occur only once in an output. A part that has neither may repeat.
    intercept
        Whether to add a feature that is 1 in every row.

    Examples
    --------
    >>> tokens = Parts([["word=owls", "plural"], ["word=hunt"]], labels=["noun", "verb"])
    >>> transitions = Parts(labels=(2, 2), cost=0)
    """

    features: Any = None
    labels: Any = None
    _: KW_ONLY
    cost: ArrayLike = 1.0
    miss_cost: ArrayLike | None = None
    intercept: bool = False
