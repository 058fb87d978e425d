import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from margrave.features.strings import Index, chained, joined, pack, unpack

lists = st.lists(st.text(st.sampled_from("ab\0é語😀\ud83d\ude00"), max_size=3), max_size=40)


@given(lists, lists)
def test_packed_strings_come_back_whole(first, second):
    assert unpack(chained([pack(first), pack(second)])) == first + second


@given(lists, lists)
def test_an_index_finds_what_a_list_does(known, queries):
    index = Index(pack(known))
    assert index.firsts.tolist() == list(map(known.index, known))
    assert index.find(pack(queries)).tolist() == [known.index(each) if each in known else -1 for each in queries]


def test_names_that_share_a_hash_are_told_apart():
    """Of so many, some pairs agree in all 32 bits of the hash."""
    names = [f"w={number * 7919:x}" for number in range(600_000)]
    found = Index(pack(names[::2])).find(pack(names))
    assert (found[::2] == np.arange(300_000)).all()
    assert (found[1::2] == -1).all()


def test_joined_strings_are_the_pieces_in_order():
    assert unpack(joined(pack(["é", "", "語b"]), np.array([[0, 2, 1], [2, 1, 1]]))) == ["é語b", "語b", ""]
