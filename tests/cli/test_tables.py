"""CSV and TSV files on the command line."""

import csv
import io
import json
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from margrave import StructuredSVM, load
from margrave.cli.tasks import tables
from margrave.structures import Multiclass

pytestmark = pytest.mark.filterwarnings("always")

HEADINGS = ["size", "colour", "note", "kind"]
ROWS = [
    ["1500.5", "red", "the red fox, runs far", "fox"],
    ["20", "blue", 'a "slow" red; hen', "hen"],
    ["", "blue", "the hen runs\nand runs", "hen"],
    ["1700.25", "", "one fox sits in a den", "fox"],
    ["3.5", "grey", "an owl sits up at night", "owl"],
]


def text_of(rows, **dialect):
    csv.writer(text := io.StringIO(), **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


def with_commas(rows):
    return [[row[0].replace(".", ","), *row[1:]] for row in rows]


CLEAN = text_of([HEADINGS, *ROWS])


@pytest.fixture
def train(margrave):
    """Trains on some text as the file `data`, and gives the model or else the error."""

    def run(content=CLEAN, options="--label-column kind", status=0, task="multiclass"):
        Path("data").write_bytes(content.encode())
        run.said = margrave(f"train {task} data -C 10 -o m.mgv {options}", status).stderr
        return run.said if status else load("m.mgv")

    return run


def test_a_file_gives_the_model_of_its_data_frame_and_training_says_how_it_was_read(train, margrave):
    svm, frame = train(), pd.read_csv("data")
    in_python = StructuredSVM(Multiclass(), C=10, random_state=0).fit(frame[HEADINGS[:3]], frame["kind"])
    assert_array_equal(svm.coef_, in_python.coef_)
    for line in (
        "size    numbers, missing in 1 row",
        "colour  categories (3)",
        "note    free text",
        "kind    the label",
    ):
        assert line in train.said
    assert "colour = grey" in margrave("inspect m.mgv").stdout
    in_python.save("python.mgv")
    assert json.loads(margrave("evaluate python.mgv data --label-column kind --json").stdout)["accuracy"] == 1


@pytest.mark.parametrize(
    "content",
    [
        text_of([HEADINGS, *with_commas(ROWS)], delimiter=";"),
        text_of([HEADINGS, *with_commas(ROWS)]),
        text_of([HEADINGS, *ROWS], delimiter="\t", quoting=csv.QUOTE_ALL, lineterminator="\r\n"),
        "sep=|\n" + text_of([HEADINGS, *ROWS], delimiter="|"),
        "Animals, by kind\n\n" + CLEAN,
        text_of([["kind", "", "", ""], [""] * 4, HEADINGS, *ROWS[:2], [""] * 4, HEADINGS, *ROWS[2:]]),
        text_of([[*(f" {cell} " for cell in row), ""] for row in [[*HEADINGS[:3], "KIND"], *ROWS]]),
        CLEAN.replace("1500.5", '"1,500.5"').replace("\n,blue", "\nNA,blue"),
    ],
    ids=["semicolons", "quoted-commas", "tabs", "bars", "title", "padded-title", "spaces", "thousands"],
)
def test_a_table_saved_in_another_way_gives_the_same_model_and_predictions(train, margrave, content):
    clean = train().coef_
    Path("other").write_bytes(content.encode())
    assert margrave("predict m.mgv other --labels-only").stdout.split() == [row[-1] for row in ROWS]
    assert_array_equal(train(content).coef_, clean)


def test_predict_writes_the_table_back_in_which_no_label_is_a_formula(train, margrave, monkeypatch):
    labels = ["=1+1", "@sum", "-5", "+cmd|x", "007"]
    rows = [[*row[:3], label] for row, label in zip(ROWS, labels, strict=True)]
    train(text_of([HEADINGS, *rows]))
    monkeypatch.setattr(tables, "PASSAGE", 50)
    other = [["predicted", *row[::-1]] for row in [HEADINGS, *with_commas(rows)]]
    Path("other").write_text(text_of(other, delimiter=";"))
    margrave("predict m.mgv other -o out")
    written = ["predicted 2", "'=1+1", "'@sum", "-5", "'+cmd|x", "007"]
    assert Path("out").read_text() == text_of([[*a, b] for a, b in zip(other, written, strict=True)], delimiter=";")
    assert (
        json.loads(margrave("evaluate multiclass data --label-column kind --predictions out --json").stdout)["accuracy"]
        == 1
    )


def test_a_table_without_headings_has_numbered_columns(train, margrave):
    svm = train(text_of(ROWS), "--no-header --label-column 3")
    assert svm.problem_.column_types_ == {"0": "number", "1": "category", "2": "text"}
    assert margrave("predict m.mgv data").stdout == text_of([[*row, row[-1]] for row in ROWS])


def test_an_id_is_left_out_and_options_set_the_types(train):
    content = text_of([[number or "", *row] for number, row in enumerate([HEADINGS, *ROWS])])
    svm = train(content, "--label-column kind --category-column size --text-column colour --ignore-column note")
    assert "'Unnamed: 0' looks like an id" in train.said
    assert list(svm.problem_.column_types_.values()) == ["ignore", "category", "text", "ignore"]


def test_a_number_that_could_be_read_in_two_ways_needs_its_mark(train):
    content = "size;kind\n1,500;a\n2;b\n"
    assert "line 2: 'size' is '1,500', which may be a fraction or thousands" in train(content, status=1)
    for mark, kind in ((",", "b"), (".", "a")):
        assert (
            train(content, f"--label-column kind --decimal {mark}").predict({"size": [1500 if mark == "." else 2]})
            == kind
        )


def test_only_columns_of_numbers_show_the_decimal_mark(train, margrave):
    svm = train('x,tags,y\n1.500,"3,4",low\n9.500,"1,2",high\n', "--label-column y --ignore-column tags")
    assert svm.predict({"x": [1.5, 9.5]}).tolist() == ["low", "high"]
    assert margrave("predict m.mgv data --labels-only").stdout == "low\nhigh\n"


def test_labels_and_a_single_column_may_have_decimal_commas(train, margrave):
    assert train("x;y\n1,25;0,5\n9,5;2\n", "--label-column y --costs ordered").problem_.loss(0.5, 2) == 1.5
    margrave("predict m.mgv - -o out", stdin="x\n1,25\n9,5\n")
    assert Path("out").read_text() == "x;predicted\n1,25;0,5\n9,5;2\n"
    assert json.loads(margrave("evaluate m.mgv data --predictions out --json").stdout)["accuracy"] == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x,y\na,1\nb,2\nTotal,3\n", "line 4: the last row says 'Total'"),
        ("x,y\nkg,points\na,1\nb,2\nb,3\n", "the label 'points' is taken as a class"),
        ("x,y\na,Yes\nb,yes\n", "'Yes' and 'yes' are two labels"),
        ("x,y\nInc,1\ninc.,2\n", "'Inc' and 'inc.' are two categories of the column 'x'"),
    ],
)
def test_a_doubtful_row_gives_a_warning(train, content, message):
    train(content, "--label-column y")
    assert message in train.said


def test_predictions_in_another_order_give_a_warning(train, margrave):
    train()
    for rows, warns in ((with_commas(ROWS), False), (ROWS[::-1], True)):
        Path("out").write_text(text_of([[*HEADINGS, "predicted"], *([*row, "fox"] for row in rows)]))
        assert ("same order" in margrave("evaluate m.mgv data --predictions out").stderr) == warns


def test_svmlight_rows_in_a_file_that_is_named_as_a_table_stay_so(margrave):
    Path("rows.csv").write_text("1\n" * 60 + "2 2:1\n")
    margrave("train multiclass rows.csv -o m.mgv")
    assert margrave("predict m.mgv rows.csv").stdout.split()[0] == "1"


def test_weights_of_rows_and_of_classes_are_sample_weights(train):
    content = text_of([[*row, weight] for row, weight in zip([HEADINGS, *ROWS], ["w", 1, 2, 0.5, 0, 3], strict=True)])
    frame = pd.read_csv(io.StringIO(content))
    for options, of_classes in (
        ("balanced", [5 / 6] * 4 + [5 / 3]),
        ("hen=4 --class-weight owl=0.1", [1, 4, 4, 1, 0.1]),
    ):
        svm = StructuredSVM(Multiclass(), C=10, random_state=0)
        svm.fit(frame[HEADINGS[:3]], frame["kind"], frame["w"] * of_classes)
        assert_allclose(
            train(content, f"--label-column kind --weight-column w --class-weight {options}").coef_, svm.coef_
        )
    train(content, "--warm-start m.mgv")
    assert "w       the sample weight" in train.said


def test_costs_come_from_a_file_or_from_the_order_of_grades(train, margrave):
    Path("costs").write_text("true;owl;fox;hen\nfox;2,5;;1\nhen;3;4;0\nowl;0;5;6\n")
    problem = train(options="--label-column kind --costs costs").problem_
    assert [problem.loss("fox", "owl"), problem.loss("owl", "fox"), problem.loss("hen", "fox")] == [2.5, 5, 4]
    assert train(options="--label-column kind --costs ordered:hen,owl,cat,fox").problem_.loss("fox", "hen") == 3
    assert train("x,y\na,3\nb,10\nc,4\n", "--label-column y --costs ordered").problem_.loss(10, 3) == 7
    margrave("tune multiclass flat.svm -C 1 --folds 2 --costs ordered --class-weight balanced -o flat.mgv")
    assert load("flat.mgv").problem_.loss(-1, 1) == 2


@pytest.mark.parametrize(
    ("content", "options", "written"),
    [
        ('x,tags\na,"p, q"\nb,\nc,q\n', "--label-column tags", ["p,q", "", "q"]),
        ("x,tags\na,p|q\nb,\nc,q\n", "--label-column tags", ["p|q", "", "q"]),
        ("x,tags\na,\"['p', 'q']\"\nb,[]\nc,['q']\n", "--label-column tags", ["p,q", "", "q"]),
        ("x,p,q\na,1,TRUE\nb,0,\nc,no,yes\n", "--label-column p --label-column q", ["p|q", "", "q"]),
    ],
)
def test_sets_of_labels_are_in_one_column_or_in_several(train, margrave, content, options, written):
    assert train(content, options, task="multilabel").predict({"x": ["a", "b"]}) == [{"p", "q"}, set()]
    margrave("predict m.mgv data -o out")
    assert pd.read_csv("out", keep_default_na=False)["predicted"].tolist() == written
    assert json.loads(margrave("evaluate m.mgv data --predictions out --json").stdout)["exact_match"] == 1


def test_a_ranking_gathers_the_rows_of_each_query(train, margrave):
    content = "q;x;grade\na;1,5;0\nb;2;0\na;7;2\nb;7;1\na;4;1\n"
    train(content, "--label-column grade --query-column q", task="ranking")
    assert "5 items in 2 queries" in train.said
    margrave("predict m.mgv data -o out")
    assert pd.read_csv("out", sep=";", decimal=",").query("q == 'a'").sort_values("predicted")["grade"].tolist() == [
        0,
        1,
        2,
    ]
    for more in ("", "--predictions out"):
        assert json.loads(margrave(f"evaluate m.mgv data {more} --json").stdout)["pair_accuracy"] == 1


def test_a_taxonomy_takes_a_table(train):
    Path("edges").write_text("bird hen\nbird owl\nanimal bird\nanimal fox\n")
    options = "--label-column kind --taxonomy edges"
    assert train(options=options, task="taxonomy").predict(pd.read_csv("data")).tolist() == [row[-1] for row in ROWS]
    assert "line 7: the class 'bat'" in train(CLEAN.replace(",owl", ",bat"), options, 1, "taxonomy")


def test_several_files_are_read_alike(train, margrave):
    whole = train().coef_
    Path("first").write_text(text_of([HEADINGS, *ROWS[:3]]))
    Path("second").write_text(text_of([row[::-1] for row in [HEADINGS, *with_commas(ROWS[3:])]], delimiter=";"))
    margrave("train multiclass first second --label-column kind --category-column colour -C 10 -o m.mgv")
    assert_allclose(load("m.mgv").coef_, whole, atol=1e-9)
    Path("first").write_text("x,z,y\n1,,a\n2,,b\n")
    Path("second").write_text("x,z,y\nA,5,a\nB,6,b\n")
    margrave("train multiclass first second --label-column y -o m.mgv")
    assert load("m.mgv").problem_.column_types_ == {"x": "category", "z": "number"}


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (CLEAN, "--format csv", "name the label's column with --label-column; data has ['size', "),
        (CLEAN, "", "if the file is a table"),
        (CLEAN, "--label-column class", "data has no column 'class'"),
        (CLEAN, "--label-column kind --text-column kind", "two purposes"),
        (CLEAN, "--label-column kind --label-column note", "one --label-column"),
        (CLEAN, "--label-column kind --weight-column size", "line 4: 'size' must be a number of 0 or more"),
        (CLEAN, "--label-column kind --costs ordered", "give their order"),
        (CLEAN, "--label-column kind --costs ordered:fox,hen", "lacks the label 'owl'"),
        (CLEAN, "--label-column kind --class-weight cat=2", "names 'cat'"),
        (CLEAN + "1,red,a,b,fox\n", "--label-column kind", "line 8: 5 cells, but the table has 4 columns"),
        (CLEAN + '1,red,"a,fox\n2,red,b,hen\n', "--label-column kind", "line 8: a cell opens with a double quote"),
        (CLEAN + "1,red,a,\n", "--label-column kind", "line 8: the label 'kind' is empty"),
        ("a,a,kind\n1,2,x\n", "--label-column kind", "two columns are named 'a'"),
        ("\f", "--label-column kind", "no examples"),
        ("a,kind\n", "--label-column kind", "no examples"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_fault_is_named_with_its_place(train, content, options, message):
    assert message in train(content, options, 1)
