"""The oracle of a problem that has only the plain methods."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from margrave.cuts import DECODER_ROUNDING, ORACLE_ADVICE, Cuts, Oracle, Rescaling, close_cut, empty_cuts, put_term
from margrave.oracles.examples import Example, at_example, blame, random_weights, read_only
from margrave.oracles.identity import source_hash
from margrave.oracles.searches import Enumeration, Found, choose_search
from margrave.problem import defines
from margrave.rows import no_rows
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.compiling import compiled
from margrave.vectors import Vector

_TIE = 1e-12


class PlainOracle(Oracle):
    """Calls the problem once an example. Nothing that it does for an example has the size of w."""

    def __init__(self, examples: list[Example], rescaling: Rescaling, why_uncertified: str | None) -> None:
        problem = examples[0].problem
        self.examples, self.size, self.rows = len(examples), examples[0].gold.features.size, no_rows()
        self.heuristic = problem.heuristic and why_uncertified is None
        self.why_uncertified = "the problem declares its oracle heuristic" if self.heuristic else why_uncertified
        self._examples, self._slack = examples, rescaling == "slack"
        self.partial = defines(problem, "complete")
        self._search = choose_search(problem, rescaling)
        # An enumeration is slow only until it has filled its tables, which each process would do again.
        self.parallel = None if isinstance(self._search, Enumeration) else "processes"

    def cuts(self, examples: Ints, w: Floats) -> Cuts:
        frozen, answers = read_only(w), []
        for index in examples.tolist():
            try:
                answers.append(self._answer(index, frozen))
            except Exception as error:
                blame(error, index)
                raise

        gold = self._gather([self._examples[index].gold.features for index in examples.tolist()])
        found = self._gather([answer.output.features for answer in answers])
        cuts = empty_cuts(len(examples), len(gold.references) + len(found.references))
        cuts.offsets[:], cuts.values[:], cuts.bounds[:] = np.array([(a.output.loss, *a[1:]) for a in answers]).T
        _subtract(gold, found, cuts.offsets if self._slack else np.ones(len(examples)), cuts)
        return cuts

    def complete(self, w: Floats) -> NDArray[np.bool]:
        changed, frozen = super().complete(w), read_only(w)
        for index, example in enumerate(self._examples if self.partial else []):
            with at_example(index):
                whole = example.problem.complete(example.x, example.y, frozen)
                output = example.describe_completion(whole)
            lead, size = output.features.dot(w) - example.gold.features.dot(w), example.gold.features.magnitude(w)
            if lead > _TIE * size:
                example.whole, example.gold, changed[index] = whole, output, True
            elif lead < -DECODER_ROUNDING * size:
                self.why_uncertified = (
                    self.why_uncertified or f"on example {index} complete did worse than it had before; {ORACLE_ADVICE}"
                )
        return changed

    def identity(self) -> tuple[Any, ...]:
        """What the cuts are made from and, since Python code can depend on anything, what they come out as.

        The latter is the true Ψ of every example, and its cut at two fixed random weights: small ones, where
        the loss decides, and ones where the score matters too. A heuristic may answer differently each time,
        and certifies nothing, so its cuts are left out.
        """
        problem, (starts, references, values) = self._examples[0].problem, self.outline()
        direction = random_weights(problem, self.size, np.random.default_rng(0))
        direction /= np.sqrt(np.sum(values.astype(np.float64) ** 2) / self.examples) or 1.0
        batches = np.array_split(np.arange(self.examples), self.examples // 64 + 1)
        probes = [
            np.array([cuts.offsets, cuts.values - cuts.offsets], np.float32)
            for w in (() if self.heuristic else (1e-3 * direction, 3.0 * direction))
            for cuts in (self.cuts(batch, w) for batch in batches)
        ]
        source = source_hash(problem, [(example.x, example.y) for example in self._examples])
        return (source, self.size, self._slack, starts, references, values, *probes)

    def outline(self) -> tuple[Ints, Ints, Any]:
        gold = self._gather([example.gold.features for example in self._examples])
        return gold.starts, gold.references[: gold.starts[-1]], gold.coefficients[: gold.starts[-1]].astype(np.float32)

    def _answer(self, index: int, w: Floats) -> Found:
        example = self._examples[index]
        found = self._search(example, w)
        if found.bound >= 0.0:
            return found
        size = found.output.loss + example.gold.features.magnitude(w)
        if found.bound < -DECODER_ROUNDING * size * (max(found.output.loss, 1.0) if self._slack else 1.0):
            self.why_uncertified = self.why_uncertified or (
                f"on example {index} the oracle returned an output that scores below the true one; {ORACLE_ADVICE}"
            )
        return Found(found.output, found.value, found.value) if found.value > 0 else Found(example.gold, 0.0, 0.0)

    def _gather(self, vectors: list[Vector]) -> Cuts:
        """The vectors end to end, each sorted and without repeats."""
        indices = np.concatenate([vector.indices for vector in vectors], dtype=np.int64)
        gathered = empty_cuts(len(vectors), 0)._replace(
            references=indices, coefficients=np.concatenate([vector.values for vector in vectors])
        )
        _tidy(gathered, np.cumsum([len(vector.values) for vector in vectors]))
        return gathered


@compiled
def _tidy(vectors: Cuts, ends: Ints) -> None:
    """Close each vector in place. Before, vector j ends at ends[j]."""
    source = 0
    for index in range(len(ends)):
        end = vectors.starts[index]
        for term in range(source, ends[index]):
            end = put_term(vectors, end, vectors.references[term], vectors.coefficients[term])
        close_cut(vectors, index, end)
        source = ends[index]


@compiled
def _subtract(gold: Cuts, found: Cuts, scales: Floats, cuts: Cuts) -> None:
    """Write scales[j] · (gold[j] − found[j]) as the terms of cut j."""
    end = 0
    for index, scale in enumerate(scales):
        g, g_end = gold.starts[index], gold.starts[index + 1]
        f, f_end = found.starts[index], found.starts[index + 1]
        while g < g_end or f < f_end:
            from_gold = f == f_end or (g < g_end and gold.references[g] <= found.references[f])
            reference, difference = gold.references[g] if from_gold else found.references[f], 0.0
            if from_gold:
                difference += gold.coefficients[g]
                g += 1
            if f < f_end and found.references[f] == reference:
                difference -= found.coefficients[f]
                f += 1
            if scale * difference != 0.0:
                end = put_term(cuts, end, reference, scale * difference)
        cuts.starts[index + 1] = end
