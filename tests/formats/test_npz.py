import zipfile

import pytest

from margrave import InputError
from margrave.formats.npz import read_archive


def array(descr="'<f8'", shape="(1,)", end="}"):
    header = f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}{end}\n".encode()
    return b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header + bytes(8)


def archive(path, content, name="image_1.npy", compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as file:
        file.writestr(name, content)
    return path


DAMAGED = {
    "open brace": array(end=""),
    "key that is a list": array(end=", []: 0}"),
    "type that does not parse": array(descr="'<,8'"),
    "empty type": array(descr="()"),
    "shape past any integer": array(shape=f"({10**30},)"),
    "shape past any memory": array(shape=f"({2**56},)"),
    "items of no size": array(descr="'|S0'", shape="(1000,)"),
}


@pytest.mark.parametrize("content", DAMAGED.values(), ids=DAMAGED)
def test_an_array_with_a_damaged_header_is_named(tmp_path, content):
    assert read_archive(str(archive(tmp_path / "good.npz", array())), ["image"]).each("image") == [0]
    with pytest.raises(InputError, match=r"bad\.npz: 'image_1' is damaged"):
        read_archive(str(archive(tmp_path / "bad.npz", content)), ["image"])


@pytest.mark.parametrize(
    ("compression", "before", "after"),
    [(zipfile.ZIP_STORED, "é".encode(), b"\xff\xff"), (zipfile.ZIP_LZMA, b"\x05\x00\x5d", b"\x05\x00\xff")],
    ids=["name", "lzma"],
)
def test_a_damaged_archive_is_refused(tmp_path, compression, before, after):
    path = archive(tmp_path / "bad.npz", array(), "image_é.npy", compression)
    path.write_bytes(path.read_bytes().replace(before, after))
    with pytest.raises(InputError, match=r"bad\.npz is not a whole \.npz file"):
        read_archive(str(path), ["image"])
