"""Tables in Python, and their features beside those of scikit-learn."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from margrave import InputError, StructuredSVM, load, tune
from margrave.features.statistics import combined
from margrave.features.tables.frame import as_frame
from margrave.features.tables.numbers import parse_numbers
from margrave.features.tables.table_encoder import TableEncoder
from margrave.structures import Binary, Multiclass, Multilabel, Ranking, Taxonomy

NOTES = ["the red fox runs far", "a slow red hen sits", "the hen runs and runs", "one fox sits in a den"]
TABLE = pd.DataFrame(
    {
        "size": [1500.0, 20, 35, 1700, np.nan, 10],
        "colour": ["red", "blue", None, "red", "blue", "blue"],
        "note": [*NOTES, *NOTES[1:3]],
    }
)
CLASSES = ["fox", "hen", "hen", "fox", "hen", "hen"]


def fit(problem, X=TABLE, Y=CLASSES, **more):
    return StructuredSVM(problem, C=10, random_state=0).fit(X, Y, **more)


def features(*shards, types=None):
    statistics = None
    for shard in shards:
        statistics = combined(statistics, TableEncoder.statistics(as_frame(shard, types), None))
    encoder, whole = TableEncoder.fitted(statistics, None), pd.concat(shards)
    rows, columns, values = encoder.entries(as_frame(whole, None))
    matrix = np.zeros((len(whole), len(encoder.names)))
    np.add.at(matrix, (rows, columns), values)
    return pd.DataFrame(matrix, columns=encoder.names)


def test_numbers_categories_and_texts_are_encoded_as_scikit_learn_does_it():
    found = features(TABLE)
    assert_allclose(found["size"], np.nan_to_num(StandardScaler().fit_transform(TABLE[["size"]]).ravel()) / 2)
    assert_array_equal(found["size is missing"], TABLE["size"].isna() / 2)
    one_hot = OneHotEncoder(sparse_output=False).fit_transform(TABLE[["colour"]].fillna(""))
    assert_array_equal(found.filter(regex="^colour"), one_hot / 2)
    for kind, settings in {
        "word": {"ngram_range": (1, 2), "token_pattern": r"\w+"},
        "characters": {"ngram_range": (2, 5), "analyzer": "char_wb"},
    }.items():
        own = found.filter(like=f"note has the {kind} ")
        ngrams = [name.removeprefix(f"note has the {kind} ").replace("_", " ") for name in own.columns]
        expected = TfidfVectorizer(sublinear_tf=True, vocabulary=ngrams, **settings).fit_transform(TABLE["note"])
        assert_allclose(own, 0.7 * expected.toarray())
    assert {"note has the word den", "note has the word hen runs"} <= set(found)
    assert "note has the word a den" not in found


def test_the_features_do_not_depend_on_the_shards():
    whole, shared = (
        features(*shards, types={"note": "text"}) for shards in ([TABLE], [TABLE[:4], TABLE[4:5], TABLE[5:]])
    )
    pd.testing.assert_frame_equal(shared, whole)


def test_applying_the_encoders_needs_only_numpy():
    code = "import sys, margrave.features.tables.table_encoder; print({'scipy', 'numba', 'sklearn'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("problem", "Y"),
    [
        (Binary(), CLASSES),
        (Multiclass(kernel="rbf"), CLASSES),
        (Taxonomy([("animal", "fox"), ("animal", "hen")]), CLASSES),
        (Multilabel(), [{label, "animal"} for label in CLASSES]),
    ],
)
def test_a_saved_model_finds_its_columns_by_name_in_any_kind_of_table(problem, Y, tmp_path):
    svm = fit(problem, Y=Y)
    assert svm.problem_.column_types_ == {"size": "number", "colour": "category", "note": "text"}
    svm.save(tmp_path / "m")
    other = TABLE.assign(extra=1).iloc[:, ::-1].rename(columns={"size": " Size"}).replace("red", "RED")
    for X in (other, other.astype("string"), other.to_dict("list"), other.to_dict("records")):
        assert_allclose(load(tmp_path / "m").decision_function(X), svm.decision_function(TABLE))
    assert list(svm.predict(TABLE)) == Y
    with pytest.raises(InputError, match="no column 'colour'"):
        svm.predict(TABLE.drop(columns="colour"))
    with pytest.raises(InputError, match="needs the columns"):
        svm.predict(np.zeros((1, 3)))


def test_a_ranking_takes_a_flat_table_or_one_for_each_query():
    grades, queries = [2, 0, 1, 1, 0, 0], [1, 1, 1, 2, 2, 2]
    flat, each = fit(Ranking(), Y=grades, qid=queries), fit(Ranking(), [TABLE[:3], TABLE[3:]], [grades[:3], grades[3:]])
    assert_array_equal(flat.coef_, each.coef_)
    assert flat.score(TABLE, grades, qid=queries) == 1
    assert_allclose(flat.predict(TABLE), np.ravel(each.predict([TABLE[:3], TABLE[3:]])))


def test_a_frame_of_numbers_is_a_matrix_unless_it_is_asked_to_be_encoded():
    frame = TABLE[["size"]].fillna(0) / 1000
    assert_array_equal(fit(Binary(), frame).coef_, fit(Binary(), frame.to_numpy()).coef_)
    scaled = [fit(Binary(column_types="auto"), frame * factor + 7).coef_ for factor in (1, 1e50)]
    assert_allclose(*scaled, atol=1e-9)
    assert fit(Binary(column_types={"size": "category"}), frame).problem_.column_types_ == {"size": "category"}


def test_a_constant_column_has_no_effect():
    svm = fit(Binary(), TABLE.assign(rate=0.1))
    assert_array_equal(svm.decision_function(TABLE.assign(rate=1e9)), svm.decision_function(TABLE.assign(rate=0.1)))


def test_a_warm_start_keeps_the_scores_and_takes_new_values_and_columns():
    svm = fit(Multiclass())
    later = TABLE.assign(size=TABLE["size"] * 3, colour=TABLE["colour"].replace("blue", "amber"), legs=[4, 2] * 3)
    kept = StructuredSVM(Multiclass(), prior=svm, C=1e-12).fit(later, CLASSES)
    assert_allclose(kept.decision_function(TABLE.assign(legs=4)), svm.decision_function(TABLE), atol=1e-6)
    assert len(kept.coef_) == len(svm.coef_) + 2 * (1 + 3)


def test_a_fold_and_a_warm_start_read_a_column_as_the_whole_table_does():
    frame = pd.DataFrame({"code": ["10", "20", "A", "10", "B", "C"]})
    assert tune(StructuredSVM(Multiclass(), random_state=0), frame, CLASSES, [10], cv=[([0, 1], [3, 4])]).scores >= 0.5
    svm = fit(Multiclass(), frame).set_params(warm_start=True).fit(frame[:2], CLASSES[:2])
    assert svm.problem_.column_types_ == {"code": "category"}


def test_dates_durations_and_long_codes_are_the_same_in_every_form():
    columns = {"day": pd.to_datetime(["2024-01-01", "2024-02-01"]), "wait": pd.to_timedelta([1, 2], "D")}
    frame = pd.DataFrame(columns | {"code": [2**60 + 1, 2**60 + 2]})
    svm = fit(Binary(column_types={"code": "category"}), frame, [0, 1])
    assert len(svm.coef_) == 2 + 3 + 2 + 1
    for X in (frame.to_dict("records"), frame.astype({"day": str, "code": str})):
        assert_array_equal(svm.decision_function(X), svm.decision_function(frame))


def test_a_sparse_matrix_that_is_a_dict_is_no_table():
    assert_array_equal(fit(Binary(), sparse.dok_array(np.eye(6))).coef_, fit(Binary(), np.eye(6)).coef_)


def test_a_frame_that_is_taken_as_a_matrix_says_how_to_encode_it():
    with pytest.warns(UserWarning, match="used as numbers.*column_types='auto'"):
        fit(Binary(), pd.DataFrame({"code": pd.Categorical([1, 2, 3] * 2)}))
    with pytest.raises(InputError, match=r"is nan.*column_types='auto'"):
        fit(Binary(), TABLE[["size"]])


@pytest.mark.parametrize(
    ("name", "cells", "kind", "message"),
    [
        ("userId", range(0, 300, 10), "ignore", "looks like an id, and is left out"),
        ("year", range(1990, 2020), "number", "looks like an id, but is used"),
        ("code", [f"c{number}" for number in range(30)], "category", "looks like an id, but is used"),
        ("day", [f"2020-01-{min(day, 25):02}" for day in range(30)], "category", "has dates"),
        ("town", [f"t{min(town, 25)}" for town in range(30)], "category", "most occur once"),
        ("doors", ["2", "4", "5more"] * 10, "category", "mostly numbers"),
    ],
)
def test_a_doubtful_column_gives_a_warning(name, cells, kind, message):
    with pytest.warns(UserWarning, match=f"'{name}' .*{message}"):
        svm = fit(Binary(), {name: list(cells), "other": ["a", "b"] * 15}, [0, 1] * 15)
    assert svm.problem_.column_types_[name] == kind


@pytest.mark.parametrize(
    ("X", "types", "message"),
    [
        ({"a": [*map(str, range(29)), "2 9"]}, None, "row 29: 'a' is '2 9', in a column that looks like numbers"),
        ({"a": ["$1", "$2.50"] * 15}, None, r"row 0: 'a' is '\$1'"),
        ({"a": [0, np.inf] * 15}, None, "row 1: 'a' is inf"),
        ({"a": ["x"] * 30}, {"a": "number"}, "row 0: 'a' is 'x'"),
        ({"a": ["x"] * 30}, {"b": "text"}, "no column 'b'"),
        ({"a": ["x"] * 30}, {"a": "words"}, "use number, category"),
        ({"a": ["x"] * 30, "b": [1]}, None, "differ in length"),
        (np.zeros((30, 1)), "auto", "X has none"),
    ],
)
def test_a_fault_is_named(X, types, message):
    with pytest.raises(InputError, match=message):
        fit(Binary(column_types=types), X, [0, 1] * 15)


def test_numbers_are_read_as_people_write_them():
    cells = ["1,234.5", "1.234,5", "1 234", "−2", "1e3", "1,5", "N/A", "", "1_0", "12,34,5", "inf"]
    inf, nan = np.inf, np.nan
    assert_array_equal(parse_numbers(cells, "."), [1234.5, inf, 1234, -2, 1000, inf, nan, nan, inf, inf, inf])
    assert_array_equal(parse_numbers(cells, ","), [inf, 1234.5, 1234, -2, 1000, 1.5, nan, nan, inf, inf, inf])
