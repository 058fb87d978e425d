import bz2
import gzip
import lzma
import shutil
from pathlib import Path

import pytest

from margrave import InputError
from margrave.formats import text

CONTENT = "".join(f"größe {number}\n" for number in range(300)).encode()


def lines(path, encoding="utf-8"):
    return [line for _, line in text.open_text(str(path), encoding).lines]


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_an_archive_is_named_as_one(tmp_path, kind, encoding):
    (tmp_path / "train").write_bytes(CONTENT)
    archive = shutil.make_archive(str(tmp_path / "data"), kind, tmp_path, "train")
    with pytest.raises(InputError, match=f"{Path(archive).name} is a zip or tar archive, not text; unpack it"):
        lines(archive, encoding)


@pytest.mark.parametrize("name", ["train.gz", "train.bz2", "train.xz", "train.zst"])
@pytest.mark.parametrize("compress", [bytes, gzip.compress, bz2.compress, lzma.compress])
def test_compression_is_told_by_content_and_not_by_name(tmp_path, name, compress):
    (tmp_path / name).write_bytes(compress(CONTENT))
    assert lines(tmp_path / name) == CONTENT.decode().splitlines()


@pytest.mark.parametrize(
    "start",
    [gzip.compress(CONTENT)[:10], bz2.compress(CONTENT)[:10], lzma.compress(CONTENT)[:12], b"\x28\xb5\x2f\xfd"],
    ids=["gzip", "bzip2", "xz", "zstd"],
)
def test_a_damaged_stream_is_an_input_error(tmp_path, start):
    (tmp_path / "train").write_bytes(start + b"\xff" * 2000)
    with pytest.raises(InputError, match=r"train cannot be read: .*; if it is damaged, fetch or compress it again"):
        lines(tmp_path / "train")


@pytest.mark.parametrize("end", ["", "\n", "\r\n"])
def test_a_line_may_be_as_long_as_the_limit_and_no_longer(tmp_path, monkeypatch, end):
    monkeypatch.setattr(text, "MAX_LINE", 5)
    (tmp_path / "train").write_bytes(f"abcde{end}".encode())
    assert lines(tmp_path / "train") == ["abcde"]
    (tmp_path / "train").write_bytes(f"abcdef{end}".encode())
    with pytest.raises(InputError, match="line 1: longer than the limit of 5 characters"):
        lines(tmp_path / "train")
