"""`Grammar`."""

from typing import Any

from margrave.metrics.counts import f1_loss
from margrave.parts.problem import structure_of
from margrave.structures.built_in import BuiltIn
from margrave.structures.grammar.structure import GrammarStructure, count_spans


class Grammar(BuiltIn):
    """A phrase-structure tree over tagged words, from a weighted grammar that is read off the training trees.

    An input is a list of (word, tag), or a tree whose tagged words are taken. An output is a tree in brackets, as
    a string. Traces and function tags are dropped. A sentence with no parse gets a flat tree labelled NOPARSE.

    With `span_features`, the weights begin with a matrix that has a row for each feature of a word in its context,
    and a column for each label with each of three roles of the word: first in a span, last, and first after a
    split. A weight for each of `rules_` follows, and then, with `span_features`, a (lengths, labels) matrix.

    Parameters
    ----------
    loss_type
        "hamming" counts the labelled spans that are missed or false; "f1" is 1 − their F1.
    span_features
        Whether a span is scored by its length and by the words and tags at its boundaries.
    max_length
        Longer sentences are left out of training and of scores, and are predicted as flat trees.
    siblings
        How many earlier children a long rule remembers, once it is made binary. With 100, each phrase of the training
        trees is one whole rule; with fewer, more new sentences have a parse.

    Attributes
    ----------
    rules_
        The rules as text, in the order of their weights.
    tags_
        The tags that the grammar has.

    Examples
    --------
    >>> from margrave import StructuredSVM
    >>> trees = ["(S (NP (N dogs)) (VP (V chase) (NP (N cats))))", "(S (NP (D the) (N cat)) (VP (V sleeps)))"]
    >>> StructuredSVM(Grammar()).fit(trees, trees).predict([[("birds", "N"), ("sing", "V")]])
    ['(S (NP (N birds)) (VP (V sing)))']
    """

    _adjustable = ("max_length",)

    def __init__(
        self,
        *,
        loss_type: str = "hamming",
        span_features: bool = True,
        max_length: int | None = None,
        siblings: int = 0,
    ) -> None:
        self.loss_type = loss_type
        self.span_features = span_features
        self.max_length = max_length
        self.siblings = siblings

    @property
    def rules_(self) -> list[str]:
        return structure_of(self).rules.names()

    @property
    def tags_(self) -> list[str]:
        return sorted(symbol[1] for symbol in structure_of(self).rules.symbols if symbol[0] == "tag")

    def loss(self, y_true: Any, y: Any, *, x: Any = None) -> float:
        right, true, found = count_spans(y_true, y)
        return float(f1_loss(true - right, found - right, true) if self.loss_type == "f1" else true + found - 2 * right)

    def _new_structure(self) -> GrammarStructure:
        return GrammarStructure(self)
