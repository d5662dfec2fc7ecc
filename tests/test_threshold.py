"""The probability from which a row is flagged, and what is said of it."""

from contextlib import nullcontext
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import precision_score, recall_score

import automl
from automl import AutoMLClassifier
from automl.execution.fit_cache import InlineExecutor

QUICK = {"trials": 1, "families": "linear", "outer_folds": 3}


@pytest.fixture(autouse=True)
def in_process(monkeypatch):
    monkeypatch.setattr("automl.model_selection.intervals.RESAMPLED_CELLS", 1)  # the fewest draws
    monkeypatch.setattr(
        "automl.execution.workers.Workers",
        lambda work, _: nullcontext(InlineExecutor(work)),
    )


def patients(rows=1500, seed=0, intercept=-3.4, slope=1.1):
    """By default one in twenty is ill, and hardly anyone is more likely ill than not."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 2)), columns=["marker", "noise"])
    return X, (rng.random(rows) < expit(intercept + slope * X["marker"])).astype(int)


@pytest.mark.parametrize(
    ("metric", "rare"),
    [("roc_auc", 1), ("average_precision", 1), ("log_loss", 1), ("brier", 1), ("roc_auc", 0)],
)
def test_a_rare_class_is_flagged(metric, rare):
    (X, ill), (new, new_ill) = patients(), patients(5000, seed=1)
    model = AutoMLClassifier(metric=metric, **QUICK).fit(X, ill if rare else 1 - ill)
    flagged = model.predict(new) == rare

    assert recall_score(new_ill, model.predict_proba(new)[:, rare] >= 0.5) < 0.1
    assert recall_score(new_ill, flagged) > 0.2
    assert precision_score(new_ill, flagged) > 2.5 * new_ill.mean()
    assert (model.predict(new) == (model.predict_proba(new)[:, 1] >= model.threshold_)).all()


@pytest.mark.parametrize("metric", ["sensitivity", "specificity"])
def test_sensitivity_and_specificity_are_not_bought_with_each_other(metric):
    new, ill = patients(5000, seed=1)
    flagged = AutoMLClassifier(metric=metric, **QUICK).fit(*patients()).predict(new)

    assert recall_score(ill, flagged) > 0.6
    assert recall_score(ill, flagged, pos_label=0) > 0.6


def test_a_model_of_no_skill_does_not_flag_most_rows():
    X, y = patients(intercept=-1, slope=0)
    assert AutoMLClassifier(**QUICK).fit(X, y).predict(X).mean() < 0.55


def test_one_half_is_kept_where_it_finds_the_class(searched):
    assert searched.result.threshold == 0.5
    assert searched.result.threshold_basis is None
    assert f"recall {searched.result.recall:.4f}" in str(searched.result)


def test_every_view_of_a_search_gives_its_threshold_recall_and_precision(tmp_path):
    X, y = patients()
    frame, uri = X.assign(y=y, w=np.arange(len(y)) % 3 + 1), f"sqlite:///{tmp_path}/mlflow.db"
    result = automl.search(frame, "y", weight="w", tracking_uri=uri, **QUICK)

    rows, told = result.predictions, result.to_dict()
    recall, precision = (
        score(rows["truth"], rows["prediction"], sample_weight=rows["weight"])
        for score in (recall_score, precision_score)
    )
    assert (told["recall"], told["precision"]) == pytest.approx((recall, precision))
    assert recall > 0.2
    assert told["threshold"] < 0.3
    assert "tuned" in told["threshold_basis"]
    report = mlflow.MlflowClient(uri).download_artifacts(result.run_id, "report.html", tmp_path)
    for view in (str(result), result._repr_html_(), Path(report).read_text()):
        assert f"recall {recall:.4f}" in view
        assert f"precision {precision:.4f}" in view
        assert "since 0.5 would find few" in view
