"""`check_problem`."""

import warnings
from typing import Any

from margrave.errors import InputError
from margrave.examples import Examples
from margrave.fitting.settings import seed_from
from margrave.problem import Problem
from margrave.structures.registry import as_structure, task_of

_SCALES = [0.0, 0.01, 0.1, 0.3, 0.5, 1.0, 2.0, 3.0, 5.0, 10.0, 30.0, 100.0, 1e3, 1e4]


def check_problem(problem: Problem, X: Any, Y: Any, *, random_state: Any = 0) -> None:
    """Look for faults in a problem by trying its methods on every example given.

    Each decoder is called 14 times an example, so a few dozen examples are usually the right amount. Passing
    is evidence and not proof; the check is sharpest on small inputs, with `outputs` defined beside the decoders.

    Parameters
    ----------
    problem
        A `Problem` or a `PartsProblem`. One that declares itself `heuristic` may be beaten by a known output.
    X, Y
        Some inputs and their true outputs, as `StructuredSVM.fit` takes them.
    random_state
        The seed for the random weights that the decoders are tried at.

    Raises
    ------
    InputError
        For the first fault, with its example. In any problem, a decoder may be beaten by another known output, have
        the wrong sign, or change its arguments. A `PartsProblem` may also name a part that is out of range, have a
        cycle in its hypergraph, ignore its scores, give parts that are no output, or be unable to give a true output.
        A plain `Problem` may have Δ(y, y) ≠ 0, a negative loss, a Ψ that changes size or holds NaN, a true output
        that `outputs` lacks, or an argmax that ignores the loss; a loss of zero between outputs whose Ψ differ gives
        a warning.
    """
    structure = as_structure(problem)
    examples = structure.check(Examples(X, Y))
    fitted = structure.fitted(structure.statistics(examples, None), None)
    with warnings.catch_warnings():
        if task_of(problem):  # A built-in's loss may not tell two outputs apart, and then they are equally right.
            warnings.filterwarnings("ignore", ".*the loss is zero between")
        fault = fitted.audit(examples, _SCALES, seed_from(random_state))
    if fault:
        raise InputError(fault)
