"""A problem of the user's own that gives `constraints`, and `nearest_feasible` with any decoder."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import LinearConstraint

from margrave import InputError, Parts, PartsProblem, StructuredSVM
from margrave.decoders import binary_program

import parts_cases
from internals import fitted_to, oracle_of
from program_cases import Grouping, grouping_data, grouping_features, grouping_loss, groupings, pairs
from reference import Enumerated


def fit(problem, X, Y, **params):
    return StructuredSVM(problem, random_state=0, **params).fit(X, Y)


class OnlyWhenWhole(Grouping):
    def violated_constraints(self, x, values):
        return super().violated_constraints(x, values) if np.isin(values["pair"], (0, 1)).all() else None


@pytest.mark.parametrize("rescaling", ["margin", "slack"])
@pytest.mark.parametrize("problem", [Grouping(), OnlyWhenWhole()], ids=repr)
def test_lazy_rows_give_the_maximum_of_enumeration_even_if_they_are_dropped(problem, rescaling, monkeypatch):
    monkeypatch.setattr(binary_program, "_LEAST_TO_PURGE", 0)
    random = np.random.default_rng(0)
    X = random.normal(size=(3, 5)).tolist()
    Y = [groupings(x)[random.integers(52)] for x in X]
    table = Enumerated.of(grouping_features, grouping_loss, groupings, X, Y)
    oracle = oracle_of(fitted_to(problem, X, Y), X, Y, rescaling)
    for w in random.normal(size=(8, 3)) * np.resize([0.1, 1], (8, 1)):
        cuts = oracle.cuts(np.arange(3), w)
        assert_allclose([cuts.values, cuts.bounds], [table.bounds(w, rescaling)] * 2, atol=1e-9)


class Star(Grouping):
    """The first point attracts the others, which repel each other. The relaxation puts it half with each."""

    def parts(self, x):
        return {"pair": Parts([[-5.0 if a else 1.0] for a, _ in pairs(x)])}


def test_a_lazy_search_has_an_output_even_if_there_is_no_time_to_branch(monkeypatch):
    svm, stopped = fit(Star(), ["abcd"], [set()]), binary_program.Solution(None, np.inf, False)
    svm.coef_[:] = 1
    monkeypatch.setattr(binary_program.BinaryProgram, "_branch", lambda *_: stopped)
    with pytest.warns(UserWarning, match="whose score may be 0.5 below the best"):
        assert svm.predict(["abcd"])[0] in ({(0, 1)}, {(0, 2)}, {(0, 3)})


def test_a_truth_that_breaks_a_lazy_row_is_refused():
    with pytest.raises(InputError, match="example 0: the true output breaks what violated_constraints gives for it"):
        fit(Grouping(), [[0, 1, 2]], [{(0, 1), (1, 2)}])


class Strict(Grouping):
    def violated_constraints(self, x, values):
        return LinearConstraint(np.ones(len(pairs(x))), ub=0) if values["pair"].sum() > 1 else None


def test_a_lazy_row_that_cuts_off_the_truth_is_refused():
    with pytest.raises(
        InputError, match="example 0: violated_constraints gave rows that the true output breaks at row"
    ):
        fit(Strict(), [[0, 1, 2]], [{(0, 1)}])


class LazyKnapsack(PartsProblem):
    def parts(self, x):
        return {"item": Parts(x[0])}

    def to_parts(self, x, y):
        return {"item": y}

    def from_parts(self, x, parts):
        return parts["item"].tolist()

    def constraints(self, x):
        return None

    def violated_constraints(self, x, values):
        return LinearConstraint(x[1], ub=6)


@pytest.mark.parametrize(("weight", "count"), [(-1e9, 2), (-1e6, 2000), (1e9, 2), (1e6, 2000)])
def test_huge_scores_that_forbid_or_force_some_parts_do_not_hide_the_others(weight, count):
    x = [[4, 0], [2, 0], [3, 0], [4, 0], *[[0, 1]] * count], [2, 5, 2, 4, *[0] * count]
    forced = list(range(4, 4 + count * (weight > 0)))
    svm = fit(LazyKnapsack(), [x], [[2, 3, *forced]], prior=[1, weight], fixed=[False, True], tol=1e-4)
    plain = fit(LazyKnapsack(), [(x[0][:4], x[1][:4])], [[2, 3]], prior=[1, 0], tol=1e-4)
    assert svm.report_.primal == pytest.approx(plain.report_.primal, rel=1e-3)
    assert svm.predict([x]) == [[0, 3, *forced]]


class Unconstrained(Grouping):
    def from_parts(self, x, parts):
        given = super().from_parts(x, parts)
        return min((y for y in groupings(x) if y >= given), key=len)

    def violated_constraints(self, x, values):
        return None


def test_constraints_that_let_a_non_output_through_are_caught_in_training():
    with pytest.raises(InputError, match=r"^example 0: the integer program gave parts that are no output"):
        fit(Unconstrained(), *grouping_data())


class Shop(PartsProblem):
    """Buys at most as many items as it takes bags. The bags have no features, and are declared first or last."""

    def __init__(self, bags_first=False):
        self.bags_first = bags_first

    def parts(self, x):
        kinds = [("item", Parts(x)), ("bag", Parts(labels=2))]
        return dict(kinds[::-1] if self.bags_first else kinds)

    def to_parts(self, x, y):
        return {"item": y[0], "bag": y[1]}

    def from_parts(self, x, parts):
        return parts["item"].tolist(), parts["bag"].tolist()

    def constraints(self, x):
        return LinearConstraint([-1, -1] + [1] * len(x) if self.bags_first else [1] * len(x) + [-1, -1], ub=0)


def test_the_columns_follow_the_declaration_even_if_its_order_has_changed_since_training():
    svm = fit(Shop(), [[[1], [2], [3]]], [([2], [0])])
    svm.coef_[:] = 1, -2.5, -4
    expected = [([2], [0])]
    assert svm.predict([[[1], [2], [3]]]) == expected
    svm.problem_.bags_first = True
    assert svm.predict([[[1], [2], [3]]]) == expected


def test_a_part_that_is_named_twice_is_refused():
    class Free(Shop):
        def parts(self, x):
            return {"item": Parts(x), "bag": Parts(labels=2, cost=0)}

    with pytest.raises(InputError, match=r"example 0: to_parts gives bag\[1\] twice, but every part is 0 or 1"):
        fit(Free(), [[[1]]], [([0], [1, 1])])


@pytest.mark.parametrize("extra", [{"solve_time_limit": 1}, {"violated_constraints": lambda self, x, values: None}])
def test_what_only_constraints_would_heed_is_refused_with_another_decoder(extra):
    with pytest.raises(InputError, match="only go with constraints"):
        fit(type("Timed", (parts_cases.Choosing,), extra)(), *parts_cases.choosing_data())


@pytest.mark.parametrize(
    ("problem", "data", "infeasible", "nearest"),
    [
        (parts_cases.Choosing, parts_cases.choosing_data, {0, 1, 3}, {1, 3}),
        (parts_cases.Bracketing, parts_cases.bracketing_data, {(0, 1), (1, 2), (2, 3)}, {(0, 1), (2, 3)}),
    ],
)
def test_nearest_feasible_serves_a_decoder_and_a_hypergraph(problem, data, infeasible, nearest):
    (X, (_, *others)), lenient = data(), type("Lenient", (problem,), {"nearest_feasible": True})
    with pytest.raises(InputError, match=r"example 0: .* cannot produce the true output.* set nearest_feasible"):
        fit(problem(), X, [infeasible, *others])
    assert_array_equal(fit(lenient(), X, [infeasible, *others]).coef_, fit(problem(), X, [nearest, *others]).coef_)
