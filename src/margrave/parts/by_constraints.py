"""The search of a problem that gives `constraints(x)`, in which each part is a 0/1 variable.

Under slack rescaling the search over λ comes first. Where it leaves a gap, the outputs are split by intervals of their
loss, which a program can be confined to with one more row.
"""

import math
import time
import warnings
from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from margrave.decoders.binary_program import BinaryProgram, Limits, Solution
from margrave.decoders.inequalities import Inequalities
from margrave.errors import InputError
from margrave.features.input_list import InputList
from margrave.oracles.ranges import Decoded, RangeDecoder, Ranges, most_violating
from margrave.oracles.rescaling import PREDICTION
from margrave.oracles.search import Found
from margrave.parts.checks import checked_output
from margrave.parts.constraints import as_inequalities
from margrave.parts.numbering import Numbering
from margrave.parts.search import ListedSearch
from margrave.parts.table import FREE, PartTable, Scored
from margrave.plain.identity import source_hash
from margrave.problem import defines
from margrave.runtime.arrays import Floats, Ints, inner
from margrave.sparse_vectors import from_lists

_ALWAYS_EXACT = 1000
"""The most variables of a program whose search under slack rescaling is exact even while the weights still move."""

_CUT_SHORT = (
    "Some searches stopped at solve_time_limit, so the primal is an upper bound, which a higher limit tightens."
)


class ConstraintSearch(ListedSearch):
    """Exact, unless a solve stops at a time limit or the branches outgrow their budget. It then gives a true bound."""

    decoder_name = "the integer program"
    unbounded_time = True
    needs_trials = False

    def __init__(self, problem: Any, inputs: InputList, numberings: list[Numbering], table: PartTable) -> None:
        super().__init__(problem, inputs, numberings, table)
        limit = problem.solve_time_limit
        if not (limit is None or (isinstance(limit, Real) and float(limit) > 0)):
            raise InputError(f"solve_time_limit must be a positive number of seconds or None, not {limit!r:.60}")
        self._time_limit, self._is_lazy = float(limit or math.inf), defines(problem, "violated_constraints")
        self.rests_on_code = self._is_lazy
        self._constraints: list[Inequalities] = inputs.each(
            lambda x, numbering: as_inequalities(problem.constraints(x), numbering.size, "the constraints"), numberings
        )
        self._programs: dict[int, BinaryProgram] = {}
        self._last_values: dict[int, float] = {}
        self._checked_truths: dict[int, tuple[Floats, NDArray[np.bool]]] = {}
        """The true outputs that are known to be feasible, which no lazy row may then cut off."""
        self.efforts = self._sizes

    def decode_forced(self, example: int, scores: Floats, pins: Floats) -> Ints | None:
        return self._best(example, scores, Limits(np.where(pins > 0, 1.0, 0.0), np.where(pins < 0, 0.0, 1.0)))

    def why_infeasible(self, example: int, scored: Scored) -> str | None:
        values, unknown = self._truth_of(example, scored)
        for part in np.flatnonzero(values > 1)[:1]:
            name = self.numberings[example].name(part)
            raise InputError(f"{self.inputs.place(example)}: to_parts gives {name} twice, but every part is 0 or 1")
        if broken := self._constraints[example].describe_broken(values, unknown):
            self.decode_one(example, np.zeros(len(values)))  # This says so, if nothing at all is feasible.
            return f"the true output breaks the constraints at {broken}"
        if unknown.any():
            if self.decode_forced(example, np.zeros(len(values)), (2.0 * values - 1.0) * ~unknown) is None:
                self.decode_one(example, np.zeros(len(values)))
                return "no output satisfies the constraints and agrees with the known parts of the true one"
        elif self._is_lazy:
            with self.inputs.blaming(example):
                broken = self._lazy_rows(example, values).describe_broken(values, unknown)
        return broken and f"the true output breaks what violated_constraints gives for it at {broken}"

    def nearest_output(self, example: int, scored: Scored) -> Ints:
        """Return an output with the least loss that, among those, agrees best with the parts that have no cost."""
        nearest, (values, unknown) = super().nearest_output(example, scored), self._truth_of(example, scored)
        has_cost = scored.status != FREE
        if np.all(has_cost | unknown):
            return nearest
        pins = (2.0 * np.bincount(nearest, minlength=len(values)) - 1.0) * has_cost
        closer = self.decode_forced(example, (2.0 * values - 1.0) * ~unknown, pins)
        return nearest if closer is None else closer

    def _decode(self, batch: Ints, scored: Scored, aim: int) -> Found:
        each = [self._search(example, scored.of(index), aim) for index, example in enumerate(batch.tolist())]
        parts, *figures = zip(*each, strict=True)
        return Found(from_lists(list(parts)), *map(np.array, figures))

    def _decoder_identity(self) -> tuple[object, ...]:
        arrays = (
            array
            for matrix, *bounds in self._constraints
            for array in (matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data, *bounds)
        )
        return *arrays, *[source_hash(self.problem, self.inputs.items) for _ in range(self._is_lazy)]

    def _search(self, example: int, scored: Scored, aim: int) -> tuple[Ints, float, float, float]:
        """Return the parts of one example's best output for the aim, and its three figures of `Found`."""
        if aim == PREDICTION:
            if (parts := self._best(example, scored.scores, None)) is None:
                also = ", with those of violated_constraints" * self._is_lazy
                raise InputError(
                    f"{self.inputs.place(example)}: no values of 0 and 1 satisfy all the constraints{also}"
                )
            score = float(scored.scores[parts].sum())
            return parts, 0.0, score, score
        self._checked_truths[example] = truth, _ = self._truth_of(example, scored)
        started = time.perf_counter()
        decoder = _ProgramDecoder(self._solver(example), scored, truth, self._step, self._least_cost)
        decoder.last_value = self._last_values.get(example) if len(truth) > _ALWAYS_EXACT else None
        with self.inputs.blaming(example):
            variables, loss, value, bound = most_violating(decoder, aim)
        self._last_values[example] = value
        if not decoder.is_final and started + self._time_limit < self.deadline and _CUT_SHORT not in self.remark:
            self.remark = f"{self.remark} {_CUT_SHORT}"
        if variables is None:
            return np.zeros(0, np.int64), 0.0, 0.0, bound
        checked_output(self, example, parts := np.flatnonzero(variables[1:]), scored.status != FREE)
        return parts, loss, value, bound

    def _best(self, example: int, scores: Floats, limits: Limits | None) -> Ints | None:
        """Return the parts of the best output within some limits, or None if there is no output."""
        with self.inputs.blaming(example):
            values, bound, is_final = self._solver(example, heeds_deadline=False)(scores, limits)
            if values is None and not is_final:
                raise InputError(f"no output was found in the solve_time_limit of {self._time_limit:g} s; raise it")
        if values is not None and not is_final:
            warnings.warn(
                f"{self.inputs.place(example)}: the search stopped at solve_time_limit, with an output whose score "
                f"may be {bound - inner(scores, values):.3g} below the best",
                stacklevel=1,
            )
        return None if values is None else np.flatnonzero(values)

    def _solver(self, example: int, heeds_deadline: bool = True) -> Callable[[Floats, Limits | None], Solution]:
        """Return a function that solves one example's program. All its calls share one `solve_time_limit`."""
        if (program := self._programs.get(example)) is None:
            lazy = partial(self._lazy_rows, example) if self._is_lazy else None
            program = BinaryProgram(self._constraints[example], lazy)
            if not self._checked_truths:  # Only training comes back to an example after others.
                self._programs.clear()
            self._programs[example] = program
        end = time.perf_counter() + self._time_limit

        def seconds_left() -> float:
            return min(end, self.deadline if heeds_deadline else end) - time.perf_counter()

        return partial(program.maximise, seconds_left=seconds_left)

    def _lazy_rows(self, example: int, values: Floats) -> Inequalities:
        arrays = self.numberings[example].arrays(values.copy())
        given = self.problem.violated_constraints(self.inputs.items[example], arrays)
        rows, truth = as_inequalities(given, len(values), "the violated constraints"), self._checked_truths.get(example)
        if truth and rows.broken_by(truth[0]).any() and (broken := rows.describe_broken(*truth)):
            raise InputError(
                f"violated_constraints gave rows that the true output breaks at {broken}; they must fit every output"
            )
        return rows

    def _truth_of(self, example: int, scored: Scored) -> tuple[Floats, NDArray[np.bool]]:
        """Return the true value of each variable, and a mask of those whose value is not known."""
        values = np.bincount(self.true_parts(example), minlength=len(scored.scores)).astype(np.float64)
        return values, (scored.status == FREE) & self.truths.incomplete[example]


class _ProgramDecoder(RangeDecoder):
    """The program of one example at fixed weights.

    Variable 0 is the loss, in whole numbers of the least cost, so branching splits that first. The parts follow it.
    """

    size = 1

    last_value: float | None = None
    """The value of the example's previous cut, if the search need not be exact while that changes much."""

    def __init__(
        self,
        solve: Callable[[Floats, Limits | None], Solution],
        scored: Scored,
        truth: Floats,
        step: float,
        least: float,
    ) -> None:
        self._solve, self._scored, self._truth, self.step, self.least_loss = solve, scored, truth, step, least
        self._true_score, self._true_amount, most_false, _ = scored.totals[0].item()
        self._top = math.ceil((self._true_amount + most_false) / least)
        self.slope = 2.0 / (2.0 * least + self._true_amount)
        self.is_final = True
        """Whether every solve so far has had time to finish."""

    def is_worth_splitting(self, value: float, bound: float) -> bool:
        # An interval of the loss takes far longer to solve than a relaxation, and a large program's bound is close.
        return self.last_value is None or bound - value > 0.25 * abs(value - self.last_value)

    def whole(self) -> Ranges:
        most = np.ones(1 + len(self._truth), np.int64)
        most[0] = self._top
        return Ranges(np.zeros_like(most), most)

    def decode(self, ranges: Ranges | None, slope: float) -> Decoded:
        scores, gains = self._scored.scores, self._scored.gains
        objective = scores + slope * gains
        values, bound, is_final = self._solve(objective, ranges and self._limits(ranges))
        self.is_final &= is_final
        values = self._truth if values is None else values  # With no time to find an output, the bound still stands.
        loss, lead = self._true_amount + inner(gains, values), inner(scores, values) - self._true_score
        loss = loss if loss > 0.5 * self.least_loss else 0.0
        level = math.floor(loss / self.least_loss + 1e-9)
        level = min(max(level, ranges.least[0]), ranges.most[0]) if ranges else level
        # A node with no output is given a line that leaves no violation under it.
        shortfall = bound - inner(objective, values) if bound > -math.inf else -1.0 - lead - slope * loss
        return Decoded(np.append(level, values.astype(np.int64)), loss, lead, shortfall)

    def _limits(self, ranges: Ranges) -> Limits:
        least, most = (each.astype(np.float64) for each in ranges)
        offset, width = self._true_amount / self.least_loss, 0.0 if self.step else 1.0
        row = Inequalities.one(self._scored.gains / self.least_loss, least[0] - offset, most[0] + width - offset)
        return Limits(least[1:], most[1:], row)
