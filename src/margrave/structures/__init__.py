"""The built-in structures."""

from margrave.structures.chain import Chain
from margrave.structures.flat import Binary, Multiclass

__all__ = ["Binary", "Chain", "Multiclass"]
