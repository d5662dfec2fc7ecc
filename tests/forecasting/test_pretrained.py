"""Chronos among the families."""

import io
import json
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from mlflow import MlflowClient

import automl
from automl import AutoMLError
from automl.data.hub import find_file
from automl.forecasting import pretrained
from automl.forecasting.chronos import DECILES, Chronos
from automl.forecasting.reading import load_series
from automl.forecasting.settings import ForecastSettings

TINY = "amazon/chronos-bolt-tiny"
OPTIONS = {"series": "shop", "families": "ets,linear", "trials": 4, "pretrained": TINY}


def test_without_the_option_it_is_only_suggested(forecast, shops):
    result = forecast(shops(), series="shop")
    assert "pretrained='amazon/chronos-2'" in result.summary()
    assert result.model.pretrained is None
    with pytest.raises(AutoMLError, match="chronos needs a model"):
        forecast(shops(), series="shop", families="chronos")


def test_a_missing_extra_is_named(forecast, shops, monkeypatch):
    monkeypatch.setattr(pretrained, "LIBRARIES", ("no_such_library",))
    with pytest.raises(AutoMLError, match=r"pip install '.\[pretrained\]'"):
        forecast(shops(), **OPTIONS)


@pytest.fixture(scope="module")
def found(forecast, shops):
    return forecast(shops(), name="sales", **OPTIONS)


@pytest.mark.pretrained
def test_it_joins_the_winner_and_the_version_names_its_weights(found, store):
    tags = MlflowClient(store).get_model_version("sales", "1").tags
    assert tags["automl.pretrained"] == TINY
    assert tags["automl.pretrained_revision"] == find_file(TINY, "config.json").parent.name
    assert found.shares["chronos"] >= 0.45
    assert found.estimate.value < found.baseline
    quantiles = found.forecast.filter(like="quantile")
    assert (np.diff(quantiles, axis=1) > 0).all()
    assert quantiles["quantile_0.5"].tolist() == pytest.approx(found.forecast["prediction"])


@pytest.mark.pretrained
def test_each_window_is_forecast_once_from_its_past_alone(found, forecast, shops, monkeypatch):
    origins, original = [], Chronos.__call__

    def counted(self, panel, *arguments):
        origins.extend(panel.origins[:1] if len(panel) == 6 else [])
        return original(self, panel, *arguments)

    monkeypatch.setattr(Chronos, "__call__", counted)
    frame = shops()
    frame.loc[frame["week"] > found.origins[0], "units"] *= -7
    scrambled = forecast(frame, **OPTIONS)
    assert len(origins) == len(set(origins)) == 8
    ours, theirs = (r.backtest.query("fold == 1").drop(columns="truth") for r in (found, scrambled))
    pd.testing.assert_frame_equal(ours, theirs, check_exact=True)


@pytest.mark.pretrained
def test_an_export_carries_the_weights(found, shops, store, tmp_path, automl_command):
    automl_command("export", "sales", "model", "--tracking-uri", store, cwd=tmp_path)
    shops(80).to_csv(tmp_path / "history.csv", index=False)
    code = """
import sys
sys.modules["automl"] = None
import mlflow, pandas
print(mlflow.pyfunc.load_model("model").predict(pandas.read_csv("history.csv")).to_csv(index=False))
"""
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "empty")}
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, env=offline, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    alone = pd.read_csv(io.StringIO(done.stdout), parse_dates=["week"])
    pd.testing.assert_frame_equal(alone, found.model.predict(shops(80)), check_dtype=False)
    needs = (tmp_path / "model" / "requirements.txt").read_text()
    assert "chronos-forecasting==" in needs
    assert "+" not in needs  # a local build of PyTorch is in no index


@pytest.mark.pretrained
def test_a_sample_of_series_is_backtested_where_all_would_take_too_long(
    forecast, shops, store, monkeypatch, tmp_path
):
    monkeypatch.setattr(pretrained, "OPERATIONS_PER_SECOND", 1e6)
    options = {"series": "shop", "pretrained": TINY, "trials": None, "budget": 30, "name": "many"}
    ended = shops(10, count=50).assign(shop=lambda rows: "closed " + rows["shop"])
    with pytest.raises(AutoMLError, match="too little time"):
        forecast(shops(60, count=50), **options, output=tmp_path / "next.csv")
    result = forecast(pd.concat([ended, shops(60, count=50)]), **options)
    assert result.backtest["shop"].nunique() == pretrained.MIN_SERIES
    assert "20 of the 50 series" in result.summary()
    assert result.forecast.dropna()["shop"].nunique() == 100
    assert forecast(shops(70, count=50), **options).gate.rows == 2 * 4 * pretrained.MIN_SERIES
    assert automl.evaluate("many", shops(74, count=50), tracking_uri=store).score.rows % 50 == 0


@pytest.mark.pretrained
def test_quantiles_beyond_the_networks_range_are_not_narrowed_to_it(found, shops):
    chronos = replace(found.model.pretrained, levels=(0.01, 0.1, 0.99))
    outlook = chronos(found.model.layout.panel(shops()), 4)
    assert np.isnan(outlook).any(axis=(0, 1)).tolist() == [False, True, False, True]


@pytest.mark.pretrained
def test_a_folder_serves_as_a_model_unless_it_holds_none(forecast, shops, tmp_path):
    options = {"series": "shop", "pretrained": tmp_path}
    with pytest.raises(AutoMLError, match="Found no Chronos"):
        forecast(shops(), **options)
    (tmp_path / "config.json").write_bytes(find_file(TINY, "config.json").read_bytes())
    (weights := tmp_path / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(AutoMLError, match="Cannot load"):
        forecast(shops(), **options)
    weights.write_bytes(find_file(TINY, "model.safetensors").read_bytes())
    assert len(forecast(shops(), **options).model.pretrained.revision) == 64


@pytest.mark.pretrained
def test_the_second_generation_reads_known_columns_and_no_others(shops, tmp_path):
    """Its own weights are too large for a test, so this is a small network with random ones."""
    import torch
    from chronos.chronos2 import Chronos2CoreConfig, Chronos2Model

    torch.manual_seed(0)
    patches = dict.fromkeys(["input_patch_size", "input_patch_stride", "output_patch_size"], 16)
    config = Chronos2CoreConfig(d_model=16, d_kv=8, d_ff=16, num_layers=1, num_heads=2)
    config.chronos_config = {"context_length": 128, "quantiles": DECILES, **patches}
    config.chronos_config["use_reg_token"] = True
    config.chronos_pipeline_class = "Chronos2Pipeline"
    Chronos2Model(config).save_pretrained(tmp_path)
    assert json.loads((tmp_path / "config.json").read_text())["architectures"] == ["Chronos2Model"]

    chronos = pretrained.load_chronos(
        str(tmp_path), tmp_path / "model.safetensors", (0.1, 0.9), True
    )
    frame = shops().assign(event=lambda rows: np.where(rows["weather"] > 1, "fair", "none"))
    known = {"series": "shop", "known": ["price", "event"]}
    settings = ForecastSettings.of(target="units", time="week", horizon=4, **known)
    panel = load_series(frame, settings).panel
    past = panel.until(panel.origins[0] - 4)
    outlook = chronos(past, 4)
    assert np.isfinite(outlook).all()
    for place, column in enumerate(panel.covariates):
        values = past.values.copy()
        values[:, place] = values[::-1, place]
        assert (chronos(replace(past, values=values), 4) != outlook).any() == column.is_known
