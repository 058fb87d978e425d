"""The solvers' heads and parts against a QP solver, with the workers simulated in this process."""

import numpy as np
import pytest
from scipy import sparse

from margrave.errors import InputError
from margrave.fitting.shards import LocalShards
from margrave.structures import Multiclass

from catalogue import CASES
from reference import assert_brackets, knowledge
from sharding import QuickWorkers, fit, shards

C, TOL = 0.7, 1e-3


def uneven(case, sample_weight=None):
    """Shards of one example, of none, of one more and of the rest. The first has one label, in most cases."""
    return shards(case.X, case.Y, [0, 1, 1, 2, len(case.Y)], sample_weight)


def crew(case, sample_weight=None, **more):
    first, empty, *others = uneven(case, sample_weight)
    return QuickWorkers([[first], [empty], others], **more)


def assert_optimal(model, case, rescaling, tol=TOL, C=C, signs=None, **objective):
    optimum, _ = case.enumerated.solve(C, rescaling, signs=case.signs if signs is None else signs, **objective)
    assert model.report.certified
    assert model.report.gap <= tol
    assert_brackets(model.report, optimum)
    # The weights are in the places where the case, and so one machine, has them.
    assert case.enumerated.primal(model.weights, C, rescaling, **objective) <= model.report.primal * (1 + 1e-7)


@pytest.mark.parametrize("solver", ["dual", "1-slack"])
@pytest.mark.parametrize("rescaling", ["margin", "slack"])
@pytest.mark.parametrize("name", CASES)
def test_every_structure_reaches_the_optimum(name, rescaling, solver):
    case = CASES[name]
    model = fit(case.problem, crew(case), C=C, tol=TOL, rescaling=rescaling, solver=solver)
    assert_optimal(model, case, rescaling)


@pytest.mark.parametrize("name", CASES)
def test_shards_in_one_process_give_the_very_model_of_the_whole(name, monkeypatch):
    # Arcs get rows only where there is one shard, and sums over rows are rounded in another order.
    monkeypatch.setattr("margrave.structures.dependency.terms._ENTRIES_A_WORD", 0)
    case = CASES[name]
    whole, model = case.fit(C=C), fit(case.problem, LocalShards(uneven(case)), C=C)
    np.testing.assert_allclose(model.weights, whole.coef_, atol=1e-9)
    np.testing.assert_equal(model.structure.state(), whole._model.structure.state())


@pytest.mark.parametrize("C", [0.01, 1, 100])
@pytest.mark.parametrize("squared", [False, True])
def test_a_tight_tolerance_with_signs_and_sample_weights(squared, C):
    case = CASES["chain"]
    weights, signs = np.array([0, 2, 0.5, 1, 3, 1]), np.resize([1, 0, -1, 0], case.enumerated.size)
    model = fit(case.problem, crew(case, weights), C=C, tol=1e-6, squared_slacks=squared, signs=signs)
    assert_optimal(model, case, "margin", 1e-6, C, signs, sample_weight=weights, squared=squared)
    assert (model.weights * signs >= 0).all()


@pytest.mark.parametrize("solver", ["dual", "1-slack"])
@pytest.mark.parametrize("rescaling", ["margin", "slack"])
@pytest.mark.parametrize("names", ["prior", "fixed", "l1_ratio", "prior fixed l1_ratio signs"])
def test_what_is_known_of_the_weights_holds_when_a_worker_is_lost_and_on_a_warm_start(names, rescaling, solver):
    case, model = CASES["chain"], None
    known = knowledge(case, names.split())
    prior, fixed = known.get("prior", np.zeros(case.enumerated.size)), known.get("fixed", [])
    for C in (0.3, 0.7):
        params = {"C": C, "tol": 1e-5, "rescaling": rescaling, "solver": solver, "warm_start": True}
        model = fit(case.problem, crew(case, losses={9: 2}), model, **params, **known)
        assert model.report.certified
        assert_brackets(model.report, case.enumerated.solve(C, rescaling, **known)[0])
        primal = case.enumerated.primal(model.weights, C, rescaling, prior=prior, l1_ratio=known.get("l1_ratio", 0))
        assert model.report.primal == pytest.approx(primal, rel=1e-9)
        assert np.array_equal(model.weights[fixed], prior[fixed])


@pytest.mark.parametrize("solver", ["dual", "1-slack"])
@pytest.mark.parametrize("first", [2, 3, 4, 5, 6, 9, 14, 23])
def test_the_bounds_hold_whenever_members_are_lost(first, solver):
    case = CASES["chain"]
    members = crew(case, losses={first: 2, first + 5: 0, first + 6: 2})
    model = fit(case.problem, members, C=C, tol=1e-5, solver=solver)
    assert members.calls > first + 6
    assert_optimal(model, case, "margin", 1e-5)
    duals = [step.dual for step in model.report.history]
    assert np.diff(duals).min() >= -1e-9


def test_a_member_whose_cuts_touch_weights_that_others_moved_first():
    """Each example has a feature of its own and the intercept, which the first round moves."""
    X, Y = np.eye(12) * np.arange(1, 13), list("abc") * 4
    groups = [[shard] for shard in shards(X, Y, [0, 1, 5, 12])]
    together = LocalShards([shard for (shard,) in groups])
    report, whole = (fit(Multiclass(), data, tol=1e-6).report for data in (QuickWorkers(groups), together))
    assert report.certified
    assert report.dual <= whole.primal
    assert whole.dual <= report.primal


def test_a_shard_that_has_changed_when_it_is_read_again_is_refused():
    case = CASES["multiclass"]
    members = crew(case, losses={8: 0})
    members._groups[0] = [members._groups[0][0]._replace(X=case.X[:1] + 1)]
    with pytest.raises(InputError, match="shard 0, or a shard after it, was read again and has changed"):
        fit(case.problem, members, tol=1e-6)


@pytest.mark.parametrize("solver", ["dual", "1-slack"])
def test_resuming_goes_on_from_the_members_cuts(solver, tmp_path):
    case, params = CASES["chain"], {"C": C, "tol": 1e-4, "solver": solver, "checkpoint": tmp_path / "checkpoint"}
    cold = fit(case.problem, crew(case), **params)
    resumed = fit(case.problem, crew(case), resume=True, **params)
    assert_optimal(resumed, case, "margin", 1e-4)
    assert resumed.report.passes < cold.report.passes / 2
    assert resumed.report.history[0].dual > max(0.5 * cold.report.dual, 2 * cold.report.history[0].dual)


def test_a_checkpoint_moves_between_one_process_and_any_number_of_members(tmp_path):
    case, params = CASES["chain"], {"C": C, "tol": TOL, "checkpoint": tmp_path / "checkpoint", "resume": True}
    primal = fit(case.problem, crew(case), **params).report.primal
    for data in (QuickWorkers([uneven(case)]), LocalShards(uneven(case)), crew(case)):
        model = fit(case.problem, data, **params)
        assert_optimal(model, case, "margin")
        assert model.report.history[0].primal <= primal * (1 + 1e-9)
    with pytest.raises(InputError, match="other data or shards"):
        fit(case.problem, QuickWorkers([shards(case.X, case.Y, [0, 3, 6])]), **params)


def test_a_warm_start_on_other_data_keeps_only_the_weights():
    case = CASES["multiclass"]
    before = fit(case.problem, QuickWorkers([shards(-case.X, case.Y, [0, 6, 12])]), warm_start=True)
    assert_optimal(fit(case.problem, crew(case), before, C=C, tol=TOL, warm_start=True), case, "margin")


@pytest.mark.parametrize("losses", [{}, {7: 1, 20: 0}])
@pytest.mark.parametrize("l1_ratio", [0, 0.3])
def test_coarsely_rounded_messages_leave_the_dual_a_true_bound(l1_ratio, losses, monkeypatch):
    monkeypatch.setattr("margrave.solvers.mirrors._FEW", 0)
    monkeypatch.setattr("margrave.solvers.shared_dual._ROUNDING_SHARE", 0.2)
    case = CASES["chain"]
    report = fit(case.problem, crew(case, losses=losses), C=C, tol=1e-5, l1_ratio=l1_ratio).report
    assert report.certified
    assert_brackets(report, case.enumerated.solve(C, "margin", l1_ratio=l1_ratio)[0])


def test_rounded_changes_take_a_fraction_of_the_bytes_of_exact_vectors(monkeypatch):
    random = np.random.default_rng(0)
    X, Y = (
        sparse.random_array((200, 2000), density=0.02, format="csr", random_state=random),
        random.integers(5, size=200),
    )

    def traffic():
        workers = QuickWorkers([[shard] for shard in shards(X, Y, [0, 60, 130, 200])])
        assert fit(Multiclass(), workers).report.certified
        return workers.sent + workers.received

    rounded = traffic()
    monkeypatch.setattr("margrave.solvers.mirrors._FEW", np.inf)
    assert rounded < 0.35 * traffic()
