"""The tasks taxonomy, alignment, grammar and dependency, and their files."""

import json
import re
import shutil
from pathlib import Path

import conllu
import nltk
import pytest
from Bio import SeqIO
from Bio.Align import substitution_matrices
from numpy.testing import assert_array_equal

from margrave import load

TRAIN = {
    "taxonomy": "train taxonomy shop.svm --taxonomy shop.taxonomy",
    "alignment": "train alignment spellings.fasta",
    "grammar": "train grammar trips.mrg",
    "dependency": "train dependency trips.conllu",
}
MATRIX = "# a title\n   A  E  I  L  O  R  U\n" + "".join(
    f"{a}{''.join(f'{2 if a == b else -1:3}' for b in 'AEILORU')}\n" for a in "AEILORU"
)


@pytest.fixture(autouse=True)
def examples(margrave):
    shutil.copytree(Path(__file__).parents[2] / "examples", ".", dirs_exist_ok=True)
    Path("prior.txt").write_text(MATRIX)


def rewrite(name, change):
    Path(name).write_bytes(change(Path(name).read_text()).encode())


@pytest.mark.parametrize(
    ("task", "metric"),
    [("taxonomy", "accuracy"), ("alignment", "pair_recall"), ("grammar", "f1"), ("dependency", "las")],
)
@pytest.mark.parametrize("rescaling", ["margin", "slack"])
def test_every_command_works(margrave, task, metric, rescaling):
    train, file = f"{TRAIN[task]} --rescaling {rescaling}", TRAIN[task].split()[2]
    assert json.loads(margrave(f"{train} -o m.mgv --json").stdout)["certified"]
    assert json.loads(margrave(f"evaluate m.mgv {file} --json").stdout)[metric] > 0.9
    assert json.loads(margrave("inspect m.mgv --json").stdout)["task"] == task
    assert "Certified within" in margrave("inspect m.mgv --top 0").stdout
    assert margrave("predict m.mgv -", stdin=Path(file).read_text()).stdout == margrave(f"predict m.mgv {file}").stdout
    assert json.loads(margrave(f"{train} -o w.mgv --warm-start m.mgv --json").stdout)["certified"]
    assert "best C" in margrave(f"{train.replace('train', 'tune')} -C 0.1,1 --folds 2").stdout
    first, resumed = (json.loads(margrave(f"{train} -o c.mgv --checkpoint c --resume --json").stdout) for _ in "ab")
    assert resumed["passes"] == 1 < first["passes"]


def windows(text):
    return "\ufeff\r\n" + text.replace("\n", " \r\n").rstrip()


@pytest.mark.parametrize(
    ("task", "file", "change"),
    [
        ("taxonomy", "shop.taxonomy", windows),
        ("taxonomy", "shop.taxonomy", lambda text: text.replace(" ", "\t")),
        ("taxonomy", "shop.taxonomy", lambda text: text.replace("# parent", "Parent").replace(" ", ";") + ";\n"),
        ("taxonomy", "shop.taxonomy", lambda text: re.sub(r"(?m)^(\w+) (\w+)", r'"\1", "\2"', text) + "food,fruit"),
        ("alignment", "spellings.fasta", windows),
        ("alignment", "spellings.fasta", lambda text: text.lower().replace("--", "~~").replace("-", ".")),
        ("alignment", "spellings.fasta", lambda text: "; notes\n" + re.sub("([A-Z-]{3})", "\\1\n\n", text)),
        ("alignment", "prior.txt", lambda text: windows(text.lower().replace("  ", "\t"))),
        ("grammar", "trips.mrg", windows),
        ("grammar", "trips.mrg", lambda text: "*x* a notice *x*\n" + " ".join(text.split()).replace(" (", "(")),
        ("grammar", "trips.mrg", lambda text: text.replace("( (S", "(TOP (S")),
        ("dependency", "trips.conllu", windows),
        ("dependency", "trips.conllu", lambda text: text.replace("1\twe", "1-2\tx" + "\t_" * 8 + "\n1\twe")),
    ],
)
def test_a_file_saved_another_way_gives_the_same_model(margrave, task, file, change):
    train = TRAIN[task] + " --prior prior.txt" * (file == "prior.txt")
    margrave(f"{train} -o clean.mgv")
    rewrite(file, change)
    margrave(f"{train} -o other.mgv")
    assert_array_equal(load("other.mgv").coef_, load("clean.mgv").coef_)


@pytest.mark.parametrize(
    ("task", "file", "old", "new", "message"),
    [
        ("taxonomy", "shop.taxonomy", "tools saw", "apple goods", "line 9: the taxonomy has a cycle"),
        ("taxonomy", "shop.taxonomy", "food bread", "food bread rye", "line 5: found 'food bread rye'; expected"),
        ("taxonomy", "shop.taxonomy", "# parent child", "child parent", "line 1: the child comes first"),
        ("taxonomy", "shop.svm", "hammer", "mallet", "line 10: the class 'mallet' is not in the taxonomy"),
        ("alignment", "spellings.fasta", "FLAVO-R", "FLAVOR", "line 7: this record has 6 columns, but its partner"),
        ("alignment", "spellings.fasta", ">american/16\n", "", "line 61: this last record has no partner"),
        ("alignment", "spellings.fasta", ">british/1\n", "", "line 1: found 'COLOUR'; a FASTA record starts with >"),
        ("alignment", "spellings.fasta", "COLO-R\n", "", "line 3: the record '>american/1' has no sequence"),
        ("alignment", "prior.txt", "E -1", "E 1", "line 4: 'EA' and 'AE' differ"),
        ("alignment", "prior.txt", "-1  2", "-1", "line 4: expected one of the letters of line 2, and then 7 numbers"),
        ("grammar", "trips.mrg", "(DT a)", "(DT a", "line 2: the word 'a' has no tag of its own, or lacks a closing"),
        ("grammar", "trips.mrg", "(NN room))", "(NN room)", "line 4: a bracket has no label, or the tree from line 1"),
        ("grammar", "trips.mrg", "(NN ferry)", "(NN ferry))", "line 9: found a closing bracket too many"),
        ("grammar", "trips.mrg", "(NN train)", "train", "line 4: the word 'train' has no tag of its own"),
        ("grammar", "trips.mrg", "station))))", "station)))", "line 19: the tree that starts here lacks a closing"),
        ("dependency", "trips.conllu", "_\t3\tnsubj", "_\t1\tnsubj", "line 9: the heads of the words make a cycle"),
        ("dependency", "trips.conllu", "_\t3\tnsubj", "_\t9\tnsubj", "line 9: word 2 has the head 9"),
        ("dependency", "trips.conllu", "_\t3\tnsubj", "_\t_\tnsubj", "line 10: the HEAD is '_'"),
        ("dependency", "trips.conllu", "train\t_\tNOUN", "train\t_\t_", "line 10: the word has no UPOS"),
    ],
)
def test_a_fault_is_reported_with_its_file_and_line(margrave, task, file, old, new, message):
    rewrite(file, lambda text: text.replace(old, new, 1))
    result = margrave(TRAIN[task] + " --prior prior.txt" * (file == "prior.txt") + " -o m.mgv", 1)
    assert result.stderr.startswith(f"Error: {file}, {message}")
    assert not Path("m.mgv").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train taxonomy shop.svm", "needs --taxonomy FILE"),
        ("train multiclass shop.svm --taxonomy shop.taxonomy", "--taxonomy does not apply"),
        ("train grammar trips.mrg --context 0", "--context does not apply to the task grammar"),
        ("train grammar trips.mrg --max-length 2", "every sentence is longer than the maximum length, 2"),
        ("train alignment spellings.fasta --format conll", "this task reads fasta files"),
    ],
)
def test_an_option_that_cannot_apply_is_refused(margrave, line, message):
    assert message in margrave(f"{line} -q -o m.mgv", 1).stderr


@pytest.mark.parametrize(
    ("task", "text", "message"),
    [
        ("alignment", ">a\nA\n>b\nA\n" + (">c\n" + "A" * 10**5 + "\n") * 2, "line 5: 100,000 by 100,000 letters"),
        ("grammar", "a/DT\n" + "a/DT " * 10**4, "line 2: 10,000 words is past the limit"),
        ("dependency", "".join(f"{n}\ta\t_\tX" + "\t_" * 6 + "\n" for n in range(1, 10**4)), "line 1: 9,999 words"),
    ],
    ids=lambda value: value[:10],
)
def test_an_input_too_long_for_the_decoder_is_refused(margrave, task, text, message):
    margrave(f"{TRAIN[task]} -o m.mgv")
    assert message in margrave("predict m.mgv -", 1, stdin=text).stderr


@pytest.mark.filterwarnings("default")
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("goods food", "goods Food", "'Food' and 'food' are two nodes"), (r"(?m)^(\w+) (\w+)", r"\2 \1", "parent first")],
)
def test_a_taxonomy_that_is_probably_mistyped_gets_a_warning(margrave, old, new, message):
    rewrite("shop.taxonomy", lambda text: re.sub(old, new, text))
    assert message in margrave(f"{TRAIN['taxonomy']} -o m.mgv").stderr


@pytest.mark.parametrize("row", ["{name}\n", "{label}\t{name}\n", '"{name}",{label}\r\n,\r\n'])
def test_class_names_join_numbered_labels_to_a_taxonomy(margrave, row):
    names = ["apple", "bread", "hammer", "pear", "saw"]
    margrave(f"{TRAIN['taxonomy']} -o named.mgv --tol 1e-6")
    Path("names.txt").write_text("".join(row.format(label=label, name=name) for label, name in enumerate(names, 1)))
    rewrite("shop.svm", lambda text: re.sub("(?m)^[a-z]+", lambda name: str(names.index(name[0]) + 1), text))
    assert "give --class-names" in margrave(f"{TRAIN['taxonomy']} -o m.mgv", 1).stderr
    margrave(f"{TRAIN['taxonomy']} --class-names names.txt -o m.mgv --tol 1e-6")
    assert load("m.mgv").report_.primal == pytest.approx(load("named.mgv").report_.primal, rel=1e-5)
    assert margrave("predict m.mgv shop.svm").stdout.split()[2:4] == ["1", "4"]


def test_biopython_reads_the_alignments_and_the_matrix(margrave):
    margrave(f"{TRAIN['alignment']} --prior prior.txt -o m.mgv")
    margrave("predict m.mgv spellings-new.fasta -o out.fasta")
    with Path("out.fasta").open() as file:
        records = [(record.id, record.seq) for record in SeqIO.parse(file, "fasta")]
    assert records[:2] == [("british/1", "honourable"), ("american/1", "hono-rable")]
    margrave("inspect m.mgv --export-matrix out.txt")
    svm, exported = load("m.mgv"), dict(substitution_matrices.read("out.txt"))
    assert exported == pytest.approx(svm.problem_.substitution_scores(svm.coef_), rel=1e-5)


def test_a_grammar_takes_tagged_words_in_any_of_its_formats(margrave):
    margrave(f"{TRAIN['grammar']} -o m.mgv")
    trees = margrave("predict m.mgv trips-new.tagged").stdout
    sentences = [nltk.Tree.fromstring(line).pos() for line in trees.splitlines()]
    assert sentences == [
        list(map(nltk.str2tuple, line.split())) for line in Path("trips-new.tagged").read_text().splitlines()
    ]
    for row in ("{1} {2}\n", *(f"{{0}}\t{{1}}\t_\t{tags}" + "\t_" * 5 + "\n" for tags in ("{2}\t_", "X\t{2}"))):
        text = "\n".join("".join(row.format(n, *token) for n, token in enumerate(each, 1)) for each in sentences)
        assert margrave("predict m.mgv -", stdin=text).stdout == trees
    assert margrave("predict m.mgv -", stdin=trees).stdout == trees
    assert "line 1: found '.'; expected word/TAG" in margrave("predict m.mgv -", 1, stdin="It/PRP ran/VBD .").stderr


@pytest.mark.filterwarnings("default")
def test_the_model_remembers_its_maximum_length(margrave):
    margrave(f"{TRAIN['grammar']} --max-length 6 -o m.mgv")
    results = json.loads(margrave("evaluate m.mgv trips.mrg --json").stdout)
    assert (results["examples"], results["left_out"]) == (3, 3)
    result = margrave("predict m.mgv trips.mrg")
    assert result.stdout.count("NOPARSE") == 3
    assert "3 longer than --max-length 6" in result.stderr
    assert json.loads(margrave("evaluate m.mgv trips.mrg --max-length 99 --json").stdout)["left_out"] == 0


def test_a_parser_fills_in_the_heads_and_relations_and_keeps_the_rest(margrave):
    margrave(f"{TRAIN['dependency']} -o m.mgv")
    given = conllu.parse(Path("trips-new.conllu").read_text())
    written = conllu.parse(margrave("predict m.mgv trips-new.conllu").stdout)
    trees = load("m.mgv").predict([[(token["form"], token["upos"]) for token in sentence] for sentence in given])
    for sentence, tree in zip(given, trees, strict=True):
        for token, (head, relation) in zip(sentence, tree, strict=True):
            token.update(head=head, deprel=relation)
    assert [sentence.serialize() for sentence in written] == [sentence.serialize() for sentence in given]
