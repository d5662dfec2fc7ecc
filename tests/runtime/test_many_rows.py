"""Many rows get the answers that few would, whatever the threads and the order of the trees."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import lightgbm
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from automl.runtime import threads
from automl.runtime.features import Features
from automl.runtime.storage.boosters import MIN_STAGED_ROWS, InStages


def thread_counts():
    return {library["num_threads"] for library in threadpool_info()}


def numbered(rows):
    return Features(np.arange(rows, dtype=float)[:, None], np.array(["number"]))


@pytest.mark.parametrize("rows", [1, threads.ROWS_WORTH_THREADS, 2 * threads.PART_ROWS + 1])
def test_each_predictor_answers_every_row_in_order_on_one_thread(rows):
    def times(factor, features):
        assert thread_counts() == {1}
        return factor * features.values

    features = numbered(rows)
    with threadpool_limits(2):
        before = threadpool_info()
        doubled, tripled = threads.predict_each([partial(times, 2), partial(times, 3)], features)
        assert threadpool_info() == before
    np.testing.assert_array_equal(doubled, 2 * features.values)
    np.testing.assert_array_equal(tripled, 3 * features.values)


def test_a_failure_in_one_part_reaches_the_caller():
    def fail_late(features):
        if features.values[0, 0]:
            raise ValueError("second part")
        return features.values

    with pytest.raises(ValueError, match="second part"):
        threads.predict_each([fail_late], numbered(threads.PART_ROWS + 1))


def test_predictions_that_overlap_give_the_threads_back():
    with threadpool_limits(2):
        before = threadpool_info()
        first, second = threads.one_thread(), threads.one_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        second.__exit__(None, None, None)
        assert threadpool_info() == before


@pytest.mark.parametrize("rounds", [0, 1, 43, 99])  # to LightGBM, 0 and 99 both mean all 50
@pytest.mark.parametrize(
    "params",
    [
        {"objective": "multiclass", "num_class": 3},
        {"objective": "l2", "linear_tree": True},
        {"objective": "l2", "boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.5},
    ],
)
def test_a_saved_booster_sums_its_stages_to_the_same_scores(params, rounds, saved_copy):
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(MIN_STAGED_ROWS, 3)).astype(np.float32)
    matrix[:, 2] = rng.integers(5, size=len(matrix))
    y = np.digitize(matrix[:, 0] + matrix[:, 2] % 2 + rng.normal(size=len(matrix)), [0, 1])
    matrix[::7, 0] = np.nan
    rows = lightgbm.Dataset(matrix, y, categorical_feature=[2])
    with threads.one_thread():
        booster = lightgbm.train(params | {"num_leaves": 4, "verbose": -1}, rows, 50)
    whole = partial(booster.predict, raw_score=True, num_iteration=rounds)
    staged = saved_copy(whole)
    assert isinstance(staged, InStages)
    predict = threads.one_thread()(staged)
    with ThreadPoolExecutor(4) as callers:
        for scores in callers.map(predict, [matrix, matrix[:9]] * 4):
            np.testing.assert_allclose(scores, whole(matrix[: len(scores)]), 1e-12, 1e-12)
