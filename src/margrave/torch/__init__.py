"""The structured hinge as a PyTorch loss. Only this package imports PyTorch, and nothing else imports it."""

from margrave.runtime.extras import can_import

if not can_import("torch"):
    raise ModuleNotFoundError("margrave.torch needs PyTorch; install margrave with its extra [torch]", name="torch")

from margrave.torch.chain_layer import ChainHinge
from margrave.torch.chains import chain_decode, chain_hinge
from margrave.torch.parts import parts_decode, parts_hinge
from margrave.torch.trees import dependency_decode, dependency_hinge

__all__ = [
    "ChainHinge",
    "chain_decode",
    "chain_hinge",
    "dependency_decode",
    "dependency_hinge",
    "parts_decode",
    "parts_hinge",
]
