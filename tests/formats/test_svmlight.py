import bz2
import gzip
import lzma

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from margrave import InputError
from margrave.formats import text
from margrave.formats.svmlight import parse_svmlight
from margrave.formats.text import open_text

CLEAN = "1 qid:1 1:0.5 3:-2\n-1 qid:1 2:1\n1 qid:2 3:100\n"


@pytest.fixture
def read(tmp_path):
    def read(content, encoding="utf-8"):
        (tmp_path / "in.svm").write_bytes(content if isinstance(content, bytes) else content.encode())
        return parse_svmlight(open_text(str(tmp_path / "in.svm"), encoding))

    return read


def contents(table):
    sequences = table.sequences(table.matrix(1, 3))
    return sequences.matrix.toarray().tolist(), table.label_sequences(sequences)


@given(seed=st.integers(0, 10**6))
def test_agrees_with_scikit_learns_reader(seed, tmp_path_factory):
    random, path = np.random.default_rng(seed), str(tmp_path_factory.getbasetemp() / "random.svm")
    X = sparse.random_array((6, 9), density=0.4, format="csr", random_state=random)
    X.data = random.normal(size=X.nnz) * 10.0 ** random.integers(-30, 30, X.nnz)
    dump_svmlight_file(X.toarray(), random.integers(-2, 3, 6), path, query_id=random.integers(3, size=6), comment="a")
    theirs, labels, qids = load_svmlight_file(path, n_features=9, zero_based=True, query_id=True)
    table = parse_svmlight(open_text(path))
    assert_array_equal(table.matrix(0, 9).toarray(), theirs.toarray())
    assert (table.labels, table.qids) == (labels.tolist(), list(map(str, qids)))


SAVED_OTHERWISE = {
    "clean": CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "byte-order mark": "\ufeff" + CLEAN,
    "spaces and tabs at both ends": CLEAN.replace("\n", " \t\n "),
    "tabs": CLEAN.replace(" ", "\t"),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n\n"),
    "no final newline": CLEAN.rstrip(),
    "comments": "# a title\n" + CLEAN.replace("\n", " # é 9:9\n"),
    "upper case": CLEAN.upper(),
    "other spellings": "+1 qid:1 3:-2.0E0 1:.5\n-1.0 qid:1 2:+1. 3:0\n1e0 qid:2 003:1e2\n",
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("content", SAVED_OTHERWISE.values(), ids=SAVED_OTHERWISE)
def test_a_file_as_users_save_it_reads_as_the_clean_one(read, content):
    assert contents(read(content)) == ([[0.5, 0, -2], [0, 1, 0], [0, 0, 100]], [[1, -1], [1]])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("2 qid:2 3:1 3:2", "feature 3 is given twice"),
        ("2 qid:2 3000000000:1", "above the limit of 268,435,456"),
        (f"2 qid:2 {'9' * 400}:1", "above the limit"),
        ("2 qid:2 3:NaN", "feature 3 is NaN"),
        ("2 qid:2 3:-inf", "feature 3 is -inf"),
        ("2 qid:2 3:1e999", "feature 3 is too large"),
        ("2 qid:2 3:0,5", "write decimals with a point"),
        ("2 qid:2 3:", "found '3:'"),
        ("2 qid:2 -3:1", "found '-3:1'"),
        ("2 qid:2 3 : 1", "found '3'"),
        ("2 3:1 qid:2", "write one qid, straight after the label"),
        ("3:1 qid:2", "write one qid, straight after the label"),
        ("2 qid:2 cost:0.5 3:1", "'cost:0.5' is not supported; remove it, or give sample_weight"),
        ("2 qid:2 sid:1 3:1", "'sid:1' is not supported; remove it$"),
        ("My training data", "start a title or a comment with #"),
        ("title", "found 'title'"),
        ("2,0.5,1", "found '2,0.5,1'"),
        ("1,2 qid:2 3:1", "expected one label"),
        ("# qid:2 3:1", "cannot be a label"),
        ("2 3:1", "no qid"),
        ("2 qid:1 3:1", "qid '1' was used earlier"),
        ("qid:2 3:1", "no label"),
    ],
)
def test_a_malformed_line_is_an_error_with_its_number(read, line, message):
    with pytest.raises(InputError, match=rf"in\.svm, line 5: .*{message}"):
        contents(read(f"{CLEAN}\n{line}\n"))


def test_qids_that_number_the_tokens_do_not_make_sequences_of_one(read):
    with pytest.raises(InputError, match=r"line 1: each line has its own qid:N\.M"):
        contents(read("a qid:1.1 1:1\nb qid:1.2 2:1\na qid:2.1 1:1\n"))
    assert contents(read("a qid:1.1 1:1\nb qid:1.1 2:1\na qid:2.1 1:1\n"))[1] == [["a", "b"], ["a"]]


def test_a_hash_inside_a_label_starts_no_comment(read):
    table = read("C# 1:1#note\nC 2:1 # note\n# C 3:1\n4:1#note\n")
    assert (table.labels, table.indices.tolist()) == (["C#", "C", None], [1, 2, 4])


def test_two_spellings_of_a_fraction_are_one_label_with_a_warning(read):
    with pytest.warns(UserWarning, match="1.1 and 1.10 are taken as one number"):
        assert read("1.1 1:1\n1.10 2:1\n").labels == [1.1, 1.1]


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
def test_another_encoding_is_read_only_when_it_is_named(read, encoding):
    content = "größe 1:1\n".encode(encoding)
    assert read(content, encoding).labels == ["größe"]
    with pytest.raises(InputError, match=r"in\.svm, line 1: not UTF-8; .* --encoding"):
        read(content)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "has no examples"),
        ("# nothing\n\n", "has no examples"),
        (gzip.compress(CLEAN.encode())[:-9], "cannot be read"),
    ],
    ids=["empty", "comments", "cut gzip"],
)
def test_a_file_with_nothing_to_read_says_so(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_line_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(text, "MAX_LINE", 20)
    with pytest.raises(InputError, match="line 4: longer than the limit"):
        read(CLEAN + "1 qid:2 1:1 2:1 3:1 4:1\n")
