import json
import os
import zlib
from enum import Enum

import numpy as np
import pytest
import safetensors.numpy

from margrave import InputError, StructuredSVM, load
from margrave.storage import container
from margrave.storage.atomic import write_atomically
from margrave.storage.header import SAVED_SETTINGS
from margrave.structures import Chain, Multiclass

from catalogue import CASES, own
from toy_problems import ByOutputs, Scaled


@pytest.fixture
def path(tmp_path):
    CASES["chain-costs-sparse"].fit().save(tmp_path / "model.mgv")
    return tmp_path / "model.mgv"


@pytest.mark.parametrize(
    "labels",
    [
        ["B-größe", "色"],
        [0, 1],
        [1, 2],
        [-1, 1],
        [False, True],
        [0.5, np.inf],
        [1, "1"],
        [(None,), b"\xff"],
        [("B", 1), ("I", (2, 3))],
        [frozenset([1, 2]), frozenset()],
        [2**70, -1],
        ["a", "a\0"],
    ],
    ids=ascii,
)
def test_labels_come_back_with_their_types(labels, tmp_path):
    eye = np.eye(2)
    StructuredSVM(Multiclass(), C=10).fit(eye, labels).save(tmp_path / "flat")
    StructuredSVM(Chain(), C=10).fit([eye], [labels]).save(tmp_path / "chain")
    for predicted in (load(tmp_path / "flat").predict(eye).tolist(), load(tmp_path / "chain").predict([eye])[0]):
        assert [(type(label), label) for label in predicted] == [(type(label), label) for label in labels]


def test_a_label_that_would_need_code_to_load_is_refused_and_the_old_file_kept(path):
    before, colour = path.read_bytes(), Enum("Colour", "RED BLUE")
    svm = StructuredSVM(Multiclass()).fit(np.eye(2), list(colour))
    with pytest.raises(InputError, match="a model file cannot hold <Colour"):
        svm.save(path)
    assert path.read_bytes() == before


def test_the_settings_come_back(tmp_path):
    svm = CASES["multiclass"].fit(C=0.3, solver="n-slack", squared_slacks=True, signs={0: 1, -1: -1}, time_limit=50)
    svm.save(tmp_path / "model.mgv")
    assert repr(load(tmp_path / "model.mgv")) == repr(svm)


def test_plain_safetensors_reads_the_weights(path):
    arrays, w = safetensors.numpy.load_file(path), load(path).coef_
    planes = np.frombuffer(zlib.decompress(arrays["weights.gaps"]), np.uint8).reshape(-1, np.count_nonzero(w))
    assert np.array_equal(np.cumsum(256 ** np.arange(len(planes)) @ planes // 2) - 1, np.flatnonzero(w))
    assert np.array_equal(arrays["weights.values"], w[w != 0])


def test_a_large_vocabulary_comes_back_whole_and_a_damaged_one_is_refused(path):
    names = [f"{odd}{number}" for number in range(300) for odd in ("色", "a\nb", '"\0', "\udc80")]
    StructuredSVM(Chain()).fit([[names[:600], names[600:]]], [[0, 1]]).save(path)
    assert load(path).problem_.features_ == names
    text, arrays = container.read_container(path)
    header = json.loads(text)
    key = dict(header["state"]["vocabulary"]["dict"])["names"]["strings"]
    for damaged in (arrays[key][:-40], arrays[key][1:]):
        container.write_container(path, header, arrays | {key: damaged})
        with pytest.raises(InputError, match="parts do not agree"):
            load(path)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: b"", "is empty"),
        (lambda content: content[: len(content) // 2], "is truncated"),
        (lambda content: content[:-1], "is truncated"),
        (lambda content: b"1 1:0.5 2:1\n", "is a text file"),
        (lambda content: b"\x80\x04\x95" * 9, "is not a margrave model"),
        (lambda content: content[:-1] + bytes([content[-1] ^ 1]), "checksum does not match"),
        (lambda content: content.replace(b"bee", b"bea"), "checksum does not match"),
        (lambda content: content.replace(b'"margrave_format":"2"', b'"margrave_format":"3"'), "version 3.*upgrade"),
        (lambda content: content.replace(b'"margrave_format":"2"', b'"margrave_format":"0"'), "damaged.*version is"),
        (lambda content: safetensors.numpy.save({"w": np.ones(1)}), "a safetensors file, but not a margrave model"),
    ],
)
def test_a_damaged_file_gets_an_error_that_says_how(path, damage, message):
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=rf"model\.mgv .*{message}"):
        load(path)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda header, arrays: arrays.update({"weights.values": np.ones(1)}), "parts do not agree"),
        (lambda header, arrays: header.update(weights=10**12), "parts do not agree"),
        (lambda header, arrays: header["state"].update(vocabulary={"dict": [["names", []]]}), "parts do not agree"),
        (lambda header, arrays: arrays["weights.values"].fill(np.nan), "parts do not agree"),
        (lambda header, arrays: header["state"].update(features=4), "parts do not agree"),
        (lambda header, arrays: header["state"].update(labels={"pickle": "x"}), "parts do not agree"),
        (lambda header, arrays: header["report"].update(seconds=[]), "the report is malformed"),
        (lambda header, arrays: header["report"].update(message=7), "the report is malformed"),
        (lambda header, arrays: header["report"]["history"][0].update(gap="a"), "the report is malformed"),
        (lambda header, arrays: header["settings"].update(rescaling="other"), "a setting is malformed"),
        (lambda header, arrays: header["source"].update(index_base=[]), "index_base is malformed"),
        (lambda header, arrays: header["source"].update(columns=[[]]), "columns is malformed"),
        (lambda header, arrays: header["source"].update(format="conllu", label_column=10), "column is malformed"),
        (lambda header, arrays: header["problem"].update(forbidden=3), "forbidden is 3"),
        (lambda header, arrays: header["problem"].update(kernel={"array": "weights.values"}), "kernel must be"),
        (lambda header, arrays: header.pop("report"), "parts do not agree"),
        (lambda header, arrays: header["settings"].update(checkpoint="elsewhere"), "it has the settings"),
        (lambda header, arrays: header.update(task="os.path"), "which this margrave lacks"),
    ],
)
def test_a_file_whose_parts_disagree_is_refused_despite_a_right_checksum(path, edit, message):
    text, arrays = container.read_container(path)
    header = json.loads(text)
    edit(header, arrays)
    container.write_container(path, header, arrays)
    with pytest.raises(InputError, match=message):
        load(path)


@pytest.mark.parametrize("name", SAVED_SETTINGS)
def test_a_model_that_lacks_a_setting_gets_the_estimators_default(path, name):
    CASES["multiclass"].fit(C=3, rescaling="slack", solver="n-slack", tol=0.1, max_passes=99).save(path)
    before = load(path).get_params(deep=False)
    text, arrays = container.read_container(path)
    header = json.loads(text)
    del header["settings"][name]
    container.write_container(path, header, arrays)
    after = load(path).get_params(deep=False)
    expected = before | {name: getattr(StructuredSVM(Multiclass()), name), "problem": after["problem"]}
    assert after == expected


def test_a_later_release_opens_an_older_format(path, monkeypatch):
    weights = load(path).coef_
    monkeypatch.setattr(container, "FORMAT_VERSION", 10)
    assert np.array_equal(load(path).coef_, weights)


@pytest.mark.parametrize("symbol", [[], ["tag"], ["tag", 1], ["other", "N"], ["tag", "N", "V"]], ids=str)
def test_a_grammar_with_a_malformed_symbol_is_refused(path, symbol):
    CASES["grammar"].fit().save(path)
    text, arrays = container.read_container(path)
    header = json.loads(text)
    header["state"]["binary"][0]["tuple"][1] = {"tuple": symbol}
    container.write_container(path, header, arrays)
    with pytest.raises(InputError, match="parts do not agree"):
        load(path)


@pytest.mark.parametrize("last", [0, -1, -(2**63)])
def test_landmarks_whose_rows_end_before_they_begin_are_refused(path, last):
    StructuredSVM(Multiclass(kernel="rbf")).fit(np.eye(3), [0, 1, 2]).save(path)
    text, arrays = container.read_container(path)
    header = json.loads(text)
    starts = dict(header["state"]["map"]["dict"])["landmarks"][2]["array"]
    arrays[starts] = np.array([0, 1, 2, last])
    container.write_container(path, header, arrays)
    with pytest.raises(InputError, match="damaged sparse matrix"):
        load(path)


def test_a_problem_of_ones_own_must_be_named_again_and_be_the_same(path):
    with pytest.raises(InputError, match="built-in task chain, not for ByOutputs"):
        load(path, ByOutputs())
    own(Scaled(1.0)).fit().save(path)
    with pytest.raises(InputError, match="'Scaled'; name it again"):
        load(path)
    with pytest.warns(UserWarning, match=r"is being loaded with Scaled\(scale=2.0\)"):
        load(path, Scaled(2.0))


def test_a_failed_write_leaves_the_old_file_and_nothing_else(path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="No space left"):
        write_atomically(path, b"new")
    assert (list(path.parent.iterdir()), path.read_bytes()) == ([path], before)


def test_writing_keeps_a_link_and_the_files_mode(path):
    link = path.with_name("link")
    link.symlink_to(path)
    path.chmod(0o640)
    write_atomically(link, b"new")
    assert (link.is_symlink(), path.read_bytes(), path.stat().st_mode & 0o777) == (True, b"new", 0o640)


def test_none_is_a_class_like_any_other_outside_a_chain(tmp_path):
    StructuredSVM(Multiclass(), C=10).fit(np.eye(2), [None, b"\xff"]).save(tmp_path / "flat")
    assert load(tmp_path / "flat").predict(np.eye(2)).tolist() == [None, b"\xff"]
