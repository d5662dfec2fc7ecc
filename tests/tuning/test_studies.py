import random
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from automl import AutoMLError
from automl.execution.fit_cache import InlineExecutor
from automl.execution.jobs import Config
from automl.families.catalog import FAMILIES
from automl.model_selection.metrics import defined_mean
from automl.tuning.comparison import REFERENCE
from automl.tuning.ensemble import RefitBudget, build_ensemble
from automl.tuning.nested import run_nested
from automl.tuning.trials import EnsembleMember, completed_results


@pytest.fixture(scope="module")
def tuned(customers, planned, run):
    plan, _ = planned(customers(), families=("knn", "tree", "svm"), trials=20, outer_folds=4)
    return plan, run(plan)


@pytest.fixture
def study(tuned, monkeypatch):
    """The final study, whose ensembles are built however little they gain."""
    monkeypatch.setattr("automl.tuning.ensemble.MIN_GAIN", -np.inf)
    return tuned[1].final


def all_trials(nested):
    return [trial for study in nested.studies for trial in study.trials]


def test_every_study_runs_its_trials_and_optuna_holds_them(tuned):
    for study in tuned[1].studies:
        origins = Counter(trial.origin for trial in study.trials)
        assert origins.total() - origins["ensemble"] == 20
        assert origins["tpe"] >= 4
        assert [t.number for t in study.trials] == [t.number for t in study.optuna_study.trials]
        assert study.optuna_study.best_value == max(
            t.result.score for t in study.trials if t.state == "complete"
        )


def test_hopeless_trials_are_pruned_but_never_a_familys_first(tuned):
    pruned = [trial for trial in all_trials(tuned[1]) if trial.state == "pruned"]
    assert pruned
    assert all(len(trial.result.scores) == 1 for trial in pruned)
    for study in tuned[1].studies:
        firsts = {trial.family: trial.state for trial in reversed(study.trials)}
        assert set(firsts.values()) == {"complete"}


def test_families_are_compared_beside_a_plain_model_that_cannot_win(tuned):
    comparison = tuned[1].comparison
    assert set(comparison.scores) == {"knn", "tree", "svm", REFERENCE}
    assert comparison.refitted
    assert all(0.8 < score <= 1 for score in comparison.means.values())
    assert "linear" not in {trial.family for trial in all_trials(tuned[1])}


def test_where_refits_are_too_dear_the_inner_models_stand_in(customers, planned, run, monkeypatch):
    monkeypatch.setattr("automl.tuning.nested.COMPARISON_SHARE", 0)
    monkeypatch.setattr("automl.tuning.settings.Resources.max_trials", 5)
    plan, _ = planned(customers(), families=("knn", "lda", "tree"), budget=15, outer_folds=3)
    nested = run(plan, seconds=600)
    assert "ensemble" in {fold_result.study.winner.family for fold_result in nested.fold_results}
    assert "inner models" in nested.comparison.basis
    assert set(nested.comparison.means) == {"knn", "lda", "tree", REFERENCE}
    assert all(0.8 < score <= 1 for score in nested.comparison.means.values())


def test_out_of_time_the_final_model_is_still_the_outer_studies_favourite(planned, run):
    x = np.random.default_rng(0).normal(size=(300, 2))
    frame = pd.DataFrame(x).assign(y=x[:, 0] * x[:, 1] > 0)
    plan, _ = planned(frame, families=("naive_bayes", "knn"), budget=15, outer_folds=3)

    def charge(result):  # at this price, no refit is ever affordable
        return 1e4

    nested = run(plan, seconds=600, timer=charge, options=replace(plan.options, seed=1))
    assert nested.final.trials[0].family == nested.fold_results[0].study.winner.family == "knn"
    assert nested.refitted.members[0].config.family == "knn"


def test_an_ensemble_keeps_within_what_refits_may_cost(study):
    trials = completed_results(study.trials)
    free = build_ensemble(trials, study.objective, RefitBudget(lambda config: 1.0, np.inf), seed=0)
    tight = build_ensemble(trials, study.objective, RefitBudget(lambda config: 1.0, 2.0), seed=0)
    assert len(free.members) > len(tight.members) == 2
    assert sum(free.blend.weights) == pytest.approx(1)


def test_a_light_member_stays_only_while_it_is_cheap(study):
    trials = completed_results(study.trials)

    def members(dear=None):
        refit_budget = RefitBudget(lambda config: 0.7 * (config == dear), 1.0)
        ensemble = build_ensemble(trials, study.objective, refit_budget, seed=0)
        return [member.config for member in ensemble.members]

    heaviest, *_, lightest = members()
    assert heaviest in members(dear=heaviest)
    assert lightest not in members(dear=lightest)


def test_an_ensemble_that_adds_nothing_to_its_best_member_is_not_built(tuned):
    study, rng = tuned[1].final, np.random.default_rng(0)
    trial = completed_results(study.trials)[0]

    def jittered(p):
        return p + rng.normal(0, 1e-3, (len(p), 1)) * p.min(axis=1, keepdims=True) * [1, -1]

    twins = [replace(trial, predictions=tuple(map(jittered, trial.predictions))) for _ in range(5)]
    assert build_ensemble(twins, study.objective, RefitBudget(lambda _: 0.0, 1.0), seed=0) is None


def test_an_ensemble_leaves_out_members_that_would_be_slow_to_predict(study):
    trials = completed_results(study.trials)

    def as_boosters(rounds):
        return [
            replace(
                each, member=EnsembleMember(Config.of(FAMILIES["lightgbm"], {}), "tpe", rounds, 240)
            )
            for each in trials
        ]

    refit_budget = RefitBudget(lambda config: 1.0, np.inf)
    assert len(build_ensemble(as_boosters(10), study.objective, refit_budget, seed=0).members) > 2
    assert (
        len(build_ensemble(as_boosters(1700), study.objective, refit_budget, seed=0).members) == 2
    )

    best = min(range(len(trials)), key=lambda i: study.objective.metric.error(trials[i].score))
    trials[best] = as_boosters(10_000)[best]  # too slow on its own, beside learners that are quick
    assert len(build_ensemble(trials, study.objective, refit_budget, seed=0).members) > 2


def test_an_ensemble_of_noise_is_not_scored_on_the_rows_that_chose_it(tuned):
    study, rng = tuned[1].final, np.random.default_rng(0)
    template = completed_results(study.trials)[0]

    def guesses(fold):
        p = rng.uniform(0.05, 0.95, len(fold))
        return np.column_stack([1 - p, p])

    scores = []
    for seed in range(5):
        noise = [
            replace(template, predictions=tuple(map(guesses, template.predictions)))
            for _ in range(40)
        ]
        scores.append(
            build_ensemble(
                noise, study.objective, RefitBudget(lambda config: 1.0, np.inf), seed
            ).score
        )
    assert np.mean(scores) < 0.56  # with weights from the same rows it is about 0.66


def test_every_named_family_gets_a_trial(customers, planned, run):
    named = ("linear", "knn", "lda", "naive_bayes", "svm", "tree", "lightgbm", "bagging")
    nested = run(planned(customers(), families=named, trials=8, outer_folds=1)[0])
    for study in nested.studies:
        assert {trial.family for trial in study.trials} >= set(named)


def test_without_ensembles_the_winner_is_the_best_trial(customers, planned, run):
    plan, _ = planned(customers(), families=("linear", "knn"), trials=4, ensemble=False)
    nested = run(plan)
    assert "ensemble" not in {trial.family for trial in all_trials(nested)}
    assert nested.final.winner.number == nested.final.optuna_study.best_trial.number
    assert len(nested.refitted.members) == 1


def test_studies_share_the_fits_of_the_portfolio(customers, planned):
    class Counting(InlineExecutor):
        def submit(self, job):
            fitted.append((job.config, job.requests[0].train))
            super().submit(job)

    fitted = []
    plan, _ = planned(customers(), families=("tree",), trials=1, outer_folds=5)
    run_nested(plan, Counting(plan.work), lambda objective, trial: None)
    inner = [train for config, train in fitted if config.family == "tree" and len(train) < 160]
    assert len(inner) == len(set(inner)) == 10


def test_the_order_in_which_fits_end_changes_nothing(customers, planned):
    class Shuffling(InlineExecutor):
        def collect(self, deadline):
            rng.shuffle(self._jobs)
            return super().collect(deadline)

    plan, _ = planned(customers(), families=("knn", "tree", "svm"), trials=16, outer_folds=3)
    histories = []
    for seed in range(3):
        rng = random.Random(seed)
        nested = run_nested(plan, Shuffling(plan.work), lambda objective, trial: None)
        histories.append([(t.family, t.params, t.state) for t in all_trials(nested)])
    assert histories[0] == histories[1] == histories[2]


def test_no_trial_leaves_the_users_space(customers, planned, run, tmp_path):
    space = tmp_path / "lightgbm.yaml"
    space.write_text(
        "learning_rate: {type: float, low: 2e-1, high: 0.3}\n"
        "max_depth: {type: choice, values: [2, 3]}\n"
        "portfolio:\n  - {params: {learning_rate: 0.01, max_depth: 9, num_leaves: 99}}\n"
    )
    plan, _ = planned(customers(), families=("lightgbm",), space=space, trials=5, outer_folds=3)
    tried = [trial for trial in all_trials(run(plan)) if trial.family == "lightgbm"]
    assert {trial.origin for trial in tried} == {"portfolio", "random", "tpe"}
    for trial in tried:
        assert trial.params.keys() == {"learning_rate", "max_depth"}
        assert 0.2 <= trial.params["learning_rate"] <= 0.3
        assert trial.params["max_depth"] in (2, 3)


def test_a_failed_trial_keeps_its_cause_and_the_search_goes_on(customers, planned, run, tmp_path):
    (tmp_path / "tree.yaml").write_text(f"max_depth: {10**20}")  # more than C can hold
    options = {"space": tmp_path, "trials": 3, "outer_folds": 3}
    nested = run(planned(customers(), families=("tree", "linear"), **options)[0])
    failed = [trial for trial in all_trials(nested) if trial.state == "failed"]
    assert failed
    assert all(trial.family == "tree" and "OverflowError" in trial.error for trial in failed)
    assert {member.config.family for member in nested.refitted.members} == {"linear"}
    assert np.isnan(nested.comparison.means["tree"])

    with pytest.raises(AutoMLError, match=r"(?s)No trial .* succeeded.*OverflowError"):
        run(planned(customers(), families=("tree",), **options)[0])


def test_on_random_labels_the_estimate_stays_at_chance_and_the_selection_score_does_not(finished):
    outer, selection, claims = [], [], 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        frame = pd.DataFrame(rng.normal(size=(90, 8))).assign(y=rng.permutation(90) % 2)
        search = finished(
            frame, families=("knn", "tree", "svm"), trials=12, outer_folds=3, seed=seed
        )
        nested, performance = search.nested, search.performance
        outer.append(performance.estimate.value)
        selection.append(defined_mean(v.study.optuna_study.best_value for v in nested.fold_results))
        claims += performance.beats_baseline
    assert np.mean(outer) == pytest.approx(0.5, abs=0.04)
    assert np.mean(selection) > 0.57
    assert claims <= 1


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_renaming_the_labels_changes_no_score(customers, finished, task):
    frame = customers(task)
    names = {"yes": "a", "no": "z", "low": 3, "middle": 1, "high": 2}
    renamed = frame.assign(y=frame["y"].map(names))
    options = {"families": ("linear", "lightgbm"), "trials": 3, "outer_folds": 3}
    positive = {"positive": "a"} if task == "binary" else {"task": "classification"}
    first, second = finished(frame, **options), finished(renamed, positive, **options)
    assert first.performance.estimate == second.performance.estimate


def test_weights_steer_both_the_fit_and_the_score(finished):
    x = np.random.default_rng(0).normal(size=300)
    heavy = np.arange(300) % 3 == 0
    frame = pd.DataFrame({"x": x, "y": np.where(heavy, x, -x), "w": np.where(heavy, 1000, 1)})
    search = finished(frame, {"weight": "w"}, families=("linear",), trials=1, metric="r2")
    assert search.performance.estimate.value > 0.95
    [prediction] = search.model.predict(pd.DataFrame({"x": [1.0]}))["prediction"]
    assert prediction == pytest.approx(1, abs=0.05)


def test_a_tuned_threshold_serves_the_registered_model(customers, finished):
    frame = customers(rows=600)
    rare = frame["signal"] + 1.5 * np.random.default_rng(1).normal(size=600) > 2.4
    options = {"families": ("linear",), "trials": 1, "metric": "balanced_accuracy"}
    model = finished(frame.assign(y=rare), **options).model
    answers = model.predict(frame)
    assert model.blend.threshold < 0.3
    assert (answers["prediction"] == (answers["probability_True"] >= model.blend.threshold)).all()


def test_prediction_intervals_hold_their_share_of_new_rows(customers, finished):
    model = finished(customers("regression", rows=600), families=("linear", "knn"), trials=3).model
    fresh = customers("regression", rows=4000, seed=1)
    answers = model.predict(fresh, interval=0.9)
    assert fresh["y"].between(answers["lower"], answers["upper"]).mean() == pytest.approx(
        0.9, abs=0.03
    )
    with pytest.raises(AutoMLError, match="too few for an interval"):
        model.predict(fresh, interval=0.9999)
    with pytest.raises(AutoMLError, match=r"such as 0\.9"):
        model.predict(fresh, interval=90)
