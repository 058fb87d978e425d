"""`Chain`."""

from typing import Any

from numpy.typing import ArrayLike

from margrave.errors import InputError
from margrave.parts.problem import structure_of
from margrave.structures.built_in import BuiltIn
from margrave.structures.chain.structure import ChainStructure


class Chain(BuiltIn):
    """A label for each token of a sequence, scored by the token's features and by the label before it.

    X is a list of sequences, and Y a list of label sequences. A sequence is a (length, features) matrix, dense
    or sparse, or a list of tokens. A token is a dict, list or set of string features, in which a value may be a
    dense vector; with a `template` it is a word, or a list of columns. `Constrained` limits a sequence's labels.
    A label of None is unknown: training fills it in as a hidden variable, and no metric counts it.

    The loss adds up over tokens. The weights are a matrix flattened row by row, with a column for each label.
    Its rows are the features; then, with `intercept`, any token, the first token and the last; then the
    previous label. With `share_weights`, all rows but those of the previous label have further columns.

    Parameters
    ----------
    costs
        The cost of one token, as a matrix indexed [true label, predicted label] in the order of `labels`. It is zero on
        the diagonal and positive elsewhere. By default it is the Hamming loss.
    labels
        Every label. By default, those in the data, sorted.
    intercept
        Whether each label has a bias, and weights for starting and for ending a sequence.
    template
        The text of a CRF++ template, or "default" for features that suit any language.
    min_count
        String features that occur fewer times in the training data are left out.
    scheme
        "bio" or "bioes", to allow only the label sequences that are legal in it.
    forbidden
        Pairs (previous label, next label) that may not occur.
    share_weights
        Whether labels with a component in common share weights for it, beside their own. The components of
        "NOUN Case=Nom|Number=Sing" lie between its spaces and bars, and those of a tuple are its items. None is as
        False, except that the command line turns it on for a label of several columns.
    kernel, degree, gamma, components
        As for `Multiclass`.

    Attributes
    ----------
    labels_
        The labels, in the order of the columns of the weights.
    features_
        The names of the string features, in the order of the rows; None for matrices.

    Examples
    --------
    >>> from margrave import StructuredSVM
    >>> X = [[{"word": "fish"}, {"word": "swim"}], [{"word": "birds"}, {"word": "fish"}]]
    >>> StructuredSVM(Chain(), C=10).fit(X, [["noun", "verb"]] * 2).predict([[{"word": "fish"}] * 2])
    [['noun', 'verb']]
    """

    _adjustable = ("scheme", "forbidden")

    labels_: list[Any]

    def __init__(
        self,
        *,
        costs: ArrayLike | None = None,
        labels: Any = None,
        intercept: bool = True,
        template: str | None = None,
        min_count: int = 1,
        scheme: str | None = None,
        forbidden: Any = None,
        share_weights: bool | None = None,
        kernel: Any = None,
        degree: int = 3,
        gamma: float | None = None,
        components: int = 1000,
    ) -> None:
        self.costs = costs
        self.labels = labels
        self.intercept = intercept
        self.template = template
        self.min_count = min_count
        self.scheme = scheme
        self.forbidden = forbidden
        self.share_weights = share_weights
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.components = components

    @property
    def features_(self) -> list[str] | None:
        vocabulary = structure_of(self).vocabulary
        return vocabulary.names if vocabulary else None

    def loss(self, y_true: Any, y: Any, *, x: Any = None) -> float:
        if len(y_true) != len(y):
            raise InputError(f"cannot compare sequences of {len(y_true)} and {len(y)} labels")
        cost = structure_of(self).cost()
        return float(sum(cost(true, label) for true, label in zip(y_true, y, strict=True) if true is not None))

    def _new_structure(self) -> ChainStructure:
        return ChainStructure(self)
