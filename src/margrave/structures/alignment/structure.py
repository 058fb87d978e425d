"""The structure behind `Alignment`."""

from collections import Counter, defaultdict
from itertools import chain, count
from numbers import Real
from typing import Any, Self

import numpy as np

from margrave.decoders.gotoh import PAIR, column_part, split_column
from margrave.errors import InputError
from margrave.examples import Examples
from margrave.features.input_list import InputList
from margrave.features.labels import distinct_labels, in_order
from margrave.features.spelling import other_spellings, warn_of_spelling
from margrave.features.statistics import Statistics
from margrave.metrics.counts import Counts, count_exact, exact_match
from margrave.parameters import check_count, check_switches
from margrave.runtime.arrays import MAX_MAGNITUDE, Floats, Ints
from margrave.runtime.compiling import uncompiled
from margrave.structures.alignment import rows
from margrave.structures.alignment.search import ABSENT, AlignmentSearch, Pairs, Places
from margrave.structures.built_in import warn_if_mostly_unknown
from margrave.structures.expanding import ExpandingStructure
from margrave.weights.layout import Block, Table, WeightLayout

MAX_CELLS = 2**25
_GAPS = ["open", "extend", "end_open", "end_extend"]


class AlignmentStructure(ExpandingStructure):
    """The structure whose parts are the columns of an alignment."""

    def check_input(self, x: Any) -> Any:
        pair = rows.as_two(x, "sequences")
        for sequence in pair:
            if rows.gap_of(sequence) in sequence:
                raise InputError(
                    f"the sequence {sequence!r:.40} holds a gap; X has the plain sequences and Y the aligned rows "
                    "(where - is a letter, give lists)"
                )
        return pair

    def check_output(self, x: Any, y: Any) -> Any:
        return rows.check_rows(x, y)

    def warn_if_unlike_training(self, X: InputList) -> None:
        warn_if_mostly_unknown(chain(*chain(*X)), self._alphabet, "letters")
        # An alignment is written in the user's own letters, so they cannot be respelled for the model.
        known = set(self._alphabet)
        for text in (each for each in chain(*X) if isinstance(each, str) and not known.issuperset(each)):
            if any(map(known.issuperset, other_spellings([text]))):
                warn_of_spelling(text)
                break

    def statistics(self, examples: Examples, previous: Self | None) -> Statistics:
        letters = Counter(chain.from_iterable(chain(*examples.X)))
        return {"letters": letters, "paired": int(any(map(rows.paired, examples.Y)))}

    def learn(self, statistics: Statistics, previous: Self | None) -> None:
        prior = self.problem.prior = _as_prior(self.problem.prior)
        letters = list(set(statistics["letters"]).union(*prior or []))
        if not statistics["paired"]:
            raise InputError("no alignment pairs two letters, so there is nothing to learn")
        if prior:
            warn_if_mostly_unknown(statistics["letters"], set(chain(*prior)), "letters", "the prior")
        known = previous._alphabet if previous else []
        self._lay_out(list(dict.fromkeys(known + in_order(distinct_labels(letters, str)))))

    def state(self) -> dict[str, Any]:
        return {"alphabet": self._alphabet}

    def recall(self, state: dict[str, Any]) -> None:
        self.problem.prior = _as_prior(self.problem.prior)
        self._lay_out(list(state["alphabet"]))

    def attributes(self) -> dict[str, Any]:
        return {"alphabet_": self._alphabet}

    def encode(self, X: InputList) -> AlignmentSearch:
        X.each(_check_lengths)
        numbers = defaultdict(count(len(self._alphabet)).__next__, zip(self._alphabet, count()))
        sequences, places = list(chain(*X)), Places(*(self.layout.starts.get(name, ABSENT) for name in Places._fields))
        letters = np.fromiter(map(numbers.__getitem__, chain(*sequences)), np.int64)
        starts = np.cumsum([0, *map(len, sequences)])
        return AlignmentSearch(Pairs(letters, starts, len(self._alphabet), self._prior.ravel(), self._context, places))

    def to_parts(self, x: Any, y: Any) -> tuple[Ints, int]:
        i, j, holds = np.array(rows.columns(y), np.int64).reshape(-1, 3).T
        extends = (holds == np.append(PAIR, holds[:-1])) & (holds != PAIR)
        return uncompiled(column_part)(i * (len(x[1]) + 1) + j, holds, extends), int((holds == PAIR).sum())

    def from_parts(self, x: Any, parts: Ints) -> Any:
        if not len(parts) and any(x):
            raise InputError("the scores are too large to hold as numbers")
        i, j, holds, _ = uncompiled(split_column)(np.sort(parts), len(x[1]) + 1)
        return rows.write_rows(x, zip(i.tolist(), j.tolist(), holds.tolist(), strict=True))

    def score(self, Y: list[Any], predictions: Any, sample_weight: Floats) -> float:
        return float(np.average(_shares(Y, predictions), weights=sample_weight))

    def counts(self, Y: list[Any], predictions: Any) -> Counts:
        wrong = [len(rows.paired(y) ^ rows.paired(found)) for y, found in zip(Y, predictions, strict=True)]
        shares = {"pair_precision": sum(_shares(predictions, Y)), "pair_recall": sum(_shares(Y, predictions))}
        return super().counts(Y, predictions) | shares | count_exact(wrong)

    def metrics(self, counts: Counts) -> dict[str, Any]:
        means = {name: counts[name] / counts["examples"] for name in ("pair_precision", "pair_recall")}
        return super().metrics(counts) | means | exact_match(counts)

    def weight_tables(self, w: Floats) -> dict[str, Table]:
        tables = {name: self.layout.table(name, w) for name in self.layout.blocks}
        single = {name: tables[name].values.item() for name in ("identity", "intercept", "prior") if name in tables}
        matrix = _mirrored(tables["pairs"].values + single.get("prior", 0.0) * self._prior)
        matrix += single.get("intercept", 0.0) + single["identity"] * np.eye(len(matrix))
        shown = {"substitutions": tables["pairs"]._replace(values=matrix), "gaps": tables["gaps"]}
        if self._context:
            neighbours = tables["neighbours"]._replace(values=_mirrored(tables["neighbours"].values))
            shown |= {"neighbours": neighbours, "letters": tables["letters"]}
        return shown

    def _lay_out(self, alphabet: list[Any]) -> None:
        problem, one, square = self.problem, Block(["score"], ["score"]), Block(alphabet, alphabet)
        check_switches(problem, "intercept")
        check_count(problem, "context", 0, 20)
        blocks = {"pairs": square, "gaps": Block(["score"], _GAPS), "identity": one}
        blocks |= {name: one for name in ("intercept", "prior") if getattr(problem, name)}
        if problem.context:
            blocks |= {"neighbours": square, "letters": Block(alphabet, ["skipped", "near a gap"])}
        self.layout = WeightLayout(blocks, f"{len(alphabet):,} letters")
        self._alphabet, self._context = alphabet, int(problem.context)
        numbers = {letter: number for number, letter in enumerate(alphabet)}
        self._prior = np.zeros((len(alphabet),) * 2 if problem.prior else (1, 1))
        for pair, value in (problem.prior or {}).items():
            self._prior[tuple(sorted(numbers[letter] for letter in pair))] = value


def _check_lengths(x: Any) -> None:
    if (len(x[0]) + 1) * (len(x[1]) + 1) > MAX_CELLS:
        raise InputError(
            f"{len(x[0]):,} by {len(x[1]):,} letters is past the limit of {MAX_CELLS:,} cells for one alignment; "
            "split the sequences"
        )


def _mirrored(upper: Floats) -> Floats:
    return np.triu(upper) + np.triu(upper, 1).T


def _shares(wholes: list[Any], others: list[Any]) -> list[float]:
    """Return the share of each alignment's pairs that the other has too. It is 1 for an alignment with none."""
    pairs = zip(map(rows.paired, wholes), map(rows.paired, others), strict=True)
    return [len(whole & other) / len(whole) if whole else 1.0 for whole, other in pairs]


def _is_score(value: Any) -> bool:
    return isinstance(value, Real) and abs(float(value)) <= MAX_MAGNITUDE


def _as_prior(prior: Any) -> dict[tuple[Any, Any], float] | None:
    if prior is None:
        return None
    if not hasattr(prior, "items"):
        raise InputError(f"prior is {prior!r:.60}; expected a dict from pairs of letters to scores")
    scores = {}
    for pair, value in prior.items():
        if not (isinstance(pair, tuple) and len(pair) == 2 and _is_score(value)):
            raise InputError(f"prior maps {pair!r:.40} to {value!r:.40}; expected a pair of letters and a number")
        scores[pair] = float(value)
        if scores.get(pair[::-1], value) != value:
            raise InputError(f"prior scores {pair!r:.40} and its reverse differently; it must be symmetric")
    return scores
