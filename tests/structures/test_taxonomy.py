from itertools import product

import networkx
import numpy as np
import pandas as pd
import pytest

from margrave import InputError, StructuredSVM, load
from margrave.structures import Multiclass, Taxonomy

from internals import carried_over, fitted_to

EDGES = [("all", "bird"), ("all", "cat"), ("bird", "hen"), ("bird", "owl")]
X, Y = np.eye(3), ["cat", "hen", "owl"]


def test_the_loss_in_a_tree_is_half_the_path():
    random = np.random.default_rng(0)
    edges = [(int(random.integers(child)), child) for child in range(1, 20)]
    paths, problem = dict(networkx.shortest_path_length(networkx.Graph(edges))), Taxonomy(edges)
    assert all(problem.loss(a, b) == paths[a][b] / 2 for a, b in product(range(20), repeat=2))


def test_a_taxonomy_of_one_level_is_multiclass():
    problems = Taxonomy([("all", label) for label in Y]), Multiclass()
    ours, flat = (StructuredSVM(problem, tol=1e-8, random_state=0).fit(X, Y).report_ for problem in problems)
    assert ours.primal == pytest.approx(flat.primal)


def test_a_class_with_no_example_scores_by_its_ancestors():
    svm = StructuredSVM(Taxonomy(EDGES, labels=Y), C=10, random_state=0).fit(X[:2], Y[:2])
    cat, hen, owl = (svm.problem_.joint_feature(X[1], label) @ svm.coef_ for label in Y)
    assert cat < owl < hen


def test_a_warm_start_keeps_each_weight_with_its_node():
    svm, problem = StructuredSVM(Taxonomy(EDGES), random_state=0).fit(X, Y), Taxonomy([*EDGES, ("bird", "auk")])
    later = fitted_to(problem, X[:1], ["auk"], svm.problem_)
    w = carried_over(svm, later, 4 * 6)
    for x, y in product(X, Y):
        assert later.joint_feature(x, y) @ w == pytest.approx(svm.problem_.joint_feature(x, y) @ svm.coef_)


def test_a_frame_of_edges_is_read_by_its_names():
    frame = pd.DataFrame(EDGES, columns=["Parent", "Child"])
    assert Taxonomy(frame).loss("hen", "cat") == Taxonomy(frame[["Child", "Parent"]]).loss("hen", "cat") == 1.5


def test_a_loaded_model_can_be_fitted_with_other_edges(tmp_path):
    StructuredSVM(Taxonomy(EDGES)).fit(X, Y).save(tmp_path / "model.mgv")
    svm = load(tmp_path / "model.mgv").set_params(problem__edges=[*EDGES, ("bird", "auk")], warm_start=True)
    assert svm.fit(X, ["cat", "hen", "auk"]).problem_.labels_ == ["auk", *Y]


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        ([*EDGES, ("hen", "all")], r"edges\[4\]: the taxonomy has a cycle"),
        ([*EDGES, ("hen", "hen")], r"edges\[4\]: the taxonomy has a cycle, hen -> hen"),
        (EDGES[:3], "example 2: the class 'owl' is not in the taxonomy"),
        ([*EDGES, "ab"], r"edges\[4\]: found 'ab'; expected a pair"),
        (iter(EDGES), "expected a list"),
        ({"bird": ["hen", "owl"]}, r"expected a list of \(parent, child\) pairs"),
    ],
)
def test_a_bad_taxonomy_is_refused(edges, message):
    with pytest.raises(InputError, match=message):
        StructuredSVM(Taxonomy(edges)).fit(X, Y)
