"""New rows that lie beyond the training rows, in a rare column, in time or in the target."""

import numpy as np
import pandas as pd
import pytest

from automl.supervised.search import search_without_store

pytestmark = pytest.mark.usefixtures("fits_in_this_process")
ROWS = 300


def search(frame, **options):
    quick = {"trials": 1, "families": "linear", "outer_folds": 3, "jobs": 1}
    return search_without_store(frame, "y", **quick | options)


def errors(model, frame):
    return model.predict(frame)["prediction"] - frame["y"]


def stamps(days, seconds=0):
    return pd.Timestamp("2020-01-01") + pd.to_timedelta(86400 * np.asarray(days) + seconds, "s")


def rarely(usual, rare):
    return pd.Series([*rare, *[usual] * (ROWS - len(rare))])


# A training column that says nothing of the target, and a new cell that is unlike its others.
NEARLY_CONSTANT = {
    "text": (rarely(None, [f"note {letter}" for letter in "ABCDEFGHIJ"]), "note note Z"),
    "zeros": (rarely(0.0, [0.001, 0.002, 0.05]), 25.0),
    "gaps": (rarely(np.nan, [1.0, 1.001, 1.002, 1.05]), 25.0),
    "midnights": (stamps(np.arange(ROWS) * 7 % 100, rarely(0, [1, 2])), stamps([50], 43200)[0]),
}


@pytest.mark.parametrize("kind", NEARLY_CONSTANT)
def test_a_nearly_constant_column_throws_no_prediction(kind):
    column, new_cell = NEARLY_CONSTANT[kind]
    x, noise = np.random.default_rng(0).normal(size=(2, ROWS))
    frame = pd.DataFrame({"x": x, "odd": column, "y": 10 * x + noise})
    found = search(frame)
    assert max(found.nested.comparison.means.values()) < 1.15
    assert errors(found.model, frame.assign(odd=new_cell, y=10 * x)).abs().max() < 5


def test_a_rare_text_still_counts_where_it_matters():
    x, noise = np.random.default_rng(0).normal(size=(2, ROWS))
    notes = rarely(None, [f"customer called about order {letter}" for letter in "ABCDEFGHIJKLMNO"])
    frame = pd.DataFrame({"x": x, "note": notes, "y": x + 20 * notes.notna() + noise})
    new = frame[:1].assign(note="customer called about order Z")
    assert abs(errors(search(frame).model, new).item()) < 5


@pytest.mark.parametrize(
    ("frequency", "periods"), [("D", 60), ("W", 75), ("MS", 30), ("QS", 10), ("YS", 10)]
)
def test_a_line_through_dates_is_learned_as_one_through_a_counter_is(frequency, periods):
    step = np.arange(ROWS) * periods // ROWS
    z, noise = np.random.default_rng(0).normal(size=(2, ROWS))
    frame = pd.DataFrame({"z": z, "y": 30 * step / periods + z + 0.3 * noise})
    dates = pd.date_range("2021-01-01", periods=periods, freq=frequency)[step]
    by_date, by_counter = (search(frame.assign(t=times), time="t") for times in (dates, step))
    expected = by_counter.performance.estimate.folds
    assert by_date.performance.estimate.folds == pytest.approx(expected, rel=0.2)


def test_the_season_of_a_single_year_is_carried_into_the_next():
    day = np.arange(730)
    y = day / 100 + 5 * np.cos(2 * np.pi * day / 365) + np.random.default_rng(0).normal(size=730)
    frame = pd.DataFrame({"day": stamps(day), "y": y})
    assert errors(search(frame[:365]).model, frame[365:]).pow(2).mean() < 1.5


def shares(rows, whole=1):
    x, noise = np.random.default_rng(0).normal(size=(2, rows))
    return pd.DataFrame({"x": x, "y": whole * (0.6 + 0.3 * x + 0.1 * noise).clip(0, 1)})


@pytest.mark.parametrize(("whole", "quantiles"), [(1, None), (1, "0.1,0.9"), (100, None)])
def test_a_share_stays_between_nothing_and_the_whole(whole, quantiles):
    model = search(shares(ROWS, whole), quantiles=quantiles).model
    answers = model.predict(pd.DataFrame({"x": np.linspace(-5, 5, 50)}), interval=0.9)
    assert (answers.min(axis=None), answers.max(axis=None)) == (0, whole)


def test_other_targets_have_no_ceiling():
    new = pd.DataFrame({"x": [5.0], "years": [10.0]})
    assert search(shares(ROWS, 95)).model.predict(new)["prediction"].item() > 120
    events = shares(ROWS).round().assign(x=np.linspace(0, 5, ROWS), years=np.linspace(1, 2, ROWS))
    model = search(events, exposure="years", task="regression").model
    assert model.predict(new)["prediction"].item() > 2


def test_a_flag_of_a_few_rows_in_one_class_leaves_naive_bayes_open_to_the_other():
    x, noise = np.random.default_rng(0).normal(size=(2, ROWS))
    frame = pd.DataFrame({"x": x, "y": np.where(x + 0.3 * noise > 0, "yes", "no")})
    frame["flag"] = frame.index.isin(frame.index[frame["y"] == "yes"][:2])
    model = search(frame, families="naive_bayes").model
    assert model.predict(pd.DataFrame({"x": [-2.0], "flag": [True]}))["prediction"].item() == "no"


@pytest.mark.parametrize("family", ["knn", "svm"])
def test_distances_count_a_rare_column_only_if_it_matters(family):
    x, noise = np.random.default_rng(0).normal(size=(2, ROWS))
    frame = pd.DataFrame({"x": x, "y": 10 * x + noise})
    notes = rarely(None, [f"customer called about order {letter}" for letter in "ABCDEFGHIJKLMNO"])
    without, idle = (
        errors(search(rows, families=family).model, rows)
        for rows in (frame, frame.assign(note=notes))
    )
    assert idle.to_numpy() == pytest.approx(without.to_numpy())
    telling = frame.assign(note=notes, y=frame["y"] + 40 * notes.notna())
    assert errors(search(telling, families=family).model, telling)[:15].abs().mean() < 20
