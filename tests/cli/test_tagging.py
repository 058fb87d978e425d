"""The task chain on files of tokens."""

import gzip
import json
import tracemalloc
from pathlib import Path

import conllu
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from margrave import Constrained, StructuredSVM, load
from margrave.formats import text
from margrave.structures import Chain

X = [[("Oslo", "N"), ("#", "P"), ("sleeps", "V")], [("#", "P"), ("\u3000", "P")], [("New", "N"), ("York", "N")]]
Y = [["B-größe", "O", "O"], ["O", "O"], ["B-色", "I-色"]]
CONLL = "Oslo N B-größe\n# P O\nsleeps V O\n\n# P O\n\u3000 P O\n\nNew N B-色\nYork N I-色\n"
CONLLU = """\
# text = Don't go
1-2\tDon't\t_\t_\t_\t_\t_\t_\t_\t_
1\tDo\tdo\tAUX\tVB\t_\t3\taux\t_\t_
2\tn't\tnot\tPART\tRB\tPolarity=Neg\t3\tadvmod\t_\t_
3\tgo\tgo\tVERB\tVB\t_\t0\troot\t_\tSpaceAfter=No
3.1\tgo\tgo\tVERB\tVB\t_\t_\t_\t3:conj\t_

# text = # 10 000
1\t#\t#\tSYM\tNN\t_\t0\troot\t_\t_
2\t10 000\t10 000\tNUM\tCD\t_\t1\tnummod\t_\t_

"""
CRFSUITE = "B\tw=a\tlen:2\t__BOS__\nI\tw=\\:\tw=a\\\\\tx:0.5\tx:1\n\n\\:\tw=c\tw=a\tw=a\n"
SVMLIGHT = "# title\n1 qid:1 1:1 # one\n2 qid:1 2:1\n1 qid:2 1:1\n2 qid:3 2:1\n1 qid:3 1:1\n"
FILES = {"conll": CONLL, "conllu": CONLLU, "crfsuite": CRFSUITE, "svmlight": SVMLIGHT}


@pytest.fixture
def train(margrave):
    def train(content, options="", status=0):
        Path("in").write_bytes(content if isinstance(content, bytes) else content.encode())
        result = margrave(f"train chain in -o m.mgv -C 10 {options}", status)
        return result.stderr if status else load("m.mgv")

    return train


def in_python(X, Y, **params):
    return StructuredSVM(Chain(**params), C=10, random_state=0).fit(X, Y)


def assert_same(ours, theirs):
    assert (ours.problem_.labels_, ours.problem_.features_) == (theirs.problem_.labels_, theirs.problem_.features_)
    assert_array_equal(ours.coef_, theirs.coef_)


def test_each_format_gives_the_model_of_its_tokens_in_python(train):
    assert_same(train(CONLL), in_python(X, Y, template="default"))
    words = [[word for word in sentence if isinstance(word["id"], int)] for sentence in conllu.parse(CONLLU)]
    forms, upos, xpos = ([[word[key] for word in sentence] for sentence in words] for key in ("form", "upos", "xpos"))
    assert_same(train(CONLLU), in_python(forms, upos, template="default"))
    assert_same(train(CONLLU, "--label-column xpos"), in_python(forms, xpos, template="default"))
    tokens = [[{"w=a": 1, "len": 2, "__BOS__": 1}, {"w=:": 1, "w=a\\": 1, "x": 1.5}], [["w=c", "w=a", "w=a"]]]
    assert_same(train(CRFSUITE), in_python(tokens, [["B", "I"], [":"]]))


SAVED_OTHERWISE = {
    "CRLF": lambda clean: clean.replace("\n", "\r\n"),
    "byte-order mark": lambda clean: "\ufeff" + clean,
    "trailing spaces and tabs": lambda clean: clean.replace("\n", " \t \n"),
    "blank lines": lambda clean: "\n\n" + clean.replace("\n\n", "\n\n\t\t\n\n") + "\n\n",
    "no final newline": lambda clean: clean.rstrip("\n"),
    "gzip": lambda clean: gzip.compress(clean.encode()),
}


@pytest.mark.parametrize("change", SAVED_OTHERWISE.values(), ids=SAVED_OTHERWISE)
@pytest.mark.parametrize("clean", FILES.values(), ids=FILES)
def test_a_file_as_users_save_it_gives_the_same_model_and_predictions(margrave, train, clean, change):
    svm, labels = train(clean), margrave("predict m.mgv in --labels-only").stdout
    assert_same(train(change(clean)), svm)
    assert margrave("predict m.mgv in --labels-only").stdout == labels


@pytest.mark.parametrize(
    "content",
    [
        CONLL.replace(" ", "\t"),
        CONLL.replace(" ", "   "),
        "-DOCSTART- -X- O\n\n" + CONLL.replace("\n\nNew", "\n-DOCSTART-\nNew"),
        "# id = 1\n# Exported on: 2020\n# Source: web\n" + CONLL.replace("New", "# text = New York\nNew"),
    ],
    ids=["tabs", "aligned", "documents", "comments"],
)
def test_other_layouts_of_columns_give_the_same_model(train, content):
    assert_same(train(content), in_python(X, Y, template="default"))


def test_between_tabs_a_token_may_hold_spaces(train):
    assert_same(
        train("New York\tB\nSan Juan\tB\nsleeps\tO\n"),
        in_python([["New York", "San Juan", "sleeps"]], [["B", "B", "O"]], template="default"),
    )


def test_a_template_counts_columns_as_the_file_does(margrave, train):
    Path("template").write_text("U0:%x[0,1]/%x[-1,2]\nB\n")
    moved = "".join(f"{row[2]} {row[0]} {row[1]}\n" if len(row) > 1 else "\n" for row in rows_of(CONLL))
    assert_same(
        train(moved, "--template template --label-column 0"), in_python(X, Y, template="U0:%x[0,0]/%x[-1,1]\nB")
    )
    assert margrave("predict m.mgv -", stdin="New N\nYork N\n").stdout == "New N B-色\nYork N I-色\n"
    assert "100.00%" in margrave("evaluate m.mgv in").stdout
    assert "U0:n't/do" in train(CONLLU, "--template template").problem_.features_


def rows_of(content):
    return [line.split(" ") for line in content.split("\n")]


def test_conll_comes_back_with_one_more_column(margrave, train):
    train(CONLL)
    expected = "".join(f"{' '.join(row)} {row[-1]}\n" if len(row) > 1 else "\n" for row in rows_of(CONLL.rstrip()))
    assert margrave("predict m.mgv in").stdout == expected
    given = "-DOCSTART-\t-X-\n\n# id = 1\nNew\tN\nYork\tN\n\n\n"
    assert margrave("predict m.mgv -", stdin=given).stdout == (
        "-DOCSTART-\t-X-\tO\n\n# id = 1\nNew\tN\tB-色\nYork\tN\tI-色\n\n\n"
    )


@pytest.mark.parametrize(
    ("name", "unlabelled"),
    [
        ("conllu", CONLLU.replace("AUX", "_").replace("NUM", "X")),
        ("crfsuite", CRFSUITE.replace("B\t", "").replace("I\t", "\t").replace("\\:\tw=c", "?\tw=c")),
        ("svmlight", SVMLIGHT.replace("1 qid", "qid").replace("2 qid", "? qid")),
    ],
)
def test_other_formats_come_back_with_the_prediction_in_the_labels_place(margrave, train, name, unlabelled):
    train(FILES[name])
    assert margrave("predict m.mgv in").stdout == margrave("predict m.mgv -", stdin=unlabelled).stdout == FILES[name]


def test_the_output_has_the_encoding_of_the_input(margrave, train):
    content = "größe B-é\nklein O\n".encode("latin-1")
    assert "in, line 1: not UTF-8; name the file's encoding with --encoding" in train(content, status=1)
    train(content, "--encoding latin-1")
    assert margrave("predict m.mgv in --encoding latin-1").stdout_bytes == "größe B-é B-é\nklein O O\n".encode(
        "latin-1"
    )


def test_k_best_and_confidence_are_those_of_python(margrave, train):
    svm, words = train(CONLLU), [["Do", "n't", "go"], ["#", "10 000"]]
    copies = conllu.parse(margrave("predict m.mgv in --k-best 3").stdout)
    expected = [pair for choices in svm.predict_k_best(words, 3) for pair in choices]
    assert [[word["upos"] for word in copy if isinstance(word["id"], int)] for copy in copies] == [
        y for y, _ in expected
    ]
    assert [float(copy.metadata["rank"].split()[-1]) for copy in copies] == pytest.approx(
        [score for _, score in expected], abs=1e-6
    )
    assert [(len(copy), copy.metadata["text"]) for copy in copies] == [(5, "Don't go")] * 3 + [(2, "# 10 000")] * 3

    marked = conllu.parse(margrave("predict m.mgv in --confidence").stdout)
    found = [
        float(word["misc"]["Confidence"]) for sentence in marked for word in sentence if isinstance(word["id"], int)
    ]
    assert found == pytest.approx(np.concatenate(svm.predict_confidence(words)), abs=1e-4)
    assert marked[0][3]["misc"]["SpaceAfter"] == "No"


@pytest.mark.parametrize("option", ["", "--confidence", "--k-best 2", "--labels-only --confidence"])
@pytest.mark.parametrize("content", FILES.values(), ids=FILES)
def test_the_output_does_not_depend_on_where_the_stream_is_cut(margrave, train, monkeypatch, content, option):
    train(content)
    whole = margrave(f"predict m.mgv in {option}").stdout
    monkeypatch.setattr(text, "PASSAGE", 1)
    assert margrave(f"predict m.mgv in {option}").stdout == whole


def test_predict_holds_no_more_memory_for_a_longer_file(margrave, train, monkeypatch):
    train(CONLL)
    monkeypatch.setattr(text, "PASSAGE", 4000)
    monkeypatch.setattr("margrave.light.templates._MOST_KEPT", 500)
    peaks = []
    for sentences in (10, 500, 5000):
        Path("long").write_text("".join(f"w{number} N\nv{number} V\n\n" for number in range(sentences)))
        tracemalloc.start()
        margrave("predict m.mgv long -o out")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert len(Path("out").read_text(encoding="utf-8").splitlines()) == 15000
    assert peaks[2] < 1.5 * peaks[1]


def test_an_error_late_in_the_stream_leaves_the_old_output(margrave, train, monkeypatch):
    train(CONLL)
    monkeypatch.setattr(text, "PASSAGE", 10)
    Path("out").write_text("old")
    assert "line 201: 1 column," in margrave("predict m.mgv - -o out", 1, stdin="a N\n\n" * 100 + "b\n").stderr
    assert Path("out").read_text() == "old"


def test_constraints_reach_training_and_prediction(margrave, train):
    content = "a B _\nb I I|O\n\nb O O\na B _\n"
    limited = [Constrained(["a", "b"], {1: ["I", "O"]}), Constrained(["b", "a"], {0: "O"})]
    params = {"template": "default", "scheme": "bio", "forbidden": [("B", "B")], "min_count": 2}
    svm = train(content, "--allowed-labels --scheme BIO --forbidden B B --min-count 2")
    assert_same(svm, in_python(limited, [["B", "I"], ["O", "B"]], **params))
    assert margrave("predict m.mgv - --allowed-labels", stdin="b _\na I\n").stdout == "b _ B\na I I\n"
    refused = margrave("predict m.mgv - --allowed-labels --forbidden B I", 1, stdin="\nb _\na I\n").stderr
    assert "standard input, line 2: no labelling" in refused


def test_a_scheme_can_be_set_for_prediction_alone(margrave, train):
    train("a I-x\nb O\n\nc B-x\n")
    assert margrave("predict m.mgv - --labels-only", stdin="a\nb\n").stdout == "I-x\nO\n\n"
    assert "I-x" not in margrave("predict m.mgv - --labels-only --scheme bio", stdin="a\nb\n").stdout


def test_labels_that_are_numbers_are_matched_as_they_are_written(margrave, train):
    assert train(SVMLIGHT, "--forbidden 2 2").problem_.forbidden == [(2, 2)]
    in_python([["a", "b"]], [[0, -1]], template="default").save("m.mgv")
    assert json.loads(margrave("evaluate m.mgv - --json", stdin="a 0\nb -1\n").stdout)["accuracy"] == 1


def test_evaluate_scores_spans_by_type(margrave, train):
    train(CONLL)
    changed = CONLL.replace("York N I-色", "York N B-new")
    results = json.loads(margrave("evaluate m.mgv - --json", stdin=changed).stdout)
    assert [results[name] for name in ("accuracy", "precision", "recall", "f1")] == pytest.approx(
        [6 / 7, 1 / 2, 1 / 3, 2 / 5]
    )
    assert {name: row["f1"] for name, row in results["types"].items()} == {"größe": 1, "new": 0, "色": 0}
    assert "  100.00%  100.00%  100.00%        1  größe\n" in margrave("evaluate m.mgv -", stdin=changed).stdout


def test_a_warm_start_keeps_the_template_and_tune_reads_its_validation_file_alike(margrave, train):
    Path("template").write_text("U:%x[0,0]\nB\n")
    train(CONLL, "--template template")
    assert train("Lima N B-new\nOslo N O\n", "--warm-start m.mgv").problem_.features_[-2:] == ["U:York", "U:Lima"]
    tuned = margrave("tune chain in -C 10 --template template --validation - --json", stdin="Lima V B-new\n")
    assert json.loads(tuned.stdout)["scores"] == [1]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (CONLL + "short O\n", "", "in, line 10: 2 columns, but earlier lines have 3"),
        ("My own training data\n" + CONLL, "", "in, line 1: 4 columns, but later lines have 3; if this is a title"),
        ("word pos entity\n" + CONLL, "", "in, line 1: the label 'entity' occurs nowhere else"),
        ("Word Tag\nthe DET\ncat NOUN\n", "", "in, line 1: the label 'Tag' occurs nowhere else"),
        (CONLL.replace(" ", ","), "", "in, line 1: 1 column; expected the token and a label, separated by spaces"),
        ("\n \n", "", "in has no examples"),
        ("-DOCSTART- O\n", "", "in has no examples"),
        ("a O\nb O\n", "", "one class only"),
        ("a O\nb I-fruit\n", "--scheme bio", "in, line 2: 'I-fruit' cannot follow 'O'"),
        ("a O B\nb B _\n", "--allowed-labels", "in, line 1: the label 'O' is not among those allowed"),
        (CONLL, "--template template", "template, line 2: it names column 2, which holds the label"),
        ("a B\nb O\n", "--template template", "template, line 2: it names column 2, but the columns are 0 to 1"),
        (CONLL, "--template missing", "missing cannot be read"),
        (CONLL, "--label-column 3", "the columns are 0, 1, 2"),
        (CONLL, "--index-base 0", "--index-base does not apply to conll files"),
        (CONLLU, "--template template", "template, line 1: it names column 0, which is the ID"),
        (CONLLU, "--label-column form", "FORM is read as input"),
        (CONLLU.replace("NUM", "_"), "", "in, line 10: the token has no label"),
        (CONLLU.replace("\n\n", "\n"), "", "in, line 8: the ID is '1'; expected 4"),
        (CONLLU.replace("\tNUM", ""), "", "in, line 10: CoNLL-U has 10 columns separated by tabs, but this line has 9"),
        (CRFSUITE + "B\turl=http://x\ty=1\n", "", "in, line 5: in 'url=http://x', what follows the colon is not"),
        (CRFSUITE + "B\tx:nan\ty=1\n", "", "in, line 5: in 'x:nan'"),
        ("@weight:2\n" + CRFSUITE, "", "in, line 1: @weight is not supported"),
        (CRFSUITE.replace("\t", " "), "--format crfsuite", "separated by tabs"),
        (CRFSUITE, "--template template", "--template does not apply to crfsuite files"),
        (SVMLIGHT, "--template template", "--template does not apply to svmlight files"),
    ],
)
def test_a_bad_file_or_option_is_an_error_with_its_place(train, content, options, message):
    Path("template").write_text("U0:%x[0,0]\nU1:%x[0,2]\n")
    assert message in train(content, options, status=1)
    assert not Path("m.mgv").exists()


@pytest.mark.parametrize(
    ("line", "stdin", "message"),
    [
        ("predict m.mgv -", "Oslo\n", "line 1: 1 column; expected the model's 2 and perhaps a label"),
        ("evaluate m.mgv -", "Oslo N\n", "line 1: 2 columns; expected the model's 2 and a label"),
        ("predict m.mgv - --format crfsuite", CRFSUITE, "come from conll or conllu files"),
        ("predict m.mgv -", "", "standard input has no examples"),
        ("train multiclass flat.svm -o f.mgv --scheme bio", "", "--scheme does not apply to the task multiclass"),
        ("train multiclass in -o f.mgv --format conll", "", "this task reads svmlight files"),
    ],
)
def test_input_that_does_not_fit_the_model_or_the_task_is_refused(margrave, train, line, stdin, message):
    train(CONLL)
    assert message in margrave(line, 1, stdin=stdin).stderr


LONGER = CONLL + "\n" + CONLL


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ("".join(f"# sentence {n}\na N A\nb V B\n\n" for n in range(3)), "each sequence starts with #"),
        ("1 a A\n2 b B\n3 c A\n4 a B\n\n" * 2, "column 0 numbers the tokens"),
        (LONGER.replace("V O", "V 0"), "'0' is not one"),
    ],
)
@pytest.mark.filterwarnings("default")
def test_a_training_file_that_is_probably_misread_gets_a_warning(margrave, content, warning):
    Path("in").write_text(content, "utf-8")
    assert warning in margrave("train chain in -o m.mgv").stderr
    Path("in").write_text(LONGER, "utf-8")
    assert "Warning" not in margrave("train chain in -o m.mgv").stderr


@pytest.mark.parametrize(
    ("trained_on", "command", "given", "warning"),
    [
        (CONLL, "predict", "Oslo B-größe\nsleeps O\n" * 4, "is a column missing?"),
        (CONLL, "predict", "O Oslo N\n", "none that the model knows"),
        (CONLL, "evaluate", "Oslo N noun\n", "none that the model knows"),
        (CRFSUITE, "predict", "Oslo\nsleeps\n", "no feature that the model knows"),
    ],
)
@pytest.mark.filterwarnings("default")
def test_a_file_that_does_not_suit_the_model_gets_a_warning(margrave, train, trained_on, command, given, warning):
    train(trained_on)
    assert warning in margrave(f"{command} m.mgv -", stdin=given).stderr
    assert not margrave(f"{command} m.mgv in").stderr


@pytest.mark.filterwarnings("default")
def test_tune_warns_of_validation_labels_that_training_lacks(margrave, train):
    train(CONLL)
    assert "none that the model knows" in margrave("tune chain in -C 1 --validation -", stdin="Oslo N noun\n").stderr


def test_headings_are_refused_in_files_that_were_joined(train):
    assert "row of headings" in train(("word pos label\n" + CONLL + "\n") * 2, status=1)


def test_a_label_that_the_encoding_cannot_hold_is_an_error(margrave, train):
    train(CONLL)
    assert "latin-1 cannot hold" in margrave("predict m.mgv - --encoding latin-1 -o out", 1, "New N\nYork N\n").stderr
    assert not Path("out").exists()
