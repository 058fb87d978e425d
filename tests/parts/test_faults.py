"""A fault in a problem of declared parts gets a message that names its example, and never a certificate."""

import warnings

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from margrave import Hypergraph, InputError, Parts, PartsProblem, StructuredSVM, check_problem

from parts_cases import (
    SEGMENTS,
    SENTENCES,
    TYPES,
    BracketingByF1,
    Choosing,
    SegmentsByDecoder,
    SegmentsByHypergraph,
    bracketing_data,
    choosing_data,
)

ODD, ZERO = SENTENCES[2], np.zeros(1, np.int64)


def fit(problem, X=SENTENCES, Y=SEGMENTS, **params):
    return StructuredSVM(problem, random_state=0, **params).fit(X, Y)


def changed(base, method, change):
    """Return a problem whose method has another result for example 2."""

    def replacement(self, x, *more):
        result = getattr(base, method)(self, x, *more)
        return change(result) if x is ODD else result

    return type("Changed", (base,), {method: replacement})()


def with_edges(*nodes, **parts):
    def change(graph):
        graph.add_edges(*nodes, **parts)
        return graph

    return changed(SegmentsByHypergraph, "hypergraph", change)


def answering(**parts):
    return changed(SegmentsByDecoder, "decode", lambda found: found | parts)


def declaring(**parts):
    return changed(SegmentsByDecoder, "parts", lambda declared: declared | parts)


FAULTS = {
    "a cycle through the node": with_edges(3, 1),
    "a cycle through the node 'whole'": with_edges(0, 0),
    r"the hypergraph .* segment\[5, 0\] is out of range": with_edges(1, segment=(5, 0)),
    r"the hypergraph .* step\[0, -1\] is out of range": with_edges(1, step=(0, -1)),
    "the hypergraph names the kind 'span'": with_edges(1, span=0),
    "expected numbers that add_nodes has given": with_edges(99),
    "do not broadcast": with_edges([1, 2], [3, 4, 5]),
    "the hypergraph gave parts that are no output": with_edges(0, segment=(0, [0, 1]), step=([[0], [1]], [0, 1])),
    "the hypergraph has no output at all": changed(SegmentsByHypergraph, "hypergraph", lambda _: Hypergraph()),
    "expected a margrave.Hypergraph": changed(SegmentsByHypergraph, "hypergraph", lambda _: None),
    r"decode .* segment\[0, 2\] is out of range": answering(segment=([0], [2])),
    r"decode .* step\[0, 2\] is out of range": answering(segment=tuple(np.eye(2, dtype=int)), step=(ZERO, ZERO + 2)),
    r"decode .* step\[-1, 0\] is out of range": answering(segment=tuple(np.eye(2, dtype=int)), step=(ZERO - 1, ZERO)),
    "decode .* arrays of one length": answering(segment=(np.arange(2), np.arange(3) // 2), step=(ZERO, ZERO)),
    "decode .* not whole numbers": answering(segment=([0.5], [1])),
    "decode .* has 1 for each part": answering(segment=[0, 1]),
    "decode names the kind 'other'": answering(other=[]),
    r"decode gives the part segment\[0, 1\] twice": answering(segment=[(0, 1), (0, 1)]),
    "decode gave parts that are no output": answering(step=[(0, 0)] * 3),
    "decode returned None": changed(SegmentsByDecoder, "decode", lambda _: None),
    "decode leaves out the kind 'step'": changed(SegmentsByDecoder, "decode", lambda y: {"segment": y["segment"]}),
    r"to_parts .* is out of range": changed(SegmentsByHypergraph, "to_parts", lambda y: y | {"step": [(2, 0)]}),
    r"parts\(x\) has the kinds": declaring(more=Parts(labels=2)),
    "but earlier inputs have": declaring(step=Parts(labels=(TYPES[::-1], TYPES))),
    "limit on that ratio": declaring(step=Parts(labels=(TYPES, TYPES), cost=0, miss_cost=[1e-16, 0])),
    "decode .* they are booleans": answering(step=(np.ones(2, bool), np.zeros(2, bool))),
    "the hypergraph .* they are booleans": with_edges(1, step=([True, False], 0)),
    "the node 0 has no edges": changed(
        SegmentsByHypergraph, "hypergraph", lambda _: Hypergraph.from_recursion(0, {}.get)
    ),
    "cost holds -1": declaring(step=Parts(labels=(TYPES, TYPES), cost=-1)),
    "miss_cost .* broadcast to": declaring(step=Parts(labels=(TYPES, TYPES), miss_cost=[1, 2, 3])),
    "expected a dict from names to margrave.Parts": declaring(step=np.zeros((2, 2))),
}


@pytest.mark.parametrize("run", [fit, lambda problem: check_problem(problem, SENTENCES, SEGMENTS)])
@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_is_an_error_that_names_its_example(message, run):
    with pytest.raises(InputError, match=f"^example 2: .*{message}"):
        run(FAULTS[message])


@pytest.mark.parametrize("problem", [SegmentsByDecoder(), SegmentsByHypergraph()])
def test_a_true_output_that_the_decoder_cannot_give_is_an_error(problem):
    with_a_hole = [*SEGMENTS[:3], [(0, 1, "name"), (2, 4, "verb")], SEGMENTS[4]]
    with pytest.raises(InputError, match=r"^example 3: .* cannot produce the true output: .* has the extra segment\["):
        fit(problem, Y=with_a_hole)


@pytest.mark.parametrize(
    ("cause", "distort"), [("ignores its scores", np.zeros_like), ("has the wrong sign", np.negative)]
)
def test_a_decoder_that_does_not_maximise_is_refused(cause, distort):
    class Distorted(SegmentsByDecoder):
        def decode(self, x, scores):
            return super().decode(x, {kind: distort(values) for kind, values in scores.items()})

    with pytest.raises(InputError, match=f"^example 0: .*decode {cause}"):
        fit(Distorted())


class WithoutSteps(SegmentsByDecoder):
    """It forgets one kind of score, on every input or on one only."""

    def __init__(self, only=None):
        self.only = only

    def decode(self, x, scores):
        return super().decode(x, scores | {"step": -scores["step"]} if self.only in (None, x) else scores)


@pytest.mark.parametrize("rescaling", ["margin", "slack"])
def test_a_decoder_that_is_beaten_costs_the_fit_its_certificate(rescaling):
    with pytest.raises(InputError, match=r"decode is beaten by a known output.* on example 0"):
        check_problem(WithoutSteps(), SENTENCES, SEGMENTS)
    with pytest.warns(ConvergenceWarning), pytest.warns(UserWarning, match=r"on example \d.*No result .* is certified"):
        assert not fit(WithoutSteps(), rescaling=rescaling).report_.certified


@pytest.mark.parametrize("rescaling", ["margin", "slack"])
def test_a_fault_on_an_example_that_the_audit_skips_is_caught_in_training(rescaling):
    X, Y = [*SENTENCES, "abba", *SENTENCES * 3], [*SEGMENTS, [(0, 2, "name"), (2, 4, "verb")], *SEGMENTS * 3]
    with pytest.warns(ConvergenceWarning, match="cannot be trusted, because on example 5"):
        assert not fit(WithoutSteps("abba"), X, Y, rescaling=rescaling, C=10).report_.certified


def test_a_declared_heuristic_trains_without_a_warning_or_a_certificate():
    problem = WithoutSteps()
    problem.heuristic = True
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        report = fit(problem).report_
    assert not report.certified
    assert "declares its decoder heuristic" in report.message


def test_an_error_in_the_users_code_keeps_its_type_and_gains_the_example():
    with pytest.raises(ZeroDivisionError, match="This happened on example 2"):
        fit(changed(SegmentsByDecoder, "decode", lambda _: 1 / 0))


def test_a_feature_that_is_not_a_number_is_named():
    X, Y = choosing_data()
    X[2].data[0] = np.nan
    with pytest.raises(InputError, match=r"example 2: the parts 'row', row 0.*nan"):
        fit(Choosing(), X, Y)


def test_a_loss_of_counts_must_be_zero_only_without_mistakes():
    class Shifted(BracketingByF1):
        def count_loss(self, missed, false, true):
            return missed + false + 1

    with pytest.raises(InputError, match=r"count_loss\(0, 0, \d\) is 1"):
        fit(Shifted(), *bracketing_data())


def test_a_loss_of_counts_of_too_wide_a_range_is_refused():
    class Steep(BracketingByF1):
        def count_loss(self, missed, false, true):
            return missed + 1e-12 * false

    with pytest.raises(InputError, match="count_loss gives both 1e-12"):
        fit(Steep(), *bracketing_data())


def test_a_loss_of_counts_refuses_a_part_that_counts_only_when_missed():
    class Lopsided(BracketingByF1):
        def parts(self, x):
            return {"span": Parts(x, cost=0, miss_cost=1)}

    with pytest.raises(InputError, match="no other miss_cost"):
        fit(Lopsided(), *bracketing_data())


@pytest.mark.parametrize(
    ("bases", "members", "message"),
    [
        ((PartsProblem,), {}, "must define parts, to_parts, from_parts, decode, hypergraph or constraints"),
        ((SegmentsByDecoder, SegmentsByHypergraph), {}, "defines both decode and hypergraph"),
        ((SegmentsByDecoder,), {"loss": lambda self, y_true, y: 1}, "defines loss, which training would ignore"),
        ((SegmentsByDecoder,), {"count_loss": BracketingByF1.count_loss}, "only a hypergraph"),
        ((SegmentsByDecoder,), {"decode": lambda x, scores: {}}, r"decode must be a method of \(self, x, scores\)"),
    ],
)
def test_a_class_that_breaks_the_contract_is_refused(bases, members, message):
    with pytest.raises(InputError, match=message):
        fit(type("Mine", bases, members)())


def test_a_derivation_of_exponential_size_is_refused():
    doubling = Hypergraph.from_recursion(60, lambda depth: [([depth - 1] * 2 if depth else [], {})])
    with pytest.raises(InputError, match=r"^example 2: .*limit of 134,217,728 edges in one derivation"):
        fit(changed(SegmentsByHypergraph, "hypergraph", lambda _: doubling))
