from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from automl.data.table import ReadOptions, load_table
from automl.execution import step_cache
from automl.execution.fitting import run_job
from automl.execution.jobs import Config, EvaluationRequest, Job
from automl.families.catalog import FAMILIES
from automl.model_selection.dataset import Dataset
from automl.model_selection.splitters import Rows
from automl.runtime.encoding.terms import Term
from automl.runtime.encoding.text import TextScores

ROWS = 200
TRAIN, TEST = Rows.of(np.arange(150)), Rows.of(np.arange(150, ROWS))
# Neighbours differ in one option, which a cache key might leave out.
PARAMS = [
    {},
    {"log_target": True},
    {"scaling": "robust"},
    {"scaling": "robust", "splines": 3},
    {"scaling": "robust", "splines": 3, "ratios": 2},
    {"arithmetic": 2},
    {"arithmetic": 2, "group_means": 2},
    {"select": 3},
    {"categories": "target"},
    {"categories": "target", "crosses": 2},
    {"pca": 1},
    {"pca": 1.0},
    {"products": 3},
    {"products": 3, "whiten": True},
]


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "a": rng.normal(size=ROWS),
            "b": np.where(rng.random(ROWS) < 0.2, np.nan, rng.random(ROWS)),
            "plan": rng.choice(["basic", "plus", "max"], ROWS),
            "town": [f"town {number}" for number in rng.integers(0, 25, ROWS)],
            "note": [" ".join(rng.choice(list("abcdefghijklm"), 8)) + " said" for _ in range(ROWS)],
        }
    )
    frame["y"] = np.exp(frame["a"] / 2 + rng.normal(size=ROWS) / 4)
    return Dataset.of(load_table(frame, ReadOptions(target="y")))


def fit(data, params, family="linear", train=TRAIN, test=TEST):
    job = Job(Config.of(FAMILIES[family], params), (EvaluationRequest(train, test),), 0, np.inf)
    [outcome] = run_job(data, job)
    return outcome


def uncached(data):
    return replace(data, features=replace(data.features))


def test_a_fit_is_the_same_whatever_is_cached(data):
    fits = [(data, params, "linear", TRAIN) for params in PARAMS]
    fits += [
        (data, {}, "linear", Rows.of(np.arange(140))),
        (replace(data, y=data.y[::-1]), {}, "linear", TRAIN),
        (replace(data, weights=np.linspace(1, 9, ROWS)), {}, "linear", TRAIN),
        (replace(data, groups=np.arange(ROWS) // 4), {}, "linear", TRAIN),
    ]
    for table, *job in fits:
        expected = fit(uncached(table), *job).predictions
        np.testing.assert_array_equal(fit(table, *job).predictions, expected)


@pytest.mark.parametrize(("max_bytes", "fits"), [(step_cache.MAX_BYTES, 1), (1000, 3)])
def test_trials_share_a_fitted_step_as_far_as_memory_allows(data, monkeypatch, max_bytes, fits):
    calls, real = [], TextScores.fit_transform
    monkeypatch.setattr(TextScores, "fit_transform", lambda *args: calls.append(1) or real(*args))
    monkeypatch.setattr(step_cache, "MAX_BYTES", max_bytes)
    fit(data, {})
    fit(data, {"scaling": "robust"})
    fit(data, {"impute": False}, "tree")
    assert len(calls) == fits


@pytest.mark.parametrize(
    "params",
    [
        {"crosses": 2, "ratios": 2, "splines": 2, "powers": 2, "products": 2},
        {"arithmetic": 4, "group_means": 4},
        {"imputation": "regression"},
        {"whiten": True, "max_correlation": 0.9},
        {"pca": 2},
    ],
)
def test_an_output_column_changes_only_with_its_sources(data, params):
    encoder, features = fit(data, params, test=None).member.encoder, data.features
    inputs = [Term(f"x{column}") for column in range(len(features.kinds))]
    terms = encoder.get_feature_names_out(inputs, [Term("y")])
    for column in range(len(inputs)):
        values = features.values.copy()
        values[:, column] = values[::-1, column]
        moved = encoder.transform(replace(features, values=values)) != encoder.transform(features)
        changed = [term for term, rows in zip(terms, moved.T, strict=True) if rows.any()]
        assert changed
        assert all(column in term.sources for term in changed)
    assert all(term.sources == {0} for term in terms if term.name.startswith("ramp(x0"))
