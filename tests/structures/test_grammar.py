import nltk
import pytest
from hypothesis import given
from hypothesis import strategies as st

from margrave import InputError, StructuredSVM
from margrave.parts.problem import structure_of
from margrave.structures import Grammar

from catalogue import TREES
from internals import carried_over, fitted_to

LEAVES = st.builds("({} {})".format, st.sampled_from("ntA"), st.sampled_from("xy"))


def phrases(children):
    return st.builds("({} {})".format, st.sampled_from("ABC"), st.lists(children, min_size=1, max_size=5).map(" ".join))


def fit(trees=TREES, **params):
    return StructuredSVM(Grammar(**params), C=10, random_state=0).fit(trees, trees)


@given(st.recursive(LEAVES, phrases, max_leaves=12), st.sampled_from([0, 1, 2, 100]))
def test_binarisation_and_unary_chains_are_undone(tree, siblings):
    structure = structure_of(fitted_to(Grammar(siblings=siblings, span_features=False), [tree], [tree]))
    (x,) = structure.check_inputs([tree])
    assert structure.from_parts(x, structure.to_parts(x, tree)[0]) == tree


def test_traces_and_function_tags_are_dropped_and_the_outer_pair_is_kept():
    tree = """(ROOT (S-TPC=2 (NP-SBJ-1 (-NONE- *)) (SBAR (S (-NONE- *T*-2)))
                 (VP (VB Go) (PRN (-LRB- -LRB-) (ADVP-TMP (RB now))))))"""
    assert fit([tree]).predict([[("Run", "VB"), ("(", "("), ("so soon", "RB")]]) == [
        "(ROOT (S (VP (VB Run) (PRN (-LRB- -LRB-) (ADVP (RB so_soon))))))"
    ]


def test_nltk_trees_serve_as_inputs_and_outputs():
    trees = [nltk.Tree.fromstring(tree.replace("(v c)", "(v c) (-NONE- *)")) for tree in TREES]
    svm = StructuredSVM(Grammar(), C=10, random_state=0).fit([tree.pos() for tree in trees], trees)
    assert svm.predict(trees) == fit().predict(TREES)


def test_many_siblings_give_only_the_rules_of_the_treebank():
    trees, longer = ["(A (d x) (j x) (j x) (n x))"], "(A (d x) (j x) (j x) (j x) (n x))"
    assert fit(trees).predict([longer]) == [longer]
    assert fit(trees, siblings=100).predict([longer]) == [longer.replace("A", "NOPARSE")]


def test_sentences_without_a_parse_or_too_long_are_counted():
    svm = fit(["(S (N (n a)) (v b))", "(X (n a) (n a) (n a))"], max_length=2)
    assert not any("X" in rule for rule in svm.problem_.rules_)
    trees = ["(S (N (n c)) (v d))", "(S (N (new c)) (v d))", "(S (n a) (n a) (n a))"]
    assert svm.predict(trees)[1:] == ["(NOPARSE (new c) (v d))", "(NOPARSE (n a) (n a) (n a))"]
    counts = {"examples": 2, "unparsed": 1, "left_out": 1, "loss": 3 / 2, "exact_match": 1 / 2}
    for prefix in ("", "evalb_"):
        counts |= {f"{prefix}precision": 2 / 3, f"{prefix}recall": 2 / 4, f"{prefix}f1": 4 / 7}
    assert svm.evaluate(trees, trees) == pytest.approx(counts)
    assert svm.score(trees, trees) == pytest.approx(4 / 7)


def test_a_warm_start_keeps_each_weight_with_its_rule_and_feature():
    svm, more = fit(), ["(A (B (d z)) (N (n z)) (a z))"] * 2
    later = fitted_to(Grammar(), more, more, svm.problem_)
    w = carried_over(svm, later, later.joint_feature(more[0], more[0]).shape[0])
    for tree in TREES:
        assert later.joint_feature(tree, tree) @ w == pytest.approx(svm.problem_.joint_feature(tree, tree) @ svm.coef_)


def test_trees_with_no_phrase_are_scored_as_right():
    svm = fit(["(n a)"])
    assert svm.score(["(n b)"], ["(n b)"]) == svm.evaluate(["(n b)"], ["(n b)"])["f1"] == 1
    assert structure_of(svm.problem_).weight_tables(svm.coef_)["features"].values.size == 0


def test_a_deep_tree_meets_no_limit_of_recursion():
    tree = "(A (t x) " * 1500 + "(t x)" + ")" * 1500
    assert Grammar().loss(tree, tree.replace("A", "B", 1)) == 2


def test_a_sentence_too_long_for_the_chart_is_refused():
    with pytest.raises(InputError, match="example 0: 1,001 words is past the limit of 1,000"):
        fit().predict([[("a", "n")] * 1001])


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ([("a", "n")], "(N (n b))", "the tree's words 'b' are not the sentence's, 'a'"),
        ([("a", "n")], "(N (n a)", "lacks a closing bracket"),
        ([("a", "n")], "(N (n a)) (N (n a))", "expected one tree"),
        (["a"], "(N (n a))", "expected a word and its tag"),
        ([{"form": "a", "tag": "n"}], "(N (n a))", "expected a word and its tag"),
        ([], "(N (n a))", "the sentence has no word"),
    ],
)
def test_a_bad_example_is_named(x, y, message):
    with pytest.raises(InputError, match=f"example 1: .*{message}"):
        StructuredSVM(Grammar()).fit([TREES[0], x], [TREES[0], y])
