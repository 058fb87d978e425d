"""Kernels for structures whose output is one class, with Ψ(x, y) = x ⊗ code(y)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from margrave.cuts import Cuts, Oracle, close_cut, empty_cuts, put_term
from margrave.rows import Rows, dot_row, prefetch_row, row_reference, score_row
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled
from margrave.runtime.lanes import prefetch


class Classes(NamedTuple):
    """Row k of `codes` is the code of class k, over `columns` columns. Empty `costs` mean the 0/1 loss."""

    codes: Rows
    columns: int
    costs: Floats


@dataclass
class FlatOracle(Oracle):
    """Exact under both rescalings, by trying every class."""

    size: int
    rows: Rows
    classes: Classes
    gold: Ints
    slack: bool
    parallel = "threads"

    def __post_init__(self) -> None:
        self.examples = len(self.gold)
        self._longest_code = int(np.diff(self.classes.codes.starts).max())

    def cuts(self, examples: Ints, w: Floats) -> Cuts:
        cuts = empty_cuts(len(examples), 2 * self._longest_code * len(examples))
        _write_cuts(self.rows, self.classes, self.gold, self.slack, examples, w, np.empty(self.classes.columns), cuts)
        return cuts

    def identity(self) -> tuple[object, ...]:
        return (*self.rows, *self.classes.codes, self.classes.costs, self.gold, self.slack, self.size)


@compiled
def _write_cuts(
    rows: Rows, classes: Classes, gold: Ints, slack: bool, examples: Ints, w: Floats, scores: Floats, cuts: Cuts
) -> None:
    codes, last = classes.codes, len(examples) - 1
    for index, example in enumerate(examples):
        far, near = examples[min(index + 16, last)], examples[min(index + 8, last)]
        prefetch(rows.starts, far)
        prefetch(gold, far)
        prefetch_row(rows, near)
        score_row(rows, example, w, scores)
        true = gold[example]
        true_score = dot_row(codes, true, scores)
        worst, worst_loss, bound = true, 0.0, 0.0
        for label in range(len(codes.starts) - 1):
            loss = classes.costs[true, label] if classes.costs.size else (0.0 if label == true else 1.0)
            lead = dot_row(codes, label, scores) - true_score
            value = loss * (1.0 + lead) if slack else loss + lead
            if value > bound:
                worst, worst_loss, bound = label, loss, value

        end = cuts.starts[index]
        scale = worst_loss if slack else 1.0
        for label, sign in ((true, scale), (worst, -scale)):
            for entry in range(codes.starts[label], codes.starts[label + 1]):
                end = put_term(cuts, end, row_reference(example, codes.positions[entry]), sign * codes.values[entry])
        close_cut(cuts, index, end)
        cuts.offsets[index], cuts.values[index], cuts.bounds[index] = worst_loss, bound, bound


@compiled
def score_classes(rows: Rows, codes: Rows, w: Floats, scores: Floats, out: Floats) -> None:
    """Set out[i, k] to the score of class k for row i. `scores` is a buffer with a place for each column."""
    for row in range(out.shape[0]):
        score_row(rows, row, w, scores)
        for label in range(out.shape[1]):
            out[row, label] = dot_row(codes, label, scores)
