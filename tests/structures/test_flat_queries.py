"""`Ranking` on a flat X, as LightGBM and XGBoost take it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from margrave import InputError, StructuredSVM, tune
from margrave.structures import Chain, Ranking

SIZES, WEIGHTS = [3, 5, 1, 4], np.array([1.0, 2.0, 1.0, 0.5])
ROWS, GRADES = np.random.default_rng(0).normal(size=(13, 3)), np.arange(13) % 3
QID = np.repeat(["d", "a", "c", "b"], SIZES)
X, Y = (np.split(each, np.cumsum(SIZES)[:-1]) for each in (ROWS, GRADES))
MIXED = np.array([0, 3, 8, 9, 1, 4, 10, 2, 5, 11, 6, 12, 7])


def ranker():
    return StructuredSVM(Ranking(), random_state=0)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, lambda rows: pd.DataFrame(rows, columns=list("xyz"))])
@pytest.mark.parametrize(
    ("rows", "queries", "weights"),
    [
        (slice(None), {"group": SIZES}, WEIGHTS),
        (slice(None), {"qid": QID}, WEIGHTS.repeat(SIZES)),
        (MIXED, {"qid": QID[MIXED]}, WEIGHTS),
    ],
)
def test_a_flat_matrix_gives_what_its_queries_do(form, rows, queries, weights):
    flat, expected = form(ROWS[rows]), ranker().fit(X, Y, WEIGHTS)
    svm = ranker().fit(flat, GRADES[rows], weights, **queries)
    assert_array_equal(svm.coef_, expected.coef_)
    assert_array_equal(svm.predict(flat), np.concatenate(expected.predict(X))[rows])
    assert svm.evaluate(flat, GRADES[rows], **queries) == expected.evaluate(X, Y)
    assert svm.score(flat, GRADES[rows], weights, **queries) == expected.score(X, Y, WEIGHTS)


def test_the_folds_of_tune_hold_whole_queries():
    assert_array_equal(tune(ranker(), ROWS, GRADES, [1], cv=2, qid=QID).scores, tune(ranker(), X, Y, [1], cv=2).scores)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "or its own qid= or group="),
        ({"qid": QID, "group": SIZES}, "not both"),
        ({"qid": SIZES}, "qid has 4; for the size of each query, use group="),
        ({"group": np.arange(1, 14)}, "group adds up to 91"),
        ({"group": [13, 0]}, r"group\[1\] is 0"),
        ({"qid": [np.nan] * 13}, r"qid\[0\]"),
        ({"group": SIZES, "sample_weight": np.arange(13)}, "differs within the query of row 0"),
    ],
)
def test_queries_that_do_not_fit_the_rows_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        ranker().fit(ROWS, GRADES, **arguments)


def test_other_structures_take_no_queries():
    with pytest.raises(InputError, match="are for Ranking, and not for Chain"):
        StructuredSVM(Chain()).fit(ROWS, GRADES, group=SIZES)
