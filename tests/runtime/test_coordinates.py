"""Latitudes and longitudes, and the neighbourhoods that a search derives from them."""

import numpy as np
import pandas as pd
import pytest

from automl.runtime.encoding.coordinates import Neighbourhoods, find_coordinates
from automl.runtime.encoding.transformer import Training
from automl.runtime.features import Kind


@pytest.mark.parametrize(
    ("names", "pairs"),
    [
        (["LONGITUDE", "age", "LATITUDE"], [(2, 0)]),
        (["Lat", "Long (deg)", "Latitude (deg)"], [(2, 1)]),
        (["pickupLat", "dropLat", "drop_lng", "pickup lon"], [(0, 3), (1, 2)]),
        (["easting1", "northing1", "northing2"], [(1, 0)]),
        (["latency", "longest", "flat", "long_term", "lat", 7], []),
    ],
)
def test_a_pair_is_known_by_its_names(names, pairs):
    assert list(find_coordinates(names, np.full(len(names), Kind.NUMBER))) == pairs


def houses(rows, seed):
    """In sixty small towns, each with its own level of prices."""
    towns = np.random.default_rng(0).normal(size=(60, 3))
    rng = np.random.default_rng(seed)
    town = towns[rng.integers(60, size=rows)]
    lat, lon = (town[:, :2] + rng.normal(0, 0.02, (rows, 2))).T
    size = rng.normal(size=rows)
    return pd.DataFrame({"size": size, "lat": 48 + lat, "lon": 9 + lon, "y": size + 2 * town[:, 2]})


@pytest.mark.parametrize("options", [{}, {"monotone": (("size", 1),)}], ids=["free", "monotone"])
def test_a_shallow_booster_learns_each_towns_level(finished, tmp_path, options):
    def error(coordinates):
        (tmp_path / "lightgbm.yaml").write_text(f"{{num_leaves: 2, coordinates: {coordinates}}}")
        settings = {"families": ("lightgbm",), "trials": 1, "outer_folds": 3, "space": tmp_path}
        model, fresh = finished(houses(1200, 0), **settings, **options).model, houses(500, 1)
        lost = model.predict(fresh[:3].assign(lat=[np.nan, 0, 1e300]))["prediction"]
        assert lost.abs().max() < 10
        return (model.predict(fresh)["prediction"] - fresh["y"]).std()

    assert error("true") < 0.7 * error("false")


def test_no_row_sees_its_own_target_and_no_cell_holds_one_row():
    rng, rows = np.random.default_rng(0), np.arange(600)
    places, noise = rng.normal(size=(600, 2)), rng.normal(size=(600, 1))
    folds = [(rows[::2], rows[1::2]), (rows[1::2], rows[::2])]
    step = Neighbourhoods(coordinates=True)
    crossed = step.fit_transform(places, Training(None, noise, np.ones(600), folds))

    assert abs(np.corrcoef(crossed[:, -1], noise[:, 0])[0, 1]) < 0.15
    assert np.corrcoef(step.transform(places)[:, -1], noise[:, 0])[0, 1] > 0.3
    assert all(grid.entries[:-1, -1].min(initial=2) >= 2 for grid in step.grids_)
