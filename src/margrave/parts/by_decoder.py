"""The search of a problem that gives `decode(x, scores)`.

The examples of a batch advance together, in rounds. Compiled code prepares the scores that each one needs next, Python
calls the decoder on them, and compiled code takes all the answers into the branch and bound.

A part is forced into an output, or out of it, by changing its score. The change is so large that if the answer
disobeys, no output that obeys can violate the margin.
"""

from typing import Any

import numpy as np

from margrave.cuts import DECODER_ROUNDING, ORACLE_ADVICE, Parallelism
from margrave.errors import name_place
from margrave.features.input_list import InputList
from margrave.oracles import branch_and_bound
from margrave.oracles.branch_and_bound import Tree, begin, make_tree, split, take_output
from margrave.oracles.lambda_search import describe_losses
from margrave.oracles.rescaling import PREDICTION
from margrave.oracles.search import Found
from margrave.parts.numbering import Numbering
from margrave.parts.packing import Packer, unpack
from margrave.parts.search import NO_WEIGHTS, ListedSearch
from margrave.parts.table import FREE, TRUE, PartTable, Scored
from margrave.plain.identity import source_hash
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled
from margrave.runtime.records import NONE
from margrave.sparse_vectors import SparseVectors, empty_vectors


class DecoderSearch(ListedSearch):
    """Exact under margin rescaling, and under slack rescaling unless the branches outgrow their budget."""

    decoder_name = "decode"
    parallel: Parallelism = "processes"
    unbounded_time = rests_on_code = True
    _careful = False

    def __init__(self, problem: Any, inputs: InputList, numberings: list[Numbering], table: PartTable) -> None:
        super().__init__(problem, inputs, numberings, table)
        if problem.heuristic:
            self.heuristic, self.why_uncertified = True, "the problem declares its decoder heuristic"

    def _decode(self, batch: Ints, scored: Scored, aim: int) -> Found:
        tree, adjusted = make_tree(aim, len(batch), 0), np.empty(len(scored.scores))
        _begin_all(tree, scored, self._step, self._least_cost, branch_and_bound.WORK)
        starts, examples = scored.starts.tolist(), batch.tolist()
        views = [self.numberings[example].arrays(adjusted, starts[at]) for at, example in enumerate(examples)]
        # Answer 0 has no parts, and stands for the true output.
        active, answers, count = np.arange(len(batch)), empty_vectors(1, 0), 1
        while len(active):
            _adjust_scores(tree, scored, active, adjusted)
            indices, lengths, axes = self._call_decoder(examples, views, active)
            tree = tree.with_space_for(len(active))
            answers = _with_space(answers, count + len(active), answers.starts[count] + len(indices))
            if not unpack(indices, lengths, axes, answers, count):
                self._careful = True  # The round is made again, to find the fault or to broadcast the indices.
                continue
            busy, missed = _take_all(tree, scored, active, answers, count)
            count, active = count + len(active), active[:busy]
            if missed != NONE and not self.why_uncertified:
                place = self.inputs.place(examples[missed])
                self.why_uncertified = (
                    f"on {place} decode returned an output that scores below the true one; {ORACLE_ADVICE}"
                )
        jobs = tree.jobs
        losses, values, bounds = (jobs[name].copy() for name in ("loss", "value", "bound"))
        # A bound that is built on a heuristic's answers is no more true than their value, and would only stall a fit.
        return Found(
            answers.select(np.maximum(jobs["best"], 0)), losses, values, values.copy() if self.heuristic else bounds
        )

    def _call_decoder(self, examples: list[int], views: list[dict[str, Floats]], active: Ints) -> tuple[Ints, ...]:
        """Return the answers for the active examples, as `unpack` takes them."""
        packer = Packer(self._careful)
        decode, inputs, numberings, example = self.problem.decode, self.inputs.items, self.numberings, 0
        try:
            for index in active.tolist():
                example = examples[index]
                packer.add(decode(inputs[example], views[index].copy()), numberings[example])
        except Exception as error:
            name_place(error, self.inputs.place(example))
            raise
        return packer.arrays()

    def _decoder_identity(self) -> tuple[object, ...]:
        """Return a hash of the code and inputs and, as code can depend on anything, one answer for each input."""
        answers, random = [], np.random.default_rng(0)
        for batch, scored in self.scored_groups(np.arange(len(self.inputs) * (not self.heuristic)), NO_WEIGHTS):
            scores = random.uniform(-1.0, 1.0, len(scored.scores)) * (scored.status != FREE)
            answers.append(self.decode(batch, scored._replace(scores=scores)).values.astype(np.float32))
        return source_hash(self.problem, self.inputs.items), np.concatenate([np.zeros(0, np.float32), *answers])


def _with_space(answers: SparseVectors, count: int, capacity: int) -> SparseVectors:
    starts, indices, values = answers
    if count >= len(starts):
        starts = np.resize(starts, 2 * count)
    if capacity > len(indices):
        indices, values = np.resize(indices, 2 * capacity), np.ones(2 * capacity)
    return SparseVectors(starts, indices, values)


@compiled
def _begin_all(tree: Tree, scored: Scored, step: float, least_cost: float, work: int) -> None:
    for index, totals in enumerate(scored.totals):
        describe_losses(tree.jobs[index], step, least_cost, totals.true_amount + totals.most_false)
        begin(tree, index, 2.0 / (2.0 * least_cost + totals.true_amount), work // max(totals.true_parts, 1))


@compiled
def _penalty(job: Any) -> float:
    """Return a charge for disobeying that leaves no output with h + λd above 0."""
    return job.highest + job.slope * job.most_loss


@compiled
def _adjust_scores(tree: Tree, scored: Scored, active: Ints, adjusted: Floats) -> None:
    """Write the scores for each active job's next decode: with its slope times the loss, and its parts forced."""
    for index in active:
        job, own = tree.jobs[index], slice(scored.starts[index], scored.starts[index + 1])
        scores, gains, result, slope, node = scored.scores[own], scored.gains[own], adjusted[own], job.slope, job.node
        for part in range(len(scores)):
            result[part] = scores[part] + slope * gains[part]
        while node != NONE:
            result[tree.nodes[node].variable] += _penalty(job) if tree.nodes[node].above else -_penalty(job)
            node = tree.nodes[node].parent


@compiled
def _take_all(tree: Tree, scored: Scored, active: Ints, answers: SparseVectors, first: int) -> tuple[int, int]:
    """Advance each active job by its answer, and move those that are still busy to the front.

    Return how many those are, and a job whose answer was beaten by the true output, or NONE.
    """
    busy, missed = 0, NONE
    for turn in range(len(active)):
        index = active[turn]
        job, totals, start = tree.jobs[index], scored.totals[index], scored.starts[index]
        parts = answers.indices[answers.starts[first + turn] : answers.starts[first + turn + 1]]
        lead, loss, size = -totals.true_score, totals.true_amount, abs(totals.true_score)
        for part in parts:
            lead, loss = lead + scored.scores[start + part], loss + scored.gains[start + part]
            size += abs(scored.scores[start + part])
        loss = loss if loss > 0.5 * job.least_loss else 0.0
        rounding = DECODER_ROUNDING * (size + job.slope * (totals.true_amount + loss))
        if tree.aim == PREDICTION:
            loss = 0.0
        elif job.node == NONE and lead + job.slope * loss < -rounding:
            missed = index
        node, shortfall = job.node, 0.0
        while node != NONE:
            if _has(parts, tree.nodes[node].variable) != tree.nodes[node].above:
                shortfall -= _penalty(job)
            node = tree.nodes[node].parent
        if take_output(tree, index, first + turn, loss, lead, shortfall):
            split(tree, index, _differing_part(scored, start, answers, job.left, job.right), 0)
        active[busy], busy = index, busy + job.busy
    return busy, missed


@compiled
def _has(parts: Ints, wanted: int) -> bool:
    """Return whether some parts, which are in ascending order, include one."""
    low, high = 0, len(parts)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if parts[middle] < wanted else (low, middle)
    return low < len(parts) and parts[low] == wanted


@compiled
def _differing_part(scored: Scored, start: int, answers: SparseVectors, one: int, other: int) -> int:
    """Return a part with a cost that only one of two answers has, or NONE.

    A true part is the better choice: to forbid one false part usually leaves many others that do as well.
    """
    choice = NONE
    for first, second in ((one, other), (other, one)):
        others = answers.indices[answers.starts[second] : answers.starts[second + 1]]
        for part in answers.indices[answers.starts[first] : answers.starts[first + 1]]:
            if scored.status[start + part] != FREE and not _has(others, part):
                if scored.status[start + part] == TRUE:
                    return part
                choice = part
    return choice
