import numpy as np
from hypothesis import given, strategies as st

from automl.explain.partial_dependence import MIN_GROUPS, partial_dependence
from automl.model_selection.dataset import Dataset
from automl.model_selection.splitters import RandomSplitter
from automl.runtime.features import Features
from automl.runtime.regression import Regression


def dataset(values, kinds, groups=None):
    rows = np.arange(len(values))
    features = Features(np.asarray(values, dtype=float), np.array(kinds))
    return Dataset(
        features,
        rows * 1.0,
        Regression(),
        rows if groups is None else groups,
        splitter=RandomSplitter(),
    )


def test_it_finds_known_effects():
    rng = np.random.default_rng(0)
    values = np.column_stack([rng.normal(size=(2000, 2)), rng.integers(0, 3, 2000)])
    data = dataset(values, ["number", "number", "category"])

    def predict(features):
        x = features.values
        return (3 * x[:, 0] + 5 * (x[:, 2] == 1))[:, None]

    line, flat, levels = partial_dependence(predict, data, [0, 1, 2], most=5000)
    np.testing.assert_allclose(np.polyfit(line.places, line.predictions[:, 0], 1)[0], 3, rtol=0.02)
    assert np.ptp(flat.predictions) == 0
    heights = levels.predictions[np.argsort(levels.places), 0]
    np.testing.assert_allclose(heights - heights[0], [0, 5, 0], atol=1e-9)


def test_columns_that_go_missing_together_are_blanked_together():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(1000, 3))
    values[:100, :2] = np.nan
    values[rng.random(1000) < 0.1, 2] = np.nan
    data = dataset(values, ["number"] * 3)
    [effect] = partial_dependence(lambda features: np.isnan(features.values), data, [0], most=5000)
    [shares_missing] = effect.predictions[np.isnan(effect.places)]
    assert shares_missing.tolist() == [1, 1, effect.predictions[0, 2]]


def test_a_level_of_one_group_is_not_shown_however_many_rows_it_has():
    levels = np.repeat([0, 1, 2], 40)
    groups = np.where(levels == 2, 999, np.arange(120))
    data = dataset(levels[:, None], ["category"], groups)
    [effect] = partial_dependence(lambda features: features.values, data, [0], most=5000)
    assert effect.places.tolist() == [0, 1]


def test_a_few_groups_fill_many_bands_if_their_rows_differ():
    groups = np.arange(600) % 16
    data = dataset(np.column_stack([np.arange(600), groups]), ["number"] * 2, groups)
    [effect] = partial_dependence(lambda features: features.values, data, [0, 1], most=5000)
    assert (effect.column, len(effect.places)) == (0, 10)


def test_people_with_many_rows_each_are_not_named():
    patients = dataset(np.repeat(np.arange(20), 15)[:, None], ["category"])
    assert partial_dependence(lambda features: features.values, patients, [0], most=5000) == []


@given(rows=st.integers(12, 300), distinct=st.integers(1, 400), most=st.integers(0, 2000))
def test_it_predicts_real_values_within_its_allowance_and_shows_no_extreme(rows, distinct, most):
    values = np.random.default_rng(rows).integers(0, distinct, (rows, 3)) ** 3
    asked = []

    def predict(features):
        asked.extend(features.values)
        return features.values[:, :1]

    effects = partial_dependence(predict, dataset(values, ["number"] * 3), [0, 1, 2], most)
    assert len(asked) <= most
    assert np.isin(asked, values).all()
    for effect in effects:
        ordered = np.sort(values[:, effect.column])
        assert effect.places.min() * (1 + 1e-12) >= ordered[:MIN_GROUPS].mean()
        assert effect.places.max() * (1 - 1e-12) <= ordered[-MIN_GROUPS:].mean()
