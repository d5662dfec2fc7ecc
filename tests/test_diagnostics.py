"""Importances and training scores rest on enough rows, and say on how many."""

import re
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest

import automl
from automl.execution.fit_cache import InlineExecutor
from automl.explain.permutation_importance import THOROUGH, shuffle_columns
from automl.tuning.ensemble import clearly_beats
from automl.tuning.trials import completed_results

ROWS = 2400


@pytest.fixture(scope="module")
def claims(tmp_path_factory):
    """A search of a skewed target with a few very large values, and its store's client."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(ROWS, 12))).add_prefix("x")
    frame["y"] = 300 * frame["x7"] + 200 * np.abs(frame["x3"]) + rng.lognormal(3, 2, ROWS) - 100
    uri = f"sqlite:///{tmp_path_factory.mktemp('claims')}/mlflow.db"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            "automl.execution.workers.Workers",
            lambda work, _: nullcontext(InlineExecutor(work)),
        )
        result = automl.search(
            frame, "y", trials=2, families="linear,lightgbm", outer_folds=3, tracking_uri=uri
        )
    return result, mlflow.MlflowClient(uri)


def runs_of(result, client):
    return client.search_runs([client.get_run(result.run_id).info.experiment_id])


def rows_by_plot(run):
    folder = Path(run.info.artifact_uri.removeprefix("file://"))
    titles = {
        p.name: re.search(r"([\d,]+) rows</title>", p.read_text()) for p in folder.rglob("*.svg")
    }
    return {name: found and int(found[1].replace(",", "")) for name, found in titles.items()}


def test_every_plot_says_how_many_rows_it_rests_on(claims):
    result, client = claims
    assert all(rows for run in runs_of(*claims) for rows in rows_by_plot(run).values())
    search = rows_by_plot(client.get_run(result.run_id))
    assert search["importance.svg"] == search["residuals.svg"] == ROWS


def test_each_studys_winner_and_its_members_are_measured_on_a_whole_fold(claims):
    runs = {re.sub(r"^[\d.,]+ ", "", run.info.run_name): run for run in runs_of(*claims)}
    members = []
    for study in ("fold-1", "fold-2", "fold-3", "final"):
        winner = runs[f"{runs[f'study {study}'].data.params['winner']} in {study}"]
        named = (re.fullmatch(r"trial_(\d+)_(\w+)", key) for key in winner.data.params)
        ours = [runs[f"{each[2]} #{each[1]} in {study}"] for each in named if each]
        assert {rows_by_plot(run)["importance.svg"] for run in (winner, *ours)} == {ROWS // 3}
        members += ours
    assert members


def test_a_linear_model_of_a_skewed_target_does_not_seem_to_memorise(claims):
    linear = [run for run in runs_of(*claims) if run.data.tags.get("automl.family") == "linear"]
    assert len(linear) >= 4
    for scores in (run.data.metrics for run in linear):
        assert scores["training_rmse"] == pytest.approx(scores["selection_rmse"], rel=0.08)


def test_rows_beyond_the_effort_are_added_only_where_there_is_time(customers, planned):
    data = planned(customers("regression", rows=900))[0].data
    sample_size, rows = replace(THOROUGH, predictions=600), np.arange(900)
    hurried, patient = (
        shuffle_columns(lambda x: x.values[:, [1]], data, rows, np.arange(5), sample_size, seconds)
        for seconds in (0, np.inf)
    )
    assert (len(hurried.rows), len(patient.rows)) == (100, 900)
    assert (patient.predictions[:, :100] == hurried.predictions).all()  # so members can be blended


@pytest.mark.parametrize("copies", ["none", "repeats", "groups"])
def test_a_lead_does_not_become_clear_by_counting_it_again(customers, planned, run, copies):
    frame = customers("regression", rows=60)
    frame = pd.concat([frame] * (9 if copies == "groups" else 1)).reset_index(names="person")
    reading = {"group": "person"} if copies == "groups" else {"drop": ("person",)}
    plan, _ = planned(frame, reading, families=("linear",), trials=1, outer_folds=3)
    final = run(plan).final
    [result], objective = completed_results(final.trials), final.objective
    if copies == "repeats":
        objective = replace(
            objective, split=replace(objective.split, inner=objective.split.inner * 9)
        )

    def missing_by(squared_errors, score):
        predictions = (plan.data.y + np.sqrt(np.resize(squared_errors, len(frame))))[:, None]
        folds = tuple(predictions[fold.test.index] for fold in objective.split.inner)
        return replace(result, predictions=folds, scores=(score,))

    single, noise = missing_by([4.0], 1.0), np.array([1.0, -1.0])
    standard_error = 1 / np.sqrt(60)
    assert not clearly_beats(single, missing_by(4 + noise + 1.5 * standard_error, 2.0), objective)
    assert clearly_beats(single, missing_by(4 + noise + 2.5 * standard_error, 2.0), objective)
