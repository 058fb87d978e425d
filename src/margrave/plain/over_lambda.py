"""Slack rescaling for a plain problem that has only `loss_augmented_argmax`.

Decoding with w / λ maximises h + λd, which is what the search over λ needs. To divide a large w for every call would
take far longer than the call. So only the weights that are not zero are divided. Where those are many, λ is rounded to
a grid, and the examples of a batch that want the same λ share one division.
"""

import math
from collections import defaultdict
from typing import Any

import numpy as np

from margrave.cuts import DECODER_ROUNDING
from margrave.oracles.lambda_search import describe_losses, lambda_searches, start_search, take_decode
from margrave.oracles.rescaling import is_settled
from margrave.plain.answers import Answer, Example, blame, read_only
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled, uncompiled

_FEW_WEIGHTS = 2**12
"""So many weights take no longer to divide than a call of Python takes."""

_SLOPES_A_DOUBLING = 8


class OverLambda:
    """Searches a batch over λ. A bound is −∞ if the decoder gives an output that the true one beats."""

    def __init__(self, may_round: bool = True) -> None:
        self._may_round, self._zeros = may_round, np.zeros(0)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._may_round,)

    def __call__(self, examples: dict[int, Example], w: Floats) -> list[Answer]:
        used = _nonzero(w) if len(w) > _FEW_WEIGHTS else slice(None)
        values, jobs = w[used], [_Job(index, example, w) for index, example in examples.items()]
        if len(self._zeros) != len(w):
            self._zeros = np.zeros(len(w))
        rounded, waiting = self._may_round and len(values) > _FEW_WEIGHTS, defaultdict(list, {1.0: list(jobs)})
        try:
            while waiting:
                slope = max(waiting, key=lambda each: len(waiting[each])) if rounded else next(reversed(waiting))
                self._zeros[used] = values / slope
                for job in waiting.pop(slope):
                    if wanted := job.decode(read_only(self._zeros), slope, rounded):
                        waiting[wanted].append(job)
        finally:
            self._zeros[used] = 0.0
        return [job.answer() for job in jobs]


class _Job:
    """The search of one example."""

    def __init__(self, index: int, example: Example, w: Floats) -> None:
        self._index, self._example, self._w, self._search = index, example, w, lambda_searches(1)[0]
        self._base, self._tried = 1.0 - example.gold.features.dot(w), set[float]()
        self._best, self._value, self._missed = example.gold, 0.0, False
        describe_losses(self._search, 0.0, 0.0, math.inf)
        start_search(self._search, 1.0)

    def decode(self, divided: Floats, slope: float, rounded: bool) -> float | None:
        """Decode with the weights divided by `slope`, and return the slope to try next, if there is one."""
        example, search = self._example, self._search
        try:
            output = example.describe(example.problem.loss_augmented_argmax(example.x, example.y, divided))
        except Exception as error:
            blame(error, self._index)
            raise
        height, search["slope"] = self._base + output.features.dot(self._w), slope
        self._missed |= height + slope * output.loss < 1.0 - DECODER_ROUNDING * (1.0 + abs(self._base))
        if output.loss * height > self._value:
            self._best, self._value = output, output.loss * height
        if not take_decode(search, 0, output.loss, height, 0.0) or uncompiled(is_settled)(
            self._value, search["ceiling"], 0.0
        ):
            return None
        if not rounded:
            return float(search["slope"])
        self._tried.add(slope)
        steps = _SLOPES_A_DOUBLING * math.log2(search["slope"])
        nearest = sorted((math.floor(steps), math.ceil(steps)), key=lambda step: abs(step - steps))
        return next((each for step in nearest if (each := 2.0 ** (step / _SLOPES_A_DOUBLING)) not in self._tried), None)

    def answer(self) -> Answer:
        """Return the best output found, its d·h, and an upper bound on d·h over all outputs."""
        return Answer(self._best, self._value, -math.inf if self._missed else max(self._search["ceiling"], self._value))


def _nonzero(w: Floats) -> Ints:
    """Return the places of the weights that are not zero, several times as fast as NumPy and with no mask."""
    places = np.empty(_write_nonzero(w, np.empty(0, np.int64)), np.int64)
    _write_nonzero(w, places)
    return places


@compiled
def _write_nonzero(w: Floats, places: Ints) -> int:
    count = 0
    for place in range(len(w)):
        if w[place] != 0.0:
            if len(places):
                places[count] = place
            count += 1
    return count
