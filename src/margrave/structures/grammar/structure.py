"""`Grammar`."""

import copy
from collections import Counter
from itertools import compress
from typing import Any, Self

import numpy as np

from margrave.decoders.cky import rule_piece, split_rule
from margrave.decoders.forest import NONE
from margrave.errors import InputError
from margrave.features.listed import Listed
from margrave.features.statistics import Statistics
from margrave.features.tagged import Contexts, Sentence, as_sentence
from margrave.features.trees import TRACE, Tree, as_tree, escaped
from margrave.rows import no_rows
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import uncompiled
from margrave.structures.bases.blocked import Block
from margrave.structures.bases.metrics import exact_match, overlap
from margrave.structures.bases.pieced.structure import Pieced, warn_if_mostly_unknown
from margrave.structures.bases.structure import Table, check_choice, check_count, check_switches
from margrave.structures.grammar.cuts import LENGTHS, GrammarData, Sentences
from margrave.structures.grammar.rules import RuleSet, Use, derivation

MAX_CELLS = 2**25
MAX_STACKED = 100
"""The most brackets around the same words. A search takes time that grows with their square."""

NO_PARSE = "NOPARSE"
_ROLES = ("first", "last", "split")
_TEMPLATE = """\
U:any
U:word[-1]=%lower[-1,0]
U:word[0]=%lower[0,0]
U:word[1]=%lower[1,0]
U:suffix[0]=%suffix2[0,0]
U:tag[-1]=%x[-1,1]
U:tag[0]=%x[0,1]
U:tag[1]=%x[1,1]
U:tags[-1,0]=%x[-1,1]/%x[0,1]
U:tags[0,1]=%x[0,1]/%x[1,1]
U:tags[-2,-1]=%x[-2,1]/%x[-1,1]
U:tags[1,2]=%x[1,1]/%x[2,1]
U:tags[-1,0,1]=%x[-1,1]/%x[0,1]/%x[1,1]"""


class Grammar(Pieced):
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
    _contexts: Contexts | None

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
        return self._rules.names()

    @property
    def tags_(self) -> list[str]:
        return sorted(symbol[1] for symbol in self._rules.symbols if symbol[0] == "tag")

    def loss(self, y_true: Any, y: Any) -> float:
        right, true, found = _counts(y_true, y)
        wrong = true + found - 2 * right
        return wrong / (true + found) if self._is_f1() and wrong else float(wrong)

    def statistics(self, inputs: Listed, Y: list[Any], previous: Self | None) -> Statistics:
        self._check_parameters()
        used = [(x, as_tree(y)) for x, y in zip(inputs, Y, strict=True) if self._takes(x)]
        uses = [use for x, tree in used for use in self._derivation(x, tree)]
        sentences = [x for x, _ in used if self.span_features]
        return {
            "binary": Counter(use.rule for use in uses if use.split),
            "stacks": Counter(use.rule for use in uses if not use.split),
            "wrappers": Counter(tree.wrapper for _, tree in used if tree.wrapper is not None),
            "contexts": Contexts.statistics(_TEMPLATE, sentences, previous._contexts if previous else None),
        }

    def fitted_to(self, statistics: Statistics, previous: Self | None) -> Self:
        fitted, wrappers = copy.copy(self), statistics["wrappers"]
        if not statistics["stacks"]:
            raise InputError(f"every sentence is longer than the maximum length, {self.max_length}")
        if previous and previous.siblings != self.siblings:
            raise InputError(f"the model being continued has siblings={previous.siblings}; keep it so")
        binary, stacks = (previous._rules.binary, previous._rules.stacks) if previous else ([], [])
        fitted._rules = RuleSet(sorted({*binary, *statistics["binary"]}), sorted({*stacks, *statistics["stacks"]}))
        fitted._wrapper = wrappers.most_common(1)[0][0] if wrappers else previous._wrapper if previous else None
        known = previous._contexts if previous else None
        fitted._contexts = Contexts.fitted(statistics["contexts"], known) if self.span_features else None
        fitted._adopt(None)
        return fitted

    def losses(self, Y: list[Any], predictions: Any) -> Floats:
        return super().losses(Y, predictions) * self._taken(Y)

    def score(self, Y: list[Any], predictions: Any, sample_weight: Floats) -> float:
        counts = np.array(list(map(_counts, Y, predictions)))
        return overlap(*(sample_weight * self._some_taken(Y)) @ counts)["f1"]

    def evaluation(self, Y: list[Any], predictions: Any) -> dict[str, Any]:
        taken = self._some_taken(Y)
        results = super().evaluation(list(compress(Y, taken)), list(compress(predictions, taken)))
        return results | {"left_out": taken.count(False)}

    def metrics(self, Y: list[Any], predictions: Any) -> dict[str, Any]:
        counts = np.array(list(map(_counts, Y, predictions)))
        unparsed = {"unparsed": sum(map(is_flat, predictions))}
        return overlap(*counts.sum(axis=0)) | exact_match(np.ptp(counts, axis=1)) | unparsed

    def weight_tables(self, w: Floats) -> dict[str, Table]:
        tables, labels = self._tables(w), self._rules.labels
        shown = {"rules": tables["rules"]._replace(rows=self.rules_)}
        if self._contexts:
            names = [f"{role}: {name}" for name in self._contexts.vocabulary.names for role in _ROLES]
            names += (f"length from {least}" for least in LENGTHS)
            shape = len(names), len(self._rules.columns)
            values = np.append(tables["words"].values, tables["lengths"].values).reshape(shape)
            shown["features"] = Table(names, labels, values[:, : len(labels)])
        return shown

    def state(self) -> dict[str, Any]:
        rules, contexts = self._rules, self._contexts and self._contexts.state()
        return {"binary": rules.binary, "stacks": rules.stacks, "wrapper": self._wrapper, "contexts": contexts}

    def restore(self, state: dict[str, Any], size: int) -> None:
        self._check_parameters()
        self._rules, self._wrapper = RuleSet.restore(state["binary"], state["stacks"]), state["wrapper"]
        self._contexts = state["contexts"] and Contexts.restore(state["contexts"])
        self._adopt(size)

    def _check_parameters(self) -> None:
        check_choice(self, "loss_type", "hamming", "f1")
        check_switches(self, "span_features")
        check_count(self, "siblings", 0, 100)
        if self.max_length is not None:
            check_count(self, "max_length", 1, 2**31)

    def _adopt(self, size: int | None) -> None:
        rules = self._rules
        blocks: dict[str, Block] = {"rules": (list(rules.numbers), ["weight"])}
        if self._contexts:
            roles = [(role, column) for role in _ROLES for column in rules.columns]
            blocks = {"words": (self._contexts.vocabulary.names, roles), **blocks, "lengths": (LENGTHS, rules.columns)}
        self._lay_out(blocks, f"{len(rules.numbers):,} rules and the span features", size)

    def _is_f1(self) -> bool:
        return self.loss_type == "f1"

    def _takes(self, sentence: Sentence) -> bool:
        return self.max_length is None or len(sentence) <= self.max_length

    def _taken(self, Y: list[Any]) -> list[bool]:
        return [self._takes(as_tree(y).tokens) for y in Y]

    def _some_taken(self, Y: list[Any]) -> list[bool]:
        taken = self._taken(Y)
        if not any(taken):
            raise InputError(f"every sentence is longer than the maximum length, {self.max_length}")
        return taken

    def _derivation(self, x: Sentence, tree: Tree) -> list[Use]:
        return list(derivation([tag for _, tag in x], tree.brackets, int(self.siblings)))

    def _input(self, x: Any) -> Sentence:
        if isinstance(x, str) or hasattr(x, "pformat"):
            return as_tree(x).tokens
        sentence = [(escaped(word), escaped(tag)) for word, tag in as_sentence(x) if tag != TRACE]
        if not sentence:
            raise InputError("the sentence has no word, and so no tree")
        return sentence

    def _truth(self, x: Sentence, y: Any) -> str:
        tree = as_tree(y)
        words, own = ([word for word, _ in tokens] for tokens in (x, tree.tokens))
        if words != own:
            raise InputError(f"the tree's words {' '.join(own)!r:.60} are not the sentence's, {' '.join(words)!r:.60}")
        if max(Counter(bracket[1:] for bracket in tree.brackets).values(), default=0) > MAX_STACKED:
            raise InputError(f"the tree has more than the limit of {MAX_STACKED} brackets around the same words")
        return str(tree)

    def _doubt(self, inputs: Listed) -> None:
        warn_if_mostly_unknown((tag for x in inputs for _, tag in x), self.tags_, "tags")

    def _decompose(self, inputs: Listed) -> GrammarData:
        self._check_parameters()
        inputs.each(self._check_length)
        rules, starts = self._rules, self._starts()
        taken: list[Sentence] = [x if self._takes(x) else [] for x in inputs]
        sentences = Sentences(
            rules.arrays,
            np.array([rules.symbols.get(("tag", tag), NONE) for x in taken for _, tag in x], np.int64),
            np.cumsum([0, *map(len, taken)]),
            self._contexts.rows(taken, 3 * len(rules.columns)) if self._contexts else no_rows(),
            len(rules.columns),
            starts["rules"],
            starts.get("lengths", NONE),
        )
        return GrammarData(self._size(), sentences, rules.height)

    def _check_length(self, x: Sentence) -> None:
        most = min(int((MAX_CELLS / len(self._rules.symbols)) ** 0.5) - 1, 1000)
        if self._takes(x) and len(x) > most:
            raise InputError(
                f"{len(x):,} words is past the limit of {most:,} for a grammar of {len(self._rules.symbols):,} "
                "symbols; split the sentence, or set a maximum length"
            )

    def _pieces(self, x: Sentence, y: str) -> tuple[list[int], int]:
        if not self._takes(x):
            return [], 0
        tree, numbers = as_tree(y), self._rules.numbers
        uses = self._derivation(x, tree)
        for use in uses:
            if use.rule not in numbers:
                raise InputError(
                    f"the tree needs a rule that the grammar lacks, over words {use.start + 1} to {use.end}"
                )
        return [uncompiled(rule_piece)(len(x), *use[:3], numbers[use.rule]) for use in uses], len(tree.brackets)

    def _output(self, x: Sentence, pieces: Ints | None) -> str:
        if pieces is None:
            return str(Tree(x, [(NO_PARSE, 0, len(x))], self._wrapper))
        starts, splits, ends, rules = (field.tolist() for field in uncompiled(split_rule)(len(x), pieces))
        brackets = [
            (label, start, end)
            for start, split, end, rule in zip(starts, splits, ends, rules, strict=True)
            if not split
            for label in self._rules.stacks[rule - len(self._rules.binary)][2]
        ]
        return str(Tree(x, sorted(brackets, key=lambda bracket: (bracket[1], -bracket[2])), self._wrapper))


def is_flat(y: str) -> bool:
    """Whether a prediction stands for no parse."""
    return [label for label, _, _ in as_tree(y).brackets] == [NO_PARSE]


def _counts(y_true: Any, y: Any) -> tuple[int, int, int]:
    """The labelled spans in both trees, in the true one, and in the other."""
    true, found = Counter(as_tree(y_true).brackets), Counter(as_tree(y).brackets)
    return (true & found).total(), true.total(), found.total()
