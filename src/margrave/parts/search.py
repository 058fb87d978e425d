"""What the searches of declared parts have in common, whichever kind of decoder the problem gives."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from margrave.errors import InputError
from margrave.features.input_list import InputList
from margrave.oracles.lambda_search import loss_grid
from margrave.oracles.rescaling import PREDICTION
from margrave.oracles.search import Found, Search, check_scores, join_found
from margrave.parts.numbering import Numbering
from margrave.parts.table import (
    FALSE,
    FREE,
    TRUE,
    PartTable,
    Scored,
    Truths,
    first_repeat,
    no_truths,
    score_parts,
    write_references,
)
from margrave.parts.trial_weights import TrialWeights
from margrave.problem import defines
from margrave.runtime.arrays import Floats, Ints, largest
from margrave.runtime.records import NONE
from margrave.sparse_vectors import SparseVectors, from_lists, tidy
from margrave.sparse_weights import Weights, in_use, smaller_form
from margrave.vectors import as_vector

NO_WEIGHTS = np.zeros(0)

MAX_COST_RATIO = 1e8

_SCORES_AT_ONCE = 2**17
_TIE, _TIE_BREAK = 1e-12, 1e-7


class ListedSearch(Search):
    """A search among outputs whose parts are all listed in a table."""

    decoder_name: str
    """What messages call the decoder."""

    trial_weights: TrialWeights

    needs_trials = True
    """Whether a fit must try the decoder at random scores, to learn if it is right and can give the true outputs."""

    def __init__(self, problem: Any, inputs: InputList, numberings: list[Numbering], table: PartTable) -> None:
        self.problem, self.inputs, self.numberings, self.table = problem, inputs, numberings, table
        self.rows, self.truths = table.rows, no_truths(len(inputs))
        self._sizes = np.array([numbering.size for numbering in numberings], np.int64)
        self._step, self._least_cost = loss_grid(table.costs)
        self._known_only = False
        """Whether hidden parts are still left out of training, as they are until the first completion."""

    @abstractmethod
    def _decode(self, batch: Ints, scored: Scored, aim: int) -> Found:
        """Return the outputs that are best for the aim, under these scores."""

    @abstractmethod
    def _decoder_identity(self) -> tuple[object, ...]:
        """Return values that differ if the decoder's outputs do."""

    def take_truth(self, Y: list[Any]) -> None:
        """Ask the problem for the parts of the true outputs, and for any that are hidden."""
        self._check_range_of_costs()
        known, hidden = map(list, zip(*self.inputs.each(self._true_parts, self.numberings, Y), strict=True))
        incomplete = np.array([len(each) > 0 for each in hidden])
        self.truths = Truths(self.truths.parts, from_lists(hidden), incomplete)
        for batch, scored in self.scored_groups(np.arange(len(Y)), NO_WEIGHTS):
            for index in np.flatnonzero(incomplete[batch]).tolist():
                parts = known[batch[index]]
                known[batch[index]] = parts[scored.status[scored.own(index)][parts] != FREE]
            self._refuse_repeats(batch, scored, from_lists([known[example] for example in batch]), "to_parts")
        self._set_truth(tidy(from_lists(known)))
        self.latent = self._known_only = bool(incomplete.any())

    def take_nearest_truth(self) -> None:
        """Replace each true output that the decoder cannot give by the one that it can with the least loss."""
        outputs = list(map(self.true_parts, range(len(self.inputs))))
        for example, scored in self.each_scored(NO_WEIGHTS):
            if self.why_infeasible(example, scored):
                parts = self.nearest_output(example, scored)
                outputs[example] = parts[scored.status[parts] != FREE] if self.truths.incomplete[example] else parts
                self.remark = "Some true outputs are not feasible, so the objective is that of the nearest that are."
        self._set_truth(tidy(from_lists(outputs)))

    def why_infeasible(self, example: int, scored: Scored) -> str | None:
        """Return the reason why no output has just the parts with a cost that one true output has, or None."""
        found = self.decode_one(example, (scored.status == TRUE) - 1.0 * (scored.status == FALSE))
        is_true = np.array_equal(found[scored.status[found] != FREE], np.flatnonzero(scored.status == TRUE))
        return None if is_true else f"{self.decoder_name} cannot produce the true output"

    def nearest_output(self, example: int, scored: Scored) -> Ints:
        """Return the parts of an output for one example that has the least loss."""
        return self.decode_one(example, -scored.gains)

    def find(self, batch: Ints, w: Weights, aim: int) -> Found:
        results, known_only = [], self._known_only and aim != PREDICTION
        for group, scored in self.scored_groups(batch, w, known_only):
            results.append(found := self.decode(group, scored, aim))
            for index in np.flatnonzero(self.truths.incomplete[group]).tolist() if known_only else ():
                entries = slice(found.parts.starts[index], found.parts.starts[index + 1])
                found.parts.values[entries] = scored.status[scored.own(index)][found.parts.indices[entries]] != FREE
        return join_found(results)

    def decode(self, batch: Ints, scored: Scored, aim: int = PREDICTION) -> Found:
        """Return the outputs that are best for the aim under any scores, with the parts of each in ascending order."""
        found = self._decode(batch, scored, aim)
        self._refuse_repeats(batch, scored, found.parts, self.decoder_name)
        for index in np.flatnonzero(found.values == -np.inf)[:1] if aim == PREDICTION else ():
            raise InputError(
                f"{self.inputs.place(batch[index])}: {self.decoder_name} has no output at all; the root needs a "
                "derivation, which starts from edges that have no tail"
            )
        return found

    def decode_one(self, example: int, scores: Floats) -> Ints:
        """Return the parts of the best output for one example, under any scores of its parts."""
        ((batch, scored),) = self.scored_groups(np.array([example]), NO_WEIGHTS)
        return self.decode(batch, scored._replace(scores=scores)).parts.indices_of(0)

    def decode_forced(self, example: int, scores: Floats, pins: Floats) -> Ints | None:
        """Return the best output with each part whose pin is 1 and none whose pin is −1, or None if there is none."""
        amount = _forcing_amount(scores)
        if _obeys(parts := self.decode_one(example, scores + amount * pins), pins):
            return parts
        # Repeated parts may outweigh that amount. Any output that obeys shows how much is enough.
        if not _obeys(witness := self.decode_one(example, pins), pins):
            return None
        amount += 2.0 * abs(scores[self.decode_one(example, scores)].sum() - scores[witness].sum())
        return parts if _obeys(parts := self.decode_one(example, scores + amount * pins), pins) else witness

    def scored_groups(self, batch: Ints, w: Weights, known_only: bool = False) -> Iterator[tuple[Ints, Scored]]:
        """Yield runs of a batch with their scores, so few at a time that the scores stay in the processor's cache."""
        sizes = self._sizes[batch]
        loads = (sizes.cumsum() - sizes) // _SCORES_AT_ONCE
        first = 0
        while first < len(batch):
            end = loads.searchsorted(loads[first], "right")
            scored = score_parts(self.table, self.truths, batch[first:end], sizes[first:end], w, known_only)
            check_scores(scored.scores)
            yield batch[first:end], scored
            first = end

    def each_scored(self, w: Weights) -> Iterator[tuple[int, Scored]]:
        """Yield the number of every example, with its scores."""
        for batch, scored in self.scored_groups(np.arange(len(self.inputs)), w):
            yield from ((example, scored.of(index)) for index, example in enumerate(batch.tolist()))

    def terms(self, batch: Ints, parts: SparseVectors) -> SparseVectors:
        references = np.empty(len(parts.indices), np.int64)
        write_references(self.table, batch, parts, references)
        return SparseVectors(parts.starts, references, parts.values)

    def outline(self, aim: int, size: int) -> tuple[object, ...]:
        _, kinds, runs, costs = self.table
        table = kinds.view(np.int64), runs.view(np.int64), costs
        return *self.rows.identity(), *table, *self.truth, *self.truths.hidden[:2], self.truths.incomplete, aim, size

    def identity(self, aim: int, size: int) -> tuple[object, ...]:
        return *self.outline(aim, size), *self._decoder_identity()

    def complete(self, w: Weights) -> NDArray[np.bool]:
        changed = np.zeros(len(self.inputs), bool)
        if not self.latent:
            return changed
        if self._known_only:
            # Weights that only hidden parts use are still zero, and training would keep whichever tie came first.
            given, noise = in_use(w), self.trial_weights.vector(np.random.default_rng(0))
            noise = noise._replace(values=_TIE_BREAK * (largest(given.values) or 1.0) * noise.values)
            w = smaller_form(as_vector(given.as_scipy() + noise.as_scipy()), self.trial_weights.sparse_blocks)
        outputs = list(map(self.true_parts, range(len(changed))))
        for batch, scored in self.scored_groups(np.flatnonzero(self.truths.incomplete), w):
            for index, example in enumerate(batch.tolist()):
                status, scores, totals = (
                    scored.status[scored.own(index)],
                    scored.scores[scored.own(index)],
                    scored.totals[index],
                )
                if (parts := self.decode_forced(example, scores, (status == TRUE) - 1.0 * (status == FALSE))) is None:
                    place = self.inputs.place(example)
                    raise InputError(f"{place}: {self.decoder_name} gives no output that agrees with the known parts")
                if self._known_only or scores[parts].sum() - totals["true_score"] > _TIE * np.abs(scores[parts]).sum():
                    outputs[example], changed[example] = parts, True
        self._set_truth(tidy(from_lists(outputs)))
        self._known_only = False
        return changed

    def true_parts(self, example: int) -> Ints:
        """Return the parts of one example's true output, in ascending order and with their repeats."""
        return self.truth.repeated(example)

    def parts_of(self, example: int, y: Any) -> tuple[Ints, Ints]:
        """Return the parts that an output for one example is known to have, and the parts that it hides."""
        return self._true_parts(self.inputs.items[example], self.numberings[example], y)

    def output_of(self, example: int, parts: Ints) -> Any:
        """Return the output for one example that is made of these parts."""
        return self.problem.from_parts(self.inputs.items[example], self.numberings[example].indices(parts))

    def _true_parts(self, x: Any, numbering: Numbering, y: Any) -> tuple[Ints, Ints]:
        given = self.problem.hidden_parts(x, y) if defines(self.problem, "hidden_parts") else None
        hidden = numbering.numbers({} if given is None else given, "hidden_parts", every_kind=False)
        return numbering.numbers(self.problem.to_parts(x, y), "to_parts", every_kind=not len(hidden)), hidden

    def _check_range_of_costs(self) -> None:
        """Refuse costs so far apart that a search, which scales the loss by up to 1 / cost, would lose the scores."""
        costs, firsts = self.table.costs, self.table.runs["first_cost"]
        if costs.max(initial=0.0) > MAX_COST_RATIO * self._least_cost:
            place = (costs == self._least_cost).any(axis=1).argmax()
            example = int(np.where(firsts <= place, firsts, -1).argmax()) // firsts.shape[1]
            raise InputError(
                f"{self.inputs.place(example)}: a part has the cost {self._least_cost:.3g}, but others cost up to "
                f"{costs.max():.3g}, and the limit on that ratio is {MAX_COST_RATIO:.0e}; round so small a cost to 0"
            )

    def _set_truth(self, truth: SparseVectors) -> None:
        self.truth, self.truths = truth, self.truths._replace(parts=truth)

    def _refuse_repeats(self, batch: Ints, scored: Scored, parts: SparseVectors, source: str) -> None:
        if (entry := first_repeat(scored, parts)) != NONE:
            example = batch[parts.starts.searchsorted(entry, "right") - 1]
            raise InputError(
                f"{self.inputs.place(example)}: {source} gives the part "
                f"{self.numberings[example].name(parts.indices[entry])} twice in one output, but a part with a cost "
                "may occur only once; if parts of its kind may repeat, declare them with cost=0"
            )


def _forcing_amount(scores: Floats) -> float:
    """Return a number above the difference in score of any two outputs in which no part repeats."""
    return 2.0 * len(scores) * float(np.abs(scores).max(initial=0.0)) or 1.0


def _obeys(parts: Ints, pins: Floats) -> bool:
    return bool(pins[parts].sum() == np.count_nonzero(pins > 0))
