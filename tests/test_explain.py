"""`--explain`, on models whose true reasons are known."""

import io

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import automl
from automl.cli.main import main
from automl.data.training_profile import TrainingProfile, draw_background
from automl.runtime import reason_columns as reasons
from automl.runtime.columns import NumberColumn
from automl.runtime.features import Features
from automl.runtime.reason_columns import shapley_values


def numbers(values):
    return Features(values, np.full(values.shape[1], "number"))


@pytest.mark.parametrize("width", [4, 60, 1500])
def test_a_known_formula_gets_its_exact_shapley_values(width):
    rng, last = np.random.default_rng(0), width - 1
    profile = TrainingProfile.of(numbers(rng.normal(size=(300, width))))
    rows = rng.normal(size=(3, width))

    def formula(features):
        x = features.values
        return (3 * x[:, last] + x[:, 0] * x[:, 2])[:, None]

    background = draw_background(profile, [NumberColumn("x")] * width)
    found = shapley_values(formula, numbers(rows), np.zeros(3, int), background)
    others = background[:, None]
    expected, gaps, middles = np.zeros_like(rows), rows - others, (rows + others) / 2
    expected[:, last] = 3 * gaps[..., last].mean(axis=0)
    expected[:, [0, 2]] = (gaps[..., [0, 2]] * middles[..., [2, 0]]).mean(axis=0)
    effects = np.zeros_like(rows)
    np.put_along_axis(effects, found.columns, found.effects, axis=1)
    np.testing.assert_allclose(effects, expected, atol=1e-9)
    np.testing.assert_allclose(found.base + effects.sum(axis=1), formula(numbers(rows))[:, 0])


def test_the_background_holds_no_training_row_and_keeps_the_gaps():
    values = np.random.default_rng(0).normal(size=(40, 6))
    values[:10, 0] = np.nan
    background = draw_background(TrainingProfile.of(numbers(values)), [NumberColumn("x")] * 6)
    assert not (background[:, None, 1:] == values[:, 1:]).all(axis=2).any()
    assert np.isnan(background).mean(axis=0).tolist() == [0.25, 0, 0, 0, 0, 0]


@pytest.fixture(scope="module")
def model(searched):
    return automl.load(searched.name, searched.tracking_uri)


def test_the_column_that_decides_is_the_first_reason_for_the_decision(model, customers):
    rows = customers(rows=40, seed=1).query("abs(signal - 0.3) > 0.7")
    found = model.predict(rows, explain=True)
    assert set(found["prediction"]) == {"yes", "no"}
    assert (found["reason_1"] == "signal").all()
    assert (found["reason_1_effect"] > 0).all()
    assert (found["reason_1_value"].astype(float) == rows["signal"]).all()
    assert (found["explained"] == "probability_" + found["prediction"]).all()
    total = found["base_value"] + found.filter(like="effect").sum(axis=1)
    np.testing.assert_allclose(total, [row[row["explained"]] for _, row in found.iterrows()])


def test_a_rows_reasons_do_not_depend_on_the_others(model, customers, monkeypatch):
    rows, state = customers(rows=6, seed=1), np.random.get_state()[1].copy()
    together = model.predict(rows, explain=True)
    assert (np.random.get_state()[1] == state).all()
    monkeypatch.setattr(reasons, "CELLS_AT_ONCE", 2500)
    for some in ([4], [5, 0, 2], []):
        alone = model.predict(rows.iloc[some, ::-1], explain=True)
        pd.testing.assert_frame_equal(
            alone.iloc[:, 1:], together.iloc[some, 1:], atol=1e-6, check_index_type=False
        )


def test_the_command_adds_reasons(searched, tmp_path):
    searched.frame[:3].to_csv(tmp_path / "new.csv", index=False)
    arguments = [searched.name, str(tmp_path / "new.csv"), "--tracking-uri", searched.tracking_uri]
    done = CliRunner().invoke(main, ["predict", *arguments, "--explain"])
    assert set(pd.read_csv(io.StringIO(done.stdout))["reason_4"].dropna()) <= set(searched.frame)
