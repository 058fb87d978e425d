from functools import cache
from itertools import product

import networkx
import numpy as np
import pytest

from margrave import InputError, StructuredSVM
from margrave.structures import Dependency
from margrave.structures.dependency.heads import lifted

from internals import carried_over, fitted_to
from parsing_cases import dependency_features, head_lists, is_projective

X = [[(word, word.upper()) for word in "abcd"]]
CROSSING = [[(3, "x"), (0, "root"), (2, "y"), (1, "x")]]


def fit(X=X, Y=CROSSING, **params):
    return StructuredSVM(Dependency(**params), C=10, random_state=0).fit(X, Y)


@pytest.mark.parametrize("seed", range(6))
def test_the_best_crossing_tree_is_that_of_networkx(seed):
    random = np.random.default_rng(seed)
    svm = fit(Y=[[(head, "x") for head, _ in CROSSING[0]]], projective=False, hash_bits=9)
    x, svm.coef_ = (
        [(word, word.upper()) for word in random.choice(list("abcdabcde"), 16)],
        random.normal(size=len(svm.coef_)),
    )

    @cache
    def score(head, word):
        return dependency_features(x, {word: (head, "x")}, svm.problem_) @ svm.coef_

    # So costly an arc from the root is taken only once.
    arcs = [(h, w, score(h, w) - 1e4 * (h == 0)) for h, w in product(range(17), range(1, 17)) if h != w]
    graph = networkx.DiGraph()
    graph.add_weighted_edges_from((head, word, 2e4 + weight) for head, word, weight in arcs)
    best = sum(score(*arc) for arc in networkx.maximum_spanning_arborescence(graph).edges)
    (y,) = svm.predict([x])
    assert sum(score(head, word) for word, (head, _) in enumerate(y, 1)) == pytest.approx(best)


def test_lifting_moves_heads_up_until_no_arcs_cross():
    for heads in head_lists(5, False):
        new = tuple(head for head, _ in lifted([(head, "x") for head in heads]))
        tree = networkx.DiGraph([(head, word) for word, head in enumerate(heads, 1)])
        assert new in head_lists(5, True)
        assert (new == heads) == is_projective(heads)
        assert all(head in networkx.ancestors(tree, word) for word, head in enumerate(new, 1))


def test_a_projective_model_learns_the_lifted_tree_and_is_scored_on_the_true_one():
    assert fit(projective=False).predict(X) == CROSSING
    svm = fit()
    assert svm.predict(X) == [[(2, "x"), (0, "root"), (2, "y"), (2, "x")]]
    assert svm.evaluate(X, CROSSING) == {
        "examples": 1,
        "loss": 2,
        "uas": 0.5,
        "las": 0.5,
        "conll18_las": 0.5,
        "exact_match": 0,
    }


def test_a_wrong_relation_counts_against_las_alone():
    metrics = fit(projective=False).evaluate(X, [[(3, "new"), *CROSSING[0][1:]]])
    assert (metrics["uas"], metrics["las"]) == (1, 0.75)


def test_a_warm_start_keeps_each_weight_with_its_feature_and_relation():
    svm, more = fit(), ([[("z", "Z"), ("a", "A")]] * 2, [[(0, "root"), (1, "a")]] * 2)
    later = fitted_to(Dependency(), *more, svm.problem_)
    w = carried_over(svm, later, later.joint_feature(X[0], CROSSING[0]).shape[0])
    before = svm.problem_.joint_feature(X[0], CROSSING[0]) @ svm.coef_
    assert later.joint_feature(X[0], CROSSING[0]) @ w == pytest.approx(before)


def test_a_warm_start_on_more_data_grows_the_hash_table():
    svm = fit().set_params(warm_start=True, C=0.01, tol=1e-5).fit(X * 200, CROSSING * 200)
    cold = StructuredSVM(Dependency(), C=0.01, tol=1e-5).fit(X * 200, CROSSING * 200)
    assert len(svm.coef_) == len(cold.coef_) > 2**15
    assert svm.report_.primal == pytest.approx(cold.report_.primal, rel=1e-4)


def test_tags_of_another_set_get_a_warning():
    with pytest.warns(UserWarning, match="the model lacks most of the tags, such as 'NN'; it has 'A', 'B'"):
        fit().predict([[("a", "DT"), ("b", "NN"), ("c", "NN"), ("d", "D")]])


def test_a_sentence_past_the_limit_is_refused():
    with pytest.raises(InputError, match="example 0: 2,001 words is past the limit of 2,000"):
        fit().predict([[("a", "A")] * 2001])


@pytest.mark.parametrize(
    ("heads", "message"),
    [
        ([0, 3, 4, 2], "make a cycle, 2 -> 3 -> 4 -> 2"),
        ([0, 2, 1, 1], "make a cycle, 2 -> 2"),
        ([0, 1, 0, 1], "words 1 and 3 both have the head 0"),
        ([0, 1, 5, 1], "word 3 has the head 5; expected 1 to 4"),
        ([0, 1, "1", 1], "with the head as a number"),
        ([0, 1, 1], "4 words but 3 heads"),
    ],
)
def test_heads_that_make_no_tree_are_refused(heads, message):
    with pytest.raises(InputError, match=f"example 1: .*{message}"):
        fit(X * 2, [*CROSSING, [(head, "x") for head in heads]])
