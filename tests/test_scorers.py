"""A scorer gets what scikit-learn would give it, and must run the way that it says."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer

import automl
from automl import AutoMLError
from automl.model_selection.metrics import METRICS
from automl.model_selection.metrics.own import own_metric, parse_function
from automl.model_selection.predictions import LabelledPredictions
from automl.runtime.classification import classification
from automl.runtime.regression import Regression

METHODS = ["predict", "predict_proba", ["predict_log_proba"], "decision_function"]
# In the search's order, in which the positive one of two comes last.
CLASSES = [("good", "bad"), ("no", "yes"), (1, 0), (2, 10), (True, False), ("c", "a", "b")]


def auc(y_true, y_score):
    return metrics.roc_auc_score(y_true, y_score)


def auc_of_bad(y_true, y_score):
    return metrics.roc_auc_score(y_true == "bad", y_score)


def precision_of_bad(y_true, y_score):
    return metrics.average_precision_score(y_true == "bad", y_score)


def top_five(y_true, y_score):
    return np.mean(y_true[np.argsort(-y_score)[:5]] == "bad")


def test_a_function_that_counts_a_named_label_gets_the_positive_probability():
    model, X, y, labelled = fitted(("good", "bad"))
    unweighted = LabelledPredictions(labelled.task, labelled.y, labelled.predictions, np.ones(90))
    assert parse_function(top_five)(unweighted) == top_five(y, model.predict_proba(X)[:, 0]) == 1


def fitted(classes):
    """Return a model of scikit-learn's, its rows, and its predictions as a search holds them."""
    rng = np.random.default_rng(0)
    codes, weights = np.arange(90) % len(classes), rng.uniform(1, 9, 90)
    X, y = codes[:, None] + rng.normal(size=(90, 2)), np.array(classes)[codes]
    model = LogisticRegression().fit(X, y)
    probabilities = model.predict_proba(X)[:, model.classes_.searchsorted(classes)]
    return model, X, y, LabelledPredictions(classification(classes), codes, probabilities, weights)


def tried(given, task):
    y = np.arange(200) % 10 // 7 if task.classes else np.random.default_rng(0).gamma(2, size=200)
    default = METRICS[task.default_metric]
    return own_metric(parse_function(given), task, y, default, METRICS)


@pytest.mark.parametrize("classes", CLASSES, ids=str)
def test_its_arguments_are_those_of_scikit_learn(classes):
    model, X, y, labelled = fitted(classes)
    calls = []

    def spy(y_true, y_pred, sample_weight=None, **options):
        calls.append((y_true, y_pred, sample_weight))
        return 0.0

    def with_default(y_true, y_pred, sample_weight=None, pos_label=classes[0]):
        return spy(y_true, y_pred, sample_weight)

    for method in (*METHODS, ("predict", "predict_proba"), ("predict_proba", "predict")):
        scorer_of = partial(make_scorer, response_method=method)
        stated = [scorer_of(spy, pos_label=label) for label in classes]
        for scorer in (scorer_of(spy), scorer_of(with_default), *stated):
            scorer(model, X, y, sample_weight=labelled.weights)
            parse_function(scorer)(labelled)
            for ours, theirs in zip(calls.pop(), calls.pop(), strict=True):
                assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
                assert ours.tolist() == (
                    pytest.approx(theirs) if ours.ndim == 1 else [*map(pytest.approx, theirs)]
                )


@pytest.mark.parametrize(
    "name", ["roc_auc", "neg_brier_score", "neg_log_loss", "average_precision", "recall", "f1"]
)
def test_a_named_scorer_keeps_its_score_and_direction(name):
    model, X, y, labelled = fitted((1, 0))
    scorer = metrics.get_scorer(name)
    metric = tried(scorer, labelled.task)
    expected = scorer(model, X, y, sample_weight=labelled.weights)
    assert -metric.error(metric.score(labelled)) == pytest.approx(expected)


@pytest.mark.parametrize("function", [auc, auc_of_bad])
def test_a_plain_function_gets_the_probability_that_it_can_read(function):
    model, X, y, labelled = fitted(("good", "bad"))
    metric = tried(function, labelled.task)
    unweighted = LabelledPredictions(labelled.task, labelled.y, labelled.predictions, np.ones(90))
    assert metric.higher_is_better
    assert metric.score(unweighted) == pytest.approx(auc(y, model.decision_function(X)))


@pytest.mark.parametrize(
    ("function", "options", "words"),
    [
        (metrics.log_loss, {}, "greater_is_better=False"),
        (auc, {"greater_is_better": False}, "greater_is_better=True"),
        (auc_of_bad, {}, "probability of 'bad' rather than of 'good'"),
        (precision_of_bad, {}, "probability of 'bad' rather than of 'good'"),
        (metrics.average_precision_score, {}, "pos_label=1, and the classes are"),
    ],
)
def test_a_scorer_that_would_choose_the_worst_model_is_refused(function, options, words):
    scorer = make_scorer(function, response_method="predict_proba", **options)
    with pytest.raises(AutoMLError, match=words):
        tried(scorer, classification(("good", "bad")))


@pytest.mark.parametrize("higher_is_better", [False, True])
def test_a_direction_that_cannot_be_tried_is_believed(higher_is_better):
    scorer = make_scorer(lambda y, predicted: predicted.mean(), greater_is_better=higher_is_better)
    assert tried(scorer, classification((0, 1))).higher_is_better == higher_is_better


def test_a_metric_of_small_numbers_is_judged_too():
    with pytest.raises(AutoMLError, match="greater_is_better=False"):
        tried(make_scorer(lambda y, predicted: 1e-9 * np.abs(y - predicted).mean()), Regression())


def test_the_search_its_test_and_evaluate_agree_with_scikit_learn(tmp_path, monkeypatch):
    def loans(seed):
        rng = np.random.default_rng(seed)
        debt = rng.normal(size=200)
        return pd.DataFrame({"debt": debt, "y": np.where(debt > rng.normal(0.7, 0.7, 200), *names)})

    monkeypatch.chdir(tmp_path)
    names, scorer = ("bad", "good"), make_scorer(auc, response_method="predict_proba")
    options = {"name": "loans", "trials": 1, "families": "linear", "outer_folds": 2, "jobs": 1}
    new, result = loans(1), automl.search(loans(0), "y", metric=scorer, test=loans(1), **options)
    folds = [
        auc(fold["truth"], fold["probability_good"])
        for _, fold in result.predictions.groupby("fold")
    ]
    expected = auc(new["y"], automl.load("loans").predict(new)["probability_good"])

    assert min(*folds, expected) > 0.8
    assert result.estimate.folds == pytest.approx(folds)
    assert result.test.value == pytest.approx(expected)
    assert automl.evaluate("loans", new, metric=scorer).score.value == pytest.approx(expected)
    backwards = make_scorer(auc, response_method="predict_proba", greater_is_better=False)
    with pytest.raises(AutoMLError, match="the other way"):
        automl.evaluate("loans", new, metric=backwards)
