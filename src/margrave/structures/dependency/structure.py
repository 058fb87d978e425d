"""The structure behind `Dependency`."""

from collections import Counter
from collections.abc import Iterable
from itertools import chain
from typing import Any, Self

import numpy as np

from margrave.errors import InputError
from margrave.examples import Examples
from margrave.features import arcs as arc_features
from margrave.features.input_list import InputList
from margrave.features.labels import Labels, check_true_labels, in_order, used_labels
from margrave.features.spelling import are_composed, composed
from margrave.features.statistics import Statistics
from margrave.features.tagged import Contexts, Sentence, as_sentence
from margrave.metrics.counts import Counts, exact_match, share_right
from margrave.parameters import check_count, check_switches
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import uncompiled
from margrave.structures.built_in import warn_if_mostly_unknown
from margrave.structures.dependency.heads import as_arcs, lifted
from margrave.structures.dependency.scores import ROLES, Sentences, arc_part, split_arc
from margrave.structures.dependency.search import DependencySearch
from margrave.structures.expanding import ExpandingStructure
from margrave.weights.layout import Block, Table, WeightLayout

MAX_WORDS = 2000


class DependencyStructure(ExpandingStructure):
    """The structure whose parts are labelled arcs."""

    labels: Labels
    _contexts: Contexts
    _templates: list[list[str]]
    _tags: list[str]
    _bits: int

    def check_input(self, x: Any) -> Sentence:
        sentence = as_sentence(x)
        if len(sentence) > MAX_WORDS:
            raise InputError(f"{len(sentence):,} words is past the limit of {MAX_WORDS:,} for one sentence; split it")
        return sentence

    def check_output(self, x: Sentence, y: Any) -> Any:
        arcs = as_arcs(y, len(x))
        if self.learned_labels:
            check_true_labels([relation for _, relation in arcs], self.learned_labels, lambda at: f"word {at + 1}")
        return arcs

    def warn_if_unlike_training(self, X: InputList) -> None:
        warn_if_mostly_unknown((tag for x in X for _, tag in x), self._tags, "tags")

    def targets(self, Y: list[Any]) -> list[Any]:
        return list(map(lifted, Y)) if self.problem.projective else Y

    def statistics(self, examples: Examples, previous: Self | None) -> Statistics:
        arcs, known = [arc for y in examples.Y for arc in y], previous._contexts if previous else None
        return {
            "arcs": len(arcs),
            "of root": used_labels([relation for head, relation in arcs if not head], str),
            "of others": used_labels([relation for head, relation in arcs if head], str),
            "tags": Counter(tag for x in examples.X for _, tag in x),
            "contexts": Contexts.statistics(
                arc_features.WORD_TEMPLATE, self._rooted(examples.X), known, self.composes_text
            ),
        }

    def learn(self, statistics: Statistics, previous: Self | None) -> None:
        if not statistics["arcs"]:
            raise InputError("every sentence is empty")
        relations = [
            list(dict.fromkeys([*known, *statistics[kind]]))
            for kind, known in zip(("of root", "of others"), previous._relations if previous else [[], []], strict=True)
        ]
        if self.problem.hash_bits is not None:
            check_count(self.problem, "hash_bits", 3, 27)
        usual = min(max((32 * statistics["arcs"]).bit_length(), 12), 22)
        self._bits = int(self.problem.hash_bits or max(usual, previous._bits if previous else 0))
        self._tags = sorted({*statistics["tags"], *(previous._tags if previous else [])})
        self._templates = (
            previous._templates if previous else [arc_features.ARC_TEMPLATES, arc_features.RELATION_TEMPLATES]
        )
        self._contexts = Contexts.fitted(statistics["contexts"], previous._contexts if previous else None)
        self._lay_out(relations, previous.labels.values if previous else [])

    def state(self) -> dict[str, Any]:
        state = {"labels": self.labels.values, "relations": self._relations, "contexts": self._contexts.state()}
        return state | {"templates": self._templates, "bits": self._bits, "tags": self._tags}

    def recall(self, state: dict[str, Any]) -> None:
        (arcs, relations), self._bits = state["templates"], int(state["bits"])
        if not (3 <= self._bits <= 27 and arc_features.parse_templates(arcs + relations).size):
            raise ValueError("there is no such hash")
        self._templates, self._contexts = [arcs, relations], Contexts.restore(state["contexts"])
        self._tags = list(map(str, state["tags"]))
        self._lay_out(state["relations"], state["labels"])

    def attributes(self) -> dict[str, Any]:
        return {"labels_": self.labels.values, "tags_": self._tags}

    def encode(self, X: InputList) -> DependencySearch:
        rooted, (arcs, relations) = self._rooted(X), self._templates
        words = arc_features.make_words(rooted, arcs, relations, self._bits)
        rows = self._contexts.rows(rooted, len(ROLES) * len(self.labels), self.composes_text)
        return DependencySearch(
            Sentences(words, rows, self.layout.starts["slots"], self._masks), bool(self.problem.projective)
        )

    def to_parts(self, x: Sentence, y: Any) -> tuple[Ints, int]:
        heads = np.array([head for head, _ in y], np.int64)
        relations = self.labels.encode([relation for _, relation in y], lambda index: f"word {index + 1}")
        for index in np.flatnonzero(self._masks[np.sign(heads), relations])[:1]:
            raise InputError(
                f"word {index + 1}: the model never gives {y[index][1]!r:.60} with the head {heads[index]}"
            )
        return uncompiled(arc_part)(len(x) + 1, heads, np.arange(1, len(x) + 1), relations), len(x)

    def from_parts(self, x: Sentence, parts: Ints) -> list[tuple[int, Any]]:
        if len(parts) != len(x):
            raise InputError("the scores are too large to hold as numbers")
        heads, words, relations = (field.tolist() for field in uncompiled(split_arc)(len(x) + 1, parts))
        return [
            (head, self.labels.values[label]) for _, head, label in sorted(zip(words, heads, relations, strict=True))
        ]

    def score(self, Y: list[Any], predictions: Any, sample_weight: Floats) -> float:
        return share_right(self.losses(Y, predictions), map(len, Y), sample_weight)

    def counts(self, Y: list[Any], predictions: Any) -> Counts:
        arcs = list(zip(chain(*Y), chain(*predictions), strict=True))
        attached = [(true, found) for (head, true), (found_head, found) in arcs if head == found_head]
        right = {
            "uas": len(attached),
            "las": sum(true == found for true, found in attached),
            "conll18_las": sum(_universal(true) == _universal(found) for true, found in attached),
        }
        return super().counts(Y, predictions) | right | {"words": len(arcs)}

    def metrics(self, counts: Counts) -> dict[str, Any]:
        words = counts["words"]
        shares = {name: counts[name] / words if words else 1.0 for name in ("uas", "las", "conll18_las")}
        return super().metrics(counts) | shares | exact_match(counts)

    def label_pairs(self, Y: list[Any], predictions: Any) -> Iterable[tuple[Any, Any]]:
        return ((true, found) for (_, true), (_, found) in zip(chain(*Y), chain(*predictions), strict=True))

    def weight_tables(self, w: Floats) -> dict[str, Table]:
        names = [f"{role}: {name}" for name in self._contexts.encoder.names for role in ROLES]
        return {
            "features": Table(names, self.labels.values, self.layout.table("words", w).values.reshape(len(names), -1))
        }

    def _lay_out(self, relations: list[list[Any]], known: list[Any]) -> None:
        """Take the relations of the root, and those of other words. A relation's number is part of its hash."""
        check_switches(self.problem, "projective")
        (of_root, others), self._relations = relations, relations
        self.labels = Labels(list(dict.fromkeys(known + in_order(dict.fromkeys(of_root + others)))))
        self._masks = np.full((2, len(self.labels)), -np.inf)
        for mask, allowed in zip(self._masks, (of_root, others or of_root), strict=True):
            mask[self.labels.encode(allowed, str)] = 0.0
        words = Block(self._contexts.encoder.names, [(role, label) for role in ROLES for label in self.labels.values])
        # The row's name keeps a warm start from carrying weights into a table of another size.
        slots = Block([f"{self._bits} bits"], range(2**self._bits + len(self.labels)))
        self.layout = WeightLayout({"words": words, "slots": slots}, f"{len(words.rows):,} features and the arcs' own")

    def _rooted(self, X: InputList) -> list[Sentence]:
        """Return the sentences as their features are made: each after a root, and in the model's spelling."""
        if not self.composes_text or are_composed([word for x in X for word, _ in x]):
            return [[arc_features.ROOT, *x] for x in X]
        return [[arc_features.ROOT, *((composed(word), tag) for word, tag in x)] for x in X]


def _universal(relation: Any) -> Any:
    """Return a relation without its subtype, such as nmod for nmod:poss."""
    return relation.partition(":")[0] if isinstance(relation, str) else relation
