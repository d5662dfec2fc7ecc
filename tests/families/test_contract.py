"""What every family must do, for every task it suits."""

import pickle

import numpy as np
import pytest

from automl.execution.fitting import run_job
from automl.execution.jobs import EvaluationRequest, Job
from automl.explain.permutation_importance import THOROUGH
from automl.families import catalog
from automl.model_selection.metrics import mean_scores
from automl.model_selection.splitters import Rows
from automl.spaces.space import TRAITS
from automl.tuning.profile import traits_of
from automl.tuning.proposals import SearchSpace

FAMILIES = {name: family for name, family in catalog.FAMILIES.items() if not family.axes}
KINDS = {"binary": "classification", "multiclass": "classification", "regression": "regression"}
PAIRS = [(name, task) for name in FAMILIES for task in KINDS if KINDS[task] in FAMILIES[name].tasks]
TRAIN, TEST = Rows.of(np.arange(200)), Rows.of(np.arange(200, 300))


def search_space_of(plan):
    return SearchSpace(plan.families, traits_of(plan.data, TRAIN.index, plan.metric))


def fit(data, config, *requests):
    outcomes = run_job(data, Job(config, requests, seed=0, limit=np.inf))
    assert isinstance(outcomes, list), (config, outcomes)
    return outcomes


@pytest.mark.parametrize(("family", "task"), PAIRS)
def test_a_family_learns_explains_saves_and_predicts(customers, planned, saved_copy, family, task):
    plan, table = planned(customers(task, rows=300), families=(family,), trials=1)
    data, config = plan.data, search_space_of(plan).portfolio(True)[0].config
    [tried] = fit(data, config, EvaluationRequest(TRAIN, TEST, sample_size=THOROUGH))
    [refitted] = fit(data, config, EvaluationRequest(TRAIN, None, rounds=tried.rounds))

    scores = mean_scores([data.labelled(TEST.index, tried.predictions)])
    assert scores["r2"] > 0.5 if task == "regression" else scores["roc_auc"] > 0.8
    shuffles = tried.diagnostics.shuffles
    assert shuffles.names(table.schema.names)[shuffles.importances(data).argmax()] == "signal"
    assert (tried.rounds > 0) == (FAMILIES[family].rounds is not None)

    member, rows = saved_copy(refitted.member), data.features.take(TEST.index)
    np.testing.assert_allclose(member.predict(rows), tried.predictions, rtol=1e-9)
    np.testing.assert_allclose(member.predict(rows.take([3])), tried.predictions[[3]], rtol=1e-9)


@pytest.mark.parametrize(("family", "task"), PAIRS)
def test_sampled_configurations_fit_weighted_rows(customers, planned, family, task):
    """Two training rows in three teach the opposite of the truth, and weigh next to nothing."""
    frame = customers(task, rows=300).assign(region=list("abcde") * 60)
    misleading = (np.arange(300) % 3 > 0) & (np.arange(300) < len(TRAIN))
    frame = frame.assign(signal=frame["signal"] * np.where(misleading, -1, 1))
    frame = frame.assign(w=np.where(misleading, 0.001, 1.0))
    plan, _ = planned(frame, {"weight": "w"}, families=(family,), trials=1)
    data, y = plan.data, plan.data.y[TEST.index]
    truth = y[:, None] if task == "regression" else np.eye(data.task.n_classes)[y]

    predictions = []
    for seed in range(1 if FAMILIES[family].warm_up else 4):
        config = search_space_of(plan).random(family, seed).config
        [outcome] = fit(data, config, EvaluationRequest(TRAIN, TEST, rounds=10))
        predictions.append(outcome.predictions)
    assert {each.shape for each in predictions} == {truth.shape}
    centred = [(each - each.mean(axis=0)).ravel() for each in (np.mean(predictions, 0), truth)]
    assert np.corrcoef(centred)[0, 1] > 0.3


@pytest.mark.parametrize("family", [name for name, each in FAMILIES.items() if not each.warm_up])
def test_a_family_says_whether_its_members_hold_rows(customers, planned, family):
    plan, _ = planned(customers("binary", rows=300), families=(family,), trials=1)
    config = search_space_of(plan).portfolio(True)[0].config
    [outcome] = fit(plan.data, config, EvaluationRequest(TRAIN, None, rounds=5))
    matrix = outcome.member.encoder.transform(plan.data.features.take(TRAIN.index))[:, :4]
    saved = pickle.dumps(outcome.member)
    held = any(row.tobytes() in saved for row in (*matrix, *matrix.astype(float)))
    if sums := getattr(outcome.member.predictor, "sums", None):  # as points of a learned space
        held = len(sums.points) == len(TRAIN)
    assert held == FAMILIES[family].keeps_rows


@pytest.mark.parametrize("family", FAMILIES)
def test_a_handful_of_rows_is_enough_to_fit(customers, planned, family):
    plan, _ = planned(customers("binary", rows=300), families=(family,), trials=1)
    few = Rows.of(np.concatenate([np.flatnonzero(plan.data.y == c)[:2] for c in (0, 1)]))
    [outcome] = fit(
        plan.data, search_space_of(plan).portfolio(True)[0].config, EvaluationRequest(few, TEST)
    )
    np.testing.assert_allclose(outcome.predictions.sum(axis=1), 1)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_class_that_training_lacks_keeps_its_column(customers, planned, family):
    frame = customers("binary", rows=300)
    frame.loc[250, "y"] = "maybe"
    plan, table = planned(frame, families=(family,), trials=1)
    [outcome] = fit(
        plan.data, search_space_of(plan).portfolio(True)[0].config, EvaluationRequest(TRAIN, TEST)
    )

    np.testing.assert_allclose(outcome.predictions.sum(axis=1), 1)
    absent = outcome.predictions[:, table.target.classes.index("maybe")]
    assert ((absent > 0) & (absent < 0.01)).all()


@pytest.mark.parametrize("family", [name for name, each in FAMILIES.items() if each.rounds])
def test_an_outcome_is_the_same_whatever_else_the_fit_watches(customers, planned, family):
    plan, _ = planned(customers("binary", rows=300), families=(family,), trials=1)
    config = search_space_of(plan).portfolio(True)[0].config
    ours = EvaluationRequest(TRAIN, TEST)
    [alone] = fit(plan.data, config, ours)
    patient, shared = fit(plan.data, config, EvaluationRequest(TRAIN, Rows.of(np.arange(20))), ours)

    assert patient.rounds > shared.rounds == alone.rounds
    assert shared.predictions.tobytes() == alone.predictions.tobytes()

    refit = EvaluationRequest(TRAIN, TEST, rounds=12)
    [refit_alone], both = fit(plan.data, config, refit), fit(plan.data, config, refit, ours)
    for together, apart in zip(both, (refit_alone, alone), strict=True):
        assert together.predictions.tobytes() == apart.predictions.tobytes()


@pytest.mark.parametrize("family", [name for name, each in FAMILIES.items() if each.rounds])
def test_a_fit_past_its_limit_stops_and_still_predicts(customers, planned, family):
    plan, _ = planned(customers("binary", rows=300), families=(family,), trials=1)
    config = search_space_of(plan).portfolio(True)[0].config
    [outcome] = run_job(
        plan.data, Job(config, (EvaluationRequest(TRAIN, TEST, rounds=20),), 0, limit=0.0)
    )

    assert 0 < outcome.rounds < 20
    assert np.isfinite(outcome.predictions).all()


@pytest.mark.parametrize("family", catalog.FAMILIES.values(), ids=catalog.FAMILIES)
def test_the_bundled_portfolio_lies_in_the_bundled_space(family):
    space = family.space
    domains = {parameter.name: parameter.domain for parameter in space.parameters}
    for entry in space.portfolio:
        assert entry.scope.required <= TRAITS.keys()
        assert {k: domains[k].nearest(v, None) for k, v in entry.params.items()} == entry.params
