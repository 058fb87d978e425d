"""The structure behind `Chain`."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from numbers import Integral
from typing import Any, Self

import numpy as np

from margrave.calibration import Calibration
from margrave.decoders.alternatives import k_best_paths, max_marginals
from margrave.decoders.viterbi import Transitions, best_path
from margrave.errors import InputError
from margrave.examples import Examples
from margrave.features.columns import column_names
from margrave.features.encoder import Encoder, KernelSettings
from margrave.features.label_components import shared_columns
from margrave.features.labels import as_labels, check_true_labels, used_labels, warn_if_split
from margrave.features.matrices import Matrix
from margrave.features.sequences import Sequences, as_sequences, template_text
from margrave.features.spans import are_span_tags, parse_tag, warn_of_odd_tags
from margrave.features.statistics import Statistics
from margrave.features.templates import parse_template
from margrave.features.vocabulary import UNUSED, Vocabulary
from margrave.light.marginals import ChainScores
from margrave.light.model import LightModel
from margrave.metrics import tagging
from margrave.metrics.counts import Counts, counted_labels
from margrave.parameters import check_switches
from margrave.parts.structure import best_outputs
from margrave.rows import Rows
from margrave.runtime.arrays import Floats, Ints
from margrave.sparse_vectors import SparseVectors, join_vectors
from margrave.sparse_weights import MAX_WEIGHTS, Weights, check_size
from margrave.structure import Rival
from margrave.structures.built_in import check_linear
from margrave.structures.chain.constraints import UNKNOWN, Constraints, Limits, check_totals, forbidden_pairs
from margrave.structures.chain.light import LightChain
from margrave.structures.chain.search import ChainSearch, Lattices, labels_of, token_costs
from margrave.structures.labelled import OneLabelEach
from margrave.vectors import Vector, no_weights
from margrave.weights.layout import Block, Table

_INTERCEPTS = ["(any token)", "(first token)", "(last token)"]

_NO_LABEL = "O"

_LENGTHS_BEYOND_DOUBT = 5
"""Strings of so many different lengths, which all fit their sequences, are surely meant as a label for each token."""


class ChainStructure(OneLabelEach):
    """The structure whose parts are labelled tokens and transitions, which Viterbi's algorithm decodes."""

    has_light = True

    codes: Rows | None = None
    """The columns of weights that each label adds up, if labels share any."""

    _known_constraints: tuple[str, Constraints] | None = None

    @property
    def vocabulary(self) -> Vocabulary | None:
        """The model's string features, if it is fitted and has any."""
        return self.encoder.vocabulary if hasattr(self, "encoder") else None

    def check_inputs(self, X: Any) -> Sequences:
        template = self.problem.template
        if template not in (None, "default") and not (isinstance(template, str) and "%" in template):
            raise InputError(f"template must be 'default' or the text of a template file, not {template!r:.60}")
        return as_sequences(X, template, self.composes_text)

    def check(self, examples: Examples) -> Examples:
        X, given, *_ = examples = super().check(examples)
        Y = [as_labels(y, f"Y[{index}]") for index, y in enumerate(given)]
        check_true_labels(tagging.flatten(Y, np.diff(X.starts)), self.learned_labels, X.place, takes_none=True)
        strings = [y for y in given if isinstance(y, str | bytes)]
        if strings and len(set(map(len, strings))) < _LENGTHS_BEYOND_DOUBT:
            warn_if_split(max(strings, key=len), "an output in Y")
        return examples._replace(Y=Y)

    def columns(self, X: Any) -> list[str] | None:
        return column_names(X)

    def is_partial(self, x: Any, y: Any) -> bool:
        return any(label is None for label in y)

    def each_input(self, examples: Examples) -> list[Any]:
        return list(replace(examples.X, matrix=self._translated(examples.X), vocabulary=None))

    def statistics(self, examples: Examples, previous: Self | None) -> Statistics:
        X, kernel = examples.X, KernelSettings.of(self.problem)
        return {
            "labels": used_labels(tagging.flatten(examples.Y, np.diff(X.starts)), X.place),
            "features": Encoder.statistics(X.matrix, X.vocabulary, previous.encoder if previous else None, kernel),
        }

    def learn(self, statistics: Statistics, previous: Self | None) -> None:
        problem, known = self.problem, [label for label in statistics["labels"] if label is not None]
        if not known:
            raise InputError("every label is unknown" if statistics["labels"] else "every sequence is empty")
        if not (isinstance(problem.min_count, Integral) and int(problem.min_count) >= 1):
            raise InputError(f"min_count must be a positive integer, not {problem.min_count!r}")
        self.learn_labels(statistics | {"labels": known}, previous, int(problem.min_count))
        if not self.vocabulary and (problem.template is not None or int(problem.min_count) > 1):
            raise InputError("the features are numbers, but a template and a minimum count are for strings")
        if None in self.labels.values:
            raise InputError("labels holds None, which stands for an unknown label")
        warn_of_odd_tags(self.labels.values)
        if problem.share_weights and len(self.layout.blocks["features"].columns) == len(self.labels):
            warnings.warn(
                "no two labels have a component in common, so they share no weights; components are the items of a "
                "tuple, or lie between spaces or '|'",
                stacklevel=1,
            )
        problem.forbidden = forbidden_pairs(problem.forbidden)
        if self.vocabulary and problem.template:
            # A model keeps its features, whatever a later release's default may be.
            problem.template = template_text(problem.template, self.vocabulary.columns)

    def carry_over(self, previous: Self, w: Vector, size: int) -> Vector:
        old, new = (_rules_by_name(each.problem.template) for each in (previous, self))
        for name in sorted(name for name in old.keys() & new.keys() if old[name].isdisjoint(new[name]))[:1]:
            warnings.warn(
                f"the template's line {name!r:.60} is not the earlier model's, whose weights for it now mean something "
                "else; give the same template, and add any new lines under new names",
                stacklevel=1,
            )
        return super().carry_over(previous, w, size)

    def recall(self, state: dict[str, Any]) -> None:
        super().recall(state)
        self.problem.forbidden = forbidden_pairs(self.problem.forbidden)

    def blocks(self) -> dict[str, Block]:
        labels, template = self.labels.values, self.problem.template
        check_size(len(labels) ** 2, f"the transitions between {len(labels):,} labels")
        # As in CRF++, a template without a B line has no transition weights.
        linked = template in (None, "default") or parse_template(template).transitions
        check_switches(self.problem, *["share_weights"] * (self.problem.share_weights is not None))
        columns, self.codes = shared_columns(labels) if self.problem.share_weights else (labels, None)
        return {
            "features": Block(self.encoder.names, columns),
            "intercept": Block(_INTERCEPTS * self.problem.intercept, columns),
            "transitions": Block(labels * linked, labels),
        }

    def search(self, X: Sequences, Y: list[Any] | None = None) -> ChainSearch:
        search = self._search(self._translated(X), X.starts, self.limits(X))
        if Y is not None:
            known = self.labels.encode(tagging.flatten(Y, np.diff(X.starts)), X.place, {None: UNKNOWN})
            search.take_truth(known, token_costs(self.labels.costs, len(self.labels)))
        return search

    def check_truth(self, examples: Examples, search: ChainSearch) -> None:
        self._constraints().check_gold(examples.X, search.limits, search.known)
        if search.latent:
            check_totals(
                examples.X,
                0,
                search.best_completions(self.readable(no_weights(self.layout.size))).values,
                "keeps its labels and ",
            )

    def labels_named(self, name: Any) -> list[Any]:
        if _NO_LABEL not in self.labels.values or name == _NO_LABEL:
            raise InputError(
                f"unannotated labels are taken to be written as {_NO_LABEL}, so that must be another of the labels; "
                "for a token whose label is not known, give None, or name its mark with --unknown"
            )
        tags = [label for label in self.labels.values if (tag := parse_tag(label)) and tag.type == name != ""]
        return tags or [self.labels.named(name)]

    def with_labels_added(self, examples: Examples, labels: list[Any], choices: list[Any], w: Weights) -> list[Any]:
        X, Y, *_ = examples
        search, numbers, kept = self.search(X, Y), self.labels.encode([_NO_LABEL, *choices], str), set(labels)
        self.check_truth(examples, search)
        found = self.outputs_of(X, search.best_completions(w, numbers).parts)
        return [
            [new if old == _NO_LABEL and new in kept else old for old, new in zip(*pair, strict=True)]
            for pair in zip(Y, found, strict=True)
        ]

    def outputs_of(self, X: Sequences, parts: SparseVectors) -> list[list[Any]]:
        flat = self.labels.as_objects()[labels_of(parts)].tolist()
        return [flat[start:end] for start, end in pairwise(X.starts.tolist())]

    def predict(self, X: Sequences, w: Weights) -> list[list[Any]]:
        return self.outputs_of(X, join_vectors([parts for _, parts in self._decode(X, self.checked_weights(w))]))

    def k_best(self, X: Sequences, w: Weights, k: int) -> list[list[tuple[Any, float]]]:
        found = (k_best_paths(scores, transitions, k) for scores, transitions in self._lattices(X, w))
        return [list(zip(self.labels.decode(paths).tolist(), totals.tolist(), strict=True)) for paths, totals in found]

    def max_marginals(self, X: Sequences, w: Weights) -> list[Floats]:
        return [max_marginals(scores, transitions) for scores, transitions in self._lattices(X, w)]

    def confidences(self, X: Sequences, w: Weights) -> list[Floats]:
        ranked = (np.sort(table, axis=1) for table in self.max_marginals(X, w))
        return [table[:, -1] - table[:, -2] for table in ranked]

    def rivals(self, X: Sequences, w: Weights) -> Iterable[Rival]:
        ((scores, transitions),), labels = self._lattices(X, w), self.labels.as_objects()
        (best,), _ = k_best_paths(scores, transitions, 1)

        def without(position: int) -> list[Any] | None:
            (changed := scores.copy())[position, best[position]] = -np.inf
            total = best_path(changed, transitions, np.empty_like(scores), path := np.empty_like(best))
            return labels[path].tolist() if total > -np.inf else None

        tags = labels[best].tolist()
        return self.compared(X, tags, ((part, without(part[0])) for part in enumerate(tags)))

    def check_light(self) -> None:
        check_linear(self.problem)

    def light(self, w: Vector) -> LightModel:
        return LightChain(self, w)

    def calibration(self, examples: Examples, w: Weights) -> Calibration:
        X, Y, *_ = examples
        return self._scores(X, w).calibration(self.labels.held_out_numbers(tagging.flatten(Y, np.diff(X.starts))))

    def probabilities(self, X: Sequences, w: Weights, calibration: Calibration) -> list[Floats]:
        return self._scores(X, w).probabilities(calibration)

    def losses(self, Y: list[Any], predictions: Any) -> Floats:
        return tagging.losses(Y, predictions, self.cost())

    def score(self, Y: list[Any], predictions: Any, sample_weight: Floats) -> float:
        return 1.0 - tagging.mean_cost(Y, predictions, self.cost(), sample_weight)

    def counts(self, Y: list[Any], predictions: Any) -> Counts:
        spans = not self.learned_labels or are_span_tags(self.learned_labels)
        return super().counts(Y, predictions) | tagging.count_tags(Y, predictions, spans)

    def metrics(self, counts: Counts) -> dict[str, Any]:
        labels = self.learned_labels or counted_labels(counts)
        return super().metrics(counts) | tagging.tagging_metrics(counts, labels)

    def label_pairs(self, Y: list[Any], predictions: Any) -> Iterable[tuple[Any, Any]]:
        return zip(*tagging.known_tokens(Y, predictions)[:2], strict=True)

    def weight_tables(self, w: Weights) -> dict[str, Table]:
        tables = {"features": self.layout.stacked(w, "features", "intercept")}
        steps = self.layout.table("transitions", w)
        return tables | ({"transitions": steps} if steps.rows else {})

    def _translated(self, X: Sequences) -> Matrix:
        matrix = self.encoder.translate(X.matrix, X.vocabulary)
        if not self.vocabulary:
            return matrix
        if X.vocabulary and not self.composes_text:
            self.vocabulary.warn_if_spelled_otherwise(X.vocabulary)
        # A sparse model has forgotten the names that it does not use, so a few tokens may well have no other.
        is_new = not matrix.size and (X.matrix.size or (X.origin and matrix.shape[0]))
        if is_new and (X.origin or X.matrix.shape[1] >= 10 or not len(self.vocabulary.unused())):
            name = X.origin.name if X.origin else "X"
            such = next((each for each in reversed(self.vocabulary.names) if each != UNUSED), "")
            warnings.warn(
                f"{name} has no feature that the model knows; the model's are such as {such!r:.60}", stacklevel=1
            )
        return matrix

    def _search(self, matrix: Matrix, starts: Ints, limits: Limits) -> ChainSearch:
        edges = np.unique(starts)
        indicators = [np.arange(edges[-1]), edges[:-1], edges[1:] - 1] * self.problem.intercept
        columns, linked = len(self.layout.blocks["features"].columns), bool(self.layout.blocks["transitions"].rows)
        rows = self.encoder.rows(matrix, columns, indicators)
        return ChainSearch(Lattices(rows, starts, limits, linked, self.codes, columns), self.layout.size)

    def _constraints(self) -> Constraints:
        """Return the constraints, which are made anew only if their parameters have been changed."""
        scheme, forbidden, known = self.problem.scheme, self.problem.forbidden, self._known_constraints
        asked = repr((scheme, forbidden_pairs(forbidden)))
        if not known or known[0] != asked:
            known = self._known_constraints = asked, Constraints(self.labels, scheme, forbidden)
        return known[1]

    def limits(self, X: Sequences) -> Limits:
        """Refuse a sequence that is too long, and return the constraints on all."""
        lengths, labels = np.diff(X.starts), len(self.labels)
        for index in np.flatnonzero(lengths * labels > MAX_WEIGHTS)[:1]:
            raise InputError(
                f"{X.place(X.starts[index])}: {lengths[index]:,} tokens times {labels:,} labels is past "
                f"the limit of {MAX_WEIGHTS:,} for one sequence; split it"
            )
        return self._constraints().limits(X)

    def _decode(self, X: Sequences, w: Weights) -> Iterator[tuple[Lattices, SparseVectors]]:
        """Yield the sequences with their best parts, a portion at a time, so that a kernel takes little memory."""
        matrix, limits, starts = self._translated(X), self.limits(X), X.starts
        if self.vocabulary and self.vocabulary.vectors and X.vocabulary:
            matrix = matrix.copy()
            matrix.sum_duplicates()  # The order of a token's features would otherwise depend on the other tokens.
        breaks = np.flatnonzero(np.diff(starts[:-1] // self.encoder.portion)) + 1
        for first, end in pairwise([0, *breaks.tolist(), len(X)]):
            tokens, own = slice(starts[first], starts[end]), starts[first : end + 1] - starts[first]
            search = self._search(
                matrix[tokens] if len(breaks) else matrix, own, limits._replace(kinds=limits.kinds[tokens])
            )
            found = best_outputs(search, end - first, w)
            check_totals(X, first, found.values, "")
            yield search.lattices, found.parts

    def _scores(self, X: Sequences, w: Weights) -> ChainScores:
        (kinds, masks, steps), w = self.limits(X), self.checked_weights(w)
        tokens, out_of = [steps[:0]], steps
        for lattices, _ in self._decode(X, w):
            free = lattices._replace(limits=lattices.limits._replace(kinds=np.zeros_like(lattices.limits.kinds)))
            tokens += (free.scores(index, w) for index in range(len(lattices.starts) - 1))
            out_of = lattices.transitions(w).out_of
        return ChainScores(np.concatenate(tokens), masks[kinds], X.starts, out_of)

    def _lattices(self, X: Sequences, w: Weights) -> Iterator[tuple[Floats, Transitions]]:
        w = self.checked_weights(w)
        for lattices, _ in self._decode(X, w):
            transitions = lattices.transitions(w)
            yield from ((lattices.scores(index, w), transitions) for index in range(len(lattices.starts) - 1))


def _rules_by_name(template: str | None) -> dict[str, set[Any]]:
    """Return the macros of a template's rules, under the text that begins the names of their features."""
    rules = defaultdict(set)
    for rule in parse_template(template).rules if template and template != "default" else ():
        rules[rule.texts[0]].add(rule.macros)
    return rules
