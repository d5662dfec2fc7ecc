"""How often `automl evaluate` raises an alarm on rows of the same source, and on shifted ones.

    python benchmarks/false_alarms.py [FOLDER]

FOLDER holds tables, each of which is cut into random halves. No model is searched for: the drift
check needs none, and the score check is given a known one.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.special import expit

from automl.data.sources import as_source
from automl.data.table import ReadOptions, load_table
from automl.data.training_profile import ReferenceScore, TrainingProfile, some_rows
from automl.model_selection.intervals import OuterPredictions, estimate
from automl.model_selection.metrics import metrics_for
from automl.model_selection.predictions import LabelledPredictions
from automl.monitoring.drift import find_drift
from automl.runtime.classification import Binary
from automl.runtime.features import UNSEEN, Features
from automl.runtime.regression import Regression
from automl.supervised.monitoring.scoring import score_against

# Training rows, new rows, columns, rows in a group, and repetitions.
DRIFT = (
    (1000, 30, 5, 1, 400),
    (1000, 1000, 5, 1, 400),
    (60, 100_000, 5, 1, 100),
    (60, 30, 8000, 1, 20),
    (1000, 1000, 20, 25, 100),
    (5000, 5000, 20, 10, 40),
)
SCORES = ("roc_auc", "log_loss", "rmse")
SCORE_SIZES = ((1000, 30), (1000, 1000), (200, 5000))


def simulate(rng, rows, columns, group_size):
    """Normal, skewed, rounded and many-levelled columns by turns, much alike within a group."""
    groups = np.arange(rows) // group_size
    draws = 0.8 * rng.normal(size=(groups[-1] + 1, columns))[groups]
    draws += 0.6 * rng.normal(size=(rows, columns))
    draws[:, 1::4] = np.exp(draws[:, 1::4])
    draws[:, 2::4] = np.where(draws[:, 2::4] > 1, np.nan, draws[:, 2::4].round())
    draws[:, 3::4] = np.exp(3 + 2 * draws[:, 3::4]).round()
    kinds = np.where(np.arange(columns) % 4 == 3, "category", "number")
    return Features(draws, kinds), groups


def drift_alarms(rng, training_rows, new_rows, columns, group_size):
    """Whether there is an alarm for each shift of the first column, in standard deviations."""
    old, old_groups = simulate(rng, training_rows, columns, group_size)
    new, groups = simulate(rng, new_rows, columns, group_size)
    for at in range(3, columns, 4):
        new.values[~np.isin(new.values[:, at], old.values[:, at]), at] = UNSEEN
    profile, rows = TrainingProfile.of(old, old_groups), some_rows(new_rows, columns)
    for shift in (0, 0.5, 1):
        moved = replace(new, values=new.values[rows] + shift * (np.arange(columns) == 0))
        yield bool(find_drift(profile, range(columns), moved, groups[rows])[0].alarms)


def known_answers(rng, task, rows, signal_kept=1.0):
    """A model that was right in training, and now meets only part of its signal."""
    signal, other = rng.normal(size=(2, rows))
    truth = 2 * (signal_kept * signal + (1 - signal_kept**2) ** 0.5 * other)
    if not task.classes:
        return LabelledPredictions(
            task, truth + rng.standard_t(5, rows), 2 * signal[:, None], np.ones(rows)
        )
    chance = expit(2 * signal - 1.5)
    y = (rng.random(rows) < expit(truth - 1.5)).astype(int)
    return LabelledPredictions(task, y, np.c_[1 - chance, chance], np.ones(rows))


def score_alarms(rng, name, training_rows, new_rows):
    task = Regression() if name == "rmse" else Binary()
    metric, outer = metrics_for(task)[name], known_answers(rng, task, training_rows)
    folds = np.array_split(np.arange(training_rows), 5)
    found = estimate(
        metric, OuterPredictions([outer.take(fold) for fold in folds], folds, 5), seed=0
    )
    promise = ReferenceScore(name, found.value, found.low, found.high)
    for kept in (1.0, 0.7):
        answers = known_answers(rng, task, new_rows, kept)
        yield score_against(promise, metric, answers, np.arange(new_rows)).decayed


def halves_alarm(frame, order):
    """Whether the second half of the rows, in this order, raises an alarm against the first."""
    first, second = (frame.iloc[rows] for rows in np.array_split(order, 2))
    table = load_table(first.assign(_y=np.arange(len(first)) % 2), ReadOptions(target="_y"))
    second = second.iloc[some_rows(*second.shape)]
    features, names = table.schema.read(second), table.schema.names
    return bool(find_drift(TrainingProfile.of(table.features), names, features, None)[0].alarms)


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def rates(runs):
    return [f"{rate:.1%}" for rate in np.mean([list(run) for run in runs], axis=0)]


def main(folder=None):
    rng = np.random.default_rng(0)
    row("Training rows", "New rows", "Columns", "Group", "Runs", "Same", "0.5 sd", "1 sd")
    row(*["---:"] * 8)
    for *sizes, runs in DRIFT:
        row(*sizes, runs, *rates(drift_alarms(rng, *sizes) for _ in range(runs)))

    print()
    row("Metric", "Training rows", "New rows", "Runs", "Same", "Half the signal lost")
    row("---", *["---:"] * 5)
    for name in SCORES:
        for sizes in SCORE_SIZES:
            row(name, *sizes, 100, *rates(score_alarms(rng, name, *sizes) for _ in range(100)))

    if folder:
        print()
        row("Table", "Alarms in 10 random halves", "Second half of the file against the first")
        row("---", "---:", "---")
        for file in sorted(Path(folder).iterdir()):
            frame = as_source(file).read(()).to_frame()
            alarms = sum(halves_alarm(frame, rng.permutation(len(frame))) for _ in range(10))
            row(file.name, alarms, "alarm" if halves_alarm(frame, np.arange(len(frame))) else "")


if __name__ == "__main__":
    main(*sys.argv[1:])
