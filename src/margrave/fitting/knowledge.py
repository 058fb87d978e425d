"""What the user knows of the weights, gathered from the estimator's parameters into one regulariser."""

import os
import warnings
from typing import Any

from margrave.errors import InputError
from margrave.sparse_weights import check_size
from margrave.storage.model_file import PriorModel
from margrave.structure import Structure
from margrave.vectors import Vector
from margrave.weights.regulariser import Regulariser
from margrave.weights.runs import all_edges
from margrave.weights.settings import as_fixed, as_prior, as_signs, combine_signs


def make_regulariser(params: dict[str, Any], structure: Structure, size: int) -> Regulariser:
    """Check `prior`, `fixed` and `signs` against a fitted structure of `size` weights, and return the regulariser."""
    given, blocks = params["prior"], structure.weight_blocks()
    if isinstance(given, str | os.PathLike):
        raise InputError(f"prior is the name {given!s:.200}; give the model itself, as prior=margrave.load(name)")
    if isinstance(given, PriorModel):
        given = _carried_over(given, structure, size).as_scipy()
    prior, fixed = as_prior(given, size, blocks), as_fixed(params["fixed"], size, blocks)
    check_size(prior.count_nonzero(), "the values of the prior that are not zero")
    own_signs = as_signs(structure.weight_signs(), size, "weight_signs()", {})
    signs = combine_signs(as_signs(params["signs"], size, "signs", blocks), own_signs)
    edges = all_edges(prior, fixed, signs)
    for index in edges[fixed.at(edges) * prior.at(edges) * signs.at(edges) < 0][:1]:
        raise InputError(
            f"weight {index} is fixed at {prior.at(index):g}, but it must not be "
            f"{'negative' if signs.at(index) > 0 else 'positive'}; change its prior, or do not fix it"
        )
    return Regulariser(float(params["l1_ratio"]), prior, fixed, signs)


def _carried_over(prior: PriorModel, structure: Structure, size: int) -> Vector:
    """Return the weights of a prior model at their places in the new one, and say so if any have no place there."""
    carried = structure.carry_over(prior.structure, prior.weights, size)
    kept, given = len(carried.values), len(prior.weights.values)
    if given and not kept:
        raise InputError("no weight of the prior model has the name of one in this model; it is for another problem")
    if kept < given:
        warnings.warn(
            f"{given - kept:,} of the prior model's {given:,} weights have no place in this model, and are left out; "
            "give the problem the parameters that it had there",
            stacklevel=1,
        )
    return carried
