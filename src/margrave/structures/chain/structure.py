"""`Chain`."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from margrave.cuts import Rescaling
from margrave.decoders.alternatives import k_best_paths, max_marginals
from margrave.decoders.viterbi import Transitions
from margrave.errors import InputError
from margrave.features.labels import used_labels
from margrave.features.matrices import Matrix
from margrave.features.sequences import Sequences, as_sequences, template_text
from margrave.features.spans import are_span_tags
from margrave.features.statistics import Statistics, same_width, value_of
from margrave.features.templates import parse_template
from margrave.features.vocabulary import FeatureCounts, Vocabulary
from margrave.rows import MAX_WEIGHTS, Rows
from margrave.runtime.arrays import Floats, Ints
from margrave.structures.bases.labelled import Labelled
from margrave.structures.bases.structure import Table, check_width, count_confusions
from margrave.structures.chain import metrics
from margrave.structures.chain.constraints import UNKNOWN, Constraints, Limits, forbidden_pairs
from margrave.structures.chain.cuts import ChainOracle, Chains, Truth
from margrave.structures.chain.partial import PartialChainOracle, pinned

_INTERCEPTS = ["(any token)", "(first token)", "(last token)"]


class Chain(Labelled):
    """A label for each token of a sequence, scored by the token's features and by the label before it.

    X is a list of sequences, and Y a list of label sequences. A sequence is a (length, features) matrix, dense
    or sparse, or a list of tokens. A token is a dict, list or set of string features, in which a value may be a
    dense vector; with a `template` it is a word, or a list of columns. `Constrained` limits a sequence's labels.
    A label of None is unknown: training fills it in as a hidden variable, and no metric counts it.

    The loss adds up over tokens. The weights are a matrix flattened row by row, with a column for each label.
    Its rows are the features; then, with `intercept`, any token, the first token and the last; then the
    previous label.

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
    vocabulary: Vocabulary | None = None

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
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.components = components

    @property
    def features_(self) -> list[str] | None:
        return self.vocabulary.names if self.vocabulary else None

    def joint_feature(self, x: Any, y: Any) -> Any:
        given, labels = self.inputs([x]), len(self._labels())
        inputs = self._numeric(given)
        rows, size = self._rows(inputs.matrix, inputs.starts), self._size(self._width(inputs))
        path = self._encode(inputs, [y], {})
        emissions = rows.positions + np.repeat(path, np.diff(rows.starts).astype(np.int64))
        transitions = (size - labels * labels + path[:-1] * labels + path[1:])[: len(path) * self._linked()]
        values = np.concatenate([rows.all_values(), np.ones(len(transitions))])
        like = given.matrix if self.vocabulary else getattr(x, "tokens", x)
        return self._vector(like, size, np.concatenate([emissions, transitions]), values)

    def loss(self, y_true: Any, y: Any) -> float:
        if len(y_true) != len(y):
            raise InputError(f"cannot compare sequences of {len(y_true)} and {len(y)} labels")
        cost = self._cost()
        return float(sum(cost(true, label) for true, label in zip(y_true, y, strict=True) if true is not None))

    def argmax(self, x: Any, w: Floats) -> list[Any]:
        return self.predict(self.inputs([x]), w)[0]

    def loss_augmented_argmax(self, x: Any, y_true: Any, w: Floats) -> list[Any]:
        return self._most_violating(x, y_true, w, "margin")

    def slack_argmax(self, x: Any, y_true: Any, w: Floats) -> list[Any]:
        return self._most_violating(x, y_true, w, "slack")

    def complete(self, x: Any, y_true: Any, w: Floats | None) -> Any:
        if all(label is not None for label in y_true):
            return y_true
        oracle, _ = self._completed(x, y_true, w, "margin")
        return self._labels().decode(oracle.truth.gold).tolist()

    def inputs(self, X: Any) -> Sequences:
        if self.template not in (None, "default") and not (isinstance(self.template, str) and "%" in self.template):
            raise InputError(f"template must be 'default' or the text of a template file, not {self.template!r:.60}")
        return as_sequences(X, self.template)

    def select(self, inputs: Sequences, indices: Ints) -> Sequences:
        return inputs.select(indices)

    def split(self, inputs: Sequences, Y: list[Any]) -> list[Any]:
        return list(self._numeric(inputs))

    def statistics(self, inputs: Sequences, Y: list[Any], previous: Self | None) -> Statistics:
        own = inputs.vocabulary
        return {
            "labels": used_labels(metrics.flatten(Y, np.diff(inputs.starts)), inputs.place),
            "strings": own and own.count_features(inputs.matrix),
            "width": None if own else same_width(inputs.matrix.shape[1]),
            "sample": self._sample(inputs.matrix, own, previous),
        }

    def fitted_to(self, statistics: Statistics, previous: Self | None) -> Self:
        if not statistics["labels"]:
            raise InputError("every sequence is empty")
        statistics = statistics | {"labels": [label for label in statistics["labels"] if label is not None]}
        if not statistics["labels"]:
            raise InputError("every label is unknown")
        vocabulary = self._vocabulary_for(statistics["strings"], previous)
        width = vocabulary.width if vocabulary else value_of(statistics["width"], 0)
        fitted = self._fitted(width, statistics, vocabulary, previous)
        if None in fitted.labels_:
            raise InputError("labels holds None, which stands for an unknown label")
        fitted.vocabulary, fitted.forbidden = vocabulary, forbidden_pairs(self.forbidden)
        if vocabulary and self.template:
            # A model keeps its features, whatever a later release's default may be.
            fitted.template = template_text(self.template, vocabulary.columns)
        return fitted

    def oracle(self, inputs: Sequences, Y: list[Any], rescaling: Rescaling) -> ChainOracle:
        inputs, labels = self._numeric(inputs), self._labels()
        limits, known = self._limits(inputs), self._encode(inputs, Y, {None: UNKNOWN})
        self._constraints().check_gold(inputs, limits, known)
        chains = Chains(self._rows(inputs.matrix, inputs.starts), inputs.starts, limits, self._linked())
        truth, size, kind = Truth.of(known, labels), self._size(self._width(inputs)), ChainOracle
        if UNKNOWN in known:
            kind = PartialChainOracle
            _check_totals(inputs, 0, pinned(chains, truth).best_paths(np.zeros(size))[1], "keeps its labels and ")
        return self._remarked(kind(size, chains, truth, rescaling == "slack"))

    def predict(self, inputs: Sequences, w: Floats) -> list[list[Any]]:
        paths = np.concatenate([paths for _, _, paths in self._decode(inputs, w)])
        flat = self._labels().as_objects()[paths].tolist()
        return [flat[start:end] for start, end in pairwise(inputs.starts.tolist())]

    def k_best(self, inputs: Sequences, w: Floats, k: int) -> list[list[tuple[Any, float]]]:
        found = (k_best_paths(scores, transitions, k) for scores, transitions in self._lattices(inputs, w))
        decode = self._labels().decode
        return [list(zip(decode(paths).tolist(), totals.tolist(), strict=True)) for paths, totals in found]

    def max_marginals(self, inputs: Sequences, w: Floats) -> list[Floats]:
        return [max_marginals(scores, transitions) for scores, transitions in self._lattices(inputs, w)]

    def carry_over(self, previous: Self, w: Floats, size: int) -> Floats:
        numbers, carried = self._new_numbers(previous), np.zeros(size)
        (old, old_steps), (new, new_steps) = previous._matrices(w), self._matrices(carried)
        self._carry_matrix(previous, old, numbers, new)
        if len(old_steps) and len(new_steps):
            kept = numbers >= 0
            new_steps[np.ix_(numbers[kept], numbers[kept])] = old_steps[np.ix_(kept, kept)]
        return carried

    def losses(self, Y: list[Any], predictions: Any) -> Floats:
        return metrics.losses(Y, predictions, self._cost())

    def score(self, Y: list[Any], predictions: Any, sample_weight: Floats) -> float:
        return 1.0 - metrics.mean_cost(Y, predictions, self._cost(), sample_weight)

    def metrics(self, Y: list[Any], predictions: Any) -> dict[str, Any]:
        return metrics.tagging_metrics(Y, predictions, are_span_tags(self.labels_))

    def confusion(self, Y: list[Any], predictions: Any) -> Table:
        return count_confusions(self.labels_, *metrics.known_tokens(Y, predictions)[:2])

    def weight_tables(self, w: Floats) -> dict[str, Table]:
        emissions, steps = self._matrices(w)
        names = [*self._row_names(self.features_ or range(self.n_features_)), *_INTERCEPTS[: 3 * self.intercept]]
        tables = {"features": Table(names, self.labels_, emissions)}
        return tables | ({"transitions": Table(self.labels_, self.labels_, steps)} if len(steps) else {})

    def state(self) -> dict[str, Any]:
        return super().state() | {"vocabulary": self.vocabulary and self.vocabulary.state()}

    def restore(self, state: dict[str, Any], size: int) -> None:
        super().restore(state, size)
        self.vocabulary = state["vocabulary"] and Vocabulary.restore(state["vocabulary"], self.n_features_)
        self.forbidden = forbidden_pairs(self.forbidden)

    def _vocabulary_for(self, strings: FeatureCounts | None, previous: Self | None) -> Vocabulary | None:
        if not (isinstance(self.min_count, Integral) and self.min_count >= 1):
            raise InputError(f"min_count must be a positive integer, not {self.min_count!r}")
        if previous and (previous.vocabulary is None) != (strings is None):
            raise InputError(f"the model being continued has {'string' if previous.vocabulary else 'numeric'} features")
        if strings is not None:
            return strings.kept(int(self.min_count), previous.vocabulary if previous else None)
        if self.template is not None or self.min_count > 1:
            raise InputError("the features are numbers, but a template and a minimum count are for strings")
        return None

    def _numeric(self, inputs: Sequences) -> Sequences:
        """The inputs with the model's columns."""
        matrix = inputs.matrix
        if self.vocabulary and (inputs.vocabulary or not matrix.shape[1]):
            own = inputs.vocabulary or Vocabulary.of([])
            matrix = self.vocabulary.translate(matrix, own)
            # A word or two may well be new, but not a whole file.
            if matrix.shape[0] and not matrix.nnz and (inputs.origin or own.width >= 10):
                name = inputs.origin.name if inputs.origin else "X"
                such = f"; the model's are such as {self.vocabulary.names[-1]!r:.60}"
                warnings.warn(f"{name} has no feature that the model knows{such}", stacklevel=1)
        elif inputs.vocabulary and matrix.shape[0]:
            why = "was trained on numbers" if hasattr(self, "labels_") else "has not been fitted to any"
            raise InputError(f"the features are strings, but this Chain {why}")
        elif hasattr(self, "n_features_"):
            check_width(matrix, self.n_features_)
        return replace(inputs, matrix=matrix, vocabulary=None)

    def _linked(self) -> bool:
        """As in CRF++, a template without a B line has no transition weights."""
        return self.template in (None, "default") or parse_template(self.template).transitions

    def _size(self, width: int) -> int:
        labels = len(self._labels())
        return (self._depth(width) + 3 * self.intercept + labels * self._linked()) * labels

    def _width(self, inputs: Sequences) -> int:
        """An empty sequence does not show how many features there are."""
        return getattr(self, "n_features_", inputs.matrix.shape[1])

    def _matrices(self, w: Floats) -> list[Floats]:
        """Views of the weights of features and intercepts, and of transitions."""
        return np.split(w.reshape(-1, len(self.labels_)), [self._depth(self.n_features_) + 3 * self.intercept])

    def _rows(self, matrix: Matrix, starts: Ints) -> Rows:
        edges = np.unique(starts)
        indicators = [np.arange(edges[-1]), edges[:-1], edges[1:] - 1] if self.intercept else []
        return self._laid_out(matrix, len(self._labels()), indicators)

    def _constraints(self) -> Constraints:
        return Constraints(self._labels(), self.scheme, self.forbidden)

    def _limits(self, inputs: Sequences) -> Limits:
        lengths, labels = np.diff(inputs.starts), len(self._labels())
        for index in np.flatnonzero(lengths * labels > MAX_WEIGHTS)[:1]:
            raise InputError(
                f"{inputs.place(inputs.starts[index])}: {lengths[index]:,} tokens times {labels:,} labels is past "
                f"the limit of {MAX_WEIGHTS:,} for one sequence; split it"
            )
        return self._constraints().limits(inputs)

    def _encode(self, inputs: Sequences, Y: list[Any], others: dict[Any, int]) -> Ints:
        return self._labels().encode(metrics.flatten(Y, np.diff(inputs.starts)), inputs.place, others)

    def _decode(self, inputs: Sequences, w: Floats) -> Iterator[tuple[Chains, Floats, Ints]]:
        """For a portion of the sequences at a time: those and the weights as kernels take them, and the best labels."""
        inputs = self._numeric(inputs)
        limits, w, starts = self._limits(inputs), self._check_weights(w, self._width(inputs)), inputs.starts
        breaks = np.flatnonzero(np.diff(starts[:-1] // self._portion())) + 1
        for first, end in pairwise([0, *breaks.tolist(), len(inputs)]):
            tokens, own = slice(starts[first], starts[end]), starts[first : end + 1] - starts[first]
            rows = self._rows(inputs.matrix[tokens] if len(breaks) else inputs.matrix, own)
            chains = Chains(rows, own, limits._replace(kinds=limits.kinds[tokens]), self._linked())
            paths, totals = chains.best_paths(w)
            _check_totals(inputs, first, totals, "")
            yield chains, w, paths

    def _lattices(self, inputs: Sequences, w: Floats) -> Iterator[tuple[Floats, Transitions]]:
        for chains, weights, _ in self._decode(inputs, w):
            transitions = chains.transitions(weights)
            yield from ((chains.scores(index, weights), transitions) for index in range(len(chains.starts) - 1))

    def _completed(self, x: Any, y_true: Any, w: Floats | None, rescaling: Rescaling) -> tuple[ChainOracle, Floats]:
        """One example's oracle with any unknown labels filled in, and the weights for that, which None leaves at 0."""
        inputs = self._numeric(self.inputs([x]))
        oracle = self.oracle(inputs, [y_true], rescaling)
        w = np.zeros(oracle.size) if w is None else self._check_weights(w, self._width(inputs))
        oracle.complete(w)
        return oracle, w

    def _most_violating(self, x: Any, y_true: Any, w: Floats, rescaling: Rescaling) -> list[Any]:
        oracle, w = self._completed(x, y_true, np.asarray(w), rescaling)  # Here a w of None is an error.
        return self._labels().decode(oracle.decode(np.zeros(1, np.int64), w)[1]).tolist()


def _check_totals(inputs: Sequences, first: int, totals: Floats, also: str) -> None:
    """`totals` are the best scores of the sequences from the `first` on."""
    for index in np.flatnonzero(totals == -np.inf)[:1] + first:
        raise InputError(
            f"{inputs.place(inputs.starts[index])}: no labelling of the sequence that starts here {also}meets the "
            "constraints; allow more labels or transitions"
        )
