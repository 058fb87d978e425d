"""The structured hinge as a PyTorch loss. Only this package imports PyTorch, and nothing else imports it."""

from importlib.util import find_spec

if find_spec("torch") is None:
    raise ModuleNotFoundError("margrave.torch needs PyTorch; install margrave with its extra [torch]", name="torch")

from margrave.torch.chains import chain_decode, chain_hinge
from margrave.torch.trees import dependency_decode, dependency_hinge

__all__ = ["chain_decode", "chain_hinge", "dependency_decode", "dependency_hinge"]
