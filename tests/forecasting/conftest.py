import numpy as np
import pandas as pd
import pytest

import automl


@pytest.fixture(scope="session")
def shops():
    """Weekly sales that follow a price, in a few shops of very different sizes."""

    def make(weeks=70, count=6, seed=0):
        rng = np.random.default_rng(seed)
        times = pd.date_range("2024-01-01", periods=weeks, freq="7D")
        frame = pd.MultiIndex.from_product(
            [[f"s{n}" for n in range(count)], times], names=["shop", "week"]
        )
        frame = frame.to_frame(index=False)
        size = np.repeat(10.0 ** (1 + np.arange(count) % 3), weeks)
        noise = rng.normal(size=(3, 200, count))[:, :weeks].transpose(0, 2, 1).reshape(3, -1)
        price = np.where(noise[0] > 0.5, 1.0, 2.0)
        units = size * (3 - price) * np.exp(0.05 * noise[1])
        return frame.assign(price=price, weather=noise[2], units=units)

    return make


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return f"sqlite:///{tmp_path_factory.mktemp('forecasts')}/mlflow.db"


@pytest.fixture(scope="module")
def forecast(store, fits_in_this_process):
    """Runs a short search of a frame's `units`, under a name of its own unless it is given one."""
    names = (f"m{number}" for number in range(1000))

    def run(frame, time="week", **options):
        options = {"horizon": 4, "trials": 1, "families": "seasonal_naive", **options}
        return automl.forecast(
            frame, "units", time=time, tracking_uri=store, **{"name": next(names)} | options
        )

    return run
