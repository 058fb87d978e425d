"""Predicting for a small input without waiting for compiled code."""

from contextlib import suppress
from importlib.util import find_spec
from typing import Any

from margrave.light.model import LightModel, NeedsLoad
from margrave.storage.container import read_container
from margrave.storage.lazy_model import LazyModel
from margrave.storage.model_file import Model, parse_model

_MOST_LIGHT_WORK = 20_000
"""NumPy takes about as long for so many tokens or characters as Numba takes to load its code."""

_WORK_A_ROW = 5
"""A row of features counts as this many tokens."""


class _QuickModel(LazyModel):
    """A model that predicts with NumPy until the input turns out to be large. Both ways give the same outputs."""

    _work = 0

    def predict(self, X: Any) -> Any:
        light = self._light_for(X)
        return light.predict(X) if light else super().predict(X)

    def probabilities(self, X: Any) -> Any:
        light = self._light_for(X)
        return light.probabilities(X, self.required_calibration()) if light else super().probabilities(X)

    def _light_for(self, X: Any) -> LightModel | None:
        inputs = getattr(X, "sequences", getattr(X, "matrix", X))
        work = (
            _WORK_A_ROW * inputs.shape[0]
            if hasattr(inputs, "shape")
            else sum(len(getattr(x, "tokens", x)) for x in inputs)
        )
        vars(self)["_work"] = self._work + work
        return self.light if self._work <= _MOST_LIGHT_WORK or not find_spec("numba") else None


def read_quickly(path: str) -> Model:
    """Read a model of a built-in task, in the way that gives its first predictions soonest."""
    contents = read_container(path)
    with suppress(NeedsLoad):
        return _QuickModel(path, contents)
    return parse_model(path, contents, None)
