"""The forms in which a decoder may name its parts."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from margrave import InputError, Parts, PartsProblem, StructuredSVM

ROWS, LABELS, BUFFER = np.arange(3), 4, np.zeros(3, np.int64)


def reused(labels):
    BUFFER[:] = labels
    return ROWS, BUFFER


FORMS = {
    "arrays": lambda labels: (ROWS, labels),
    "a buffer that is reused": reused,
    "strided and reversed": lambda labels: (ROWS[::-1], labels[::-1]),
    "small integers": lambda labels: (ROWS.astype(np.uint8), labels.astype(np.int32)),
    "lists": lambda labels: (ROWS.tolist(), labels.tolist()),
    "a list of tuples": lambda labels: list(enumerate(labels)),
    "a set of tuples": lambda labels: set(enumerate(labels.tolist())),
    "a mask": lambda labels: labels[:, None] == np.arange(LABELS),
    "broadcast": lambda labels: (ROWS, labels[:1] if len(set(labels)) == 1 else labels),
}


class EachRow(PartsProblem):
    def __init__(self, form):
        self.form = form

    def parts(self, x):
        return {"row": Parts(x, LABELS)}

    def to_parts(self, x, y):
        return {"row": FORMS[self.form](np.array(y))}

    def from_parts(self, x, parts):
        return parts["row"][1].tolist()

    def decode(self, x, scores):
        return self.to_parts(x, scores["row"].argmax(axis=1))


@pytest.mark.parametrize("rescaling", ["margin", "slack"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_model(form, rescaling):
    random = np.random.default_rng(0)
    Y = random.integers(LABELS, size=(20, 3))
    X = list(np.eye(LABELS)[Y] + random.normal(scale=0.5, size=(20, 3, LABELS)))
    own, plain = (
        StructuredSVM(EachRow(each), rescaling=rescaling, random_state=0).fit(X, Y.tolist()) for each in (form, "lists")
    )
    assert own.report_.certified
    assert_array_equal(own.coef_, plain.coef_)
    assert own.predict(X) == [(x @ own.coef_.reshape(LABELS, LABELS)).argmax(axis=1).tolist() for x in X]


class Neighbours(PartsProblem):
    """An output is one pair of words. Its features are in nested lists, or else in one flat list."""

    def __init__(self, form=list, nested=True):
        self.form, self.nested = form, nested

    def parts(self, x):
        rows = [[self.form([f"{a}>{b}"] * (a != b)) for b in x] for a in x]
        return {"pair": Parts(rows if self.nested else [row for each in rows for row in each])}

    def to_parts(self, x, y):
        return {"pair": [y]}

    def from_parts(self, x, parts):
        return tuple(int(axis[0]) for axis in parts["pair"])

    def decode(self, x, scores):
        return {"pair": [np.unravel_index(scores["pair"].argmax(), scores["pair"].shape)]}


@pytest.mark.parametrize("form", [list, set, lambda names: dict.fromkeys(names, 1)])
def test_nested_lists_of_strings_give_the_parts_their_axes(form):
    svm = StructuredSVM(Neighbours(form), C=10, random_state=0).fit(["abc", "cb"], [(0, 1), (0, 1)])
    assert svm.predict(["bxa", "xbyc"]) == [(2, 0), (3, 1)]


def test_pairs_of_indices_for_a_kind_with_one_axis_are_refused():
    with pytest.raises(InputError, match=r"gives \[\(0, 1\)\] for the kind 'pair', whose parts have only one axis"):
        StructuredSVM(Neighbours(nested=False)).fit(["abc"], [(0, 1)])


def test_nested_lists_of_unequal_lengths_are_refused():
    class Ragged(Neighbours):
        def parts(self, x):
            return {"pair": Parts([[["a"], ["b"]], [["c"]]])}

    with pytest.raises(InputError, match="one length at each level"):
        StructuredSVM(Ragged()).fit(["ab"], [(0, 1)])
