"""The tasks multilabel, graph, ranking and matching."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import dump_svmlight_file, load_svmlight_file, make_multilabel_classification

from margrave import load
from margrave.formats import npz

from catalogue import FORESTS, graph, matching

FILES = {"multilabel": "photos.arff", "graph": "graphs.npz", "ranking": "searches.svm", "matching": "phrases.tsv"}
GRAPHS = graph([shape for shape in FORESTS if shape[0]] * 3, 3)


def archive(path, **kinds):
    np.savez(path, **{f"{kind}_{at}": array for kind, arrays in kinds.items() for at, array in enumerate(arrays)})


@pytest.fixture(autouse=True)
def _files(margrave):
    shutil.copytree(Path(__file__).parents[2] / "examples", ".", dirs_exist_ok=True)
    nodes, edges, features = zip(*GRAPHS.X, strict=True)
    archive("graphs.npz", nodes=nodes, edges=edges, edge_features=features, labels=GRAPHS.Y)


@pytest.mark.parametrize(
    ("task", "options", "metric"),
    [
        ("multilabel", "--interactions tree --loss-type f1", "exact_match"),
        ("graph", "--no-directed --inference max-product", "accuracy"),
        ("ranking", "--loss-type ndcg --k 2", "ndcg@2"),
        ("matching", "--no-intercept", "precision"),
    ],
)
def test_every_command_works(margrave, task, options, metric):
    file = FILES[task]
    assert json.loads(margrave(f"train {task} {file} -o m -C 30 --rescaling slack {options} --json").stdout)[
        "certified"
    ]
    assert json.loads(margrave(f"evaluate m {file} --json").stdout)[metric] > 0.7
    assert "mean loss" in margrave(f"evaluate m {file}").stdout
    assert "Top features for" in margrave("inspect m").stdout
    assert json.loads(margrave("inspect m --json").stdout)["parameters"] != vars(type(load("m").problem)())
    assert margrave(f"predict m {file}").stdout == margrave("predict m -", stdin=Path(file).read_bytes()).stdout
    assert json.loads(margrave(f"train {task} {file} -o again --warm-start m {options} --json").stdout)["certified"]
    assert json.loads(margrave(f"tune {task} {file} -C 0.1,1 --folds 2 --json").stdout)["certified"] == [True] * 2


@pytest.mark.parametrize("task", ["multilabel", "ranking", "matching"])
def test_an_untidy_file_gives_the_same_model(margrave, task):
    clean = Path(FILES[task])
    margrave(f"train {task} {clean} -o clean")
    clean.write_bytes(("\ufeff" + clean.read_text().replace("\n", " \t\r\n\r\n").rstrip()).encode())
    margrave(f"train {task} {clean} -o untidy")
    assert_array_equal(load("clean").coef_, load("untidy").coef_)


def test_label_sets_in_svmlight_are_read_as_scikit_learn_writes_them(margrave):
    X, Y = make_multilabel_classification(40, 5, n_classes=4, random_state=0)
    dump_svmlight_file(X / 10, Y, "sets.svm", multilabel=True)
    assert not Y.any(axis=1).all()
    margrave("train multilabel sets.svm -o m")
    svm = load("m")
    assert_allclose(svm.fit(X / 10, Y).coef_, load("m").coef_, atol=1e-9)
    expected = [",".join(map(str, np.flatnonzero(row))) for row in svm.predict(X / 10)]
    assert margrave("predict m sets.svm").stdout.split("\n")[:-1] == expected


def test_arff_attributes_are_found_by_name_and_need_no_labels_for_prediction(margrave):
    Path("photos.arff").rename("photos-train.arff")
    assert "3 labels, named in photos.xml" in margrave("train multilabel photos-train.arff -C 100 -o m").stderr
    header = "".join(f"@attribute {name} numeric\n" for name in ("white", "other", "yellow", "blue"))
    Path("new.arff").write_text(
        f"{header}@attribute season {{summer}}\n@attribute id string\n@data\n.1,?,.3,.6,summer,a\n{{3 .9}}"
    )
    assert margrave("predict m new.arff").stdout == "sand,sea\nsea\n"
    assert "no attribute for the label" in margrave("evaluate m new.arff", 1).stderr
    assert "give --labels-xml" in margrave("train multilabel new.arff -o m", 1).stderr


def test_a_warm_start_takes_a_new_label_from_the_xml_beside_the_file(margrave):
    Path("two.xml").write_text('<labels><label name="sea"/><label name="sand"/></labels>')
    Path("old.arff").write_text(
        "@attribute blue real\n@attribute sea {0,1}\n@attribute sand {0,1}\n@data\n1,1,0\n0,0,1"
    )
    margrave("train multilabel old.arff --labels-xml two.xml -o old")
    assert "5 features and 3 labels" in margrave("train multilabel photos.arff --warm-start old -o new").stderr


def test_a_ranking_writes_each_items_score_exactly(margrave):
    margrave("train ranking searches.svm -o m")
    scores = list(map(float, margrave("predict m searches.svm").stdout.split()))
    assert scores == load("m").predict([load_svmlight_file("searches.svm")[0]])[0]
    assert margrave("predict m -", stdin="1:3 2:4 3:1\n").stdout == f"{scores[0]}\n"


def test_graphs_are_predicted_in_counting_order_as_text_or_arrays(margrave):
    margrave("train graph graphs.npz -o m")
    expected = GRAPHS.fit().predict(GRAPHS.X)
    assert margrave("predict m graphs.npz").stdout.splitlines() == list(map(" ".join, expected))
    margrave("predict m graphs.npz -o out.npz")
    with np.load("out.npz") as arrays:
        assert [arrays[f"labels_{at}"].tolist() for at in range(len(expected))] == expected


def test_matchings_are_read_from_arrays_and_from_lines_with_bars(margrave):
    case = matching()
    archive("pairs.npz", features=case.X, links=case.Y)
    margrave("train matching pairs.npz -o m")
    expected = [" ".join(f"{i}-{j}" for i, j in y) for y in case.fit().predict(case.X)]
    assert margrave("predict m pairs.npz").stdout.splitlines() == expected
    margrave("predict m pairs.npz -o out.npz")
    with np.load("out.npz") as arrays:
        assert [" ".join(f"{i}-{j}" for i, j in arrays[name]) for name in arrays] == expected
    assert "does not end in .npz" in margrave("predict m phrases.tsv -o out.npz", 1).stderr
    assert "29 links, of which 28 are one-to-one" in margrave("train matching phrases.tsv -C 10 -o m").stderr
    assert margrave("predict m -", stdin="A modern hotel ||| Un hotel moderno\n").stdout == "0-0 1-2 2-1\n"


@pytest.mark.parametrize(
    ("task", "content", "message"),
    [
        ("multilabel", "0,1 1:1\n0;1 2:1\n", "line 2: found '0;1'; expected labels joined by commas"),
        ("multilabel", "Photos\n0,1 1:1\n", "line 1: found 'Photos'"),
        ("multilabel", "1:1\n2:1\n", "has no labels"),
        ("ranking", "1 qid:1 1:1\ngood qid:1 1:2\n", "line 2: the grade is 'good'"),
        ("ranking", "1 1:1\n0 1:2\n", "line 1: no qid"),
        ("matching", "a\tb\t0-0\na b\tc\t1-1\n", "line 2: the link 1-1 is out of range"),
        ("matching", "a\tb\t0-0\na\tb\n", "line 2: 2 fields"),
        ("multilabel", "1,0,1 1:1\n", "line 1: '1,0,1' repeats a label"),
        ("multilabel", "0, 1 1:1\n", "line 1: found '1' after a comma"),
        ("matching", "a\tb\t0p0\n", "line 1: '0p0' is only a possible link"),
        ("matching", "a,b,0-0\n", "line 1: 1 field;"),
        ("graph", "1 1:1\n", "is not a whole .npz file"),
    ],
)
def test_a_bad_file_is_named_with_its_place(margrave, task, content, message):
    Path("bad").write_text(content)
    assert message in margrave(f"train {task} bad -o m", 1).stderr


@pytest.mark.parametrize(
    ("kinds", "message"),
    [
        ({"nodes": [np.eye(3)], "edges": [[(1, 7)]], "labels": [[0, 1, 0]]}, "bad.npz, example 0: the edge (1, 7)"),
        ({"nodes": [np.eye(3)], "labels": [[0, 1, 0]]}, "lacks the array edges_0"),
        ({"image": [np.eye(3)], "labels": [np.eye(2)]}, "the image is 3 by 3, but its labels have shape (2, 2)"),
        ({"image": [np.eye(3)], "mask": [np.eye(3)]}, "has an array named 'mask_0'"),
        ({"image": [np.array([None])]}, "Python objects are never loaded"),
        ({}, "has no examples"),
    ],
)
def test_a_bad_archive_is_named_with_its_array(margrave, kinds, message):
    archive("bad.npz", **kinds)
    assert message in margrave("train graph bad.npz -o m", 1).stderr


def test_an_archive_past_the_limit_or_cut_short_is_refused(margrave, monkeypatch):
    Path("half.npz").write_bytes(Path("graphs.npz").read_bytes()[:2000])
    assert "not a whole .npz file" in margrave("train graph half.npz -o m", 1).stderr
    with zipfile.ZipFile("graphs.npz") as file:
        monkeypatch.setattr(npz, "MAX_BYTES", sum(member.file_size for member in file.infolist()) - 1)
    assert "more than the limit" in margrave("train graph graphs.npz -o m", 1).stderr
