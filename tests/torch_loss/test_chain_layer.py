"""`ChainHinge`, against enumeration."""

import subprocess
import sys
from itertools import pairwise, product

import numpy as np
import pytest
from numpy.testing import assert_allclose

from margrave import InputError

from catalogue import COSTS, TAGS

torch = pytest.importorskip("torch", reason="install the extra [torch]")

from margrave.torch import ChainHinge, tensors  # noqa: E402

RESCALINGS = pytest.mark.parametrize("rescaling", ["margin", "slack"])
MASK = torch.tensor([[1, 1, 1, 1, 1], [0, 1, 0, 1, 1], [0, 0, 0, 0, 0], [1, 1, 0, 1, 0], [0, 0, 1, 0, 0]])
LABELS = torch.tensor([[0, 1, -100, 1, 2], [7, 2, -1, 0, 1], [0, 0, 0, 0, 0], [-100, 0, 9, 0, 0], [0, 0, 2, 0, 0]])
KEPT = (MASK == 1) & (LABELS != -100)


def random_layer(seed, **options):
    """Return a layer of random parameters, and scores that are NaN wherever a place is taken out."""
    torch.manual_seed(seed)
    layer = ChainHinge(3, **{"reduction": "none"} | options).double()
    for parameter in layer.parameters():
        torch.nn.init.normal_(parameter)
    scores = torch.randn(5, 5, 3, dtype=torch.float64) * (seed + 1) / 2
    return layer, scores.masked_fill(~KEPT[..., None], torch.nan).requires_grad_()


def labellings(layer, scores, is_legal=lambda y: True):
    """Return the score of every labelling of one sequence without holes, in plain PyTorch."""
    ends = lambda y: layer.start_transitions[y[0]] + layer.end_transitions[y[-1]] if y else scores.sum()  # noqa: E731
    return {
        y: sum(scores[at] for at in enumerate(y)) + sum(layer.transitions[at] for at in pairwise(y)) + ends(y)
        for y in filter(is_legal, product(range(3), repeat=len(scores)))
    }


def enumerated_hinge(totals, possible, costs, rescaling):
    true = max(
        total for y, total in totals.items() if all(label in own for label, own in zip(y, possible, strict=True))
    )
    losses = {y: sum(costs[own, label].min() for label, own in zip(y, possible, strict=True)) for y in totals}
    if rescaling == "slack":
        return max(losses[y] * (1 + total - true) for y, total in totals.items())
    return max(losses[y] + total - true for y, total in totals.items())


def with_gradients(values, layer, scores):
    weighted = values @ torch.arange(1.0, len(values) + 1).double()
    return [values.detach(), *torch.autograd.grad(weighted, [scores, *layer.parameters()])]


def assert_same(found, expected):
    for each, other in zip(found, expected, strict=True):
        assert_allclose(each, other, atol=1e-12, equal_nan=False)


def is_bio(y):
    return (2, 1) not in pairwise((2, *y))


@RESCALINGS
@pytest.mark.parametrize("seed", range(6))
def test_values_and_gradients_match_enumeration_in_a_batch_and_alone(seed, rescaling):
    costs, is_legal = (COSTS, is_bio) if seed % 2 else (1 - np.eye(3), lambda y: True)
    options = {"costs": COSTS, "label_names": TAGS, "scheme": "bio"} if seed % 2 else {}
    layer, scores = random_layer(seed, rescaling=rescaling, **options)
    totals = [labellings(layer, own[kept], is_legal) for own, kept in zip(scores, KEPT, strict=True)]
    truths = [labels[kept, None].tolist() for labels, kept in zip(LABELS, KEPT, strict=True)]
    expected = torch.stack([enumerated_hinge(*each, costs, rescaling) for each in zip(totals, truths, strict=True)])
    alone = torch.cat([layer(scores[at, kept][None], LABELS[at, kept][None]) for at, kept in enumerate(KEPT)])
    expected = with_gradients(expected, layer, scores)
    assert expected[0].max() > 0
    assert_same(with_gradients(layer(scores, LABELS, MASK), layer, scores), expected)
    assert_same(with_gradients(alone, layer, scores), expected)
    found = layer.decode(scores, KEPT)
    assert [tuple(y[kept].tolist()) for y, kept in zip(found, KEPT, strict=True)] == [max(t, key=t.get) for t in totals]
    assert (found[~KEPT] == -100).all()


@RESCALINGS
@pytest.mark.parametrize("seed", range(6))
def test_partly_known_labels_match_enumeration(seed, rescaling):
    layer, scores = random_layer(seed, rescaling=rescaling, costs=COSTS, forbidden=[(1, 1)])
    possible = (torch.rand(5, 5, 3) < 0.4).scatter(2, 2 * torch.randint(2, (5, 5, 1)), True) & KEPT[..., None]
    possible[4, 2] = True
    expected = []
    for own, marks, kept in zip(scores, possible, KEPT, strict=True):
        totals = labellings(layer, own[kept], lambda y: (1, 1) not in pairwise(y))
        expected.append(enumerated_hinge(totals, [np.flatnonzero(row) for row in marks[kept]], COSTS, rescaling))
    found = with_gradients(layer(scores, possible), layer, scores)
    assert_same(found, with_gradients(torch.stack(expected), layer, scores))


@RESCALINGS
@pytest.mark.parametrize("backend", ["aot_eager", pytest.param("inductor", marks=pytest.mark.slow)])
@pytest.mark.filterwarnings("ignore:.*torch.jit.* is deprecated", "ignore:The .grad attribute")  # PyTorch's own.
def test_a_compiled_layer_is_one_graph_with_the_same_results(rescaling, backend):
    torch.compiler.reset()
    layer, scores = random_layer(1, rescaling=rescaling, costs=COSTS, label_names=TAGS, scheme="bio")
    loss, decode = (torch.compile(each, backend=backend, fullgraph=True) for each in (layer, layer.decode))
    for some in (np.s_[:], np.s_[1:, 1:]):  # The second shape makes PyTorch compile for any shape.
        found = with_gradients(loss(scores[some].clone(), LABELS[some], MASK[some]), layer, scores)
        assert_same(found, with_gradients(layer(scores[some], LABELS[some], MASK[some]), layer, scores))
    assert torch.equal(decode(scores, KEPT), layer.decode(scores, KEPT))


def test_torch_func_gives_the_same_gradients():
    layer, scores = random_layer(0, reduction="sum")

    def loss(scores, parameters):
        return torch.func.functional_call(layer, parameters, (scores, LABELS, MASK))

    of_scores, of_parameters = torch.func.grad(loss, (0, 1))(scores.detach(), dict(layer.state_dict()))
    expected = torch.autograd.grad(layer(scores, LABELS, MASK), [scores, *layer.parameters()])
    assert_same([of_scores, *of_parameters.values()], expected)


def test_the_reductions_divide_by_sequences_or_by_the_tokens_that_count():
    each, total, mean, by_token = (
        layer(scores, LABELS, MASK).detach()
        for layer, scores in (random_layer(0, reduction=name) for name in ("none", "sum", "mean", "token_mean"))
    )
    assert_allclose([total, 5 * mean, 10 * by_token], each.sum())
    assert ChainHinge(3, reduction="token_mean")(torch.ones(1, 2, 3), [[-100, -100]]) == 0


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_the_loss_of_a_long_sequence_is_float32_under_autocast(dtype):
    network, layer = torch.nn.Linear(2, 3), ChainHinge(3, rescaling="slack")
    with torch.autocast("cpu", dtype):
        loss = layer(scores := 0 * network(torch.ones(1, 400, 2)), torch.zeros(1, 400, dtype=torch.int64))
    assert (scores.dtype, loss.dtype, loss.item()) == (dtype, torch.float32, 400)
    loss.backward()
    assert network.weight.grad.dtype == torch.float32


@RESCALINGS
def test_threads_change_nothing(rescaling, monkeypatch):
    layer, scores = random_layer(2, rescaling=rescaling)
    expected = [*with_gradients(layer(scores, LABELS, MASK), layer, scores), layer.decode(scores, KEPT)]
    monkeypatch.setattr(tensors, "_STEPS_FOR_A_THREAD", 1)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    assert_same([*with_gradients(layer(scores, LABELS, MASK), layer, scores), layer.decode(scores, KEPT)], expected)


def test_the_state_is_that_of_a_crf_layer_and_constraints_outlast_a_move():
    layer, scores = random_layer(1, label_names=TAGS, scheme="bio", costs=COSTS)
    assert list(layer.state_dict()) == ["transitions", "start_transitions", "end_transitions"]
    with torch.device("meta"):
        other = ChainHinge(3, label_names=TAGS, scheme="bio", costs=COSTS, reduction="none")
    assert other(scores.float().to("meta"), LABELS.to("meta"), MASK.to("meta")).device.type == "meta"
    other.to_empty(device="cpu").half().double().load_state_dict(layer.state_dict())
    assert torch.equal(other(scores, LABELS, MASK), layer(scores, LABELS, MASK))
    other.reset_parameters()
    assert not any(parameter.any() for parameter in other.parameters())


TWO_PROCESSES = """
import sys, torch
from pathlib import Path

rank, folder = int(sys.argv[1]), Path(sys.argv[2])
layer, *batch = torch.load(folder / "given", weights_only=False)
scores, labels, mask = (each[rank::2] for each in batch)
torch.distributed.init_process_group("gloo", (folder / "meeting").as_uri(), world_size=2, rank=rank)
shared = torch.nn.parallel.DistributedDataParallel(layer)
for own in (torch.full_like(labels, -100), labels):  # A batch with nothing to learn must reach every parameter too.
    shared(scores, own, mask).backward()
torch.save([parameter.grad for parameter in layer.parameters()], folder / str(rank))
torch.distributed.destroy_process_group()
"""


@pytest.mark.slow
def test_two_processes_get_the_mean_of_their_gradients(tmp_path):
    layer, scores = random_layer(0, reduction="sum")
    torch.save([layer, scores, LABELS, MASK], tmp_path / "given")
    processes = [subprocess.Popen([sys.executable, "-c", TWO_PROCESSES, rank, tmp_path]) for rank in "01"]
    assert [process.wait() for process in processes] == [0, 0]
    expected = torch.autograd.grad(layer(scores, LABELS, MASK) / 2, list(layer.parameters()))
    assert_same(torch.load(tmp_path / "0") + torch.load(tmp_path / "1"), 2 * expected)


ONES, BIO = torch.ones(1, 3, 3), {"label_names": TAGS, "scheme": "bio"}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ChainHinge(0), "n_labels must be a whole number"),
        (lambda: ChainHinge(3, scheme="bio"), "needs the names of the labels"),
        (lambda: ChainHinge(2, label_names=TAGS), "n_labels is 2, but label_names has 3"),
        (lambda: ChainHinge(3, reduction="tokens"), "token_mean"),
        (lambda: ChainHinge(2)(ONES, [[0, 0, 0]]), "scores has 3 labels on its last axis, but the layer has 2"),
        (lambda: ChainHinge(3)(ONES, [[0, -1, 0]]), r"labels\[0, 1\] is -1; expected 0 to 2, or -100"),
        (lambda: ChainHinge(3)(ONES, [[0, 0, 0]], [3]), r"mask has shape \(1,\)"),
        (lambda: ChainHinge(3)(ONES, [[0, 0, 0]], [[1, 2, 0]]), r"mask\[0, 1\] is 2"),
        (lambda: ChainHinge(3)(ONES, ONES), "partly known labels are booleans"),
        (lambda: ChainHinge(3)(ONES / 0, [[0, 0, 0]]), r"emissions\[0\] holds inf"),
        (lambda: ChainHinge(3, **BIO)(ONES, [[2, -100, 1]]), "the label 1 at place 2, after the label 2"),
        (lambda: ChainHinge(3, **BIO)(ONES, [[-100, 1, 1]]), "the label 1 at place 1, at the start"),
        (lambda: ChainHinge(3, **BIO)(ONES, torch.eye(3)[None, [2, 1, 0]] > 0), "that agrees with the known labels"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
