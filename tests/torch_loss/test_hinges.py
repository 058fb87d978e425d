"""`margrave.torch`. The folder is not called torch, which would hide that package from the tests."""

import subprocess
import sys
from itertools import pairwise, product

import numpy as np
import pytest
from numpy.testing import assert_allclose

from margrave import InputError, StructuredSVM
from margrave.oracles import paths
from margrave.oracles import trees as tree_search
from margrave.structures import Chain, Dependency

from catalogue import COSTS
from reference import dense

torch = pytest.importorskip("torch", reason="install the extra [torch]")

from margrave.torch import chain_decode, chain_hinge, dependency_decode, dependency_hinge  # noqa: E402

RESCALINGS = pytest.mark.parametrize("rescaling", ["margin", "slack"])
PROJECTIVE = pytest.mark.parametrize("projective", [True, False])
LENGTHS = [4, 1, 0, 3]
COORDINATORS = [[2, 0, 4, 2], [0, 9, 9, 9], [-100] * 4, [0, 3, 1, -1]]


def normal(seed, *shape):
    return torch.tensor(np.random.default_rng(seed).normal(size=shape))


def integers(seed, choices):
    return torch.tensor(np.random.default_rng(seed).integers(choices, size=(4, 4)))


def bound(scores, losses, rescaling):
    leads = np.array(scores) - scores[losses.index(0)]
    return max(np.array(losses) * (1 + leads) if rescaling == "slack" else losses + leads)


def trees(words, projective):
    for heads in product(range(words + 1), repeat=words):
        arcs, above = [sorted(arc) for arc in enumerate(heads, 1)], list(range(1, words + 1))
        for _ in range(words):
            above = [word and heads[word - 1] for word in above]
        crossing = any(a < c < b < d for (a, b), (c, d) in product(arcs, arcs))
        if heads.count(0) == min(words, 1) and not any(above) and not (projective and crossing):
            yield heads


@RESCALINGS
@pytest.mark.parametrize("costs", [None, COSTS])
def test_the_chain_hinge_is_the_estimators_bound(rescaling, costs):
    X, labels = normal(0, 4, 4, 5), integers(1, 3)
    inputs, Y = ([row[:length].numpy() for row, length in zip(each, LENGTHS, strict=True)] for each in (X, labels))
    svm = StructuredSVM(Chain(intercept=False, costs=costs), C=0.1, rescaling=rescaling, random_state=0).fit(inputs, Y)
    weights, steps = torch.tensor(svm.coef_).reshape(-1, 3).split(5)
    found = chain_hinge(X @ weights, steps, labels, LENGTHS, rescaling=rescaling, costs=costs, reduction="none")
    assert_allclose(found, svm.losses_and_bounds(inputs, Y)[1], atol=1e-12)
    assert found.max() > 0.5
    assert [y[y >= 0].tolist() for y in chain_decode(X @ weights, steps, LENGTHS)] == svm.predict(inputs)


@RESCALINGS
@PROJECTIVE
def test_the_dependency_hinge_is_the_estimators_bound(rescaling, projective):
    X = [[("a", "N"), ("b", "V"), ("c", "N"), ("a", "V")], [("b", "N"), ("b", "V"), ("a", "V"), ("c", "N")]]
    heads, relations = [[3, 0, 2, 1], [2, 0, 2, 3]], [[0, 1, 1, 0], [1, 0, 0, 1]]  # The first has crossing arcs.
    Y = [list(zip(*tree, strict=True)) for tree in zip(heads, relations, strict=True)]
    svm = StructuredSVM(Dependency(projective=projective), C=0.002, rescaling=rescaling, random_state=0).fit(X, Y)
    # The scores of arcs that give every tree its score, by least squares.
    every = [(tree, labels) for tree in trees(4, projective) for labels in [(0,) * 4, *np.eye(4, dtype=int).tolist()]]
    uses, scores = np.zeros((len(every), 4, 5, 2)), []
    for use, (tree, labels) in zip(uses, every, strict=True):
        use[range(4), tree, labels] = 1
    for x in X:
        totals = [dense(svm.problem_.joint_feature(x, list(zip(*y, strict=True)))) @ svm.coef_ for y in every]
        scores.append(np.linalg.lstsq(uses.reshape(len(every), -1), totals)[0].reshape(4, 5, 2))
    options = {"relations": relations, "projective": projective, "rescaling": rescaling, "reduction": "none"}
    assert_allclose(dependency_hinge(torch.tensor(np.array(scores)), heads, **options), svm.losses_and_bounds(X, Y)[1])


@RESCALINGS
@pytest.mark.parametrize("seed", range(8))
def test_chains_match_enumeration_with_forbidden_parts(seed, rescaling):
    emissions, steps, labels = normal(seed, 4, 4, 3) * seed / 3, normal(seed + 1, 3, 3), integers(seed, 2)
    emissions[:, 1, 2] = steps[2, 0] = -np.inf
    found = chain_hinge(emissions, steps, labels, LENGTHS, rescaling=rescaling, costs=COSTS, reduction="none")
    for index, (length, best) in enumerate(zip(LENGTHS, chain_decode(emissions, steps, LENGTHS), strict=True)):
        every = [list(y) for y in product(range(3), repeat=length)]
        scores = [float(emissions[index, range(length), y].sum() + sum(steps[at] for at in pairwise(y))) for y in every]
        losses = [COSTS[labels[index, :length].tolist(), y].sum() for y in every]
        assert found[index].item() == pytest.approx(bound(scores, losses, rescaling))
        assert best.tolist() == every[np.argmax(scores)] + [-1] * (4 - length)


@RESCALINGS
@PROJECTIVE
@pytest.mark.parametrize("seed", range(8))
def test_trees_match_enumeration_with_forbidden_arcs(seed, projective, rescaling):
    count = 1 + seed % 2
    table, relations = normal(seed, 4, 4, 5, count) * (seed + 1) / 4, integers(seed, count)
    table[:, 0, 3] = table[:, 2, 0] = table[:, 3, 1] = -np.inf
    scores, given = (table, relations) if count > 1 else (table[..., 0], None)
    options = {"relations": given, "projective": projective, "rescaling": rescaling, "reduction": "none"}
    found, best = (
        dependency_hinge(scores, COORDINATORS, LENGTHS, **options),
        dependency_decode(scores, LENGTHS, projective=projective),
    )
    for index, length in enumerate(LENGTHS):
        every = list(product(trees(length, projective), product(range(count), repeat=length)))
        totals = [table[index].numpy()[range(length), tree, labels].sum() if length else 0 for tree, labels in every]
        true = list(zip(COORDINATORS[index], relations[index].tolist(), strict=True))
        losses = [sum(arc != true[word] for word, arc in enumerate(zip(*y, strict=True))) for y in every]
        assert found[index].item() == pytest.approx(bound(totals, losses, rescaling))
        for part, expected in zip(best if count > 1 else [best], every[np.argmax(totals)], strict=False):
            assert part[index].tolist() == [*expected, *[-1] * (4 - length)]


def chain_loss_of(rescaling, **options):
    def loss(emissions, steps):
        return chain_hinge(emissions, steps, integers(2, 3), LENGTHS, rescaling=rescaling, costs=COSTS, **options)

    return loss, [normal(0, 4, 4, 3), normal(1, 3, 3)]


def tree_loss_of(rescaling, **options):
    def loss(scores):
        return dependency_hinge(scores, COORDINATORS, LENGTHS, relations=integers(2, 2), rescaling=rescaling, **options)

    return loss, [normal(0, 4, 4, 5, 2)]


BOTH = pytest.mark.parametrize("make", [chain_loss_of, tree_loss_of])


@RESCALINGS
@BOTH
def test_gradients_match_finite_differences(make, rescaling):
    loss, inputs = make(rescaling, reduction="none")
    assert torch.autograd.gradcheck(loss, [each.requires_grad_() for each in inputs])


@RESCALINGS
@BOTH
def test_padding_changes_nothing_and_gets_no_gradient(make, rescaling):
    loss, (clean, *rest) = make(rescaling)
    dirty = clean.clone()
    for index, length in enumerate(LENGTHS):
        dirty[index, length:] = np.nan
        if make is tree_loss_of:
            dirty[index, :, length + 1 :] = np.inf
    values = [loss(scores.requires_grad_(), *rest) for scores in (clean, dirty)]
    sum(values).backward()
    assert values[0] == values[1] > 0
    assert torch.equal(clean.grad, dirty.grad)
    assert not dirty.grad[~dirty.isfinite()].any()


@BOTH
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_the_loss_has_the_type_of_the_scores(make, dtype):
    loss, inputs = make("slack", reduction="none")
    narrow = [each.to(dtype).requires_grad_() for each in inputs]
    each, total, mean = (make("slack", reduction=name)[0](*narrow) for name in ("none", "sum", "mean"))
    mean.backward()
    assert each.dtype == total.dtype == mean.dtype == narrow[0].grad.dtype == dtype
    exact = loss(*(each.detach().double() for each in narrow))
    assert_allclose([*each.tolist(), total.item(), mean.item()], [*exact, exact.sum(), exact.mean()], rtol=0.01)


@BOTH
def test_the_loss_is_float32_under_autocast(make):
    loss, inputs = make("slack")
    with torch.autocast("cpu"):
        assert loss(*(each.bfloat16() for each in inputs)).dtype == torch.float32


@RESCALINGS
def test_compiled_functions_and_torch_func_give_the_same_results(rescaling):
    heads, lengths, labels = torch.tensor(COORDINATORS), torch.tensor(LENGTHS), integers(2, 3)

    def both(emissions, steps, arcs):
        loss = chain_hinge(emissions, steps, labels, lengths, rescaling=rescaling)
        loss = loss + dependency_hinge(arcs, heads, lengths, rescaling=rescaling)
        return loss, (loss, chain_decode(emissions, steps, lengths), dependency_decode(arcs, lengths))

    def results(function):
        loss, outputs = function(*inputs)
        return [*torch.autograd.grad(loss, inputs), *outputs]

    inputs = [normal(0, *shape).requires_grad_() for shape in [(4, 4, 3), (3, 3), (4, 4, 5)]]
    torch.testing.assert_close(results(torch.compile(both, backend="aot_eager", fullgraph=True)), results(both))
    gradients, outputs = torch.func.grad(both, (0, 1, 2), has_aux=True)(*inputs)
    torch.testing.assert_close([*gradients, *outputs], results(both))


def test_a_batch_that_is_all_right_still_has_a_gradient():
    labels = integers(0, 3)
    emissions = (9.0 * torch.eye(3)[labels]).requires_grad_()
    loss = chain_hinge(emissions, torch.zeros(3, 3), labels)
    loss.backward()
    assert loss == 0
    assert not emissions.grad.any()


def test_a_search_that_is_cut_short_warns(monkeypatch):
    monkeypatch.setattr(paths, "MAX_PREFIXES", -16 * 40)
    monkeypatch.setattr(tree_search, "MAX_DECODES", 1)
    with pytest.warns(UserWarning, match="too long for an exact search"):
        chain_hinge(normal(0, 200, 40, 3) / 9, 2 * torch.eye(3) / 3, [[0] * 40] * 200, rescaling="slack")
    scores = normal(0, 40, 12, 13) / 9 + torch.eye(12, 13) / 3
    with pytest.warns(UserWarning, match="too long for an exact search"):
        dependency_hinge(scores, [list(range(12))] * 40, projective=False, rescaling="slack")


ONES, STEPS, ARCS = torch.ones(1, 2, 3), torch.ones(3, 3), torch.ones(1, 2, 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: chain_hinge(ONES, STEPS, [[0, -1]]), r"labels\[0, 1\] is -1"),
        (lambda: chain_hinge(ONES, STEPS, [[0.0, 1.0]]), "expected whole numbers"),
        (lambda: chain_hinge(ONES, STEPS, [[0, 1]], [3]), r"lengths\[0\] is 3"),
        (lambda: chain_hinge(ONES, STEPS, [[0, 1]], [[True, True]]), r"lengths is bool of shape \(1, 2\)"),
        (lambda: chain_hinge(ONES, STEPS, [[0, 1]], rescaling="slak"), "rescaling must be"),
        (lambda: chain_hinge(ONES, STEPS, [[0, 1]], costs=STEPS), "a right answer must cost 0"),
        (lambda: chain_hinge(ONES, -STEPS / 0, [[0, 1]]), "forbids its true labels"),
        (lambda: chain_decode(ONES, -STEPS / 0), "forbid every labelling"),
        (lambda: chain_decode(ONES * np.nan, STEPS), r"emissions\[0\] holds nan"),
        (lambda: chain_decode(ONES[0], STEPS), "expected .batch, length, labels"),
        (lambda: chain_decode(ONES.long(), STEPS), "expected a tensor of floats"),
        (lambda: chain_decode(ONES, STEPS[:2, :2]), "emissions has 3 labels"),
        (lambda: dependency_decode(torch.ones(1, 3, 3)), "the root is a head, but no word"),
        (lambda: dependency_decode(-ARCS / 0), "forbid every tree"),
        (lambda: dependency_decode(-ARCS / 0, projective=False), "forbid every tree"),
        (lambda: dependency_hinge(-ARCS / 0, [[0, 1]]), "forbids its true tree"),
        (lambda: dependency_hinge(ARCS, [[2, 1]]), "example 0: the heads of the words make a cycle"),
        (lambda: dependency_hinge(ARCS, [[0, 1]], relations=[[0, 0]]), "fourth axis"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_nothing_else_imports_torch():
    code = "import sys; from margrave import *; import margrave.cli.learning; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
