"""A result in a notebook: its plots and its importances."""

import base64
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import automl

pytestmark = pytest.mark.usefixtures("fits_in_this_process")


def images_in(result):
    found = re.findall(r'<img src="data:image/svg\+xml;base64,([^"]+)"', result._repr_html_())
    return [base64.b64decode(image).decode() for image in found]


def test_a_search_shows_the_plots_and_the_importances_that_it_logged(searched):
    [logged] = (page.parent for page in searched.folder.glob("mlruns/**/report.html"))
    names = ("roc", "gains", "confusion", "importance")
    assert images_in(searched.result) == [(logged / f"{n}.svg").read_text("utf-8") for n in names]
    means = pd.read_csv(logged / "importance.csv", index_col="column")["mean"]
    pd.testing.assert_series_equal(searched.result.importances, means.rename("importance"))
    assert searched.result.importances.index[0] == "signal"


def test_a_clustering_does_too_and_shows_users_text_as_text(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"noise": rng.normal(size=120), "<b>": rng.normal([0, 12] * 60)})
    uri = f"sqlite:///{tmp_path / 'mlflow.db'}"
    result = automl.cluster(frame, trials=3, families="kmeans", tracking_uri=uri)
    assert result.importances.index.tolist() == ["<b>", "noise"]
    assert images_in(result) == [result.plots["clusters"], result.plots["importance"]]
    page = replace(result, warnings=["<script>"])._repr_html_()
    assert f"{result.headline}\n" in page
    assert not re.search("<b>|<script>", page)


def test_a_forecast_does_too(tmp_path):
    days = pd.date_range("2024-01-01", periods=120)
    sales = 10 + 5 * (days.day_of_week > 4) + np.random.default_rng(0).normal(size=120)
    result = automl.forecast(
        pd.DataFrame({"day": days, "sales": sales}),
        "sales",
        time="day",
        horizon=7,
        trials=1,
        families="linear",
        tracking_uri=f"sqlite:///{tmp_path / 'mlflow.db'}",
    )
    assert images_in(result) == [result.plots["forecast"], result.plots["importance"]]
    assert result.importances.iloc[0] == result.importances.max() > 0
