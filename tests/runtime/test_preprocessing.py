import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import KFold
from sklearn.preprocessing import minmax_scale, scale

from automl.runtime.encoding.encoder import Encoder
from automl.runtime.encoding.options import Encoding
from automl.runtime.encoding.transformer import Training, class_indicators
from automl.runtime.features import Features, Kind

RNG = np.random.default_rng(0)
ROWS = 300
A, B, C, D = RNG.normal(size=(4, ROWS))
Y = 3 * A + 2 * B + C  # so that the encoder keeps them in this order


def encoded(columns, y=Y, kind=Kind.NUMBER, **options):
    values = np.column_stack(columns).astype(float)
    features = Features(values, np.array([kind] * values.shape[1]))
    targets = class_indicators(y) if y.dtype.kind == "i" else y[:, None]
    training = Training(features, targets, np.ones(len(y)), list(KFold(2).split(y)))
    encoder = Encoder(Encoding(**options))
    return encoder.fit_transform(training), encoder, features


def assert_same_but_for_signs(ours, theirs):
    np.testing.assert_allclose(np.abs(ours), np.abs(theirs), atol=1e-4)


@pytest.mark.parametrize(("scaling", "theirs"), [("standard", scale), ("minmax", minmax_scale)])
def test_scalings_are_scikit_learns(scaling, theirs):
    columns = [1e6 + 50 * A, B / 1000]
    ours = encoded(columns, scaling=scaling)[0]
    np.testing.assert_allclose(ours, theirs(np.column_stack(columns)), atol=1e-5)


def test_robust_scaling_is_not_moved_by_an_outlier():
    spoilt = np.where(np.arange(ROWS) == A.argmax(), 1e9, A)
    clean, ours = (encoded([column], scaling="robust")[0][:, 0] for column in (A, spoilt))
    np.testing.assert_allclose(np.delete(ours, A.argmax()), np.delete(clean, A.argmax()), atol=0.02)
    assert ours.max() <= 3


@pytest.mark.parametrize(("imputation", "statistic"), [("median", np.median), ("mean", np.mean)])
def test_a_missing_number_gets_the_statistic_and_an_indicator(imputation, statistic):
    skewed = np.exp(A)
    skewed[:99] = np.nan
    matrix = encoded([skewed], imputation=imputation)[0]
    np.testing.assert_allclose(matrix[:99, 0], statistic(matrix[99:, 0]), atol=1e-5)
    np.testing.assert_array_equal(matrix[:, 1], np.isnan(skewed))


def test_regression_fills_a_gap_from_a_correlated_column_and_leaves_the_rest():
    truth = 1000 + 10 * A + D
    holed = np.where(np.arange(ROWS) < 40, np.nan, truth)
    _, encoder, features = encoded([A, holed], imputation="regression")
    filled = encoder.transformers_[0].imputer_.transform(features.values)[:, 1]
    assert np.abs(filled - truth)[:40].mean() < np.abs(truth - truth.mean())[:40].mean() / 3
    np.testing.assert_array_equal(filled[40:], truth[40:])


@pytest.mark.parametrize(("ones", "kept"), [(0, False), (14, False), (16, True)])
def test_the_near_zero_variance_filter_cuts_at_its_ratio(ones, kept):
    matrix = encoded([A, np.arange(ROWS) < ones], near_zero_variance=19)[0]
    assert matrix.shape[1] == 1 + kept


def test_the_correlation_filter_keeps_the_more_telling_of_two():
    matrix = encoded([-A - 0.3 * D, B, A], max_correlation=0.9)[0]
    np.testing.assert_allclose(matrix, scale(np.column_stack([A, B])), atol=1e-5)


def test_the_correlation_filter_looks_across_a_wide_table():
    columns = np.random.default_rng(1).normal(size=(400, ROWS))
    assert encoded([*columns, *(2 * columns)], select=0, max_correlation=0.9)[0].shape[1] == 400


@pytest.mark.parametrize("amount", [0.9, 3])
def test_pca_keeps_a_share_of_the_variance_or_a_number_of_components(amount):
    columns = [A, A + 0.1 * C, B, B + 0.2 * D]
    matrix, encoder, _ = encoded(columns, pca=amount)
    assert_same_but_for_signs(matrix, PCA(amount).fit_transform(scale(np.column_stack(columns))))
    assert encoder.layout_.continuous == matrix.shape[1] < 4


def test_pca_of_one_is_a_component_and_of_one_point_nought_all_the_variance():
    assert [encoded([A, B, C], pca=amount)[0].shape[1] for amount in (1, 1.0)] == [1, 3]


def test_the_lda_projection_is_fishers():
    classes = np.digitize(A + D, [-1, 1])
    theirs = LinearDiscriminantAnalysis().fit_transform(np.column_stack([A, B, C]), classes)
    assert_same_but_for_signs(encoded([A, B, C], classes, lda_projection=True)[0], theirs)


def test_selection_keeps_the_columns_that_tell_of_the_target():
    noise = np.random.default_rng(1).normal(size=(500, ROWS))
    matrix = encoded([*noise, B, A], select=2)[0]
    np.testing.assert_allclose(matrix, scale(np.column_stack([A, B])), atol=1e-5)


def test_powers_span_a_polynomial_and_stay_level_beyond_the_training_range():
    matrix, encoder, features = encoded([A, B > 0], powers=3)
    design, cubic = np.column_stack([np.ones(ROWS), matrix]), A**3 - 2 * A**2
    np.testing.assert_allclose(design @ np.linalg.lstsq(design, cubic)[0], cubic, atol=1e-4)
    far = encoder.transform(Features(np.array([[1e4, 0]]), features.kinds))
    assert matrix.shape[1] == 4
    np.testing.assert_allclose(far[0, 2:], matrix[A.argmax(), 2:], rtol=1e-6)


ODD_TABLES = {
    "constant": ([np.ones(ROWS), np.zeros(ROWS)], Kind.NUMBER),
    "empty": ([np.full(ROWS, np.nan)], Kind.NUMBER),
    "one column": ([A], Kind.NUMBER),
    "copies": ([A, A, A], Kind.NUMBER),
    "categories": ([np.arange(ROWS) % 3, np.arange(ROWS) % 40], Kind.CATEGORY),
    "one category": ([np.arange(ROWS) % 3], Kind.CATEGORY),
    "wide": (RNG.normal(size=(150, ROWS)), Kind.NUMBER),
    "gaps": ([np.where(B > 0, np.nan, A), np.where(B > 0, C, np.nan)], Kind.NUMBER),
    "extreme": ([A * 1e200, np.where(B > 1, np.nan, C * 1e-200)], Kind.NUMBER),
}
TARGETS = {
    "numbers": Y,
    "two classes": np.arange(ROWS) % 2,
    "as the category": np.arange(ROWS) % 3,
    "a rare class": np.minimum(np.arange(ROWS), 2),
    "a class for each row": np.arange(ROWS),
    "one class": np.zeros(ROWS, dtype=int),
}
steps = st.fixed_dictionaries(
    {
        "categories": st.sampled_from(["one_hot", "native", "target"]),
        "scaling": st.sampled_from(["standard", "minmax", "robust", "quantile"]),
        "imputation": st.sampled_from(["median", "mean", "regression"]),
        "powers": st.sampled_from([1, 3]),
        "near_zero_variance": st.sampled_from([0, 19]),
        "max_correlation": st.sampled_from([1, 0.8]),
        "pca": st.sampled_from([0, 0.9, 500]),
        "lda_projection": st.booleans(),
    }
)


@pytest.mark.parametrize("table", ODD_TABLES)
@given(st.sampled_from(list(TARGETS)), st.sampled_from([2, 3, 30, ROWS]), steps)
@settings(max_examples=30)
def test_no_step_fails_on_an_odd_table(table, target, rows, options):
    columns, kind = ODD_TABLES[table]
    columns, y = [column[:rows] for column in columns], TARGETS[target][:rows]
    matrix, encoder, features = encoded(columns, y, kind, **options)
    together = encoder.transform(features)

    assert matrix.shape == together.shape
    assert matrix.size
    assert np.isfinite([matrix, together]).all()
    alone = encoder.transform(features.take([1]))
    np.testing.assert_allclose(alone, together[[1]], rtol=1e-6, atol=1e-9)
