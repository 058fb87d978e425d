"""What a structure gives to a `Predictor`."""

from abc import ABC, abstractmethod
from typing import Any

from margrave.calibration import Calibration
from margrave.errors import InputError


class LightModel(ABC):
    """A fitted structure with its weights, which predicts with NumPy alone. No call changes it."""

    @abstractmethod
    def predict(self, X: Any) -> Any:
        """Check a user's inputs, and return exactly what the structure's own `predict` does."""

    @abstractmethod
    def probabilities(self, X: Any, calibration: Calibration) -> Any:
        """Check a user's inputs, and return what the structure's own `probabilities` does."""


class NeedsLoad(InputError):
    """The error for a model that only compiled code can predict with."""


def needs_load(what: str) -> NeedsLoad:
    """Return the error for a model that has `what`."""
    return NeedsLoad(f"a Predictor does not serve {what}; open this model with margrave.load")
