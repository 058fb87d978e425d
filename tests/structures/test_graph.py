"""`Graph`: the choice of inference, what the report says of each, images, and bad input."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

from margrave import InputError, StructuredSVM, grid_graph, load
from margrave.oracles import branch_and_bound
from margrave.oracles import fields as field_search
from margrave.structures import Chain, Graph

from catalogue import CYCLES, FORESTS, graph
from reference import assert_brackets

TRIANGLE = [(0, 1), (1, 2), (2, 0)]
NODES = np.eye(3)


def fit(X, Y, C=1.0, **params):
    return StructuredSVM(Graph(**params), C=C, random_state=0).fit(X, Y)


@pytest.mark.parametrize(
    ("x", "y", "method"),
    [
        ((NODES, [(0, 1), (1, 0), (2, 1)]), "abc", "max-product"),
        ((np.eye(4), TRIANGLE), "aaab", "graph-cut"),
        ((np.eye(4), TRIANGLE, [[1], [-1], [1]]), "aaab", "heuristic"),
        ((NODES, TRIANGLE), "aba", "heuristic"),
        ((NODES, TRIANGLE), "abc", "heuristic"),
    ],
)
def test_the_default_is_exact_where_it_can_be_and_certified_only_then(x, y, method):
    svm = fit([x], [list(y)])
    assert (svm.problem_.inference_, svm.report_.stop_reason) == (method, "converged")
    assert svm.report_.certified == (method != "heuristic")
    assert ("heuristic" in svm.report_.message) == (method == "heuristic")
    assert ("attractive" in svm.report_.message) == (method == "graph-cut")


def test_a_path_has_the_optimum_of_a_chain():
    random = np.random.default_rng(0)
    Y = [np.sort(random.integers(3, size=length)).tolist() for length in random.integers(1, 40, size=12)]
    X = [np.eye(3)[y] + random.normal(size=(len(y), 3)) for y in Y]
    paths = [(x, [(at, at + 1) for at in range(len(x) - 1)]) for x in X]
    for rescaling in ("margin", "slack"):
        settings = {"C": 0.02, "tol": 1e-4, "rescaling": rescaling, "random_state": 0}
        one = StructuredSVM(Graph(directed=True, intercept=False), **settings).fit(paths, Y)
        other = StructuredSVM(Chain(intercept=False), **settings).fit(X, Y)
        assert one.report_.primal == pytest.approx(other.report_.primal, rel=2e-4)
        other.coef_ = one.coef_
        assert_allclose(one.losses_and_bounds(paths, Y), other.losses_and_bounds(X, Y), atol=1e-9)


@pytest.mark.parametrize("rescaling", ["margin", "slack"])
def test_the_relaxation_gives_a_true_gap_and_names_itself(rescaling):
    case = graph(CYCLES, 3, directed=False, inference="lp")
    svm = case.fit(rescaling=rescaling, C=0.1, tol=0.05)
    assert svm.report_.certified
    assert "LP relaxation" in svm.report_.message
    assert_brackets(svm.report_, case.enumerated.solve(0.1, rescaling)[0])
    for svm.coef_ in np.random.default_rng(0).normal(size=(10, case.enumerated.size)):
        assert np.all(svm.losses_and_bounds(case.X, case.Y)[1] >= case.enumerated.bounds(svm.coef_, rescaling) - 1e-9)


def test_a_loose_relaxation_stalls_where_the_integer_program_is_certified():
    """The path needs edges that repel, and with those the relaxation of the triangle is not tight."""
    path = (np.eye(5, 1), [(at, at + 1) for at in range(4)])
    X, Y = [path, path, (np.zeros((3, 1)), TRIANGLE)], [[0, 1, 0, 1, 0]] * 2 + [[0, 1, 0]]
    exact = fit(X, Y, C=30, inference="ilp", intercept=False).report_
    with pytest.warns(ConvergenceWarning, match="no violated cut.*LP relaxation"):
        relaxed = fit(X, Y, C=30, inference="lp", intercept=False).report_
    assert (exact.certified, relaxed.certified) == (True, False)
    assert relaxed.dual <= exact.primal < 0.9 * relaxed.primal


@pytest.mark.parametrize("rescaling", ["margin", "slack"])
def test_the_heuristic_keeps_a_true_dual(rescaling):
    case = graph(CYCLES, 3, inference="heuristic")
    svm = case.fit(rescaling=rescaling, C=0.5)
    optimum = case.enumerated.solve(0.5, rescaling)[0]
    assert not svm.report_.certified
    assert svm.report_.dual <= optimum <= case.enumerated.primal(svm.coef_, 0.5, rescaling) <= 1.1 * optimum


def test_with_no_room_to_branch_the_bound_stays_true_and_a_plain_method_refuses(monkeypatch):
    case = graph(CYCLES, 2, inference="graph-cut")
    svm, loose = case.fit(rescaling="slack"), 0
    monkeypatch.setattr(branch_and_bound, "WORK", 0)
    for w in 0.3 * np.random.default_rng(0).normal(size=(60, case.enumerated.size)):
        svm.coef_ = w = np.where(w * case.signs < 0, -w, w)
        excess = svm.losses_and_bounds(case.X, case.Y)[1] - case.enumerated.bounds(w, "slack")
        assert excess.min() > -1e-9
        for example in np.flatnonzero(excess > 1e-6):
            loose += 1
            with pytest.raises(InputError, match="too long for an exact search"):
                svm.problem_.slack_argmax(case.X[example], case.Y[example], w)
    assert loose


def test_graphs_with_their_own_methods_and_in_small_groups_give_the_same_fit(monkeypatch):
    X, Y = ([*getattr(graph(FORESTS, 2), part), *getattr(graph(CYCLES, 2), part)] for part in "XY")
    expected = StructuredSVM(Graph(inference="graph-cut"), tol=1e-6).fit(X, Y)
    monkeypatch.setattr(field_search, "SCORES_AT_ONCE", 20)
    mixed = StructuredSVM(Graph(), tol=1e-6).fit(X, Y)
    assert mixed.report_.primal == pytest.approx(expected.report_.primal, rel=2e-6)
    assert mixed.predict(X) == [mixed.predict([x])[0] for x in X] == expected.predict(X)


def test_edges_may_be_of_any_type():
    forms = [list, set, *(lambda edges, kind=kind: np.array(edges, kind) for kind in (np.uint8, np.int64, float))]
    weights = [fit([(np.eye(4), form(sorted(TRIANGLE)))], [list("aaab")]).coef_ for form in forms]
    assert_array_equal(weights, [weights[0]] * len(forms))


@pytest.mark.parametrize(
    ("x", "y", "params", "message"),
    [
        ((NODES, [(1, 7)]), "aab", {}, r"example 1: the edge \(1, 7\) is out of range: the graph has 3 nodes"),
        ((NODES, [(-1, 0)]), "aab", {}, r"edge \(-1, 0\) is out of range"),
        ((NODES, [(0.5, 1)]), "aab", {}, r"edge \(0.5, 1.0\)"),
        ((NODES, [(2, 2)]), "aab", {}, r"edge \(2, 2\) joins a node to itself"),
        ((NODES, np.transpose(TRIANGLE)), "aab", {}, r"the edges have shape \(2, 3\)"),
        ((NODES, TRIANGLE, [[1]]), "aab", {}, "3 edges, but 1 rows"),
        (
            (NODES, TRIANGLE, NODES),
            "aab",
            {},
            "each edge of example 1 has 3 features, but each edge of example 0 has 0",
        ),
        ((NODES * np.nan, TRIANGLE), "aab", {}, "example 1: node 0: feature 0 is nan"),
        ((NODES, TRIANGLE), "ab", {}, "3 nodes but 2 labels"),
        ((NODES, TRIANGLE), "aab", {"inference": "max-product"}, "example 1 has a cycle, but the inference 'max-p"),
        ((NODES, TRIANGLE), "abc", {"inference": "graph-cut"}, "'graph-cut' needs two labels, but there are 3"),
        ((NODES, TRIANGLE), "abc", {"labels": ["a", "b"]}, "example 1: node 2: the label 'c' is not among"),
        ((NODES, TRIANGLE), "abc", {"inference": "qpbo"}, "inference must be one of"),
        (NODES, ["aab"] * 3, {}, "example 1: .*shape"),
    ],
)
def test_bad_input_is_named(x, y, params, message):
    with pytest.raises(InputError, match=message):
        fit([(NODES, [(0, 1)]), x], [list("aab"), list(y)], **params)


def test_graph_cuts_refuse_what_would_make_them_wrong():
    with pytest.raises(InputError, match="example 0, edge 1: feature 0 is negative"):
        fit([(NODES, TRIANGLE, [[1], [-1], [1]])], [list("aab")], inference="graph-cut")
    svm = fit([(NODES, TRIANGLE)], [list("aab")], inference="graph-cut")
    svm.coef_ = -svm.problem_.weight_signs()
    with pytest.raises(InputError, match="needs edges that attract"):
        svm.predict([(NODES, TRIANGLE)])


def test_a_model_of_forests_warns_of_a_cycle():
    svm = fit([(NODES, [(0, 1)])], [list("abc")], C=10)
    with pytest.warns(UserWarning, match="example 0 has a cycle"):
        assert svm.predict([(NODES, TRIANGLE)]) == [list("abc")]


def test_a_graph_past_the_limit_is_refused():
    with pytest.raises(InputError, match=r"example 0: .* limit for one graph is 134,217,728"):
        fit([grid_graph(np.zeros((40, 40)), edge_features=None)], [np.arange(1600) % 300])


def test_a_grid_joins_each_cell_to_its_neighbours():
    cells = np.arange(12.0).reshape(3, 4)
    nodes, edges, features = grid_graph(cells, diagonals=True)
    steps = np.subtract(np.divmod(edges[:, 1], 4), np.divmod(edges[:, 0], 4)).T
    assert_array_equal(steps, features @ [(0, 1), (1, 0), (1, 1), (1, -1)])
    assert len(set(map(tuple, edges))) == len(edges) == 9 + 8 + 6 + 6
    assert_array_equal(nodes.ravel(), cells.ravel())
    _, edges, features = grid_graph([[0, 0, 2]], edge_features="contrast")
    assert_allclose(features, [[1, 1], [1, np.exp(-1)]])


@pytest.mark.parametrize("noise", [2, 120], ids=["drawing", "photograph"])
def test_images_give_masks_and_survive_saving(noise, tmp_path):
    random = np.random.default_rng(0)
    masks = [np.add.outer(np.arange(6 + cut % 3), np.arange(9)) > cut for cut in range(2, 12)]
    X = [(100 * mask + random.integers(noise, size=mask.shape)).astype(np.uint8) for mask in masks]
    Y = [np.where(mask, "thing", "ground") for mask in masks]
    fit(X[::2], Y[::2], C=0.1).save(tmp_path / "model")
    svm = load(tmp_path / "model")
    found = svm.predict(X[1::2])
    right = np.concatenate([(mask == y).ravel() for mask, y in zip(found, Y[1::2], strict=True)])
    assert svm.score(X[1::2], Y[1::2]) == pytest.approx(right.mean())
    assert right.mean() > 0.9
    with pytest.warns(UserWarning, match="same scale"):
        svm.predict([X[0] / 255 + 1e-3])
    with pytest.raises(InputError, match="3 channels, but the model's have 1"):
        svm.predict([np.zeros((2, 2, 3))])


def test_a_warm_start_takes_in_new_colours():
    image, mask = np.eye(4, dtype=int), np.eye(4, dtype=int)
    svm = StructuredSVM(Graph(), C=10, warm_start=True).fit([image], [mask])
    assert svm.fit([image + 2], [mask]).score([image + 2], [mask]) == 1


def test_frames_with_their_columns_in_another_order_are_refused():
    nodes = pd.DataFrame(NODES, columns=list("pqr"))
    svm, moved = fit([(nodes, TRIANGLE)], [list("aab")]), (nodes[list("qpr")], TRIANGLE)
    for X in ([moved], [(nodes, TRIANGLE), moved]):
        with pytest.raises(InputError, match=r"column 0 of .* is 'q'"):
            svm.predict(X)


def test_an_exact_search_may_certify_what_a_heuristic_began():
    case = graph(CYCLES, 3, inference="heuristic")
    svm = case.fit(warm_start=True).set_params(problem=Graph(inference="ilp")).fit(case.X, case.Y)
    assert svm.report_.certified
    assert_brackets(svm.report_, case.enumerated.solve(1, "margin")[0])


def test_a_score_that_rounds_the_loss_away_gets_no_certificate():
    with pytest.warns(ConvergenceWarning, match=r"a feature of 1e\+17"):
        svm = fit([([[1], [1e17]], []), ([[1], [-1]], [])], [[0, 1], [1, 0]], intercept=False)
    assert not svm.report_.certified


def test_the_loss_of_nested_lists_counts_cells():
    assert Graph().loss([[0, 1], [1, 1]], [[1, 0], [1, 1]]) == 2
