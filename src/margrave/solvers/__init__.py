"""Solvers. They see only cuts."""

from margrave.solvers.base import Solver
from margrave.solvers.dual import DualSolver
from margrave.solvers.n_slack import NSlackSolver
from margrave.solvers.one_slack import OneSlackSolver

SOLVERS: dict[str, type[Solver]] = {"dual": DualSolver, "n-slack": NSlackSolver, "1-slack": OneSlackSolver}
