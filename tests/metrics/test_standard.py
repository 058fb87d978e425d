"""The metrics that bear the name of a standard, against that standard's scorer or a figure worked out on paper."""

import numpy as np
import pytest
import pytrec_eval
from hypothesis import given
from hypothesis import strategies as st
from seqscore.encoding import get_encoding
from seqscore.scoring import score_label_sequences

from margrave.structures import Chain, Dependency, Grammar, Ranking
from margrave.structures.registry import as_structure

SCORES = ("precision", "recall", "f1")


def metrics(problem, Y, predictions):
    structure = as_structure(problem)
    return structure.metrics(structure.counts(Y, predictions))


@given(st.lists(st.lists(st.integers(-1, 3), min_size=1, max_size=8), min_size=1, max_size=4), st.integers(1, 6))
def test_ranking_matches_trec_eval(Y, k):
    scores = [np.random.default_rng(at).normal(size=len(y)).tolist() for at, y in enumerate(Y)]
    truth, run = (
        {str(q): dict(zip("abcdefgh", row, strict=False)) for q, row in enumerate(each)} for each in (Y, scores)
    )
    truth = {query: {item: max(grade, 0) for item, grade in row.items()} for query, row in truth.items()}
    theirs = pytrec_eval.RelevanceEvaluator(truth, {"map", f"ndcg_cut.{k}"}).evaluate(run).values()
    ours = metrics(Ranking(k=k), [np.array(y, float) for y in Y], scores)
    assert len(theirs) == len(Y)
    assert ours["trec_map"] == pytest.approx(np.mean([row["map"] for row in theirs]))
    assert ours[f"trec_ndcg@{k}"] == pytest.approx(np.mean([row[f"ndcg_cut_{k}"] for row in theirs]))


def sides(tags):
    pairs = st.lists(st.lists(st.tuples(*[st.sampled_from(tags)] * 2), min_size=1, max_size=8), min_size=1, max_size=4)
    # The last sequence has every tag, so that the scheme shows.
    return pairs.map(lambda given: [[[pair[side] for pair in y] for y in given] + [tags] for side in (0, 1)])


@given(sides(["O", "B-x", "I-x", "B-y-z", "I-y-z"]))
def test_spans_in_bio_match_seqscore(both):
    ours = metrics(Chain(), *both)
    for prefix, repair in [("", "conlleval"), ("conlleval_", "conlleval"), ("strict_", "discard")]:
        theirs, _ = score_label_sequences(both[1], both[0], "BIO", repair=repair)
        assert [ours[prefix + name] for name in SCORES] == pytest.approx([getattr(theirs, name) for name in SCORES])


@given(sides(["O", "B-x", "I-x", "E-x", "S-x", "S-y"]))
def test_a_strict_span_in_bioes_is_a_run_of_tags_that_seqscore_would_write(both):
    def spans(Y):
        runs = ((at, i, j, y[i:j]) for at, y in enumerate(Y) for j in range(len(y) + 1) for i in range(j))
        return {(at, i, j, run[0]) for at, i, j, run in runs if run in (["S-y"], written(len(run)))}

    def written(length):
        mentions = get_encoding("BIO").decode_labels(["B-x"] + ["I-x"] * (length - 1))
        return list(get_encoding("BIOES").encode_mentions(mentions, length))

    true, found = map(spans, both)
    assert metrics(Chain(), *both)["strict_f1"] == pytest.approx(2 * len(true & found) / (len(true) + len(found)))


@pytest.mark.parametrize(
    ("true", "predicted", "expected"),
    [
        ("S-x S-x O B-x E-x", "B-x E-x O B-x E-x", [1, 1]),  # conlleval knows no S, so it joins the first two.
        ("I-x E-x I-x E-x", "I-x E-x I-x I-x", [1, 1]),
        ("B-x E-x B-x E-x", "B-x E-x O O", [0, 0]),  # Nor does it part an E from a B of the same type.
        ("B-x L-x U-y O U-x", "B-x L-x U-x O U-x", [1 / 2, 1 / 3]),
    ],
)
def test_other_schemes_are_read_by_the_rules_of_conlleval(true, predicted, expected):
    ours = metrics(Chain(), [true.split()], [predicted.split()])
    assert [ours["conlleval_precision"], ours["conlleval_recall"]] == pytest.approx(expected)


def test_the_las_of_conll_2018_ignores_subtypes():
    true = [(2, "nmod:poss"), (3, "nsubj:pass"), (0, "root"), (3, "obl"), (3, "punct")]
    found = [(2, "nmod"), (3, "nsubj:outer"), (0, "root"), (3, "obj"), (4, "punct")]
    ours = metrics(Dependency(), [true], [found])
    assert [ours["uas"], ours["las"], ours["conll18_las"]] == [4 / 5, 1 / 5, 3 / 5]


def test_evalb_ignores_punctuation_and_takes_a_particle_for_an_adverb():
    """Without punctuation, the true tree has S, NP, VP and ADVP, and the other has those and a second VP."""
    true = "(TOP (S (NP (N we) (, ,)) (VP (V go) (PRT (RP up))) (X (. .))))"
    found = "(TOP (S (NP (N we)) (, ,) (VP (VP (V go) (ADVP (RP up))) (. .))))"
    ours = metrics(Grammar(), [true], [found])
    assert [ours[f"evalb_{name}"] for name in SCORES] == pytest.approx([4 / 5, 1, 8 / 9])
    assert [ours["precision"], ours["recall"]] == pytest.approx([2 / 5, 2 / 5])
