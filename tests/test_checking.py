"""Each fault that `check_problem` promises to find, planted in a problem that is otherwise right."""

import warnings

import numpy as np
import pytest
from scipy import sparse

from margrave import InputError, Problem, StructuredSVM, check_problem

from catalogue import own
from reference import assert_brackets
from toy_problems import ByDecoders, ByOutputs, OwnSlackSparse, PerLoss, Tagging, tagging_data, taggings


def planted(base, **methods):
    return type("Planted", (base,), methods)()


def best(table):
    return tuple(table.argmax(axis=1).tolist())


def augmented(combine):
    def loss_augmented_argmax(self, x, y_true, w):
        return best(combine(self.scores(x, w), self.costs(y_true)))

    return planted(ByDecoders, loss_augmented_argmax=loss_augmented_argmax)


def scale_x(self, x, y_true, w):
    x *= 1.5
    return ByDecoders.loss_augmented_argmax(self, x, y_true, w)


def shift_w(self, x, w):
    w += 1
    return ByDecoders.argmax(self, x, w)


def overwrite_y(self, x, y_true, w):
    y_true[:] = ByDecoders.loss_augmented_argmax(self, x, y_true, w)
    return y_true


def fill_buffer(self, x, w):
    buffer = vars(self).setdefault("buffer", [])
    buffer[:] = ByDecoders.argmax(self, x, w)
    return buffer


def refill(self, x):
    buffer = []
    for buffer[:] in taggings(x):
        yield buffer


def psi_times(factor):
    return lambda self, x, y: Tagging.joint_feature(self, x, y) * factor(x, y)


# Examples 2 and 5 are those of length 3.
UNTRAINABLE = {
    "loss of the truth": (
        planted(ByOutputs, loss=lambda self, a, b: Tagging.loss(self, a, b) + (len(a) == 3)),
        r"example [25]: loss\(y, y\) is 1",
    ),
    "negative loss": (
        planted(ByOutputs, loss=lambda self, a, b: Tagging.loss(self, a, b) * (-1 if len(a) == 3 else 1)),
        r"example [25]: loss is -\d .* never negative",
    ),
    "loss that is no number": (planted(ByOutputs, loss=lambda self, a, b: None), "example 0: loss returned None"),
    "size changes with x": (
        planted(ByOutputs, joint_feature=lambda self, x, y: np.array(y)),
        "example 1: joint_feature has size 2 .* but 1 elsewhere",
    ),
    "size changes with y": (
        planted(ByOutputs, joint_feature=lambda self, x, y: np.bincount(y)),
        "example 0: joint_feature has size",
    ),
    "NaN": (
        planted(ByDecoders, joint_feature=psi_times(lambda x, y: np.nan if len(y) == 3 else 1)),
        "example [25]: joint_feature holds NaN",
    ),
    "features that are no numbers": (
        planted(ByOutputs, joint_feature=lambda self, x, y: {"a": 1}),
        "example 0: joint_feature returned .* must return real numbers",
    ),
    "sparse index outside": (
        planted(ByOutputs, joint_feature=lambda self, x, y: sparse.csr_array(([1.0], [7], [0, 1]), shape=(1, 6))),
        "example 0: .* index outside",
    ),
    "truth is no candidate": (
        planted(ByOutputs, outputs=lambda self, x: [(0,) * len(x)]),
        "example 0: .*lacks the true",
    ),
    "no candidates": (planted(ByOutputs, outputs=lambda self, x: []), "example 0: .*no candidate"),
    "endless candidates": (
        planted(ByOutputs, outputs=lambda self, x: iter(lambda: (0,), None)),
        "example 0: .*more than 100,000 candidates",
    ),
    "mutates x": (planted(ByDecoders, loss_augmented_argmax=scale_x), "example 0: loss_augmented_argmax mutated .*: x"),
    "mutates y": (
        planted(ByDecoders, loss_augmented_argmax=overwrite_y),
        r"example 0: loss_augmented_argmax mutated .*: y_true\[0\]",
    ),
    "mutates w": (planted(ByDecoders, argmax=shift_w), "example 0: .*w must not be mutated"),
    "reuses its answer": (planted(ByDecoders, argmax=fill_buffer), r"example \d: an output from argmax was changed"),
    "reuses a candidate": (planted(ByOutputs, outputs=refill), "example 0: an output from outputs was changed"),
    "swapped arguments": (
        planted(ByDecoders, loss_augmented_argmax=lambda self, x, w, y: y),
        r"must be a method of \(self, x, y_true, w\)",
    ),
    "no oracle": (planted(Tagging, argmax=ByDecoders.argmax), "must define loss_augmented_argmax"),
    "nothing": (Problem(), "must define joint_feature, loss, argmax and loss_augmented_argmax"),
}

WRONG_DECODERS = {
    "argmax minimises": (
        planted(ByDecoders, argmax=lambda self, x, w: best(-self.scores(x, w))),
        "argmax has the wrong sign",
    ),
    "argmax misses": (
        planted(ByDecoders, argmax=lambda self, x, w: best(self.scores(x, w)[:, :2])),
        "argmax is beaten by a known output",
    ),
    "ignores the loss": (augmented(lambda scores, costs: scores), "ignores the loss"),
    "subtracts the loss": (augmented(lambda scores, costs: scores - costs), "wrong sign: it subtracts the loss"),
    "subtracts the score": (augmented(lambda scores, costs: costs - scores), "wrong sign: it subtracts the score"),
    "minimises": (augmented(lambda scores, costs: -scores - costs), "wrong sign: it minimises"),
    "scales the loss": (augmented(lambda scores, costs: scores + costs / 10), "loss_augmented_argmax is beaten"),
    "slack by margin": (
        planted(OwnSlackSparse, slack_argmax=ByDecoders.loss_augmented_argmax),
        "slack_argmax is beaten",
    ),
    "too few loss values": (
        planted(PerLoss, argmax_per_loss=lambda self, *args: list(PerLoss.argmax_per_loss(self, *args))[:1]),
        "argmax_per_loss is beaten",
    ),
}


def data():
    X, Y = tagging_data()
    return X, [list(y) for y in Y]


@pytest.mark.parametrize(("problem", "message"), UNTRAINABLE.values(), ids=UNTRAINABLE)
def test_a_fault_that_rules_out_training_is_an_error_in_both_check_and_fit(problem, message):
    with pytest.raises(InputError, match=message):
        check_problem(problem, *data())
    with pytest.raises(InputError, match=message):
        StructuredSVM(problem).fit(*data())


@pytest.mark.parametrize(("problem", "message"), WRONG_DECODERS.values(), ids=WRONG_DECODERS)
def test_a_wrong_decoder_is_explained_with_its_example(problem, message):
    with pytest.raises(InputError, match=rf"{message}.* on example \d"):
        check_problem(problem, *data())


@pytest.mark.parametrize("rescaling", ["margin", "slack"])
@pytest.mark.parametrize("name", WRONG_DECODERS)
def test_fit_warns_of_a_wrong_decoder_that_it_relies_on_and_certifies_nothing(name, rescaling):
    problem, message = WRONG_DECODERS[name]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        report = StructuredSVM(problem, rescaling=rescaling, max_passes=30, random_state=0).fit(*data()).report_
    if (name, rescaling) == ("slack by margin", "margin"):
        assert_brackets(report, own(problem).enumerated.solve(1.0, "margin")[0])
        return
    assert not report.certified
    assert "cannot be trusted" in report.message
    # The quick check before training misses these two. They show later, when one answer beats another.
    expected = "run check_problem" if name in ("scales the loss", "slack by margin") else message
    assert any(expected in str(warning.message) for warning in caught)


def test_zero_loss_between_different_features_is_a_warning():
    problem = planted(ByOutputs, loss=lambda self, a, b: float(a[0] != b[0]))
    with pytest.warns(UserWarning, match="example 1: the loss is zero between"):
        check_problem(problem, *data())


def test_a_heuristic_may_be_beaten_but_may_not_have_the_wrong_sign():
    def decoder(combine):
        return type(augmented(combine)).loss_augmented_argmax

    inexact = planted(ByDecoders, heuristic=True, loss_augmented_argmax=decoder(lambda s, c: s + c / 10))
    assert check_problem(inexact, *data()) is None
    with pytest.raises(InputError, match="wrong sign"):
        check_problem(planted(ByDecoders, heuristic=True, loss_augmented_argmax=decoder(lambda s, c: s - c)), *data())


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_right_decoders_pass_at_any_scale_of_features(scale):
    X, Y = tagging_data(count=20)
    problem = planted(ByDecoders, outputs=lambda self, x: taggings(x))
    assert check_problem(problem, [scale * x for x in X], Y) is None


def test_a_joint_feature_that_ignores_the_output_is_named_as_the_cause():
    with pytest.raises(InputError, match="the same Ψ for every output"):
        check_problem(planted(ByDecoders, joint_feature=lambda self, x, y: np.tile(x[0], 3)), *data())


def test_an_answer_that_is_no_output_is_traced_to_its_decoder():
    with pytest.raises(TypeError, match="The output was None, which argmax returned"):
        check_problem(planted(ByDecoders, argmax=lambda self, x, w: None), *data())


def test_a_users_exception_comes_through_with_its_example():
    problem = planted(ByOutputs, joint_feature=psi_times(lambda x, y: 1 // (len(x) - 3)))
    with pytest.raises(ZeroDivisionError) as caught:
        check_problem(problem, *data())
    assert caught.value.__notes__ == ["This happened on example 2."]
