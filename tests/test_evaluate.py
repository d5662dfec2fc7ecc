"""`automl evaluate`: no alarm on rows of the same source, and one on real changes."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from automl import AutoMLError
from automl.cli.main import main
from automl.data.raw_table import RawTable
from automl.data.table import ReadOptions, load_table
from automl.data.training_profile import TrainingProfile
from automl.monitoring.drift import find_drift
from automl.monitoring.evaluation import examine
from automl.runtime.features import Features
from automl.supervised.findings import SupervisedFindings
from automl.supervised.loaded import LoadedPredictor
from automl.tracking.store import open_store

WORDS = ["the", "parcel", "came", "late", "early", "broken", "and", "support", "was", "kind"]


def orders(rows, seed, month=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "amount": rng.lognormal(size=rows),
            "items": rng.poisson(1, rows),
            "gift": rng.random(rows) < 0.02,
            "town": np.where(
                rng.random(rows) < 0.3,
                "unknown",
                np.char.add("t", rng.integers(3000, size=rows).astype(str)),
            ),
            "plan": rng.choice(["basic", "plus", "max"], rows),
            "day": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(30 * (month + rng.random(rows)), "D"),
            "review": [" ".join(rng.choice(WORDS, count)) for count in rng.integers(6, 15, rows)],
            "y": rng.integers(2, size=rows),
        }
    )


@pytest.fixture(scope="module")
def alarms():
    table = load_table(orders(1000, 0), ReadOptions(target="y"))
    assert set(table.features.kinds) == {"number", "boolean", "category", "date", "text"}
    profile = TrainingProfile.from_bytes(TrainingProfile.of(table.features).to_bytes())

    def alarms(frame):
        found = find_drift(profile, table.schema.names, table.schema.read(frame), None)
        return {drift.column: drift.alarms for drift in found if drift.alarms}

    return alarms


@pytest.mark.parametrize("rows", [1, 30, 300, 20_000])
def test_fresh_rows_of_a_later_month_raise_no_alarm(alarms, rows):
    for seed in range(1, 2 if rows > 1000 else 9):
        assert alarms(orders(rows, seed, month=seed)) == {}


def test_the_training_rows_themselves_raise_no_alarm(alarms):
    assert alarms(orders(1000, 0)) == {}
    assert alarms(pd.concat([orders(1000, 0), orders(500, 1)])) == {}


@pytest.mark.parametrize(
    ("column", "change", "alarm"),
    [
        ("amount", lambda values: values * 2, "shift"),
        ("amount", lambda values: values**3, "shift"),  # the same median
        ("items", lambda values: values + 1, "shift"),
        ("gift", lambda values: values | (values.index < 150), "shift"),
        ("plan", lambda values: values.mask(values.index < 200, "plus"), "shift"),
        ("plan", lambda values: values.replace("max", "ultra"), "unseen"),
        ("day", lambda values: values.mask(values.index < 100), "missing"),
        ("amount", lambda values: values * np.nan, "missing"),
        ("review", lambda values: values.str[:12], "shift"),
    ],
)
def test_a_real_change_raises_an_alarm_in_its_column_alone(alarms, column, change, alarm):
    frame = orders(500, 1)
    found = alarms(frame.assign(**{column: change(frame[column])}))
    assert list(found) == [column]
    assert alarm in found[column]


def numbers(values):
    return Features(values, np.full(values.shape[1], "number"))


def has_alarm(profile, values, groups=None):
    return bool(find_drift(profile, range(values.shape[1]), numbers(values), groups)[0].alarms)


def test_thousands_of_columns_raise_no_alarm_by_chance():
    old, new = np.random.default_rng(0).normal(size=(2, 60, 8000))
    profile = TrainingProfile.of(numbers(old))
    assert not has_alarm(profile, new)
    assert has_alarm(profile, new + 4 * (np.arange(8000) == 7))
    assert not np.isin([old.min(axis=0), old.max(axis=0)], profile.quantiles).any()


def test_rows_of_a_group_count_for_less():
    rng, groups = np.random.default_rng(0), np.arange(2000) // 100
    old, new = rng.normal(size=(2, 20, 10))[:, groups] + 0.1 * rng.normal(size=(2, 2000, 10))
    profile = TrainingProfile.of(numbers(old), groups)
    assert has_alarm(TrainingProfile.of(numbers(old)), new)
    assert not has_alarm(profile, new, groups)
    assert not has_alarm(profile, new)
    assert has_alarm(profile, new + 5, groups)


@pytest.fixture(scope="module")
def trained(finished):
    def trained(frame, reading=None):
        search = finished(frame, reading, families=("linear",), trials=1, outer_folds=3)
        package = SupervisedFindings(search).package()
        metadata = {"task": package.task, "target": package.target}
        model = LoadedPredictor("models:/m/1", search.model, package.files, metadata)
        return lambda rows: examine(model, RawTable.from_frame(rows))

    return trained


@pytest.fixture(scope="module")
def check(trained, customers):
    return trained(customers())


def test_a_decayed_score_is_told_from_noise(check, customers):
    assert not any(check(customers(rows=40, seed=seed)).retrain for seed in range(1, 11))
    fresh = customers(seed=1)
    result = check(fresh.assign(y=fresh["y"].to_numpy()[::-1]))
    assert result.reasons == ["The score is worse than promised, by more than chance."]
    assert result.score.high < result.promise.low


def test_old_rows_do_not_hide_the_drift_of_new_ones(check, customers):
    fresh = customers(rows=25, seed=1).assign(noise=9)
    assert check(pd.concat([customers(), fresh])).reasons == ["Values have shifted in 'noise'."]


def test_rows_that_cannot_be_scored_are_left_out_and_counted(check, customers):
    fresh = customers(seed=1)
    labels = fresh["y"].str.upper().mask(fresh.index < 40, "NA").mask(fresh.index == 50, "maybe")
    result = check(pd.concat([customers(), fresh.assign(y=labels)]))
    assert (result.labelled, result.trained_on, result.unknown_labels) == (440, 240, 1)
    assert result.score == check(fresh[40:].drop(50)).score
    assert not result.retrain
    assert check(fresh.assign(y=fresh["y"].mask(fresh.index < 40, "maybe"))).retrain


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_without_usable_labels_there_is_no_score_and_no_alarm(trained, customers, task):
    check, fresh = trained(customers(task)), customers(task, seed=1)
    for rows in (
        customers(task),
        fresh.drop(columns="y"),
        fresh.assign(y=""),
        fresh.assign(y=None),
    ):
        result = check(rows)
        assert (result.score, result.retrain) == (None, False)
        assert result.notes
    assert not check(fresh[:1]).score.conclusive
    json.dumps(check(fresh[:1]).to_dict(), allow_nan=False)
    with pytest.raises(AutoMLError, match="no rows"):
        check(fresh[:0])


def test_the_searchs_weights_groups_and_missing_markers_apply(trained, customers):
    def visits(seed):
        return customers("regression", seed=seed).assign(w=1.0, g=seed * 50 + np.arange(240) // 4)

    check, fresh = trained(visits(0), {"weight": "w", "group": "g", "missing": (-999,)}), visits(1)
    fresh.loc[200:219, ["y", "w"]] = 5000, 1e-12
    fresh.loc[220:, "y"] = -999
    result = check(fresh)
    assert (result.retrain, result.score.rows) == (False, 220)
    assert result.score.value < 8
    assert "Kept 40 new rows of groups" in str(result)


def test_rows_equal_by_chance_are_scored(trained):
    def survey(seed):
        answers = np.random.default_rng(seed).integers(2, size=(300, 5))
        return pd.DataFrame(answers, columns=list("abcdy"))

    result = trained(survey(0))(survey(1))
    assert (result.score.rows, result.retrain) == (300, False)


def test_the_command_logs_a_run_and_tells_a_scheduler(searched, customers, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(searched.folder, tmp_path / "copy"))
    fresh = customers(seed=1)
    fresh.to_csv("same.csv", index=False)
    fresh.assign(signal=fresh["signal"] + 2).drop(columns="y").to_parquet("moved.parquet")
    fresh.drop(columns="plan").to_csv("short.csv", index=False)

    def evaluate(*arguments):
        return CliRunner().invoke(main, ["evaluate", "customers", *arguments])

    same, moved = evaluate("same.csv"), evaluate("moved.parquet", "--json")
    assert (same.exit_code, moved.exit_code, evaluate("short.csv").exit_code) == (0, 3, 1)
    assert "Promised   roc_auc" in same.stdout
    result = SimpleNamespace(**json.loads(moved.stdout))
    assert result.reasons == ["Values have shifted in 'signal'."]
    run = open_store(None, create=False).client.get_run(result.run_id)
    assert (run.info.status, run.data.tags["automl.role"]) == ("FINISHED", "evaluation")
    assert run.data.tags["automl.model_uri"] == "models:/customers/1"
    assert run.data.metrics["retrain"] == 1
