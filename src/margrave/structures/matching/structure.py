"""What `Matching` has beyond any problem of listed parts: its checks, its metrics and the form of its model file."""

import warnings
from itertools import chain
from typing import Any, Self

import numpy as np

from margrave.errors import InputError
from margrave.examples import Examples
from margrave.features.encoder import Encoder
from margrave.features.spelling import are_composed, composed
from margrave.features.statistics import Statistics
from margrave.features.vocabulary import Vocabulary
from margrave.metrics.counts import Counts, overlap
from margrave.oracles.rescaling import SLACK
from margrave.parameters import check_switches
from margrave.parts.by_decoder import DecoderSearch
from margrave.parts.listed import ListedStructure
from margrave.parts.listing import Kind, ListedInputs
from margrave.parts.search import ListedSearch
from margrave.runtime.arrays import Floats, Ints
from margrave.structure import Structure
from margrave.structures.built_in import check_features
from margrave.structures.matching.links import Links, Pairing, as_links, as_pairing, reduced
from margrave.weights.layout import Table


class _MatchingSearch(DecoderSearch):
    """SciPy's solver releases Python's lock, and gives the same outputs in every release."""

    parallel = "threads"
    unbounded_time = rests_on_code = False

    def identity(self, aim: int, size: int) -> tuple[object, ...]:
        sides, partners = np.array([x.sides for x in self.inputs], np.int64), []
        for example, (height, width) in enumerate(sides):
            firsts, seconds = np.divmod(self.true_parts(example), max(width, 1))
            partners.append(np.full(height, -1))
            partners[-1][firsts] = seconds
        return *self.rows.identity(), sides, np.concatenate(partners), aim == SLACK, size


class MatchingStructure(ListedStructure):
    """The structure whose parts are links."""

    audits_decoder = False
    assess, losses = Structure.assess, Structure.losses

    @property
    def vocabulary(self) -> Vocabulary | None:
        """The model's features for words, if it is fitted and has any."""
        return self.encoders["link"].vocabulary if hasattr(self, "encoders") else None

    def check_input(self, x: Any) -> Pairing:
        pairing = as_pairing(x)
        if not pairing.words or are_composed(chain(*pairing.words)):
            return pairing
        if not self.composes_text:
            warnings.warn("some words have decomposed accents, which this model counts as letters", stacklevel=1)
            return pairing
        first, second = (list(map(composed, words)) for words in pairing.words)
        return pairing._replace(words=(first, second))

    def check_output(self, x: Pairing, y: Any) -> Links:
        return as_links(y, x.sides)

    def targets(self, Y: list[Any]) -> list[Any]:
        return list(map(reduced, Y)) if self.problem.reduce_links else Y

    def statistics(self, examples: Examples, previous: Self | None) -> Statistics:
        return super().statistics(examples, previous) | {"links": sum(map(len, examples.Y))}

    def learn(self, statistics: Statistics, previous: Self | None) -> None:
        if not statistics["links"]:
            raise InputError("no example has any link")
        self._take(Encoder.fitted(statistics["features"]["link"], previous.encoders["link"] if previous else None))

    def state(self) -> dict[str, Any]:
        return self.encoders["link"].state()

    def recall(self, state: dict[str, Any]) -> None:
        self._take(Encoder.restore(state))

    def attributes(self) -> dict[str, Any]:
        return {"n_features_": self.encoders["link"].width}

    def ready_for(self, X: ListedInputs) -> Self:
        return super(ListedStructure, self).ready_for(X)

    def search(self, X: ListedInputs, Y: list[Any] | None = None) -> ListedSearch:
        for index, x in enumerate(X.inputs):
            if bool(x.words) != bool(self.vocabulary):
                form = "two lists of words" if self.vocabulary else "arrays of features"
                raise InputError(f"{X.inputs.place(index)}: the model is for {form}")
        return super().search(X, Y)

    def search_type(self) -> type[DecoderSearch]:
        return _MatchingSearch

    def score(self, Y: list[Any], predictions: Any, sample_weight: Floats) -> float:
        return overlap(*sample_weight @ self.overlaps(Y, predictions))["f1"]

    def overlaps(self, Y: list[Any], predictions: Any) -> Ints:
        pairs = zip(Y, predictions, strict=True)
        return np.array([(len(set(y) & set(found)), len(y), len(found)) for y, found in pairs])

    def metrics(self, counts: Counts) -> dict[str, Any]:
        metrics = super().metrics(counts)
        exact_match = metrics.pop("exact_match")
        return metrics | {"error_rate": 1.0 - metrics["f1"], "exact_match": exact_match}

    def weight_tables(self, w: Any) -> dict[str, Table]:
        return {
            "features": Table(
                super().weight_tables(w)["link features"].rows, ["linked", "unlinked"], np.column_stack([w, -w])
            )
        }

    def _take(self, encoder: Encoder) -> None:
        check_switches(self.problem, "reduce_links", "intercept")
        check_features(encoder.width)
        self.lay_out({"link": Kind(True, (), bool(self.problem.intercept))}, {"link": encoder})
