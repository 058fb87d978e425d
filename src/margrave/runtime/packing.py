"""Arrays of whole numbers in few bytes, for files and messages."""

import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from margrave.runtime.arrays import Ints

_UNSIGNED = np.dtype("<u8")


def pack_integers(numbers: NDArray[Any]) -> bytes:
    """Return the lowest byte of each number, then the next byte of each, and so on while any needs one, compressed.

    A number n is written as 2n, or as −2n − 1 if it is negative, so that small ones of either sign have few bytes.
    """
    wide = numbers.astype(np.int64, copy=False)
    codes = ((wide << 1) ^ (wide >> 63)).astype(_UNSIGNED, copy=False)
    used = -(-int(codes.max(initial=1)).bit_length() // 8)
    planes = np.ascontiguousarray(codes.view(np.uint8).reshape(-1, 8)[:, :used].T)
    packer = zlib.compressobj(strategy=zlib.Z_RLE)
    return packer.compress(planes.data) + packer.flush()


def unpack_integers(packed: bytes, count: int) -> Ints:
    """Return the `count` numbers that `pack_integers` was given. Raise ValueError or zlib.error for damage."""
    planes = np.frombuffer(zlib.decompressobj().decompress(packed, 8 * count + 1), np.uint8)
    if len(planes) not in range(count, 8 * count + 1, max(count, 1)):
        raise ValueError(f"there are not {count} numbers")
    size = next(size for size in (1, 2, 4, 8) if size * count >= len(planes))
    codes = np.zeros(count, f"<u{size}")
    for place, plane in enumerate(planes.reshape(-1, count) if count else []):
        codes.view(np.uint8)[place::size] = plane
    return ((codes >> 1) ^ -(codes & 1)).view(f"i{size}").astype(np.int64, copy=False)
