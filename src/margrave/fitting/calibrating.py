"""Fitting a model's probabilities to held-out examples."""

import math
from dataclasses import replace

import numpy as np

from margrave.calibration import Calibration, Misfit
from margrave.runtime.arrays import Floats
from margrave.storage.model_file import Model

_SPREAD = 3.0
"""The standard deviation of a normal prior on the shift and on the log of the scale.

It hardly counts beside a hundred examples, but keeps the scale finite where they hold no mistake.
"""

_FIRST_LOG_SCALES = np.arange(-14.0, 15.0, 2.0)


def calibrated(model: Model, misfits: list[Misfit]) -> Model:
    """Return the model with the calibration that makes the sum of some batches' misfits least."""
    from scipy.optimize import minimize

    def objective(point: Floats) -> float:
        calibration = Calibration(math.exp(point[0]), float(point[1]))
        return sum(misfit(calibration) for misfit in misfits) + 0.5 * float(point @ point) / _SPREAD**2

    # The size of the scores follows those of C and the loss, and far from the right scale the misfit is flat.
    least, first = min((objective(np.array([log, 0.0])), log) for log in _FIRST_LOG_SCALES)
    best = minimize(lambda point: objective(point) / least, [first, 0.0], method="L-BFGS-B", bounds=[(-30, 30)] * 2)
    return replace(model, calibration=Calibration(math.exp(best.x[0]), float(best.x[1])))
