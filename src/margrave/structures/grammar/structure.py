"""The structure behind `Grammar`."""

from collections import Counter
from itertools import chain, compress, starmap
from typing import Any, Self

import numpy as np

from margrave.decoders.cky import rule_part, split_rule
from margrave.errors import InputError
from margrave.examples import Examples
from margrave.features.input_list import InputList
from margrave.features.statistics import Statistics
from margrave.features.tagged import Contexts, Sentence, as_sentence
from margrave.features.trees import TRACE, Tree, TreeText, as_text, as_tree, escaped
from margrave.metrics.brackets import count_as_evalb, count_brackets
from margrave.metrics.counts import (
    Counts,
    count_exact,
    count_overlap,
    counted_overlap,
    exact_match,
    overlap,
    standard_overlap,
)
from margrave.parameters import check_choice, check_count, check_switches
from margrave.rows import no_rows
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import uncompiled
from margrave.runtime.records import NONE
from margrave.structures.built_in import warn_if_mostly_unknown
from margrave.structures.expanding import ExpandingStructure
from margrave.structures.grammar.rules import RuleSet, Use, derivation
from margrave.structures.grammar.search import LENGTHS, GrammarSearch, Sentences
from margrave.weights.layout import Block, Table, WeightLayout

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


class GrammarStructure(ExpandingStructure):
    """The structure whose parts are rules over spans."""

    rules: RuleSet
    _contexts: Contexts | None
    _wrapper: str | None

    def check_input(self, x: Any) -> Sentence:
        if isinstance(x, str) or hasattr(x, "pformat"):
            return as_tree(x).tokens
        sentence = [token for token in as_sentence(x) if token[1] != TRACE]
        if escaped(whole := "".join(chain.from_iterable(sentence))) != whole:
            sentence = [(escaped(word), escaped(tag)) for word, tag in sentence]
        if not sentence:
            raise InputError("the sentence has no word, and so no tree")
        return sentence

    def check_output(self, x: Sentence, y: Any) -> str:
        tree = as_tree(y)
        words, own = ([word for word, _ in tokens] for tokens in (x, tree.tokens))
        if words != own:
            raise InputError(f"the tree's words {' '.join(own)!r:.60} are not the sentence's, {' '.join(words)!r:.60}")
        if max(Counter(bracket[1:] for bracket in tree.brackets).values(), default=0) > MAX_STACKED:
            raise InputError(f"the tree has more than the limit of {MAX_STACKED} brackets around the same words")
        return y if isinstance(y, TreeText) else as_text(tree)

    def warn_if_unlike_training(self, X: InputList) -> None:
        warn_if_mostly_unknown((tag for x in X for _, tag in x), self.problem.tags_, "tags")

    def statistics(self, examples: Examples, previous: Self | None) -> Statistics:
        self._check_parameters()
        used = [(x, as_tree(y)) for x, y in zip(examples.X, examples.Y, strict=True) if self._takes(x)]
        uses = [use for x, tree in used for use in self._derivation(x, tree)]
        sentences = [x for x, _ in used if self.problem.span_features]
        known = previous._contexts if previous else None
        return {
            "binary": Counter(use.rule for use in uses if use.split),
            "stacks": Counter(use.rule for use in uses if not use.split),
            "wrappers": Counter(tree.wrapper for _, tree in used if tree.wrapper is not None),
            "contexts": Contexts.statistics(_TEMPLATE, sentences, known, self.composes_text),
        }

    def learn(self, statistics: Statistics, previous: Self | None) -> None:
        problem, wrappers = self.problem, statistics["wrappers"]
        if not statistics["stacks"]:
            raise InputError(f"every sentence is longer than the maximum length, {problem.max_length}")
        if previous and previous.problem.siblings != problem.siblings:
            raise InputError(f"the model being continued has siblings={previous.problem.siblings}; keep it so")
        binary, stacks = (previous.rules.binary, previous.rules.stacks) if previous else ([], [])
        self.rules = RuleSet(sorted({*binary, *statistics["binary"]}), sorted({*stacks, *statistics["stacks"]}))
        self._wrapper = wrappers.most_common(1)[0][0] if wrappers else previous._wrapper if previous else None
        known = previous._contexts if previous else None
        self._contexts = Contexts.fitted(statistics["contexts"], known) if problem.span_features else None
        self._lay_out()

    def state(self) -> dict[str, Any]:
        rules, contexts = self.rules, self._contexts and self._contexts.state()
        return {"binary": rules.binary, "stacks": rules.stacks, "wrapper": self._wrapper, "contexts": contexts}

    def recall(self, state: dict[str, Any]) -> None:
        self._check_parameters()
        self.rules, self._wrapper = RuleSet.restore(state["binary"], state["stacks"]), state["wrapper"]
        self._contexts = state["contexts"] and Contexts.restore(state["contexts"])
        self._lay_out()

    def encode(self, X: InputList) -> GrammarSearch:
        self._check_parameters()
        X.each(self._check_length)
        rules, starts = self.rules, self.layout.starts
        taken: list[Sentence] = [x if self._takes(x) else [] for x in X]
        sentences = Sentences(
            rules.arrays,
            np.array([rules.symbols.get(("tag", tag), NONE) for x in taken for _, tag in x], np.int64),
            np.cumsum([0, *map(len, taken)]),
            self._contexts.rows(taken, 3 * len(rules.columns), self.composes_text) if self._contexts else no_rows(),
            len(rules.columns),
            starts["rules"],
            starts.get("lengths", NONE),
        )
        return GrammarSearch(sentences, rules.height, self.problem.loss_type == "f1")

    def to_parts(self, x: Sentence, y: str) -> tuple[Ints, int]:
        if not self._takes(x):
            return np.zeros(0, np.int64), 0
        tree, numbers = as_tree(y), self.rules.numbers
        uses = self._derivation(x, tree)
        for use in uses:
            if use.rule not in numbers:
                raise InputError(
                    f"the tree needs a rule that the grammar lacks, over words {use.start + 1} to {use.end}"
                )
        parts = [uncompiled(rule_part)(len(x), *use[:3], numbers[use.rule]) for use in uses]
        return np.array(parts, np.int64), len(tree.brackets)

    def from_parts(self, x: Sentence, parts: Ints) -> str:
        if not len(parts):
            return str(Tree(x, [(NO_PARSE, 0, len(x))], self._wrapper))
        starts, splits, ends, rules = (field.tolist() for field in uncompiled(split_rule)(len(x), parts))
        brackets = [
            (label, start, end)
            for start, split, end, rule in zip(starts, splits, ends, rules, strict=True)
            if not split
            for label in self.rules.stacks[rule - len(self.rules.binary)][2]
        ]
        return str(Tree(x, sorted(brackets, key=lambda bracket: (bracket[1], -bracket[2])), self._wrapper))

    def most_violating(self, x: Any, y_true: Any, w: Floats, aim: int) -> Any:
        found = super().most_violating(x, y_true, w, aim)
        return str(as_tree(y_true)) if is_flat(found) else found  # A sentence that is left out has no other tree.

    def losses(self, Y: list[Any], predictions: Any) -> Floats:
        return super().losses(Y, predictions) * self._taken(Y)

    def score(self, Y: list[Any], predictions: Any, sample_weight: Floats) -> float:
        taken = self._taken(Y)
        self._check_some_taken(sum(taken))
        return overlap(*(sample_weight * taken) @ np.array(list(map(count_spans, Y, predictions))))["f1"]

    def counts(self, Y: list[Any], predictions: Any) -> Counts:
        taken = self._taken(Y)
        Y, predictions = list(compress(Y, taken)), list(compress(predictions, taken))
        pairs = list(zip(map(as_tree, Y), map(as_tree, predictions), strict=True))
        brackets = np.reshape([count_brackets(true.brackets, found.brackets) for true, found in pairs], (-1, 3))
        return (
            super().counts(Y, predictions)
            | count_overlap(brackets)
            | count_overlap(list(starmap(count_as_evalb, pairs)), "evalb")
            | count_exact(np.ptp(brackets, axis=1))
            | {"unparsed": sum(map(is_flat, predictions)), "left_out": taken.count(False)}
        )

    def metrics(self, counts: Counts) -> dict[str, Any]:
        self._check_some_taken(counts["examples"])
        return (
            super().metrics(counts)
            | overlap(*counted_overlap(counts))
            | standard_overlap("evalb", *counted_overlap(counts, "evalb"))
            | exact_match(counts)
            | {name: counts[name] for name in ("unparsed", "left_out")}
        )

    def weight_tables(self, w: Floats) -> dict[str, Table]:
        tables, labels = {name: self.layout.table(name, w) for name in self.layout.blocks}, self.rules.labels
        shown = {"rules": tables["rules"]._replace(rows=self.rules.names())}
        if self._contexts:
            names = [f"{role}: {name}" for name in self._contexts.encoder.names for role in _ROLES]
            names += (f"length from {least}" for least in LENGTHS)
            shape = len(names), len(self.rules.columns)
            values = np.append(tables["words"].values, tables["lengths"].values).reshape(shape)
            shown["features"] = Table(names, labels, values[:, : len(labels)])
        return shown

    def _check_parameters(self) -> None:
        check_choice(self.problem, "loss_type", "hamming", "f1")
        check_switches(self.problem, "span_features")
        check_count(self.problem, "siblings", 0, 100)
        if self.problem.max_length is not None:
            check_count(self.problem, "max_length", 1, 2**31)

    def _lay_out(self) -> None:
        rules = self.rules
        blocks = {"rules": Block(list(rules.numbers), ["weight"])}
        if self._contexts:
            words = Block(self._contexts.encoder.names, [(role, column) for role in _ROLES for column in rules.columns])
            blocks = {"words": words, **blocks, "lengths": Block(LENGTHS, rules.columns)}
        self.layout = WeightLayout(blocks, f"{len(rules.numbers):,} rules and the span features")

    def _takes(self, sentence: Sentence) -> bool:
        return self.problem.max_length is None or len(sentence) <= self.problem.max_length

    def _taken(self, Y: list[Any]) -> list[bool]:
        return [self._takes(as_tree(y).tokens) for y in Y]

    def _check_some_taken(self, taken: int) -> None:
        if not taken:
            raise InputError(f"every sentence is longer than the maximum length, {self.problem.max_length}")

    def _derivation(self, x: Sentence, tree: Tree) -> list[Use]:
        return list(derivation([tag for _, tag in x], tree.brackets, int(self.problem.siblings)))

    def _check_length(self, x: Sentence) -> None:
        most = min(int((MAX_CELLS / len(self.rules.symbols)) ** 0.5) - 1, 1000)
        if self._takes(x) and len(x) > most:
            raise InputError(
                f"{len(x):,} words is past the limit of {most:,} for a grammar of {len(self.rules.symbols):,} "
                "symbols; split the sentence, or set a maximum length"
            )


def is_flat(y: str) -> bool:
    """Return whether a prediction stands for no parse."""
    return [label for label, _, _ in as_tree(y).brackets] == [NO_PARSE]


def count_spans(y_true: Any, y: Any) -> tuple[int, int, int]:
    """Return how many labelled spans are in both trees, in the true one, and in the other."""
    return count_brackets(as_tree(y_true).brackets, as_tree(y).brackets)
