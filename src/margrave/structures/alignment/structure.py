"""`Alignment`."""

import copy
from collections import Counter, defaultdict
from itertools import chain, count, product
from numbers import Real
from typing import Any, Self

import numpy as np

from margrave.decoders.gotoh import PAIR, column_piece, split_column
from margrave.errors import InputError
from margrave.features.labels import distinct_labels, in_order
from margrave.features.listed import Listed
from margrave.features.statistics import Statistics
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import uncompiled
from margrave.structures.alignment import rows
from margrave.structures.alignment.cuts import ABSENT, AlignmentData, Pairs, Places
from margrave.structures.bases.blocked import MAX_WEIGHT, Block
from margrave.structures.bases.metrics import exact_match
from margrave.structures.bases.pieced.structure import Pieced, warn_if_mostly_unknown
from margrave.structures.bases.structure import Table, check_count, check_switches

MAX_CELLS = 2**25
_GAPS = ["open", "extend", "end_open", "end_extend"]


class Alignment(Pieced):
    """The global alignment of two sequences, with affine gaps and scores of their own for gaps at the ends.

    An input is two sequences, each a string, one of Biopython's, or a list of any hashable letters. An output is
    two rows of equal length, in which a gap is "-" in a string and None in a list. The loss counts the pairs of
    letters in the true alignment that are missed.

    The weights are, in order: a (letters, letters) matrix, used on and above its diagonal; the first and each
    later column of a gap, and of a gap at an end; a pair of identical letters; any pair, with `intercept`; the
    `prior`; and with `context`, a second matrix for neighbours, and two weights for each letter.

    Parameters
    ----------
    prior
        A known substitution matrix, whose score is one more feature. It is a dict from pairs of letters to numbers, or
        one of Biopython's matrices.
    context
        How many letters on each side count. A pair is then also scored by the pairs next to it on its diagonal, and a
        gap by the letters that it skips and by those around the place where it opens.
    intercept
        Whether any pair of letters has a weight.

    Attributes
    ----------
    alphabet_
        The letters, in the order of the weights.

    Examples
    --------
    >>> from margrave import StructuredSVM
    >>> X, Y = [("colour", "color"), ("flavour", "flavor")], [("colour", "colo-r"), ("flavour", "flavo-r")]
    >>> StructuredSVM(Alignment()).fit(X, Y).predict([("humour", "humor")])
    [('humour', 'humo-r')]
    """

    alphabet_: list[Any]

    def __init__(self, *, prior: Any = None, context: int = 0, intercept: bool = True) -> None:
        self.prior = prior
        self.context = context
        self.intercept = intercept

    def loss(self, y_true: Any, y: Any) -> float:
        return float(len(rows.paired(y_true) - rows.paired(y)))

    def substitution_scores(self, w: Floats) -> dict[tuple[Any, Any], float]:
        """The score of each pair of letters under the weights w, with the prior but without any context."""
        matrix = self.weight_tables(self._check_weights(w))["substitutions"].values
        return dict(zip(product(self.alphabet_, repeat=2), matrix.ravel().tolist(), strict=True))

    def gap_scores(self, w: Floats) -> dict[str, float]:
        """The scores "open", "extend", "end_open" and "end_extend". A gap of k columns scores open + (k − 1)·extend."""
        return dict(zip(_GAPS, self._tables(self._check_weights(w))["gaps"].values[0].tolist(), strict=True))

    def statistics(self, inputs: Listed, Y: list[Any], previous: Self | None) -> Statistics:
        return {"letters": Counter(chain.from_iterable(chain(*inputs))), "paired": int(any(map(rows.paired, Y)))}

    def fitted_to(self, statistics: Statistics, previous: Self | None) -> Self:
        fitted = copy.copy(self)
        fitted.prior = _as_prior(self.prior)
        letters = list(set(statistics["letters"]).union(*fitted.prior or []))
        if not statistics["paired"]:
            raise InputError("no alignment pairs two letters, so there is nothing to learn")
        if fitted.prior:
            warn_if_mostly_unknown(statistics["letters"], set(chain(*fitted.prior)), "letters", "the prior")
        known = previous.alphabet_ if previous else []
        fitted._adopt(list(dict.fromkeys(known + in_order(distinct_labels(letters, str)))), None)
        return fitted

    def score(self, Y: list[Any], predictions: Any, sample_weight: Floats) -> float:
        return _mean_share(Y, predictions, sample_weight)

    def metrics(self, Y: list[Any], predictions: Any) -> dict[str, Any]:
        equal = np.ones(len(Y))
        wrong = np.array([len(rows.paired(y) ^ rows.paired(found)) for y, found in zip(Y, predictions, strict=True)])
        shares = {
            "pair_precision": _mean_share(predictions, Y, equal),
            "pair_recall": _mean_share(Y, predictions, equal),
        }
        return shares | exact_match(wrong)

    def weight_tables(self, w: Floats) -> dict[str, Table]:
        tables = self._tables(w)
        single = {name: tables[name].values.item() for name in ("identity", "intercept", "prior") if name in tables}
        matrix = _mirrored(tables["pairs"].values + single.get("prior", 0.0) * self._prior)
        matrix += single.get("intercept", 0.0) + single["identity"] * np.eye(len(matrix))
        shown = {"substitutions": tables["pairs"]._replace(values=matrix), "gaps": tables["gaps"]}
        if self.context:
            neighbours = tables["neighbours"]._replace(values=_mirrored(tables["neighbours"].values))
            shown |= {"neighbours": neighbours, "letters": tables["letters"]}
        return shown

    def state(self) -> dict[str, Any]:
        return {"alphabet": self.alphabet_}

    def restore(self, state: dict[str, Any], size: int) -> None:
        self.prior = _as_prior(self.prior)
        self._adopt(list(state["alphabet"]), size)

    def _adopt(self, alphabet: list[Any], size: int | None) -> None:
        check_switches(self, "intercept")
        check_count(self, "context", 0, 20)
        one: Block = (["score"], ["score"])
        blocks: dict[str, Block] = {"pairs": (alphabet, alphabet), "gaps": (["score"], _GAPS), "identity": one}
        blocks |= {name: one for name in ("intercept", "prior") if getattr(self, name)}
        if self.context:
            blocks |= {"neighbours": (alphabet, alphabet), "letters": (alphabet, ["skipped", "near a gap"])}
        self._lay_out(blocks, f"{len(alphabet):,} letters", size)
        self.alphabet_, self._context = alphabet, int(self.context)
        numbers = {letter: number for number, letter in enumerate(alphabet)}
        self._prior = np.zeros((len(alphabet),) * 2 if self.prior else (1, 1))
        for pair, value in (self.prior or {}).items():
            self._prior[tuple(sorted(numbers[letter] for letter in pair))] = value

    def _input(self, x: Any) -> Any:
        pair = rows.as_two(x, "sequences")
        for sequence in pair:
            if rows.gap_of(sequence) in sequence:
                raise InputError(
                    f"the sequence {sequence!r:.40} holds a gap; X has the plain sequences and Y the aligned rows "
                    "(where - is a letter, give lists)"
                )
        return pair

    def _truth(self, x: Any, y: Any) -> Any:
        return rows.check_rows(x, y)

    def _doubt(self, inputs: Listed) -> None:
        warn_if_mostly_unknown(chain(*chain(*inputs)), self.alphabet_, "letters")

    def _decompose(self, inputs: Listed) -> AlignmentData:
        inputs.each(_check_lengths)
        numbers = defaultdict(count(len(self.alphabet_)).__next__, zip(self.alphabet_, count()))
        sequences, starts = list(chain(*inputs)), self._starts()
        pairs = Pairs(
            np.fromiter(map(numbers.__getitem__, chain(*sequences)), np.int64),
            np.cumsum([0, *map(len, sequences)]),
            len(self.alphabet_),
            self._prior.ravel(),
            self._context,
            Places(*(starts.get(name, ABSENT) for name in Places._fields)),
        )
        return AlignmentData(self._size(), pairs)

    def _pieces(self, x: Any, y: Any) -> tuple[list[int], int]:
        i, j, holds = np.array(rows.columns(y), np.int64).reshape(-1, 3).T
        extends = (holds == np.append(PAIR, holds[:-1])) & (holds != PAIR)
        return uncompiled(column_piece)(i * (len(x[1]) + 1) + j, holds, extends).tolist(), int((holds == PAIR).sum())

    def _output(self, x: Any, pieces: Ints | None) -> Any:
        if pieces is None:
            raise InputError("the scores are too large to hold as numbers")
        i, j, holds, _ = uncompiled(split_column)(np.sort(pieces), len(x[1]) + 1)
        return rows.write_rows(x, zip(i.tolist(), j.tolist(), holds.tolist(), strict=True))


def _check_lengths(x: Any) -> None:
    if (len(x[0]) + 1) * (len(x[1]) + 1) > MAX_CELLS:
        raise InputError(
            f"{len(x[0]):,} by {len(x[1]):,} letters is past the limit of {MAX_CELLS:,} cells for one alignment; "
            "split the sequences"
        )


def _mirrored(upper: Floats) -> Floats:
    return np.triu(upper) + np.triu(upper, 1).T


def _mean_share(wholes: list[Any], others: list[Any], weights: Floats) -> float:
    """The mean share of an alignment's pairs that the other has too. It is 1 for an alignment with none."""
    pairs = zip(map(rows.paired, wholes), map(rows.paired, others), strict=True)
    return float(np.average([len(whole & other) / len(whole) if whole else 1.0 for whole, other in pairs], 0, weights))


def _is_score(value: Any) -> bool:
    return isinstance(value, Real) and abs(float(value)) <= MAX_WEIGHT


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
