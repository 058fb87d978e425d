"""`parts_hinge` and `parts_decode`, against enumeration."""

import runpy
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import LinearConstraint

from margrave import InputError, Parts
from margrave.structures import Chain, IntegerProgram, Matching, Spans

import span_cases
from catalogue import CASES, OWN_PARTS
from internals import fitted_to
from parts_cases import Choosing

torch = pytest.importorskip("torch", reason="install the extra [torch]")

from margrave.torch import parts_decode, parts_hinge, tensors  # noqa: E402

RESCALINGS = pytest.mark.parametrize("rescaling", ["margin", "slack"])
ROUTES = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "shortest_paths.py"))


def random_scores(problem, x):
    def shape(parts):
        given = parts.features
        rows = () if given is None else (len(given),) if isinstance(given, list) else given.shape[:-1]
        axes = parts.labels if isinstance(parts.labels, tuple) else () if parts.labels is None else [parts.labels]
        return rows + tuple(axis if isinstance(axis, int) else len(axis) for axis in axes)

    return {kind: torch.randn(shape(parts)).double().requires_grad_() for kind, parts in problem.parts(x).items()}


def score_of(problem, x, scores, y):
    total = sum(own.sum() * 0 for own in scores.values())
    for kind, given in problem.to_parts(x, y).items():
        is_mask = getattr(given, "dtype", None) == np.bool
        each = zip(*given, strict=True) if isinstance(given, tuple) else np.argwhere(given) if is_mask else given
        total = total + sum(scores[kind][tuple(np.atleast_1d(part))] for part in each)
    return total


def hinge(pairs, true_score, rescaling):
    """Return the bound, from the loss and the score of every output."""
    if rescaling == "slack":
        return max(float(loss) * (1 + score - true_score) for loss, score in pairs)
    return max(float(loss) + score - true_score for loss, score in pairs)


def assert_same(found, expected, leaves):
    assert_allclose(found.detach(), expected.detach(), atol=1e-9)
    weights = torch.arange(1.0, len(found) + 1).double()
    gradients = (torch.autograd.grad(each @ weights, leaves, retain_graph=True) for each in (found, expected))
    for one, other in zip(*gradients, strict=True):
        assert_allclose(one, other, atol=1e-9)


@RESCALINGS
@pytest.mark.parametrize("name", [*OWN_PARTS, "matching", "integer-program", "spans-costs-vectors"])
def test_values_and_gradients_match_enumeration_in_a_batch_and_alone(name, rescaling, monkeypatch):
    monkeypatch.setattr(tensors, "_STEPS_FOR_A_THREAD", 1)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    torch.manual_seed(0)
    case = CASES[name]
    problem, expected = fitted_to(case.problem, case.X, case.Y) if "spans" in name else case.problem, []
    scores = [random_scores(problem, x) for x in case.X]
    for x, own, true, best in zip(case.X, scores, case.Y, parts_decode(problem, case.X, scores), strict=True):
        pairs = [(case.loss(true, y), score_of(problem, x, own, y)) for y in case.outputs(x)]
        expected.append(hinge(pairs, score_of(problem, x, own, true), rescaling))
        assert score_of(problem, x, own, best).item() == pytest.approx(max(score.item() for _, score in pairs))
    options, leaves = {"rescaling": rescaling, "reduction": "none"}, [each for own in scores for each in own.values()]
    alone = [parts_hinge(problem, [x], [own], [y], **options) for x, own, y in zip(case.X, scores, case.Y, strict=True)]
    assert_same(parts_hinge(problem, case.X, scores, case.Y, **options), torch.stack(expected), leaves)
    assert_same(torch.cat(alone), torch.stack(expected), leaves)


@RESCALINGS
def test_spans_need_only_their_labels_and_scores_for_whole_spans(rescaling):
    torch.manual_seed(0)
    scores, true, places = torch.randn(6, 3).double().requires_grad_(), [(0, 2, "y")], np.triu_indices(4, 1)

    def score(y):
        rows = [(list(zip(*places, strict=True)).index((start, end)), label) for start, end, label in y]
        return sum((scores[row, "xy".index(label)] + scores[row, 2] for row, label in rows), 0 * scores.sum())

    pairs = [(span_cases.span_loss(true, y, f1=False), score(y)) for y in span_cases.span_sets(3, "xy")]
    found = parts_hinge(Spans(labels=["x", "y"]), [list("abc")], [{"span": scores}], [true], rescaling=rescaling)
    assert_same(found[None], hinge(pairs, score(true), rescaling)[None], [scores])


@RESCALINGS
def test_unknown_variables_take_their_best_values(rescaling):
    scores = torch.tensor([[0.3, -0.2, 0.9, 0.5]], dtype=torch.float64, requires_grad=True)
    x, true = (np.zeros((4, 0)), LinearConstraint(np.ones(4), 2, 2)), [0, 1, None, None]
    every = [y for y in product((0, 1), repeat=4) if sum(y) == 2]
    pairs = [(y[0] + 1 - y[1], scores[0] @ torch.tensor(y).double()) for y in every]
    found = parts_hinge(IntegerProgram(), [x], scores, [true], rescaling=rescaling, reduction="none")
    assert_same(found, hinge(pairs, scores[0, 1] + scores[0, 2], rescaling)[None], [scores])


def test_the_regret_as_the_loss_gives_spo_plus():
    """One of five items is chosen, so the reduced cost of an item is its cost less the least."""

    class Cheapest(Choosing):
        def parts(self, costs):
            return {"row": Parts(np.zeros((5, 0)), cost=costs - costs.min(), miss_cost=0)}

        def decode(self, costs, scores):
            return {"row": [scores["row"].argmax()]}

    torch.manual_seed(0)
    costs, predicted = torch.rand(8, 5).double(), torch.rand(8, 5).double().requires_grad_()
    least, best = costs.min(1)
    spo_plus = (costs - 2 * predicted).amax(1) + 2 * predicted[range(8), best] - least
    found = parts_hinge(Cheapest(), costs.numpy(), -2 * predicted, best[:, None].tolist(), reduction="none")
    assert_same(found, spo_plus, [predicted])


@pytest.mark.filterwarnings("ignore:The .grad attribute")  # PyTorch hides this itself, unless warnings are errors.
def test_compiling_autocast_and_torch_func_keep_the_gradient():
    def loss(scores):
        return parts_hinge(Matching(), [np.zeros((2, 2, 0))], 2 * scores, [[(0, 0), (1, 1)]])

    scores = torch.tensor([[0.0, 1.0, 1.0, 0.0]], requires_grad=True)
    for each in (loss, torch.compile(loss, backend="aot_eager")):
        assert (value := each(scores)) == 8
        assert torch.autograd.grad(value, scores)[0].tolist() == [[-2, 2, 2, -2]]
    assert torch.func.grad(loss)(scores.detach()).tolist() == [[-2, 2, 2, -2]]
    with torch.autocast("cpu"):
        assert loss(scores.bfloat16()).dtype == torch.float32


def test_the_example_network_learns_better_routes_than_a_linear_model():
    linear, network = ROUTES["compare"](128, 12)
    assert 0 <= network < 0.1 < linear / 2


GRID, ROUTE, ONES = ROUTES["Routes"](), [[(0, 0), (1, 1)]], torch.ones(1, 2, 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: parts_hinge(GRID, [3], ONES, ROUTE), r"has shape \(2, 2\); expected that of these parts, \(3, 3\)"),
        (lambda: parts_hinge(GRID, [2, 2], ONES, 2 * ROUTE), "X has 2 examples, but scores has 1"),
        (lambda: parts_hinge(GRID, [2], {"cell": ONES}, ROUTE), "expected a list with the scores of each input"),
        (lambda: parts_hinge(GRID, [2], [{"cells": ONES[0]}], ROUTE), r"some of the kinds \['cell'\]"),
        (lambda: parts_hinge(GRID, [2], ONES.long(), ROUTE), "expected a tensor of floats"),
        (lambda: parts_hinge(GRID, [2], ONES.tril().log(), ROUTE), r"example 0: the score of cell\[0, 1\] is -inf"),
        (lambda: parts_hinge(GRID, [2], ONES, [[(0, 0)]]), "example 0: the hypergraph cannot produce the true output"),
        (lambda: parts_decode(type(GRID), [2], ONES), "expected an instance of a PartsProblem"),
        (lambda: parts_decode(Chain(), [2], ONES), "use ChainHinge"),
        (lambda: parts_decode(Spans(), ["a"], ONES), "name the labels"),
        (lambda: parts_decode(Spans(labels=["x"], loss_type="f1"), ["a"], ONES), "do not express the F1 loss"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
