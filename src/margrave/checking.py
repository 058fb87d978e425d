"""`check_problem`."""

import warnings
from typing import Any

from margrave.errors import InputError
from margrave.fitting.settings import seed_from
from margrave.oracles.audit import audit
from margrave.problem import Problem
from margrave.structures.registry import as_structure

_SCALES = [0.0, 0.01, 0.1, 0.3, 0.5, 1.0, 2.0, 3.0, 5.0, 10.0, 30.0, 100.0, 1e3, 1e4]


def check_problem(problem: Problem, X: Any, Y: Any, *, random_state: Any = 0) -> None:
    """Look for faults in a problem by trying its methods on every example given.

    It raises InputError, naming the example, for: Δ(y, y) ≠ 0; a negative loss; a Ψ that changes size or holds
    NaN; a true output that `outputs` lacks; an argmax that is beaten by another known output, ignores the loss
    or has the wrong sign; and a method that changes x, y_true or w. It warns of zero loss between outputs whose
    Ψ differ. A problem that declares itself `heuristic` may be beaten.

    Each decoder is called 14 times an example, so a few dozen examples are usually the right amount. Passing
    is evidence and not proof; the check is sharpest on small inputs, with `outputs` defined beside the decoders.
    """
    structure = as_structure(problem)
    inputs, outputs = structure.pairs(X, Y)
    fitted = structure.fitted(inputs, outputs, None)
    with warnings.catch_warnings():
        if structure is problem:  # A built-in's loss may not tell two outputs apart, and then they are equally right.
            warnings.filterwarnings("ignore", ".*the loss is zero between")
        X, Y = fitted.split(inputs, outputs), fitted.targets(outputs)
        fault = audit(fitted.problem, X, Y, range(len(Y)), _SCALES, seed_from(random_state))
    if fault:
        raise InputError(fault)
