"""A function or a scorer of the user's, as the metric of a search."""

import json
import sys
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from sklearn import metrics

import automl
from automl import AutoMLClassifier, AutoMLError, AutoMLRegressor
from automl.cli.main import main
from automl.execution.fit_cache import InlineExecutor
from automl.supervised.search import search_without_store

QUICK = {"trials": 1, "families": "linear", "outer_folds": 3}
MODULE = """
import numpy as np

def waste(y_true, y_pred):
    missed, wrong = (y_true == "yes") & (y_pred == "no"), (y_true == "no") & (y_pred == "yes")
    return np.mean(9 * missed + wrong)
"""


@pytest.fixture(autouse=True)
def in_process(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr("automl.model_selection.intervals.RESAMPLED_CELLS", 1)  # the fewest draws
    monkeypatch.setattr(
        "automl.execution.workers.Workers",
        lambda work, _: nullcontext(InlineExecutor(work)),
    )


def command(line):
    return CliRunner().invoke(main, line.split())


def test_it_heads_the_search_the_leaderboard_the_gate_and_evaluate(customers):
    Path("money.py").write_text(MODULE)
    customers().to_csv("rows.csv", index=False)
    new = customers(seed=1)
    search = "search rows.csv --target y --families linear,tree --trials 2 --outer-folds 2 --json"
    first = json.loads(command(f"{search} --metric money:waste").stdout)
    waste = sys.modules.pop("money").waste
    assert first["metric"] == "waste"
    assert first["threshold"] < 0.3
    assert "waste, where lower is better" in command("leaderboard rows").stdout

    unnamed = automl.evaluate("rows", new)
    assert unnamed.score.metric == unnamed.promise.metric == "roc_auc"
    assert "pass metric='money:waste'" in str(unnamed)
    [config] = Path().glob("mlruns/**/config.yaml")
    assert "only the command line can name" in command(f"search --config {config}").output
    assert "money" not in sys.modules

    named = automl.evaluate("rows", new, metric=waste)
    predicted = automl.load("rows").predict(new)["prediction"]
    assert named.score.value == pytest.approx(waste(new["y"], predicted))
    assert (named.promise.metric, named.promise.value) == ("waste", first["estimate"]["value"])
    with pytest.raises(AutoMLError, match="was searched by waste"):
        automl.evaluate("rows", new, metric=metrics.accuracy_score)

    second = automl.search("rows.csv", "y", metric=waste, slices="plan", test=new, **QUICK)
    folds = [waste(f["truth"], f["prediction"]) for _, f in second.predictions.groupby("fold")]
    assert second.estimate.folds == pytest.approx(folds)
    assert second.estimate.low < np.mean(folds) < second.estimate.high < second.baseline
    assert second.gate.metric == second.test.metric == second.slices["plan"].metric == "waste"
    versions = first["model_uri"], second.model_uri
    assert automl.compare(*versions, new, metric=waste).metric == "waste"
    assert automl.compare(*versions, new).metric == "roc_auc"


def brier_of_no(y_true, y_prob, sample_weight=None):
    return np.average(((y_true == "no") - y_prob) ** 2, weights=sample_weight)


@pytest.mark.parametrize(
    ("task", "own", "bundled"),
    [
        ("binary", metrics.roc_auc_score, "roc_auc"),
        ("binary", brier_of_no, "brier"),
        ("multiclass", metrics.get_scorer("neg_log_loss"), "log_loss"),
        ("regression", metrics.mean_absolute_error, "mae"),
    ],
)
def test_it_scores_as_the_bundled_metric_of_the_same_meaning(customers, task, own, bundled):
    frame = customers(task).assign(w=np.linspace(0.2, 3, 240))
    options = QUICK | {"weight": "w", "positive": "no" if task == "binary" else None}
    ours, theirs = (
        search_without_store(frame, "y", metric=each, **options) for each in (own, bundled)
    )
    assert ours.performance.estimate.folds == pytest.approx(theirs.performance.estimate.folds)
    assert ours.plan.metric.higher_is_better == theirs.plan.metric.higher_is_better


def test_a_scorer_chooses_the_winner_and_the_ensemble(customers):
    """Asked for the predictions that vary least, it must want the smoothest model alone."""

    def spread(y_true, y_pred):
        return 2.0 if np.ptp(y_pred) == 0 else np.std(y_pred) / np.std(y_true)

    options = {"trials": 2, "families": "linear,knn", "outer_folds": 1}
    by_error, by_spread = (
        search_without_store(
            customers("regression"),
            "y",
            metric=metrics.make_scorer(function, greater_is_better=False),
            **options,
        ).winner.shares
        for function in (metrics.mean_squared_error, spread)
    )
    assert by_error["linear"] > 0.5
    assert by_spread == {"knn": 1}


def test_a_classifier_shows_it_the_labels_of_y(customers):
    frame, seen = customers(), set()

    def agreement(y_true, y_pred):
        seen.update(y_true, y_pred)
        return np.mean(y_true == y_pred)

    model = AutoMLClassifier(metric=agreement, **QUICK).fit(frame[["signal"]], frame["y"])
    assert seen == {"yes", "no"}
    assert model.estimate_.value > 0.8


def test_scores_that_drift_give_an_interval_for_the_next_period(customers):
    frame = customers("regression", rows=400).assign(day=range(400))
    frame["y"] += np.random.default_rng(0).normal(size=400) * 1.012 ** frame["day"]
    model = AutoMLRegressor(metric=lambda y, p: np.abs(y - p).mean(), time="day", **QUICK)
    with pytest.warns(UserWarning, match="custom drifts"):
        found = model.fit(frame[["signal", "day"]], frame["y"]).estimate_
    assert -np.inf < found.low < found.value == found.folds[-1] < found.high < np.inf


def test_a_metric_that_is_undefined_for_the_baseline_can_beat_it(customers):
    def correlation(y_true, y_pred):
        return np.corrcoef(y_true, y_pred)[0, 1] if np.ptp(y_pred) else np.nan

    found = search_without_store(customers("regression"), "y", metric=correlation, **QUICK)
    assert np.isnan(found.performance.baseline)
    assert found.performance.beats_baseline


def picky(y_true, y_pred):
    if not np.isin(y_pred, y_true).all() and np.ptp(y_pred):
        raise KeyError("no price for that")
    return np.abs(y_true - y_pred).mean()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"metric": lambda y, p: 1 / 0}, "custom raised ZeroDivisionError: division by zero"),
        ({"metric": picky}, "picky raised KeyError: 'no price for that'"),
        ({"metric": lambda y, p: y - p}, "Return one number"),
        ({"metric": lambda y, p: 1.0}, "neither above nor below"),
        ({"metric": lambda model, X, y: 1.0}, r"a function of \(y_true, y_pred\)"),
        ({"metric": metrics.make_scorer(metrics.mean_squared_error)}, "greater_is_better=False"),
        ({"metric": picky, "quantiles": [0.1, 0.9]}, "not both"),
        ({"metric": picky, "weight": "w"}, "needs a parameter sample_weight"),
    ],
)
def test_a_bad_metric_stops_the_search(customers, options, words):
    frame = customers("regression").assign(w=np.arange(240) % 2 + 1)
    with pytest.raises(AutoMLError, match=words):
        search_without_store(frame, "y", **options, **QUICK)
