"""Copies of a vector that are kept alike by rounded changes."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from margrave.runtime.packing import pack_integers, unpack_integers
from margrave.solvers.mirrors import Mirror, OutOfStep


def drifting(rounds):
    """A vector that gains entries, and whose values move less and less."""
    random = np.random.default_rng(0)
    indices, values = random.permutation(10**6)[:5000].astype(np.uint32), np.zeros(5000)
    for number in range(rounds):
        values = values + random.normal(size=5000) * 0.5**number
        yield indices[: 100 + 1000 * number], values[: 100 + 1000 * number]


def test_the_copies_stay_equal_and_near_to_the_vector_in_under_two_bytes_an_entry():
    sender, receiver = Mirror(), Mirror()
    for indices, values in drifting(9):
        before = np.linalg.norm(values - np.pad(sender.values, (0, len(values) - len(sender.values))))
        message = pickle.dumps(sender.move_to(indices, values, 0.02))
        receiver.apply(pickle.loads(message))
        assert_array_equal(receiver.indices, indices)
        assert_array_equal(receiver.values, sender.values)
        assert np.linalg.norm(receiver.values - values) <= 0.022 * before
    assert len(message) < 2 * len(values)


def test_a_copy_that_missed_a_change_says_so_and_catches_up():
    sender, receiver = Mirror(), Mirror()
    changes = [sender.move_to(*vector, 0.02) for vector in drifting(3)]
    receiver.apply(changes[0])
    with pytest.raises(OutOfStep):
        receiver.apply(changes[2])
    receiver.apply(sender.whole())
    *_, (indices, values) = drifting(4)
    receiver.apply(sender.move_to(indices, values, 0.0))
    assert_array_equal(receiver.values, values)


@given(st.lists(st.integers(-(2**63), 2**63 - 1) | st.integers(-200, 200)))
def test_packed_integers_come_back(numbers):
    packed = pack_integers(np.array(numbers, np.int64))
    assert unpack_integers(packed, len(numbers)).tolist() == numbers
    if numbers:
        with pytest.raises(ValueError, match="there are not"):
            unpack_integers(packed, 8 * len(numbers) + 1)
