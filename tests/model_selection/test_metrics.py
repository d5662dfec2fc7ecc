import numpy as np
import pytest
from hypothesis import given, strategies as st
from sklearn import metrics as reference

from automl import AutoMLError
from automl.model_selection.decisions import fit_threshold
from automl.model_selection.intervals import OuterPredictions, estimate, gain
from automl.model_selection.metrics import choose_metric, mean_scores
from automl.model_selection.predictions import LabelledPredictions
from automl.runtime.blend import Calibration
from automl.runtime.classification import Binary, classification
from automl.runtime.losses import LOG
from automl.runtime.regression import Regression

seeds = st.integers(0, 10_000)


def random_answers(seed, classes, rows=60):
    rng = np.random.default_rng(seed)
    odds = rng.integers(1, 6, (rows, classes))  # few values, so that scores tie
    y = rng.permutation(np.arange(rows) % classes)
    return LabelledPredictions(
        classification(tuple(range(classes))),
        y,
        odds / odds.sum(axis=1, keepdims=True),
        rng.uniform(0.2, 3, rows),
    )


def true_probabilities(rows, seed=0):
    rng = np.random.default_rng(seed)
    p = 1 / (1 + np.exp(-rng.normal(-1.5, 1.5, rows)))
    return LabelledPredictions(
        Binary(), (rng.random(rows) < p).astype(int), np.column_stack([1 - p, p]), np.ones(rows)
    )


@given(seeds, st.integers(2, 4))
def test_classification_metrics_equal_scikit_learns(seed, classes):
    answers = random_answers(seed, classes)
    y, p, weights = answers.y, answers.predictions, {"sample_weight": answers.weights}
    binary = classes == 2
    decided = (p[:, 1] >= 0.5).astype(int) if binary else p.argmax(axis=1)
    truth, scores = (y, p[:, 1]) if binary else (np.eye(classes)[y], p)
    average = "binary" if binary else "macro"
    rejections = [reference.recall_score(y != c, decided != c, **weights) for c in range(classes)]
    expected = {
        "roc_auc": reference.roc_auc_score(truth, scores, **weights),
        "average_precision": reference.average_precision_score(truth, scores, **weights),
        "log_loss": reference.log_loss(y, p, **weights),
        "brier": reference.brier_score_loss(y, scores, **weights),
        "accuracy": reference.accuracy_score(y, decided, **weights),
        "balanced_accuracy": reference.balanced_accuracy_score(y, decided, **weights),
        "kappa": reference.cohen_kappa_score(y, decided, **weights),
        "f1": reference.f1_score(y, decided, average=average, **weights),
        "mcc": reference.matthews_corrcoef(y, decided, **weights),
        "precision": reference.precision_score(
            y, decided, average=average, zero_division=0, **weights
        ),
        "sensitivity": reference.recall_score(y, decided, average=average, **weights),
        "specificity": rejections[1] if binary else np.mean(rejections),
    }
    found = mean_scores([answers])
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-9)


@given(seeds)
def test_regression_metrics_equal_scikit_learns(seed):
    y, predicted, weights = np.random.default_rng(seed).uniform(0.1, 9, (3, 30))
    expected = {
        "rmse": reference.root_mean_squared_error(y, predicted, sample_weight=weights),
        "mae": reference.mean_absolute_error(y, predicted, sample_weight=weights),
        "r2": reference.r2_score(y, predicted, sample_weight=weights),
        "poisson": reference.mean_poisson_deviance(y, predicted, sample_weight=weights),
        "gamma": reference.mean_gamma_deviance(y, predicted, sample_weight=weights),
        "tweedie": reference.mean_tweedie_deviance(y, predicted, sample_weight=weights, power=1.5),
        "rmsle": reference.root_mean_squared_log_error(y, predicted, sample_weight=weights),
        "mape": reference.mean_absolute_percentage_error(y, predicted, sample_weight=weights),
        "wape": weights @ np.abs(y - predicted) / (weights @ y),
    }
    found = mean_scores([LabelledPredictions(Regression(), y, predicted[:, None], weights)])
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_an_undefined_metric_is_not_zero():
    no_positives = LabelledPredictions(
        Binary(), np.zeros(5, int), np.tile([0.9, 0.1], (5, 1)), np.ones(5)
    )
    scores = mean_scores([no_positives])
    undefined = {name for name, score in scores.items() if np.isnan(score)}
    assert not undefined & {"log_loss", "brier", "accuracy", "specificity"}
    assert undefined >= {
        "roc_auc",
        "average_precision",
        "sensitivity",
        "f1",
        "kappa",
        "balanced_accuracy",
    }

    other = random_answers(0, 2)
    with_both = mean_scores([no_positives, other])
    assert with_both["roc_auc"] == mean_scores([other])["roc_auc"]


def test_a_metric_of_another_task_is_refused():
    with pytest.raises(AutoMLError, match=r"'rmse' is not a metric for a binary task.*roc_auc"):
        choose_metric("rmse", Binary())


@given(seeds, st.sampled_from(["accuracy", "balanced_accuracy", "kappa", "f1"]))
def test_no_threshold_beats_the_tuned_one(seed, name):
    answers, metric = random_answers(seed, 2), choose_metric(name, Binary())

    def score(threshold):
        return metric.score(
            LabelledPredictions(
                Binary(), answers.y, answers.predictions, answers.weights, threshold
            )
        )

    best = np.nanmax([score(threshold) for threshold in np.linspace(0, 1, 201)])
    assert score(fit_threshold(answers, metric)) >= best - 1e-9


def test_a_metric_without_a_threshold_keeps_one_half():
    assert fit_threshold(true_probabilities(500), choose_metric("roc_auc", Binary())) == 0.5


def fit_calibration(answers):
    return Binary().fit_calibration(answers.y, answers.predictions, answers.weights, LOG, answers.y)


def test_calibration_undoes_a_distortion_and_leaves_the_truth_alone():
    honest = true_probabilities(5000)
    distorted = Calibration(slope=2.5, shift=1.0)(honest.predictions)
    repair = fit_calibration(LabelledPredictions(Binary(), honest.y, distorted, honest.weights))

    assert np.abs(repair(distorted) - honest.predictions).mean() < 0.015
    untouched = [fit_calibration(true_probabilities(500, s)) == Calibration() for s in range(20)]
    assert sum(untouched) >= 10


def judged(answers, units):
    return OuterPredictions([answers], [units], partitions=1)


def test_copies_of_rows_do_not_narrow_the_interval_when_they_share_a_unit():
    answers, metric = true_probabilities(200), choose_metric("roc_auc", Binary())
    copies = np.repeat(np.arange(200), 9)

    def width(found):
        return found.high - found.low

    once = estimate(metric, judged(answers, np.arange(200)), seed=0)
    tied = estimate(metric, judged(answers.take(copies), copies), seed=0)
    loose = estimate(metric, judged(answers.take(copies), np.arange(1800)), seed=0)
    assert once.low < once.value < once.high <= 1
    assert width(tied) == pytest.approx(width(once))
    assert width(loose) < width(once) / 2


def test_a_score_that_rests_on_one_group_of_each_class_proves_nothing():
    answers, metric = true_probabilities(200), choose_metric("roc_auc", Binary())
    prior = LabelledPredictions(Binary(), answers.y, np.full((200, 2), 0.5), answers.weights)
    found = estimate(metric, judged(answers, answers.y), seed=0)
    assert found.low == 0
    assert found.high > 0.95
    assert gain(metric, judged(answers, answers.y), [prior], seed=0).low < 0


def test_a_flawless_score_on_few_rows_is_not_certain():
    y = np.arange(30) % 2
    flawless = judged(LabelledPredictions(Binary(), y, np.eye(2)[y], np.ones(30)), np.arange(30))
    found = estimate(choose_metric("accuracy", Binary()), flawless, seed=0)
    assert (found.low, found.value, found.high) == pytest.approx((0.9, 1, 1), abs=0.005)


@pytest.mark.parametrize("name", ["roc_auc", "log_loss"])
def test_a_gain_is_positive_for_the_better_model_whatever_the_metric(name):
    answers = true_probabilities(1000)
    prior = LabelledPredictions(
        Binary(), answers.y, np.tile([0.75, 0.25], (1000, 1)), answers.weights
    )
    assert gain(choose_metric(name, Binary()), judged(answers, np.arange(1000)), [prior], 0).low > 0
