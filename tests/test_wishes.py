"""Searches for a simple model, and for a quick one."""

import numpy as np
import pandas as pd
import pytest

import automl
from automl import AutoMLError
from automl.execution.jobs import Latency

pytestmark = pytest.mark.usefixtures("fits_in_this_process")


@pytest.fixture
def search(tmp_path):
    def run(formula, **options):
        a, b, noise = np.random.default_rng(0).normal(size=(3, 400))
        frame = pd.DataFrame({"a": a, "b": b, "y": formula(a, b) + 0.3 * noise})
        uri = f"sqlite:///{tmp_path}/mlflow.db"
        return automl.search(frame, "y", tracking_uri=uri, outer_folds=3, **options)

    return run


def test_a_glm_wins_where_it_is_about_as_good(search):
    result = search(np.add, families="glm,lightgbm,svm", trials=5, simplest=True)
    assert result.winner.family == "glm"
    assert 0 < result.simplest.standard_error < 0.03
    assert "Simplest" in result.summary()


def test_a_single_trial_wins_where_no_glm_is_close(search):
    result = search(np.multiply, families="glm,lightgbm,svm", trials=5, simplest=True)
    assert result.winner.family == "svm"
    choice = result.simplest
    assert choice.score <= choice.best_score + choice.standard_error


def test_slow_trials_are_pruned_and_the_ensemble_keeps_to_the_limit(search, monkeypatch):
    def latency(data, member, test, threads):
        return Latency(2.0 if "Tree" in repr(member) else 0.3, 1e-7)

    monkeypatch.setattr("automl.execution.fitting._latency", latency)
    result = search(np.multiply, families="svm,tree,knn,linear", budget=12, max_latency="1s")
    states = {
        t.state.name for t in result.studies["fold-1"].trials if t.params.get("family") == "tree"
    }
    assert states == {"PRUNED"}
    assert sum(member.seeds for member in result.winner.members) <= 2
    assert "may take 1,000 ms" in result.summary()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"max_latency": 2}, "not a time with its unit"),
        ({"max_latency": "2ms", "trials": 2}, "reads no clock"),
        ({"max_latency": "0.0001ms"}, "leaves a model no time"),
    ],
)
def test_a_limit_that_cannot_be_kept_is_refused(search, options, words):
    with pytest.raises(AutoMLError, match=words):
        search(np.add, **options)
