"""Monotone effects, as a user asks for them and as the registered model keeps them."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, strategies as st

import automl
from automl.cli.main import main

ROWS = 300
NUMBERS = st.floats(-1e300, 1e300) | st.floats(-20, 120)


def applicants():
    """Risk rises with age and falls with price, but in waves that a free model would follow."""
    rng = np.random.default_rng(0)
    age, price = rng.uniform(18, 80, ROWS), rng.integers(1, 13, ROWS)
    frame = pd.DataFrame(
        {"age": age, "price": price, "debt": rng.normal(size=ROWS) - age / 30}
    ).assign(plan=rng.choice(["basic", "plus", "max"], ROWS))
    risk = age / 15 + np.sin(age / 4) - price / 3 + price % 2 + frame["debt"] / 2
    frame.loc[::6, "debt"] = np.nan
    return frame.assign(y=np.where(risk + rng.normal(size=ROWS) / 2 > 1, "bad", "good"))


@pytest.fixture(scope="module")
def registered(tmp_path_factory):
    folder = tmp_path_factory.mktemp("monotone")
    applicants().to_csv(folder / "loans.csv", index=False)
    uri = f"sqlite:///{folder / 'mlflow.db'}"
    options = "--target y --positive bad --trials 4 --outer-folds 3 --jobs 1 --json"
    options += " --families linear,knn,lightgbm,xgboost --monotone age:+ --monotone Price:-"
    arguments = ["search", str(folder / "loans.csv"), "--tracking-uri", uri, *options.split()]
    run = CliRunner().invoke(main, arguments, catch_exceptions=False)
    return json.loads(run.stdout), automl.load("loans", uri)


@given(
    row=st.fixed_dictionaries(
        {
            **dict.fromkeys(["age", "price", "debt"], NUMBERS | st.none()),
            "plan": st.sampled_from(["basic", "max", "unseen", None]),
        }
    ),
    extra=st.lists(NUMBERS, max_size=8),
)
def test_the_registered_model_is_monotone_on_any_row(registered, row, extra):
    sweep = np.sort([*np.linspace(-10, 100, 111), *extra])
    for column, sign in ("age", 1), ("price", -1):
        rows = pd.DataFrame([row] * len(sweep)).assign(**{column: sweep})
        risk = registered[1].predict(rows)["probability_bad"]
        assert (sign * np.diff(risk)).min() > -1e-12


def test_the_model_still_learns_and_the_result_says_who_sat_out(registered):
    result, model = registered
    assert result["monotone"] == {
        "columns": {"age": "+", "price": "-"},
        "families_left_out": ["knn"],
    }
    assert result["trials"]["failed"] == 0
    assert result["estimate"]["value"] > 0.8
    ends = pd.DataFrame({"age": [20, 75], "price": 6, "debt": -1.5, "plan": "max"})
    assert np.diff(model.predict(ends)["probability_bad"])[0] > 0.4


@pytest.mark.filterwarnings("ignore:.*gives the target away")
def test_a_table_of_one_constrained_column_by_position():
    x = np.linspace(0, 10, 120)[:, None]
    model = automl.AutoMLRegressor(
        monotone={0: -1}, families="linear,tree", trials=2, outer_folds=3, n_jobs=1
    ).fit(x, 2 * np.sin(2 * x[:, 0]) - x[:, 0])
    predicted = model.predict(np.linspace(-500, 500, 4001)[:, None])
    assert np.diff(predicted).max() <= 0
    assert predicted[0] - predicted[-1] > 5


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"monotone": "age"}, r"has 'age'. Give a column and \+ or -"),
        ({"monotone": {"age": "up"}}, "has 'age:up'"),
        ({"monotone": {"agee": "+"}}, "no column 'agee'.*Did you mean 'age'"),
        ({"monotone": {"plan": "+"}}, "'plan' is read as: category"),
        ({"monotone": {"age": "+"}, "drop": "age"}, "'age' is read as: dropped"),
        ({"monotone": ["age:+", "Age:-"]}, r"both \+ and -"),
        ({"monotone": "age:+", "families": "knn,svm"}, "knn, svm cannot promise"),
        ({"monotone": "age:+", "target": "price", "quantiles": 0.9}, "not both"),
        ({"monotone": "age:+", "target": "price", "exposure": "age"}, "is read as: exposure"),
        ({"monotone": "age:+", "target": "plan"}, "3 classes, which have no order"),
    ],
)
def test_what_cannot_be_promised_is_refused(options, complaint, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(automl.AutoMLError, match=complaint):
        automl.search(applicants(), **{"target": "y", "trials": 1} | options)
    assert not list(tmp_path.iterdir())
