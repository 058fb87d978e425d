"""Solvers. They see only cuts."""

from margrave.solvers.base import Head, Solver
from margrave.solvers.dual import DualSolver
from margrave.solvers.n_slack import NSlackSolver
from margrave.solvers.one_slack import OneSlackHead, OneSlackSolver
from margrave.solvers.shared_dual import DualHead

SOLVERS: dict[str, type[Solver]] = {"dual": DualSolver, "n-slack": NSlackSolver, "1-slack": OneSlackSolver}

HEADS: dict[type[Solver], type[Head]] = {DualSolver: DualHead, OneSlackSolver: OneSlackHead}
"""The solvers that can be shared among workers. The n-slack solver would need a round for every few cuts."""
