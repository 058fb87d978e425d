import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning

from margrave import InputError, StructuredSVM
from margrave.solvers.registry import SOLVERS
from margrave.structures import Multiclass
from margrave.training import interrupts

from catalogue import CASES
from reference import assert_brackets
from toy_problems import ByDecoders, tagging_data

CASE = CASES["chain-costs-sparse"]
each_solver = pytest.mark.parametrize("solver", SOLVERS)


@each_solver
@pytest.mark.parametrize(("limit", "value"), [("max_passes", 1), ("max_passes", 2), ("time_limit", 1e-9)])
def test_a_limit_gives_a_warning_and_the_true_gap_of_the_weights_returned(solver, limit, value):
    advice = "time for only a few passes" if limit == "time_limit" else "Scale the features"
    with pytest.warns(ConvergenceWarning, match=rf"limit with a gap of [\d.]+%.*{advice}"):
        svm = CASE.fit(solver=solver, tol=1e-9, **{limit: value})
    report = svm.report_
    assert (report.stop_reason, report.certified, report.passes) == (limit, False, max(value, 1))
    assert report.primal == pytest.approx(CASE.enumerated.primal(svm.coef_, 1.0, "margin"))
    assert report.gap == pytest.approx(1 - report.dual / report.primal)
    assert_brackets(report, CASE.enumerated.solve(1.0, "margin")[0])


class Slow(ByDecoders):
    """Each loss-augmented decode moves a clock on by one second, and no real time counts."""

    seconds = 0.0

    def loss_augmented_argmax(self, x, y_true, w):
        Slow.seconds += 1.0
        return super().loss_augmented_argmax(x, y_true, w)


@pytest.mark.parametrize("rescaling", ["margin", "slack"])
@pytest.mark.parametrize("limit", [20, 200, 700])
def test_a_slow_problem_keeps_to_the_time_limit_within_a_batch(limit, rescaling, monkeypatch):
    monkeypatch.setattr(interrupts, "clock", lambda: Slow.seconds)
    svm = StructuredSVM(Slow(), rescaling=rescaling, tol=1e-9, time_limit=limit, random_state=0)
    with pytest.warns(ConvergenceWarning, match="at the time limit.*own methods are so slow"):
        report = svm.fit(*tagging_data(count=120)).report_
    assert limit <= report.seconds <= 1.1 * limit + 8  # One example may take several decodes.
    assert svm.coef_.any()
    if rescaling == "margin":
        assert (report.gap < np.inf) == (limit > 240)


@each_solver
def test_every_pass_of_the_history_brackets_the_optimum(solver):
    report = CASE.fit(solver=solver, tol=1e-6).report_
    optimum = CASE.enumerated.solve(1.0, "margin")[0]
    assert [step.passes for step in report.history] == list(range(1, report.passes + 1))
    assert report.history[-1][1:4] == (report.primal, report.dual, report.gap)
    for step in report.history:
        assert_brackets(step, optimum)


def test_progress_is_a_plain_line_a_pass_on_standard_error(capsys):
    report = CASE.fit(verbose=True).report_
    captured = capsys.readouterr()
    assert captured.out == ""
    lines = captured.err.splitlines()
    assert len(lines) == report.passes
    assert lines[-1].split()[:10:2] == ["pass", "primal", "dual", "gap", "time"]


@each_solver
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_one_input_labelled_two_ways_with_a_huge_c_is_a_bounded_run_with_a_true_gap(solver):
    report = StructuredSVM(Multiclass(), C=1e6, solver=solver, random_state=0).fit([[1.0], [1.0]], [0, 1]).report_
    # The two bounds add up to 2 at least, which w = 0 attains.
    assert_brackets(report, 2e6)
    assert report.certified == (report.gap <= 0.01)
    assert report.passes <= 1000


def test_features_of_very_different_scales_under_an_l1_term_give_a_warning_that_says_to_scale_them():
    X, Y = make_classification(300, 6, n_informative=4, n_classes=3, random_state=0)
    with pytest.warns(ConvergenceWarning, match="Scale the features"):
        StructuredSVM(Multiclass(), max_passes=50, l1_ratio=0.1, random_state=0).fit(X * [1000, 1, 1, 1, 1, 1], Y)


@each_solver
def test_features_whose_squares_overflow_give_a_warning_and_finite_weights(solver):
    with pytest.warns(ConvergenceWarning, match="Scale the features"):
        svm = StructuredSVM(Multiclass(), solver=solver, max_passes=9).fit([[1e200], [-1e200]], [0, 1])
    assert np.isfinite(svm.coef_).all()


def test_an_objective_that_overflows_is_an_error():
    with pytest.raises(InputError, match="objective is too large"):
        StructuredSVM(Multiclass(costs=[[0, 1e300], [1e300, 0]]), C=1e10).fit([[1], [1]], [0, 1])


@each_solver
def test_features_that_are_all_zero_are_certified_at_zero_weights(solver):
    svm = StructuredSVM(Multiclass(intercept=False), solver=solver).fit(np.zeros((4, 2)), [0, 1, 0, 1])
    assert svm.report_.certified
    assert (svm.report_.primal, svm.coef_.any()) == (4.0, False)


@each_solver
def test_rounding_does_not_cast_doubt_on_an_exact_oracle(solver):
    for seed in range(150):
        random = np.random.default_rng(seed)
        X = random.normal(size=(random.integers(2, 5), 6)).round(1)
        svm = StructuredSVM(Multiclass(), C=10, solver=solver, random_state=0)
        assert svm.fit(X, np.arange(len(X)) % 3).report_.certified
