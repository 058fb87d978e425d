"""The solvers by their names."""

from margrave.solvers.base import Coordinator, Solver
from margrave.solvers.dual import DualSolver
from margrave.solvers.n_slack import NSlackSolver
from margrave.solvers.one_slack import OneSlackCoordinator, OneSlackSolver
from margrave.solvers.shared_dual import DualCoordinator

SOLVERS: dict[str, type[Solver]] = {"dual": DualSolver, "n-slack": NSlackSolver, "1-slack": OneSlackSolver}

COORDINATORS: dict[type[Solver], type[Coordinator]] = {DualSolver: DualCoordinator, OneSlackSolver: OneSlackCoordinator}
"""The solvers that can be shared among workers. The n-slack solver would need a round for every few cuts."""
