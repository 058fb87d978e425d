import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from seqscore.encoding import get_encoding
from seqscore.scoring import score_label_sequences

from margrave import StructuredSVM
from margrave.features.spans import are_span_tags
from margrave.metrics.spans import count_spans, span_metrics
from margrave.structures import Chain

tags = st.sampled_from(["O", "B-x", "I-x", "B-y-z", "I-y-z"])
sentences = st.lists(st.lists(st.tuples(tags, tags), min_size=1, max_size=8), min_size=1, max_size=4)


def span_scores(Y, predictions):
    return span_metrics(count_spans(Y, predictions), [])


def recoded(labels, name):
    bio = get_encoding("BIO")
    return get_encoding(name).encode_mentions(bio.decode_labels(bio.repair_labels(labels, "conlleval")), len(labels))


@given(sentences, st.sampled_from(["BIO", "IOB", "BIOES", "BILOU", "BMES", "IO"]))
def test_span_scores_match_seqscore(pairs, name):
    """In BIO the tags are left as drawn, with stray I tags."""
    Y, predictions = ([[pair[side] for pair in sentence] for sentence in pairs] for side in (0, 1))
    if name != "BIO":
        Y, predictions = ([list(recoded(y, name)) for y in side] for side in (Y, predictions))
    theirs, _ = score_label_sequences(predictions, Y, name, repair="conlleval" if name == "BIO" else None)
    ours = span_scores(Y, predictions)
    assume(theirs.type_scores)  # With no span on either side, seqscore gives 0 and margrave 1.
    assert ours["types"].keys() == theirs.type_scores.keys()
    for found, expected in [(ours, theirs), *((ours["types"][key], each) for key, each in theirs.type_scores.items())]:
        scores = [found["precision"], found["recall"], found["f1"], found.get("spans", theirs.total_ref)]
        assert scores == pytest.approx([expected.precision, expected.recall, expected.f1, expected.total_ref])


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ("B-größe I-色 O", True),
        ("I-PER O", True),
        ("B I", True),
        ("B I O", True),
        ("B M E S", True),
        ("NUM SUM", False),
        ("BUM INK O", False),
        ("S M L", False),
        ("B M", False),
        ("B-PER NOUN", False),
        ("U-turn O", False),
    ],
)
def test_only_tags_that_mark_spans_get_span_metrics(labels, expected):
    labels = labels.split()
    X = [[[label] for label in labels]]
    results = StructuredSVM(Chain(), C=10).fit(X, [labels]).evaluate(X, [labels])
    assert (results["accuracy"], results.get("f1"), are_span_tags(labels)) == (1, 1 if expected else None, expected)


def test_a_true_label_that_is_no_tag_is_a_missed_span():
    scores = span_scores([["B-x", "I-x", "typo"]], [["B-x", "I-x", "O"]])
    assert (scores["precision"], scores["recall"], scores["types"]["typo"]["spans"]) == (1, 0.5, 1)
