"""The search of a plain problem. The "parts" of an output are the weights that its Ψ touches."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from margrave.cuts import DECODER_ROUNDING, ORACLE_ADVICE, Rescaling
from margrave.oracles.rescaling import SLACK
from margrave.oracles.search import Found, Search
from margrave.plain.answers import Answer, Example, at_example, random_weights, read_only
from margrave.plain.identity import source_hash
from margrave.plain.methods import Enumeration, choose_method
from margrave.plain.over_lambda import OverLambda
from margrave.problem import defines
from margrave.rows import no_rows
from margrave.runtime.arrays import Floats, Ints
from margrave.sparse_vectors import SparseVectors, from_lists, tidy
from margrave.vectors import Vector

_TIE = 1e-12


class PlainSearch(Search):
    """Calls the problem's own methods for one rescaling. Nothing that it does for an example has the size of w."""

    unbounded_time = rests_on_code = True

    def __init__(self, examples: list[Example], rescaling: Rescaling, fault: str | None) -> None:
        problem = examples[0].problem
        self.rows, self.truth = no_rows(), _gathered([example.gold.features for example in examples])
        self.heuristic, self.latent = problem.heuristic and fault is None, defines(problem, "complete")
        self.why_uncertified = "the problem declares its oracle heuristic" if self.heuristic else fault
        self._examples, self._method = examples, choose_method(problem, rescaling)
        # An enumeration is slow only until it has filled its tables, which each process would do again.
        self.parallel = None if isinstance(self._method, Enumeration) else "processes"

    def find(self, batch: Ints, w: Floats, aim: int) -> Found:
        return self._find(self._method, batch, w, aim)

    def complete(self, w: Floats) -> NDArray[np.bool]:
        changed, frozen = super().complete(w), read_only(w)
        for index, example in enumerate(self._examples if self.latent else []):
            with at_example(index):
                whole = example.problem.complete(example.x, example.y, frozen)
                output = example.describe_completion(whole)
            lead, size = output.features.dot(w) - example.gold.features.dot(w), example.gold.features.magnitude(w)
            if lead > _TIE * size:
                example.whole, example.gold, changed[index] = whole, output, True
            elif lead < -DECODER_ROUNDING * size:
                self._note_fault(f"on example {index} complete did worse than it had before")
        if changed.any():
            self.truth = _gathered([example.gold.features for example in self._examples])
        return changed

    def identity(self, aim: int, size: int) -> tuple[Any, ...]:
        """Return what the cuts are made from, and a sample of what they come out as.

        The latter is the true Ψ of every example, and its cut at two fixed random weights: small ones, where
        the loss decides, and ones where the score matters too. A heuristic may answer differently each time,
        and certifies nothing, so its cuts are left out.
        """
        problem = self._examples[0].problem
        count = len(self._examples)
        starts, indices, values = self.outline(aim, size)
        direction = random_weights(problem, size, np.random.default_rng(0))
        direction /= np.sqrt(np.sum(values.astype(np.float64) ** 2) / count) or 1.0
        # Saved checkpoints hold the answers of a search whose slopes are not rounded.
        method = OverLambda(may_round=False) if isinstance(self._method, OverLambda) else self._method
        probes = [
            np.array([found.losses, found.values - found.losses], np.float32)
            for w in (() if self.heuristic else (1e-3 * direction, 3.0 * direction))
            for found in (
                self._find(method, batch, w, aim) for batch in np.array_split(np.arange(count), count // 64 + 1)
            )
        ]
        source = source_hash(problem, [(example.x, example.y) for example in self._examples])
        return (source, size, aim == SLACK, starts, indices, values, *probes)

    def outline(self, aim: int, size: int) -> tuple[Ints, Ints, Any]:
        return self.truth.starts, self.truth.indices, self.truth.values.astype(np.float32)

    def _find(self, method: Callable[..., list[Answer]], batch: Ints, w: Floats, aim: int) -> Found:
        examples = {index: self._examples[index] for index in batch.tolist()}
        answers = [
            answer if answer.bound >= 0.0 else self._mended(index, answer, w, aim)
            for index, answer in zip(examples, method(examples, read_only(w)), strict=True)
        ]
        losses, values, bounds = np.array([(output.loss, *figures) for output, *figures in answers]).T.copy()
        return Found(_gathered([answer.output.features for answer in answers]), losses, values, bounds)

    def _mended(self, index: int, answer: Answer, w: Floats, aim: int) -> Answer:
        """Return a true cut in place of an answer that the true output beats, and note a miss that is no rounding."""
        example, loss = self._examples[index], answer.output.loss
        size = (loss + example.gold.features.magnitude(w)) * (max(loss, 1.0) if aim == SLACK else 1.0)
        if answer.bound < -DECODER_ROUNDING * size:
            self._note_fault(f"on example {index} the oracle returned an output that scores below the true one")
        return Answer(answer.output, answer.value, answer.value) if answer.value > 0 else Answer(example.gold, 0.0, 0.0)

    def _note_fault(self, fault: str) -> None:
        self.why_uncertified = self.why_uncertified or f"{fault}; {ORACLE_ADVICE}"


def _gathered(vectors: list[Vector]) -> SparseVectors:
    return tidy(
        from_lists([vector.indices.astype(np.int64) for vector in vectors], [vector.values for vector in vectors])
    )
