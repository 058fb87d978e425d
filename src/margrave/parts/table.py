"""The declared parts of many inputs as arrays, and their scores and costs for a batch."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from margrave.parts.listing import Listed
from margrave.rows import Rows, row_reference
from margrave.runtime.arrays import Floats, Ints, run_starts
from margrave.runtime.compiling import compiled
from margrave.runtime.records import NONE, Records, records
from margrave.scoring import prefetch_scores, score_reference, score_row
from margrave.sparse_vectors import SparseVectors, empty_vectors, sort_entries
from margrave.sparse_weights import Weights, copy_run

FREE, FALSE, TRUE = range(3)
"""The status of a part: it has no cost or is hidden; or it has one, and the true output lacks it or has it."""


class PartTable(NamedTuple):
    """The parts of some inputs."""

    rows: Rows
    kinds: Records
    """The number of `labels` of each kind and, if it has no features, its `first_weight`; otherwise NONE."""

    runs: Records
    """(inputs, kinds): the `first_row` and the number of `rows`, the `first_part`, and the place of the costs.

    The costs of a part are at `first_cost + row·row_step + label·label_step`.
    """

    costs: Floats
    """(places, 2): the cost of a false part, and of a missed one."""


class Truths(NamedTuple):
    """What is known of the true outputs: their parts, and those parts with a cost that are hidden."""

    parts: SparseVectors
    hidden: SparseVectors
    incomplete: NDArray[np.bool]
    """Which examples have any hidden part."""


class Scored(NamedTuple):
    """The parts of a batch, end to end. Those of its example j are `starts[j]:starts[j + 1]`."""

    starts: Ints
    scores: Floats
    gains: Floats
    """What a part adds to the loss: its cost if it is false, and less the cost of missing it if it is true."""

    status: NDArray[np.uint8]
    totals: Records
    """For each example, its `true_score`; the sums of the costs, `true_amount` and `most_false`; and `true_parts`."""

    def own(self, index: int) -> slice:
        """Return the places of one example's parts."""
        return slice(self.starts[index], self.starts[index + 1])

    def of(self, index: int) -> "Scored":
        """Return a view of one example, as a batch of its own."""
        own = self.own(index)
        starts = np.array([0, own.stop - own.start])
        return Scored(starts, self.scores[own], self.gains[own], self.status[own], self.totals[index : index + 1])


def make_table(rows: Rows, listed: list[Listed], first_weights: list[int]) -> PartTable:
    """Return the table of some kinds, whose feature rows lie one kind after another."""
    inputs, kinds = len(listed[0].shapes), records(len(listed), "", "labels first_weight")
    runs = records(inputs * len(listed), "", "first_row rows first_part first_cost row_step label_step")
    runs = runs.reshape(inputs, len(listed))
    first_row = 0
    first_part = np.zeros(inputs, np.int64)
    costs = dict[int, tuple[int, Floats]]()
    for number, (each, first_weight) in enumerate(zip(listed, first_weights, strict=True)):
        labels, run = math.prod(each.kind.shape), runs[:, number]
        kinds[number] = labels, NONE if each.kind.has_features else first_weight
        run["first_row"] = first_row + each.starts[:-1]
        run["rows"] = np.diff(each.starts)
        run["first_part"] = first_part
        first_row, first_part = first_row + each.matrix.shape[0], first_part + labels * run["rows"]
        heights, widths = np.array([table.shape[:2] for table in each.costs], np.int64).reshape(-1, 2).T
        run["row_step"], run["label_step"] = (heights > 1) * widths, widths > 1
        run["first_cost"] = [costs.setdefault(id(table), (len(costs), table))[0] for table in each.costs]
    tables = [np.zeros((0, 2)), *(table.reshape(-1, 2) for _, table in costs.values())]
    runs["first_cost"] = run_starts(np.array(list(map(len, tables))))[1:][runs["first_cost"]]
    return PartTable(rows, kinds, runs, np.concatenate(tables))


def no_truths(inputs: int) -> Truths:
    """Return true outputs that have no part, for prediction."""
    return Truths(empty_vectors(inputs, 0), empty_vectors(inputs, 0), np.zeros(inputs, bool))


def score_parts(table: PartTable, truths: Truths, batch: Ints, sizes: Ints, w: Weights, known_only: bool) -> Scored:
    """Score the parts of a batch, whose examples have so many. With empty weights, every score is 0.

    With `known_only`, the free parts of an incomplete example score 0 too.
    """
    starts = np.zeros(len(batch) + 1, np.int64)
    np.cumsum(sizes, out=starts[1:])
    totals = records(len(batch), "true_score true_amount most_false", "true_parts")
    scored = Scored(starts, np.empty(starts[-1]), np.empty(starts[-1]), np.empty(starts[-1], np.uint8), totals)
    _score(table, truths, batch, w, known_only, scored)
    return scored


@compiled
def _score(table: PartTable, truths: Truths, batch: Ints, w: Weights, known_only: bool, scored: Scored) -> None:
    for index, example in enumerate(batch):
        own, totals = slice(scored.starts[index], scored.starts[index + 1]), scored.totals[index]
        scores, gains, status = scored.scores[own], scored.gains[own], scored.status[own]
        if w.size:
            _score_example(table, example, w, scores)
        else:
            scores[:] = 0.0
        most_false = _mark_false(table, example, gains, status)
        for part in truths.hidden.indices[truths.hidden.starts[example] : truths.hidden.starts[example + 1]]:
            gains[part], status[part] = 0.0, FREE
        for part in range(len(scores) if known_only and truths.incomplete[example] else 0):
            scores[part] *= status[part] != FREE
        totals.true_score, totals.true_amount, totals.most_false, totals.true_parts = 0.0, 0.0, most_false, 0
        for entry in range(truths.parts.starts[example], truths.parts.starts[example + 1]):
            part = truths.parts.indices[entry]
            totals.true_score += truths.parts.values[entry] * scores[part]
            if status[part] != FREE:
                kind, row, label = _locate(table, example, part)
                run = table.runs[example, kind]
                gains[part] = -table.costs[run.first_cost + row * run.row_step + label * run.label_step, 1]
                status[part] = TRUE
                totals.true_amount -= gains[part]
                totals.true_parts += 1


@compiled
def _score_example(table: PartTable, example: int, w: Weights, scores: Floats) -> None:
    for number, kind in enumerate(table.kinds):
        run, labels = table.runs[example, number], kind.labels
        own = scores[run.first_part :]
        if kind.first_weight != NONE:
            copy_run(w, kind.first_weight, own[:labels])
            continue
        for row in range(run.rows):
            if labels == 1:
                own[row] = score_reference(table.rows, row_reference(run.first_row + row, 0), w)
            else:
                prefetch_scores(table.rows, run.first_row + min(row + 2, run.rows - 1), labels, w)
                score_row(table.rows, run.first_row + row, w, own[row * labels : (row + 1) * labels])


@compiled
def _mark_false(table: PartTable, example: int, gains: Floats, status: NDArray[np.uint8]) -> float:
    """Set the gain and the status of each part as if it were false, and return the sum of the gains."""
    total = 0.0
    for number, kind in enumerate(table.kinds):
        run, labels = table.runs[example, number], kind.labels
        for row in range(run.rows):
            at, costs = run.first_part + row * labels, table.costs[run.first_cost + row * run.row_step :]
            if not run.label_step:
                gains[at : at + labels], status[at : at + labels] = costs[0, 0], costs[0, 0] + costs[0, 1] > 0.0
                total += labels * costs[0, 0]
                continue
            for label in range(labels):
                gains[at + label], status[at + label] = costs[label, 0], costs[label, 0] + costs[label, 1] > 0.0
                total += costs[label, 0]
    return total


@compiled
def _locate(table: PartTable, example: int, part: int) -> tuple[int, int, int]:
    """Return the kind of a part, its row among those of the example, and its label."""
    kind = len(table.kinds) - 1
    while table.runs[example, kind].first_part > part:
        kind -= 1
    row, label = divmod(part - table.runs[example, kind].first_part, table.kinds[kind].labels)
    return kind, row, label


@compiled
def write_references(table: PartTable, batch: Ints, parts: SparseVectors, references: Ints) -> None:
    """Write the feature reference of each of some parts of a batch."""
    for index, example in enumerate(batch):
        for entry in range(parts.starts[index], parts.starts[index + 1]):
            kind, row, label = _locate(table, example, parts.indices[entry])
            first_weight, first_row = table.kinds[kind].first_weight, table.runs[example, kind].first_row
            references[entry] = row_reference(first_row + row, label) if first_weight == NONE else first_weight + label


@compiled
def first_repeat(scored: Scored, parts: SparseVectors) -> int:
    """Sort the parts of each output, and return the entry of the first part with a cost that repeats, or NONE."""
    for index in range(len(scored.totals)):
        sort_entries(parts, parts.starts[index], parts.starts[index + 1])
        for entry in range(parts.starts[index] + 1, parts.starts[index + 1]):
            part = parts.indices[entry]
            if part == parts.indices[entry - 1] and scored.status[scored.starts[index] + part] != FREE:
                return entry
    return NONE
