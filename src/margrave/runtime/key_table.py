"""A hash table that numbers integer keys in the order in which they come, for compiled code."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from margrave.runtime.arrays import Ints
from margrave.runtime.compiling import compiled, signed
from margrave.runtime.lanes import prefetch

_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)
_FULLEST, _GROWTH, _FIRST_SLOTS = 0.7, 1.5, 64
KEYS, SLOTS = range(2)


class KeyTable(NamedTuple):
    """Key number j is `keys[j]`. Each of `slots` is a key's number plus one, or 0 if it is free.

    `used` counts the `KEYS` and the `SLOTS` in use. The rest of each array takes no memory until it is written to.
    """

    keys: NDArray[np.integer[Any]]
    slots: NDArray[np.uint32]
    used: Ints


def empty_table(kind: type, capacity: int) -> KeyTable:
    """Return a table for up to `capacity` keys of one integer type."""
    slots = np.zeros(int(capacity / _FULLEST) + _FIRST_SLOTS, np.uint32)
    return KeyTable(np.zeros(capacity, kind), slots, np.array([0, _FIRST_SLOTS]))


@compiled
def make_room(table: KeyTable, more: int) -> bool:
    """Let a table take so many more keys, and return whether it can."""
    needed = table.used[KEYS] + more
    if _FULLEST * table.used[SLOTS] < needed <= len(table.keys):
        table.used[SLOTS] = min(int(_GROWTH * needed / _FULLEST), len(table.slots))
        find_slots(table)
    return needed <= len(table.keys)


@compiled
def find_slots(table: KeyTable) -> None:
    """Give every key its slot anew, as is needed once keys have been removed or moved."""
    table.slots[: table.used[SLOTS]] = 0
    for number in range(table.used[KEYS]):
        prefetch_slot(table, table.keys[min(number + 16, table.used[KEYS] - 1)])
        slot = _first_slot(table, table.keys[number])
        while table.slots[slot]:
            slot = _next_slot(table, slot)
        table.slots[slot] = number + 1


@compiled
def _first_slot(table: KeyTable, key: int) -> np.uint64:
    return (np.uint64(key) * _SCRAMBLE >> np.uint64(32)) * np.uint64(table.used[SLOTS]) >> np.uint64(32)


@compiled
def _next_slot(table: KeyTable, slot: np.uint64) -> np.uint64:
    return slot + np.uint64(1) if signed(slot) + 1 < table.used[SLOTS] else np.uint64(0)


@compiled
def _slot(table: KeyTable, key: int) -> np.uint64:
    """Return the slot that holds a key, or else the free one where it belongs."""
    slot = _first_slot(table, key)
    while table.slots[slot] and table.keys[table.slots[slot] - np.uint32(1)] != key:
        slot = _next_slot(table, slot)
    return slot


@compiled
def number_of(table: KeyTable, key: int) -> int:
    """Return the number of a key, or −1 if the table lacks it."""
    return signed(table.slots[_slot(table, key)]) - 1


@compiled
def add_key(table: KeyTable, key: int) -> int:
    """Return the number of a key, which gets the next one if it is new. `make_room` must have allowed for it."""
    slot = _slot(table, key)
    if not table.slots[slot]:
        table.keys[table.used[KEYS]] = key
        table.used[KEYS] += 1
        table.slots[slot] = table.used[KEYS]
    return signed(table.slots[slot]) - 1


@compiled
def prefetch_slot(table: KeyTable, key: int) -> None:
    """Start to fetch the first of the two things that looking up a key waits for."""
    prefetch(table.slots, signed(_first_slot(table, key)))


@compiled
def prefetch_key(table: KeyTable, key: int) -> None:
    """Start to fetch the second, some time after `prefetch_slot`."""
    prefetch(table.keys, signed(table.slots[_first_slot(table, key)]) - 1)
