"""Labels of several CoNLL-U columns, and the labels that score highest."""

import json
from pathlib import Path

import pytest
from sklearn.datasets import load_svmlight_file

from margrave import load

WORDS = {
    "the": ("DET", "_"),
    "owl": ("NOUN", "Number=Sing"),
    "owls": ("NOUN", "Number=Plur"),
    "hoots": ("VERB", "Number=Sing|Person=3"),
    "hoot": ("VERB", "Number=Plur"),
}


def treebank(labelled=True):
    lines = []
    for sentence in ("the owl hoots", "the owls hoot", "owls hoot"):
        for number, word in enumerate(sentence.split(), 1):
            upos, feats = WORDS[word] if labelled else "__"
            lines.append(f"{number}\t{word}\t_\t{upos}\t_\t{feats}\t0\troot\t_\t_")
        lines.append("")
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize(
    ("options", "shared"),
    [("UPOS,FEATS", True), ("'feats + upos'", True), ("3,5 --no-share-weights", False)],
)
def test_several_columns_are_one_label_and_are_written_back_apart(margrave, options, shared):
    Path("train.conllu").write_text(treebank())
    Path("new.conllu").write_text(treebank(labelled=False))
    margrave(f"train chain train.conllu -o m -C 10 --label-column {options}")
    assert margrave("predict m new.conllu").stdout == treebank()
    assert json.loads(margrave("evaluate m train.conllu --json").stdout)["accuracy"] == 1
    problem = load("m").problem_
    assert (len(problem.labels_), problem.share_weights) == (len(WORDS), shared)


def test_label_columns_that_cannot_be_meant_are_refused(margrave):
    Path("train.conllu").write_text(treebank())
    Path("train.conll").write_text("a b c\nd e f\n")
    assert "twice" in margrave("train chain train.conllu -o m --label-column UPOS,3", 1).stderr
    assert "only CoNLL-U" in margrave("train chain train.conll -o m --label-column 1,2", 1).stderr
    margrave("train chain train.conllu -o m --label-column UPOS,FEATS")
    assert "name as many" in margrave("evaluate m train.conllu --label-column UPOS", 1).stderr


def test_the_top_k_are_those_of_the_library(margrave):
    margrave("train multiclass flat.svm -o m")
    svm, (X, Y) = load("m"), load_svmlight_file("flat.svm", zero_based=False)
    lines = margrave("predict m flat.svm --top-k 2").stdout.split()
    assert lines == [f"{first},{second}" for (first, _), (second, _) in svm.predict_top_k(X, 2)]
    metrics = json.loads(margrave("evaluate m flat.svm --top-k 1 --top-k 2 --json").stdout)
    assert metrics["precision@1"] == metrics["accuracy"]
    assert metrics["recall@2"] == svm.evaluate(X, Y, top_k=2)["recall@2"] > metrics["accuracy"]


def test_a_table_gets_a_column_for_each_of_the_top_k(margrave):
    Path("t.csv").write_text("x,y,kind\n1,0,right\n0,1,up\n-1,-1,back\n")
    margrave("train multiclass t.csv -o m -C 10 --label-column kind")
    heading, first, *_ = (line.split(",") for line in margrave("predict m t.csv --top-k 5").stdout.splitlines())
    assert [name[-4:] for name in heading[3:]] == ["at 1", "at 2", "at 3"]
    assert (first[3], sorted(first[3:])) == ("right", ["back", "right", "up"])


def test_a_tagger_has_no_top_k(margrave):
    margrave("train chain chain.svm -o m")
    assert "--top-k" in margrave("predict m chain.svm --top-k 2", 1).stderr


def test_columns_that_are_named_in_another_order_than_the_models_keep_their_meaning(margrave):
    Path("train.conllu").write_text(treebank())
    Path("new.conllu").write_text(treebank(labelled=False))
    margrave("train chain train.conllu -o m -C 10 --label-column UPOS,FEATS")
    margrave("train chain train.conllu -o next --prior-model m --label-column FEATS,UPOS")
    assert margrave("predict next new.conllu").stdout == treebank()
    assert margrave("predict m new.conllu --label-column FEATS,UPOS").stdout == treebank()


@pytest.mark.parametrize("scorer", ["m", "chain --label-column UPOS,FEATS"])
def test_joined_labels_that_are_written_alone_can_be_scored(margrave, scorer):
    Path("train.conllu").write_text(treebank())
    margrave("train chain train.conllu -o m -C 10 --label-column UPOS,FEATS")
    margrave("predict m train.conllu --labels-only -o labels")
    assert json.loads(margrave(f"evaluate {scorer} train.conllu --predictions labels --json").stdout)["accuracy"] == 1


def test_the_top_k_of_a_table_get_new_headings_and_are_not_scored_as_predictions(margrave):
    Path("t.csv").write_text("x,y,kind\n1,0,right\n0,1,up\n-1,-1,back\n")
    margrave("train multiclass t.csv -o m -C 10 --label-column kind")
    margrave("predict m t.csv --top-k 1 -o top.csv")
    assert margrave("predict m top.csv --top-k 1").stdout.startswith("x,y,kind,predicted at 1,predicted 2 at 1\n")
    assert "has the top k labels" in margrave("evaluate m t.csv --predictions top.csv", 1).stderr


def test_codes_that_look_like_one_number_stay_apart_beside_words(margrave):
    codes = ["1.1", "1.10", "abc", "687e4724", "774e8523"]
    Path("t.csv").write_text("name,code\n" + "".join(f"n{at},{code}\n" for at, code in enumerate(codes)) * 2)
    assert "one number" not in margrave("train multiclass t.csv -o m -C 10 --label-column code").stderr
    assert margrave("predict m t.csv --labels-only").stdout.split() == codes * 2
