"""Public data for the structures beyond classes and chains, through the command line."""

import gzip
import json
from collections import Counter

import nltk
import pytest
from click.testing import CliRunner

from margrave.cli import main

from parsing_cases import labelled_spans


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout) if "--json" in arguments else result.stdout

    return run


def test_the_newsgroups_join_their_taxonomy(data, run):
    folder = data / "20newsgroups"
    options = ["--taxonomy", folder / "taxonomy.tsv", "--class-names", folder / "classes.txt", "-C", 0.01]
    assert run("train", "taxonomy", folder / "train.svm.gz", *options, "-o", "model", "--json")["certified"]
    assert run("evaluate", "model", folder / "test.svm.gz", "--json")["loss"] < 0.5


def test_learned_scores_align_proteins_better_than_blosum62(data, run):
    assert run("train", "alignment", data / "balibase/pairs-train.fasta.gz", "-o", "model", "--json")["certified"]
    assert run("evaluate", "model", data / "balibase/pairs-test.fasta.gz", "--json")["pair_recall"] >= 0.72


@pytest.mark.filterwarnings("default:for training")
def test_spans_find_the_diseases_in_abstracts(data, run):
    train, test = (data / f"ncbi-disease/NCBI{part}set_corpus.txt.gz" for part in ("train", "test"))
    assert run("train", "spans", train, "-o", "model", "--json")["certified"]
    assert run("evaluate", "model", test, "--json")["f1"] >= 0.74


@pytest.mark.filterwarnings("default:for training", "default:tasks have predictions")
@pytest.mark.parametrize(
    ("sample", "spans"),
    [
        ("formats/doccano/admin.jsonl", 200),
        ("formats/prodigy/fashion_brands_eval.jsonl", 12),
        ("formats/label-studio/NER-portfolio.json", 103),
        ("formats/brat", 550),
        ("ner-wikipedia-ja/dev.json.gz", 1371),
    ],
)
def test_the_file_of_an_annotation_tool_trains_and_its_predictions_are_read_back(data, run, sample, spans):
    run("train", "spans", data / sample, "--tol", 0.2, "-o", "model")
    run("predict", "model", data / sample, "-o", "out")
    own = run("evaluate", "model", data / sample, "--json")
    assert sum(each["spans"] for each in own["types"].values()) == spans
    assert run("evaluate", "spans", data / sample, "--predictions", "out", "--json") == own
    assert run("evaluate", "model", "out", "--json")["exact_match"] == 1


@pytest.mark.parametrize(
    ("files", "options", "most_loss"),
    [
        ("adult/{}", "binary --label-column income", 0.15),
        ("banking77/{}", "multiclass --label-column category --text-column text", 0.1),
        ("wine-quality/red-{}", "multiclass --label-column quality", 0.44),
        ("wine-quality/red-{}", "multiclass --label-column quality --costs ordered", 0.462),
        ("wine-quality/white-{}", "multiclass --label-column quality --costs ordered", 0.572),
    ],
)
def test_a_table_needs_no_option_but_its_columns(data, run, files, options, most_loss):
    train, test = (data / f"{files.format(part)}.csv.gz" for part in ("train", "test"))
    assert run("train", *options.split(), train, "-o", "model", "--json")["certified"]
    assert run("evaluate", "model", test, "--json")["loss"] < most_loss


def without_traces(tree):
    if tree.height() == 2:
        return None if tree.label() == "-NONE-" else tree
    children = list(filter(None, map(without_traces, tree)))
    return nltk.Tree(tree.label().split("-")[0].split("=")[0], children) if children else None


@pytest.mark.filterwarnings("default:some sentences have a flat tree")
def test_a_grammar_parses_the_treebank_sample_and_is_scored_as_by_nltks_trees(data, run):
    train, test = (data / f"ptb-sample/{part}.mrg.gz" for part in ("train", "test"))
    assert run("train", "grammar", train, "-C", 0.1, "--max-length", 15, "-o", "model", "--json")["certified"]
    true = [
        without_traces(tree[0]) for tree in nltk.Tree.fromstring(f"({gzip.decompress(test.read_bytes()).decode()})")
    ]
    found = [nltk.Tree.fromstring(line)[0] for line in run("predict", "model", test).splitlines()]
    assert [tree.pos() for tree in found] == [tree.pos() for tree in true]

    short = [index for index, tree in enumerate(true) if len(tree.leaves()) <= 15]
    a, b = (Counter((at, span) for at in short for span in labelled_spans(str(trees[at]))) for trees in (true, found))
    results = run("evaluate", "model", test, "--json")
    assert results["f1"] == pytest.approx(2 * (a & b).total() / (a.total() + b.total()))
    assert results["f1"] >= 0.8
    assert results["left_out"] == len(true) - len(short)


@pytest.mark.slow
def test_a_parser_learns_english_from_the_small_development_split(data, run):
    train, test = (data / f"ud-english-ewt/en_ewt-ud-{part}.conllu.gz" for part in ("dev", "test"))
    assert run("train", "dependency", train, "-C", 0.01, "-o", "model", "--json")["certified"]
    assert run("evaluate", "model", test, "--json")["uas"] >= 0.8


@pytest.mark.parametrize(
    ("task", "files", "metric", "least"),
    [
        ("graph", "snakes/{}.npz", "accuracy", 0.99),
        ("multilabel", "scene/scene-{}.svm.gz", "exact_match", 0.55),
        ("multilabel", "yeast/yeast-{}.arff.gz", "exact_match", 0.17),
        ("ranking", "mq2008/{}.txt.gz", "ndcg@10", 0.70),
    ],
)
def test_the_defaults_learn_from_public_data(data, run, task, files, metric, least):
    report = run("train", task, data / files.format("train"), "-o", "model", "--json")
    assert (report["stop_reason"], report["certified"]) == ("converged", task != "graph")
    assert run("evaluate", "model", data / files.format("test"), "--json")[metric] >= least


def test_a_matching_aligns_english_with_spanish(data, run):
    assert run("train", "matching", data / "xlwa-en-es/dev.tsv.gz", "-o", "model", "--json")["certified"]
    assert run("evaluate", "model", data / "xlwa-en-es/test.tsv.gz", "--json")["error_rate"] < 0.3
