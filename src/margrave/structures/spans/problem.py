"""`Spans`."""

from collections.abc import Mapping
from typing import Any

from margrave.features.words import tokenize
from margrave.parts.declaration import Parts
from margrave.parts.hypergraph import Hypergraph
from margrave.parts.problem import structure_of
from margrave.structures.built_in import BuiltIn
from margrave.structures.spans import listing
from margrave.structures.spans.annotations import as_spans
from margrave.structures.spans.structure import SpansStructure


class Spans(BuiltIn):
    """Labelled spans that do not overlap, such as the names in a text. This is a semi-Markov model.

    X is a list of inputs. An input is a text, or a list of tokens; or a pair of either and a (tokens, size) matrix with
    a dense vector for each token. Y has a list of (start, end, label) for each. Places count from 0 and leave out the
    end, in the characters of a text or in the tokens of a list, so a span is `x[start:end]`.

    A span may have any length. It is scored by its first token, its last token and all its tokens, each with its
    neighbours; by its length; by its whole text, if that was a span in training or is in a word list; and by the label
    of the span before it. Each weight has a twin that all labels share.

    Training aims at whole tokens and at spans that do not overlap, and warns of each true span that it must change or
    leave out. Scores are against the spans as they were given.

    Parameters
    ----------
    loss_type
        "hamming" adds up the costs of the missed and the false spans; "f1" is 1 − their F1, and has no costs.
    miss_cost, false_cost
        The cost of a true span that is missed, and of a false one. A higher `miss_cost` trades precision for recall.
    word_lists
        A dict from a name to a list of words or phrases, such as known places. They are kept in the model.
    min_count
        Features of tokens that occur fewer times in the training data are left out.
    labels
        Every label. By default, those in the data, sorted.

    Attributes
    ----------
    labels_
        The labels, in the order of the columns of the weights.

    Examples
    --------
    >>> from margrave import StructuredSVM
    >>> X, Y = ["Ana lives in Oslo.", "In Lima, Bo sings."], [[(13, 17, "place")], [(3, 7, "place")]]
    >>> StructuredSVM(Spans(), random_state=0).fit(X, Y).predict(["Bo lives in Lima."])
    [[(12, 16, 'place')]]
    """

    labels_: list[Any]

    def __init__(
        self,
        *,
        loss_type: str = "hamming",
        miss_cost: float = 2.0,
        false_cost: float = 1.0,
        word_lists: Mapping[str, Any] | None = None,
        min_count: int = 1,
        labels: Any = None,
    ) -> None:
        self.loss_type = loss_type
        self.miss_cost = miss_cost
        self.false_cost = false_cost
        self.word_lists = word_lists
        self.min_count = min_count
        self.labels = labels

    @staticmethod
    def tokenize(text: str) -> list[tuple[int, int]]:
        """Return the tokens of a text, so that each can be given a vector.

        Parameters
        ----------
        text
            A text.

        Returns
        -------
        list
            The (start, end) of each token, in characters.
        """
        return [(start, end) for start, end in tokenize(text)[1].tolist()]

    def parts(self, x: Any) -> Mapping[str, Parts]:
        return listing.parts(structure_of(self), x)

    def to_parts(self, x: Any, y: Any) -> Mapping[str, Any]:
        return listing.to_parts(structure_of(self), x, y)

    def from_parts(self, x: Any, parts: dict[str, Any]) -> Any:
        return listing.from_parts(structure_of(self), x, parts)

    def hypergraph(self, x: Any) -> Hypergraph:
        return listing.hypergraph(structure_of(self), x)

    def loss(self, y_true: Any, y: Any, *, x: Any = None) -> float:
        return float(structure_of(self).losses([as_spans(y_true)], [as_spans(y)])[0])

    def _new_structure(self) -> SpansStructure:
        return SpansStructure(self)
