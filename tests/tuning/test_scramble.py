"""An outer fold is never seen by what it judges: scramble its labels, and nothing may change."""

from dataclasses import replace

import numpy as np
import pytest

from automl.evaluation.splits import Rows
from automl.tuning import fitting, trials
from automl.tuning.jobs import Failure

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


def fingerprint(verdict):
    """All that a study did and answered, down to the bits."""
    done = [
        (
            (trial.family, trial.params, trial.origin, trial.state),
            trial.evidence and (trial.evidence.ingredients, trial.evidence.blend),
            trial.evidence and [part.tobytes() for part in trial.evidence.predictions],
            trial.evidence and trial.evidence.shuffles.predictions.tobytes(),
        )
        for trial in verdict.study.trials
    ]
    return done, verdict.answers.predictions.tobytes(), verdict.answers.threshold


def before_and_after(run, brief, fold):
    rows = brief.nest.outer[fold].outer.test.index
    y = brief.data.y.copy()
    y[rows] = np.random.default_rng(0).permutation(y[rows])
    return run(brief).verdicts, run(brief, data=replace(brief.data, y=y)).verdicts


@pytest.mark.parametrize(
    ("task", "options"),
    [
        (
            "binary",
            {"families": (*FAST, "xgboost", "catboost", "mlp"), "trials": 9, "metric": "f1"},
        ),
        ("multiclass", {"families": FAST, "trials": 6, "inner_folds": 3}),
        ("regression", {"families": (*FAST, "extra_trees"), "trials": 6}),
    ],
)
def test_scrambling_a_fold_changes_nothing_in_its_study(table, briefed, run, task, options):
    brief, _ = briefed(table(task), outer_folds=3, **options)
    before, after = before_and_after(run, brief, fold=1)

    assert fingerprint(before[1]) == fingerprint(after[1])
    assert fingerprint(before[0]) != fingerprint(after[0])  # the other studies do see the fold


@pytest.mark.parametrize("structure", ["group", "time"])
def test_scrambling_under_groups_time_and_weights(table, briefed, run, structure):
    frame = table("binary").assign(key=np.arange(180) // 4, w=np.arange(180) % 3 + 1)
    reading = {structure: "key", "weight": "w"}
    brief, _ = briefed(frame, reading, families=FAST, trials=6, outer_folds=3)
    before, after = before_and_after(run, brief, fold=1)

    assert fingerprint(before[1]) == fingerprint(after[1])
    assert fingerprint(before[2]) != fingerprint(after[2])


def test_the_scheduler_does_not_see_the_fold_either(table, briefed, run):
    def charge(result):  # a clock that runs on each study's own fits and rounds
        return 1.0 if isinstance(result, Failure) else 4.0 + 0.02 * result.rounds

    brief, _ = briefed(table("binary"), families=FAST, budget=70, outer_folds=3, jobs=1)
    brief = replace(brief, seconds=900, meter=charge)
    before, after = before_and_after(run, brief, fold=0)

    study = before[0].study
    assert len(study.trials) < study.scheduler.account.terms.trials  # time ended it, not a count
    assert {"portfolio", "tpe"} <= {trial.origin for trial in study.trials}
    assert fingerprint(before[0]) == fingerprint(after[0])


def stop_early_on_every_row(monkeypatch):
    honest = fitting._watch
    monkeypatch.setattr(
        fitting, "_watch", lambda data, _, *rest: honest(data, Rows.of(np.arange(len(data))), *rest)
    )


def scale_the_target_on_every_row(monkeypatch):
    honest = fitting.coding_of

    def leaky(data, rows, log_target=False):
        return replace(
            honest(data, rows), centre=float(data.y @ np.linspace(0, 2, len(data)) / len(data))
        )

    monkeypatch.setattr(fitting, "coding_of", leaky)


def calibrate_on_the_outer_fold(monkeypatch):
    honest = trials.Bench.examine

    def leaky(bench, config, origin, outcomes):
        evidence = honest(bench, config, origin, outcomes)
        if bench.level.outer is None:
            return evidence
        outer = bench.data.answers(bench.level.outer.test.index, evidence.outer_predictions)
        return replace(
            evidence, blend=replace(evidence.blend, calibration=trials.fit_calibration(outer))
        )

    monkeypatch.setattr(trials.Bench, "examine", leaky)


@pytest.mark.parametrize(
    ("task", "plant"),
    [
        ("binary", stop_early_on_every_row),
        ("regression", scale_the_target_on_every_row),
        ("binary", calibrate_on_the_outer_fold),
    ],
)
def test_a_planted_leak_is_caught(customers, briefed, run, monkeypatch, task, plant):
    brief, _ = briefed(customers(task), families=("lightgbm",), trials=2, outer_folds=3)
    plant(monkeypatch)
    before, after = before_and_after(run, brief, fold=1)

    assert fingerprint(before[1]) != fingerprint(after[1])
