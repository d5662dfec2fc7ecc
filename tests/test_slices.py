"""Scores by slice, in a search and in an evaluation."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from fairlearn import metrics as fair
from scipy.stats import binomtest
from sklearn import metrics

import automl
from automl.cli.main import main

pytestmark = pytest.mark.usefixtures("fits_in_this_process")
RATES = {
    "selection_rate": fair.selection_rate,
    "recall": fair.true_positive_rate,
    "false_positive_rate": fair.false_positive_rate,
}


def applicants(rows, seed):
    rng = np.random.default_rng(seed)
    sex = rng.choice(["f", "m"], rows)
    debt = rng.normal(size=rows) + 0.9 * (sex == "m")
    town = rng.choice(["<b>north", "south", "Ada's farm", "isle"], rows, p=[0.5, 0.48, 0.01, 0.01])
    age = np.where(rng.random(rows) < 0.12, np.nan, rng.integers(18, 80, rows))
    frame = pd.DataFrame({"debt": debt, "sex": sex, "town": town, "age": age})
    return frame.assign(w=rng.uniform(0.5, 2, rows), y=(debt + rng.normal(size=rows) > 1) * 1)


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    return automl.search(
        applicants(600, 0),
        "y",
        slices=["SEX", "age", "town"],
        drop="sex",
        weight="w",
        metric="f1",  # so that each fold has a threshold of its own
        trials=1,
        families="linear",
        outer_folds=3,
        tracking_uri=f"sqlite:///{tmp_path_factory.mktemp('slices') / 'mlflow.db'}",
    )


def command(result, *arguments):
    return CliRunner().invoke(main, [*map(str, arguments), "--tracking-uri", result.tracking_uri])


def test_scores_rates_and_gaps_are_fairlearns(result):
    rows, functions = result.predictions, {"f1": metrics.f1_score, **RATES}
    theirs = fair.MetricFrame(
        metrics=functions,
        y_true=rows["truth"],
        y_pred=rows["prediction"],
        sensitive_features=applicants(600, 0)["sex"][rows["row"]].to_numpy(),
        sample_params={name: {"sample_weight": rows["weight"]} for name in functions},
    )
    ours = result.slices["sex"]
    assert [level.level for level in ours.levels] == ["f", "m"]
    for level in ours.levels:
        found = {"f1": level.value} | {name: rate.value for name, rate in level.rates.items()}
        assert found == pytest.approx(theirs.by_group.loc[level.level].to_dict())
        assert level.low < level.value < level.high
    for name in RATES:
        assert ours.gaps[name].value == pytest.approx(theirs.difference()[name])
    gap = ours.gaps["selection_rate"]
    assert (gap.highest, gap.lowest, gap.low > 0) == ("m", "f", True)
    assert result.slices["age"].gaps["selection_rate"].low == 0  # age is noise


def test_bands_hold_the_rows_that_they_name_and_small_levels_are_pooled(result):
    frame, (*bands, missing) = applicants(600, 0), result.slices["age"].levels
    edges = [int(re.findall(r"\d+", band.level)[-1]) for band in bands[:-1]]
    counts = pd.cut(frame["age"], [0, *edges, 99]).value_counts(sort=False).tolist()
    assert [band.rows for band in bands] == counts
    assert (missing.level, missing.rows) == ("(missing)", frame["age"].isna().sum())
    *_, pooled = result.to_dict()["slices"]["town"]["levels"]
    small = frame["town"].isin(["Ada's farm", "isle"]).sum()
    assert (pooled["level"], pooled["rows"], pooled["value"]) == ("(2 small levels)", small, None)
    page = command(result, "report", "--output", "-").stdout
    assert "Largest gap in selection rate" in repr(result)
    assert "&lt;b&gt;north" in page
    assert "--slice</span>" in page
    assert "Ada" not in page + repr(result)


def test_evaluate_uses_the_searchs_bands_and_wilsons_interval(result, tmp_path):
    new = applicants(300, 1).drop(columns="w")
    new.to_csv(tmp_path / "new.csv", index=False)
    slices = json.loads(command(result, "evaluate", "y", tmp_path / "new.csv", "--json").stdout)
    bands = [level["level"] for level in slices["slices"]["age"]["levels"]]
    assert bands == [level.level for level in result.slices["age"].levels]
    flagged = result.model.predict(new[new["sex"] == "f"])["prediction"]
    expected = binomtest(flagged.sum(), len(flagged)).proportion_ci(method="wilson")
    rate = slices["slices"]["sex"]["levels"][0]["rates"]["selection_rate"]
    assert list(rate.values()) == pytest.approx([flagged.mean(), *expected], abs=1e-4)
    wrong = command(result, "evaluate", "y", tmp_path / "new.csv", "--slice", "sx")
    assert "no column 'sx' for --slice. Did you mean 'sex'?" in wrong.output


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_regressor_scores_bands_of_dates_and_counts_a_repeated_row_once(customers):
    X = customers("regression").assign(day=pd.date_range("2024-01-01", periods=240))
    model = automl.AutoMLRegressor(
        trials=1, families="linear", outer_folds=2, repeats=2, slices=["day", "member"]
    ).fit(X.drop(columns="y"), X["y"])
    first, *_ = model.slices_["day"].levels
    assert (first.level, first.rows, first.rates) == ("up to 2024-02-29", 60, {})
    levels = model.slices_["member"].levels
    assert [level.level for level in levels] == ["False", "True"]
    sizes = [level.rows for level in levels]
    squares = np.average([level.value**2 for level in levels], weights=sizes)
    assert squares**0.5 == pytest.approx(model.estimate_.value, rel=0.01)


def test_the_target_is_refused(customers):
    with pytest.raises(automl.AutoMLError, match="'y' is the target, so it cannot also go to"):
        automl.search(customers(), "y", slices="y")
