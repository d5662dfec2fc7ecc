"""Generated features find an interaction that a linear model cannot, and keep no single row."""

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def search(finished, tmp_path):
    def with_space(frame, space):
        (tmp_path / "linear.yaml").write_text(f"alpha: 0.1\n{space}\n")
        return finished(frame, families=("linear",), trials=1, outer_folds=2, space=tmp_path)

    return with_space


def test_arithmetic_finds_a_product_of_three_columns(search):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(1000, 4)), columns=list("abcd"))
    frame["y"] = frame["a"] * frame["b"] * frame["d"] + frame["c"]

    assert search(frame, "").performance.estimate.value > 0.8
    assert search(frame, "arithmetic: 3").performance.estimate.value < 0.4


def test_group_means_find_a_price_that_is_high_for_its_town(search):
    rng = np.random.default_rng(0)
    town, premium = rng.integers(0, 100, 1000), rng.normal(size=1000)
    price = premium + 3 * rng.normal(size=100)[town]
    frame = pd.DataFrame({"town": [f"t{code}" for code in town], "price": price, "y": premium})
    with_means = search(frame, "group_means: 2")

    plain = search(frame, "").performance.estimate.value
    assert with_means.performance.estimate.value < 0.8 * plain
    unseen = with_means.model.predict(pd.DataFrame({"town": ["new", None], "price": [1.0, None]}))
    assert np.isfinite(unseen["prediction"]).all()


def test_a_level_of_one_row_has_no_group_mean(search):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"town": rng.choice(list("abcd"), 200), "price": rng.normal(size=200)})
    frame.loc[0], frame["y"] = ["lonely", 2.5], frame["price"] ** 2
    model = search(frame, "group_means: 2").model
    answers = model.predict(pd.DataFrame({"town": ["lonely", "new"], "price": 1.0}))["prediction"]

    assert answers[0] == answers[1]
