"""Every family that promises monotone effects keeps them, whatever its configuration."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from automl.data.table import ReadOptions, load_table
from automl.execution.fitting import run_job
from automl.execution.jobs import Config, EvaluationRequest, Job
from automl.families.catalog import BUNDLED, FAMILIES
from automl.model_selection.dataset import Dataset
from automl.model_selection.metrics import METRICS
from automl.model_selection.splitters import Rows
from automl.runtime.encoding.options import DEFAULTS

SIGNS = {"day": -1, "age": 1, "grade": -1, "member": 1}
ROWS = 300
# Every step that counts its features or is a switch, so that a new one is covered too.
DERIVING = {
    name: True if default is False else 3
    for name, default in DEFAULTS.items()
    if default == 0 and type(default) in (bool, int)
}
ABSOLUTE = {
    "lightgbm": {"objective": "l1"},
    "xgboost": {"objective": "reg:absoluteerror"},
    "linear": {"loss": "absolute"},
    "tree": {"criterion": "absolute_error"},
}


def contrary_table(kind):
    """Its target does the opposite of `SIGNS`, in waves, and `grade` behaves as codes."""
    rng = np.random.default_rng(0)
    age, grade = rng.uniform(18, 80, ROWS), rng.integers(0, 12, ROWS)
    frame = pd.DataFrame(
        {
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(ROWS), "D"),
            "age": age,
            "grade": grade,
            "member": rng.random(ROWS) < 0.5,
            "income": 100 - age + rng.normal(size=ROWS),
            "plan": rng.choice(["basic", "plus", "max"], ROWS),
            "town": [f"town {number}" for number in rng.integers(0, 60, ROWS)],
        }
    )
    y = 2 * np.sin(age / 6) + 2 * (grade % 2) - frame["member"] + np.arange(ROWS) / 100
    y += frame["income"] / 20 + (frame["plan"] == "max") + rng.normal(size=ROWS) / 3
    frame.loc[::5, "income"] = frame.loc[1::11, "age"] = np.nan
    frame.loc[[2, 3], "age"] = 1e7, -1e7
    frame["y"] = y > y.median() if kind == "classification" else np.exp(y / 3)
    return load_table(frame, ReadOptions(target="y", time="day"))


@pytest.fixture(scope="module", params=["roc_auc", "rmse", "mape", "tweedie"])
def data(request):
    metric = METRICS[request.param]
    table = contrary_table(metric.kind)
    signs = {table.schema.names.index(name): sign for name, sign in SIGNS.items()}
    return replace(Dataset.of(table, metric.loss), monotone=signs)


def worst_step(data, family, params):
    """The largest move against a constraint, as each column is swept in each of some rows."""
    request = EvaluationRequest(Rows.of(np.arange(ROWS)), None, rounds=25)
    outcomes = run_job(data, Job(Config.of(family, params), (request,), 0, np.inf))
    assert isinstance(outcomes, list), outcomes
    worst, rows = 0.0, data.features.take(np.arange(25))
    for column, sign in data.monotone.items():
        known = np.unique(np.nan_to_num(data.features.values[:, column]))
        far = np.median(known) + np.outer([-1, 1], np.geomspace(1, 1e30, 25)).ravel()
        sweep = np.sort([*known[:: len(known) // 30 + 1], *far, *np.linspace(-400, 400, 9)])
        values = np.repeat(rows.values, len(sweep), axis=0)
        values[:, column] = np.tile(sweep, len(rows))
        predicted = outcomes[0].member.predict(replace(rows, values=values))[:, -1]
        worst = max(worst, (-sign * np.diff(predicted.reshape(len(rows), -1))).max())
    return worst


@pytest.mark.parametrize("name", [family.name for family in BUNDLED if family.monotone])
def test_no_sweep_goes_against_a_constraint(data, name):
    family = FAMILIES[name]
    small = {"n_estimators": 8} if "n_estimators" in family.space.nearest({}, frozenset()) else {}
    regression = {"trend": True, "log_target": True} if not data.task.classes else {}
    configurations = [
        {"impute": name == "linear"},
        DERIVING | regression | {"impute": True, "imputation": "regression", "scaling": "quantile"},
        {"pca": 0.9, "scaling": "robust", "select": 1} | (regression and ABSOLUTE.get(name, {})),
    ]
    for params in configurations:
        assert worst_step(data, family, small | params) < 1e-12, params


def test_the_sweep_finds_a_model_without_constraints(data):
    family = FAMILIES["lightgbm"]

    def train(params, sample, stopping):
        return family.train(
            params, replace(sample, layout=replace(sample.layout, monotone=())), stopping
        )

    assert worst_step(data, replace(family, train=train), {}) > 0.01
