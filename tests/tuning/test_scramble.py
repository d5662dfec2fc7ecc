"""An outer fold is never seen by what it judges: rewrite its rows, and nothing may change."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from automl.execution import fitting
from automl.execution.jobs import Failure
from automl.model_selection.metrics.own import parse_metric
from automl.model_selection.splitters import Rows
from automl.runtime.schema import Schema
from automl.tuning import trials

FAST = ("linear", "lightgbm", "svm")


@pytest.fixture
def table(customers):
    """With a many-level category, integer codes and text, so that target encodings take part."""

    def build(task):
        frame, rng = customers(task, rows=180), np.random.default_rng(1)
        words = np.array(
            ["good", "bad", "slow", "fast", "cheap", "dear", "kind", "rude", "warm", "cold"]
        )
        return frame.assign(
            town=rng.choice([f"town {i}" for i in range(25)], len(frame)),
            branch=np.digitize(frame["signal"], np.linspace(-1.5, 1.5, 12)) * 7 % 13,
            remark=[" ".join(rng.choice(words, 6)) for _ in range(len(frame))],
        )

    return build


def scrambled(frame, rows, altered):
    """New labels and weights in `rows`, and new features in those of them that are `altered`.

    Merely permuting would keep the table's means, variances, ranges and class shares.
    """
    rng, frame = np.random.default_rng(0), frame.copy()
    if pd.api.types.is_float_dtype(frame["y"]):
        frame.loc[rows, "y"] = 60 * rng.exponential(size=len(rows)) ** 2 - 40  # skewed, some < 0
    else:
        rarest_first = frame["y"].value_counts(ascending=True).index
        # Classes are numbered as they first appear, so the first few rows must keep theirs.
        later = rows[rows > frame["y"].drop_duplicates().index.max()]
        frame.loc[later, "y"] = rarest_first[rng.choice(2, len(later), p=[0.9, 0.1])]
    count = len(altered)
    features = {
        "signal": rng.normal(6, 4, count),
        "noise": np.where(rng.random(count) < 0.3, np.nan, rng.normal(-5, 3, count)),
        "age [years]": rng.integers(85, 110, count),
        "member": True,
        # New levels sort last. Otherwise they renumber the others, and so reorder the indicators.
        "plan": rng.choice(["plus", "ultra"], count),
        "town": rng.choice(["town 3", "village"], count),
        "branch": rng.choice([7, 20], count),
        "remark": [" ".join(rng.choice(["awful", "late", "bad", "lost"], 6)) for _ in altered],
    }
    for name in frame.columns.intersection(features):
        frame.loc[altered, name] = features[name]
    if "w" in frame:
        frame.loc[rows, "w"] = rng.integers(5, 50, len(rows))
    return frame


@pytest.fixture
def scramble(planned, run):
    """Searches a frame as it is and with one outer fold scrambled, on the same folds.

    Returns each outer study's fingerprint before, the same after, and the fold's first study.
    Every other row of the fold keeps its features, and so must keep its prediction.
    """

    def before_and_after(frame, fold, reading=None, changes=None, **options):
        plan, table = planned(frame, reading, outer_folds=3, **options)
        positions = plan.splits.outer[fold].outer.test.index
        rows = frame.index[table.source_rows[positions]]
        other, _ = planned(scrambled(frame, rows, rows[1::2]), reading, outer_folds=3, **options)
        before, after = (
            run(plan, data=data, **(changes or {})).fold_results for data in (plan.data, other.data)
        )
        return [*map(fingerprint, before)], [*map(fingerprint, after)], before[fold].study

    return before_and_after


def fingerprint(fold_result):
    """All that a study did and answered, down to the bits."""
    done = [
        (
            (trial.family, trial.params, trial.origin, trial.state),
            trial.result and (trial.result.members, trial.result.blend),
            trial.result and [part.tobytes() for part in trial.result.predictions],
            trial.result and [part.tobytes() for part in trial.result.training_predictions],
            trial.result and trial.result.importance.predictions.tobytes(),
        )
        for trial in fold_result.study.trials
    ]
    answers = fold_result.labelled
    return (
        done,
        fold_result.study.winner.number,
        answers.predictions[::2].tobytes(),
        answers.threshold,
    )


@pytest.mark.parametrize(
    ("task", "options"),
    [
        (
            "binary",
            {"families": (*FAST, "xgboost", "catboost", "realmlp"), "trials": 6, "metric": "f1"},
        ),
        ("multiclass", {"families": FAST, "trials": 6, "inner_folds": 3}),
        ("binary", {"families": FAST, "trials": 2, "monotone": (("signal", 1), ("noise", -1))}),
        ("regression", {"families": (*FAST, "extra_trees"), "trials": 6}),
    ],
)
def test_scrambling_a_fold_changes_nothing_in_its_study(table, scramble, task, options):
    before, after, _ = scramble(table(task), fold=1, **options)

    assert before[1] == after[1]
    assert before[0] != after[0]  # the other studies do see the fold


@pytest.mark.parametrize(
    ("structure", "task"), [("group", "binary"), ("time", "binary"), ("time", "regression")]
)
def test_scrambling_under_groups_time_and_weights(table, scramble, structure, task):
    frame = table(task).assign(key=np.arange(180) // 4, w=np.arange(180) % 3 + 1)
    reading = {structure: "key", "weight": "w"}
    before, after, _ = scramble(frame, 1, reading, families=FAST, trials=5)

    assert before[1] == after[1]
    assert before[2] != after[2]


def test_spellings_embeddings_and_generated_features_do_not_see_the_fold(
    table, scramble, tmp_path, monkeypatch
):
    def with_made_up_embeddings(*arguments):
        features = stack(*arguments)
        vectors = [[text.count(letter) for letter in "aeiou"] for text in (*features.texts, "")]
        return replace(features, vectors=np.array(vectors, dtype=np.float32))

    stack = Schema.stack
    monkeypatch.setattr(Schema, "stack", with_made_up_embeddings)
    space = "{arithmetic: 4, group_means: 4, random_effects: true, coordinates: true}"
    (tmp_path / "linear.yaml").write_text(space)
    letters = np.random.default_rng(0).choice(list("abcd"), (180, 3))
    frame = table("regression").assign(town=["".join(each) for each in letters])
    frame[["lat", "lon"]] = np.random.default_rng(0).normal(size=(180, 2))
    before, after, _ = scramble(frame, 1, families=("linear",), trials=1, space=tmp_path)

    assert before[1] == after[1]
    assert before[0] != after[0]


def test_the_threshold_for_a_rare_class_does_not_see_the_fold(customers, scramble):
    frame = customers(rows=300)
    is_rare = frame["signal"] + 2 * np.random.default_rng(1).normal(size=300) > 2.8
    frame["y"] = np.where(is_rare, "yes", "no")
    before, after, _ = scramble(frame, fold=1, families=("linear",), trials=1)

    *_, threshold = before[1]
    assert threshold < 0.5
    assert before[1] == after[1]


@pytest.mark.parametrize(
    ("reading", "metric"),
    [
        ({"min_precision": 0.7}, None),
        ({"min_recall": 0.8}, None),
        ({"top": "20%"}, None),
        ({"cost": "fn=5,fp=1"}, None),
        ({}, parse_metric(lambda y_true, y_pred: np.mean(y_true == y_pred))),
    ],
)
def test_decisions_and_an_own_metric_do_not_see_the_fold(customers, scramble, reading, metric):
    options = {"families": ("linear", "tree"), "trials": 2, "metric": metric}
    before, after, _ = scramble(customers(), 1, reading, **options)

    assert before[1] == after[1]
    assert before[0] != after[0]


@pytest.mark.parametrize("reading", [{"exposure": "years"}, {"quantiles": "0.2,0.8"}])
def test_rates_and_quantiles_do_not_see_the_fold(customers, scramble, monkeypatch, reading):
    def without_negatives(*arguments, signed=scrambled):
        return signed(*arguments).eval("y = abs(y)")

    monkeypatch.setitem(globals(), "scrambled", without_negatives)
    frame = customers("regression").assign(years=np.arange(240) % 3 + 0.5)
    before, after, _ = scramble(frame, 1, reading, families=("linear", "tree"), trials=2)

    assert before[1] == after[1]
    assert before[0] != after[0]


def test_the_scheduler_does_not_see_the_fold_either(table, scramble):
    def charge(result):  # a clock that runs on each study's own fits and rounds
        return 1.0 if isinstance(result, Failure) else 4.0 + 0.02 * result.rounds

    clock = {"seconds": 900, "timer": charge}
    before, after, study = scramble(
        table("binary"), fold=0, changes=clock, families=FAST, budget=70, jobs=1
    )

    assert study.stopped == "budget"
    assert {"portfolio", "tpe"} <= {trial.origin for trial in study.trials}
    assert before[0] == after[0]


def test_more_seeds_do_not_see_the_fold(customers, scramble, monkeypatch):
    monkeypatch.setattr("automl.tuning.settings.Resources.max_trials", 1)
    options = {"families": ("lightgbm",), "budget": 600, "repeats": 1}
    before, after, study = scramble(customers(rows=120), 0, changes={"seconds": 600}, **options)

    assert study.allowances[0].seeds > 1  # as many as the time to predict allows
    assert before[0] == after[0]


def stop_early_on_every_row(monkeypatch):
    honest = fitting._validation_set
    monkeypatch.setattr(
        fitting,
        "_validation_set",
        lambda data, _, *rest: honest(data, Rows.of(np.arange(len(data))), *rest),
    )


def adjust_predictions(monkeypatch, adjust):
    honest = fitting._predict
    monkeypatch.setattr(
        fitting, "_predict", lambda data, *rest: adjust(honest(data, *rest), data.y)
    )


def shrink_to_the_mean_of_every_row(monkeypatch):
    adjust_predictions(monkeypatch, lambda values, y: 0.99 * values + 0.01 * y.mean().round(6))


def shrink_by_the_variance_of_every_row(monkeypatch):
    adjust_predictions(monkeypatch, lambda values, y: values * (1 - 1 / y.var().round(6)))


def smooth_by_the_class_shares_of_every_row(monkeypatch):
    adjust_predictions(
        monkeypatch, lambda values, y: 0.99 * values + 0.01 * np.bincount(y) / len(y)
    )


def impute_the_mean_of_every_row(monkeypatch, is_affected=lambda job: True):
    honest = fitting._fit

    def leaky(data, job):
        values = data.features.values
        filled = np.where(np.isnan(values), np.nanmean(values, axis=0), values)
        imputed = replace(data, features=replace(data.features, values=filled))
        return honest(imputed if is_affected(job) else data, job)

    monkeypatch.setattr(fitting, "_fit", leaky)


def impute_so_in_the_refit_alone(monkeypatch):
    impute_the_mean_of_every_row(monkeypatch, lambda job: job.requests[0].rounds is not None)


def calibrate_on_the_outer_fold(monkeypatch):
    honest = trials.Objective.evaluate

    def leaky(objective, *arguments, **options):
        result = honest(objective, *arguments, **options)
        if objective.split.outer is None:
            return result
        outer = objective.data.labelled(objective.split.outer.test.index, result.outer_predictions)
        return replace(
            result,
            blend=replace(
                result.blend,
                calibration=outer.task.fit_calibration(
                    outer.y, outer.predictions, outer.weights, objective.metric.loss, outer.y
                ),
            ),
        )

    monkeypatch.setattr(trials.Objective, "evaluate", leaky)


@pytest.mark.parametrize(
    ("task", "plant"),
    [
        ("binary", stop_early_on_every_row),
        ("regression", shrink_to_the_mean_of_every_row),
        ("regression", shrink_by_the_variance_of_every_row),
        ("binary", smooth_by_the_class_shares_of_every_row),
        ("multiclass", smooth_by_the_class_shares_of_every_row),
        ("binary", impute_the_mean_of_every_row),
        ("regression", impute_so_in_the_refit_alone),
        ("binary", calibrate_on_the_outer_fold),
    ],
)
def test_a_planted_leak_is_caught(customers, scramble, monkeypatch, task, plant):
    family = "lightgbm" if plant is stop_early_on_every_row else "linear"
    plant(monkeypatch)
    before, after, _ = scramble(customers(task), fold=1, families=(family,), trials=1)

    assert before[1] != after[1]
