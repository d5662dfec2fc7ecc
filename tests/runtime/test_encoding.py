from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, strategies as st
from sklearn.model_selection import KFold

from automl.runtime.encoding.cycles import DateParts
from automl.runtime.encoding.encoder import Encoder
from automl.runtime.encoding.options import Encoding
from automl.runtime.encoding.screening import find_codes
from automl.runtime.encoding.transformer import Training
from automl.runtime.features import UNSEEN, Features, Kind

ROWS = 400
encodings = st.builds(
    Encoding,
    categories=st.sampled_from(["one_hot", "native", "target"]),
    scaling=st.sampled_from(["none", "standard", "robust", "quantile"]),
    select=st.sampled_from([None, 2]),
    crosses=st.integers(0, 3),
    ratios=st.sampled_from([0, 4]),
    arithmetic=st.sampled_from([0, 4]),
    group_means=st.sampled_from([0, 4]),
    splines=st.sampled_from([0, 3]),
    products=st.sampled_from([0, 3]),
    whiten=st.booleans(),
)


def training(columns, kinds, y, texts=()):
    features = Features(np.column_stack(columns).astype(float), np.array(kinds), texts)
    return Training(features, y[:, None], np.ones(len(y)), list(KFold(5).split(y)))


def every_kind():
    rng = np.random.default_rng(0)
    columns = [
        rng.lognormal(size=ROWS) * 1e200,
        np.where(rng.random(ROWS) < 0.3, np.nan, rng.normal(size=ROWS) * 1e-12),
        np.full(ROWS, np.nan),
        rng.integers(0, 2, ROWS),
        rng.integers(0, 3, ROWS),
        rng.integers(0, 150, ROWS),
        rng.uniform(19_000, 20_000, ROWS),
        rng.integers(0, 3, ROWS),
    ]
    kinds = [*[Kind.NUMBER] * 3, Kind.BOOLEAN, Kind.CATEGORY, Kind.CATEGORY, Kind.DATE, Kind.TEXT]
    return training(columns, kinds, rng.normal(size=ROWS), ("so good", "not good!", "很好"))


@given(encodings)
def test_any_encoding_is_finite_and_the_same_for_a_row_alone(encoding):
    known, encoder = every_kind(), Encoder(encoding)
    fitted = encoder.fit_transform(known)
    strange = known.features.values[:6].copy()
    strange[0], strange[1, 4:6], strange[2, :2] = np.nan, UNSEEN, 1e300
    rows = replace(known.features, values=strange)
    together = encoder.transform(rows)

    assert together.shape[1] == fitted.shape[1]
    assert np.isfinite(fitted).all()
    assert np.isfinite(together).all()
    for row in range(6):
        np.testing.assert_allclose(encoder.transform(rows.take([row]))[0], together[row], rtol=1e-6)


@pytest.mark.parametrize("kind", [Kind.CATEGORY, Kind.TEXT])
def test_a_training_row_never_sees_its_own_target(kind):
    y = np.random.default_rng(0).normal(size=ROWS)
    known = training(
        [np.arange(ROWS) % (ROWS // 3)], [kind], y, tuple(f"word{i}" for i in range(ROWS))
    )
    encoder = Encoder(Encoding(categories="target"))
    crossed, leaky = encoder.fit_transform(known)[:, 0], encoder.transform(known.features)[:, 0]

    assert abs(np.nan_to_num(np.corrcoef(crossed + 1e-6 * np.arange(ROWS), y)[0, 1])) < 0.15
    assert np.corrcoef(leaky, y)[0, 1] > 0.45


def test_integer_codes_are_told_from_counts():
    rng = np.random.default_rng(0)
    code, count, noise = rng.integers(0, 60, (3, 3000))
    y = rng.normal(size=60)[code] + count / 15 + rng.normal(size=3000)
    known = training([count, code, noise], [Kind.NUMBER] * 3, y)
    assert find_codes(known.features, known.targets, np.arange(3)).tolist() == [1]


def test_hundreds_of_rough_integer_columns_do_not_each_become_dozens():
    rng = np.random.default_rng(0)
    code = rng.integers(0, 60, 3000)
    columns = [rng.permutation(60)[code] for _ in range(150)]
    known = training(columns, [Kind.NUMBER] * 150, rng.normal(size=60)[code])
    assert 150 < Encoder(Encoding()).fit_transform(known).shape[1] < 1200


def test_a_date_gives_its_hour_weekday_day_and_season():
    wednesday_noon = np.datetime64("2025-02-05", "D").astype(float) + 0.5
    days = wednesday_noon - np.arange(0, 800, 0.5)
    turns = DateParts().fit_transform(days[:, None], training([days], [Kind.DATE], days))[0, :4]
    np.testing.assert_allclose(turns, [0.5, 2 / 7, 4 / 31, 35 / 366])
