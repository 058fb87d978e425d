"""`Dependency`."""

import copy
from collections import Counter
from typing import Any, Self

import numpy as np

from margrave.errors import InputError
from margrave.features.labels import Labels, in_order, used_labels
from margrave.features.listed import Listed
from margrave.features.statistics import Statistics
from margrave.features.tagged import Contexts, Sentence, as_sentence
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import uncompiled
from margrave.structures.bases.blocked import Block
from margrave.structures.bases.metrics import exact_match, share_right
from margrave.structures.bases.pieced.structure import Pieced, warn_if_mostly_unknown
from margrave.structures.bases.structure import Table, check_count, check_switches, count_confusions
from margrave.structures.dependency import features
from margrave.structures.dependency.cuts import ROLES, DependencyData, Sentences, arc_piece, split_arc
from margrave.structures.dependency.heads import as_arcs, lifted

MAX_WORDS = 2000


class Dependency(Pieced):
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

    labels_: list[Any]
    tags_: list[str]
    _adjustable = ("projective",)
    _contexts: Contexts
    _templates: list[list[str]]
    _bits: int

    def __init__(self, *, projective: bool = True, hash_bits: int | None = None) -> None:
        self.projective = projective
        self.hash_bits = hash_bits

    def loss(self, y_true: Any, y: Any) -> float:
        if len(y_true) != len(y):
            raise InputError(f"cannot compare trees of {len(y_true)} and {len(y)} words")
        return float(sum(tuple(true) != tuple(found) for true, found in zip(y_true, y, strict=True)))

    def targets(self, Y: list[Any]) -> list[Any]:
        return list(map(lifted, Y)) if self.projective else Y

    def statistics(self, inputs: Listed, Y: list[Any], previous: Self | None) -> Statistics:
        arcs, known = [arc for y in Y for arc in y], previous._contexts if previous else None
        return {
            "arcs": len(arcs),
            "of root": used_labels([relation for head, relation in arcs if not head], str),
            "of others": used_labels([relation for head, relation in arcs if head], str),
            "tags": Counter(tag for x in inputs for _, tag in x),
            "contexts": Contexts.statistics(features.WORD_TEMPLATE, _rooted(inputs), known),
        }

    def fitted_to(self, statistics: Statistics, previous: Self | None) -> Self:
        fitted = copy.copy(self)
        if not statistics["arcs"]:
            raise InputError("every sentence is empty")
        relations = [
            list(dict.fromkeys([*known, *statistics[kind]]))
            for kind, known in zip(("of root", "of others"), previous._relations if previous else [[], []], strict=True)
        ]
        if self.hash_bits is not None:
            check_count(self, "hash_bits", 3, 27)
        usual = min(max((32 * statistics["arcs"]).bit_length(), 12), 22)
        fitted._bits = int(self.hash_bits or max(usual, previous._bits if previous else 0))
        fitted.tags_ = sorted({*statistics["tags"], *(previous.tags_ if previous else [])})
        fitted._templates = previous._templates if previous else [features.ARC_TEMPLATES, features.RELATION_TEMPLATES]
        fitted._contexts = Contexts.fitted(statistics["contexts"], previous._contexts if previous else None)
        fitted._adopt(relations, previous.labels_ if previous else [], None)
        return fitted

    def score(self, Y: list[Any], predictions: Any, sample_weight: Floats) -> float:
        return share_right(self.losses(Y, predictions), map(len, Y), sample_weight)

    def metrics(self, Y: list[Any], predictions: Any) -> dict[str, Any]:
        heads = [
            true[0] == found[0] for pair in zip(Y, predictions, strict=True) for true, found in zip(*pair, strict=True)
        ]
        return {
            "uas": sum(heads) / len(heads) if heads else 1.0,
            "las": self.score(Y, predictions, np.ones(len(Y))),
        } | exact_match(self.losses(Y, predictions))

    def confusion(self, Y: list[Any], predictions: Any) -> Table:
        true, found = ([relation for y in trees for _, relation in y] for trees in (Y, predictions))
        return count_confusions(self.labels_, true, found)

    def weight_tables(self, w: Floats) -> dict[str, Table]:
        names = [f"{role}: {name}" for name in self._contexts.vocabulary.names for role in ROLES]
        return {"features": Table(names, self.labels_, self._tables(w)["words"].values.reshape(len(names), -1))}

    def state(self) -> dict[str, Any]:
        state = {"labels": self.labels_, "relations": self._relations, "contexts": self._contexts.state()}
        return state | {"templates": self._templates, "bits": self._bits, "tags": self.tags_}

    def restore(self, state: dict[str, Any], size: int) -> None:
        (arcs, relations), self._bits = state["templates"], int(state["bits"])
        if not (3 <= self._bits <= 27 and features.parse_templates(arcs + relations).size):
            raise ValueError("there is no such hash")
        self._templates, self._contexts = [arcs, relations], Contexts.restore(state["contexts"])
        self.tags_ = list(map(str, state["tags"]))
        self._adopt(state["relations"], state["labels"], size)

    def _adopt(self, relations: list[list[Any]], known: list[Any], size: int | None) -> None:
        """`relations` are those of the root, and those of other words. A relation's number is part of its hash."""
        check_switches(self, "projective")
        (of_root, others), self._relations = relations, relations
        self._labels = Labels(list(dict.fromkeys(known + in_order(dict.fromkeys(of_root + others)))))
        self.labels_ = self._labels.values
        self._masks = np.full((2, len(self.labels_)), -np.inf)
        for mask, allowed in zip(self._masks, (of_root, others or of_root), strict=True):
            mask[self._labels.encode(allowed, str)] = 0.0
        roles = [(role, label) for role in ROLES for label in self.labels_]
        # The row's name keeps a warm start from carrying weights into a table of another size.
        slots: Block = ([f"{self._bits} bits"], range(2**self._bits + len(self.labels_)))
        names = self._contexts.vocabulary.names
        self._lay_out({"words": (names, roles), "slots": slots}, f"{len(names):,} features and the arcs' own", size)

    def _input(self, x: Any) -> Sentence:
        sentence = as_sentence(x)
        if len(sentence) > MAX_WORDS:
            raise InputError(f"{len(sentence):,} words is past the limit of {MAX_WORDS:,} for one sentence; split it")
        return sentence

    def _truth(self, x: Sentence, y: Any) -> Any:
        return as_arcs(y, len(x))

    def _doubt(self, inputs: Listed) -> None:
        warn_if_mostly_unknown((tag for x in inputs for _, tag in x), self.tags_, "tags")

    def _decompose(self, inputs: Listed) -> DependencyData:
        rooted, (arcs, relations) = _rooted(inputs), self._templates
        words = features.make_words(rooted, arcs, relations, self._bits)
        rows = self._contexts.rows(rooted, len(ROLES) * len(self.labels_))
        sentences = Sentences(words, rows, self._starts()["slots"], self._masks)
        return DependencyData(self._size(), sentences, bool(self.projective))

    def _pieces(self, x: Sentence, y: Any) -> tuple[list[int], int]:
        heads = np.array([head for head, _ in y], np.int64)
        relations = self._labels.encode([relation for _, relation in y], lambda index: f"word {index + 1}")
        for index in np.flatnonzero(self._masks[np.sign(heads), relations])[:1]:
            raise InputError(
                f"word {index + 1}: the model never gives {y[index][1]!r:.60} with the head {heads[index]}"
            )
        return uncompiled(arc_piece)(len(x) + 1, heads, np.arange(1, len(x) + 1), relations).tolist(), len(x)

    def _output(self, x: Sentence, pieces: Ints | None) -> list[tuple[int, Any]]:
        if pieces is None:
            if x:
                raise InputError("the scores are too large to hold as numbers")
            return []
        heads, words, relations = (field.tolist() for field in uncompiled(split_arc)(len(x) + 1, pieces))
        return [
            (head, self.labels_[relation]) for _, head, relation in sorted(zip(words, heads, relations, strict=True))
        ]


def _rooted(inputs: Listed) -> list[Sentence]:
    return [[features.ROOT, *x] for x in inputs]
