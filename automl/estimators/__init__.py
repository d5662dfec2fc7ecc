"""The search as a scikit-learn estimator."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from automl.data.table import load_table
from automl.data.task_options import cost_matrix, cost_text, is_matrix
from automl.estimators.base import AS_GIVEN, BaseAutoML
from automl.model_selection.metrics.own import OwnFunction, parse_metric
from automl.runtime.errors import AutoMLError
from automl.runtime.task import Array
from automl.tuning.settings import Settings


class AutoMLClassifier(ClassifierMixin, BaseAutoML):
    """A classifier whose `fit` runs a nested search, and which predicts with the winner.

    `X` may hold numbers, text, categories, dates and missing values. Of two classes, `classes_[1]`
    is the positive one.

    Parameters
    ----------
    budget, trials, families, space, ensemble, competitors, portable : optional
        How long and what to search, as in `automl.search`. The budget is that of `fit`.
    simplest, max_latency, folds, outer_folds, inner_folds, repeats, shape, embeddings : optional
        How to split the rows, and how to read images and free text, as in `automl.search`.
    metric : str or callable, optional
        The score to optimise. The default is "roc_auc" for two classes, "log_loss" for more, and
        "rmse" for regression. Your own is a function of `(y_true, y_pred)`, or a scorer.
    cost : dict, DataFrame or array-like, optional
        What each mistake costs: `{"fn": 20, "fp": 1}`, or a matrix with a row for each true class.
        `predict` then gives the cheapest class, and the default metric is the cost per row.
    min_precision, min_recall, threshold : float, optional
        Of two classes: a floor that the threshold is chosen to keep, or the threshold itself.
    top : int or str, optional
        Of two classes: a capacity such as "5%", as in `automl.search`. `predict` flags about that.
    monotone : dict, optional
        By a column's name or position: "+" or 1 if the prediction must never fall as it rises, and
        "-" or -1 if it must never rise. Of two classes, that is the probability of `classes_[1]`.
    categorical : str, int or iterable of them, optional
        Columns to treat as categories, by name or position.
    time : str or int, optional
        A column that orders the rows, so that models are only tested on later ones.
    exposure : str or int, optional
        In regression, a column of `X` to which the prediction is in proportion, as with an offset.
    quantiles : float or sequence of float, optional
        In regression, the quantiles for `predict_quantiles`. `predict` gives the median, or a
        single quantile itself.
    slices : str, int or iterable of them, optional
        Columns for each of whose levels, or bands of values, the score is also given.
    random_state : int, RandomState or None, default=0
        With `trials`, an integer makes the fit repeat exactly.
    n_jobs : int or None, default=-1
        Worker processes. -1 is one for each core, as far as memory allows.
    name : str, optional
        Log each fit to MLflow, and register its winner, under this name. Without one, nothing is
        written.
    tracking_uri : str, optional
        The MLflow store. The default is `MLFLOW_TRACKING_URI`, or else `./mlflow.db`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if all are strings.
    estimate_ : Estimate
        The score on the outer folds: its `value`, the 95% interval `low` to `high`, and `folds`.
    slices_ : dict of str to SliceScores
        For each of `slices`, the score of each of its `levels` on the outer folds.
    competitors_ : list of CompetitorScore
        Each competitor's `name` and `score`, and the search's paired `lead` over it.
    threshold_ : float or None
        Of two classes, the probability from which `predict` answers `classes_[1]`. It is 0.5 unless
        a rule, the metric or a rare class called for another, as in `TunedThresholdClassifierCV`.
    model_ : Model
        The winner, refitted on all rows.
    result_ : SearchResult or None
        What `automl.search` returns, if there is a `name`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> AutoMLClassifier(trials=2, families="linear").fit(X, y).predict(X[:2])
    array([0, 0])
    """

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Search for the best model, estimate its score, and refit it on all rows.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
            Each row's weight in fits and scores.
        groups : array-like of shape (n_samples,), optional
            Rows that share a value are never split between training and test.

        Returns
        -------
        self
        """
        features, values = self._features(X, reset=True), self._target(y, None)
        check_classification_targets(values)
        self.classes_, codes = np.unique(values, return_inverse=True)
        if len(self.classes_) < 2:
            raise AutoMLError("y holds only one class, so there is nothing to learn.")
        # A registered model must answer in the labels themselves. Otherwise any label will do.
        labels = pd.Index(range(len(self.classes_)) if self.name is None else self.classes_)
        target = pd.Series(labels[codes], name=_name_of(y))
        if self.name is not None:
            _check_labels_survive(target)
        if isinstance(dtype := getattr(y, "dtype", None), pd.CategoricalDtype) and dtype.ordered:
            order = labels[dtype.categories.get_indexer(self.classes_).argsort()]
            target = target.astype(pd.CategoricalDtype(order, ordered=True))
        positive = labels.tolist()[1] if len(labels) == 2 else None
        self._labels = labels
        self._search(
            features, target, sample_weight, groups, task="classification", positive=positive
        )
        return self

    def _options(self, features: pd.DataFrame) -> dict[str, Any]:
        """Translate options that name classes by label, which the search may know by number."""
        options = super()._options(features)
        if self.cost is not None and is_matrix(cost := cost_text(self.cost)):
            matrix = cost_matrix(cost, self.classes_.tolist())
            options["cost"] = pd.DataFrame(matrix, self._labels, self._labels)
        if self.metric is not None and self.name is None:
            metric = parse_metric(self.metric)
            if isinstance(metric, OwnFunction):
                options["metric"] = replace(metric, labels=np.array(self.classes_.tolist()))
        return options

    def predict(self, X: Any) -> Array:
        """Predict labels: by `threshold_` for two classes, or else the likeliest or cheapest."""
        labels = self._predict_frame(X)["prediction"]
        return np.asarray(self.classes_[self._labels.get_indexer(labels)])

    @property
    def threshold_(self) -> float | None:
        check_is_fitted(self)
        return self.model_.blend.threshold if self.model_.target.task.has_threshold else None

    def predict_proba(self, X: Any) -> Array:
        """Predict a probability for each of `classes_`. A class of zero total weight gets 0."""
        predicted, learned = self._predict_frame(X), self.model_.target.classes
        probabilities = np.zeros((len(predicted), len(self.classes_)))
        columns = [f"probability_{label}" for label in learned]
        probabilities[:, self._labels.get_indexer(learned)] = predicted[columns]
        return probabilities


class AutoMLRegressor(RegressorMixin, BaseAutoML):
    """A regressor whose `fit` runs a nested search, and which predicts with the winner.

    Its parameters and attributes are those of `AutoMLClassifier`, without `classes_` and
    `threshold_`.

    See Also
    --------
    AutoMLClassifier : Describes each parameter and attribute.
    """

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Search and refit as `AutoMLClassifier.fit` does, with numbers in `y`."""
        features = self._features(X, reset=True)
        target = pd.Series(self._target(y, float), name=_name_of(y))
        self._search(features, target, sample_weight, groups, task="regression")
        return self

    def predict(self, X: Any) -> Array:
        """Predict one value for each row."""
        return np.array(self._predict_frame(X)["prediction"])

    @available_if(lambda self: self.quantiles is not None)
    def predict_quantiles(self, X: Any) -> Array:
        """Predict a column for each of `quantiles`, from the lowest to the highest."""
        return np.array(self._predict_frame(X).drop(columns="prediction"))


def _name_of(y: object) -> str:
    name = getattr(y, "name", None)
    return name if isinstance(name, str) and name not in ("", "sample_weight", "groups") else "y"


def _check_labels_survive(target: pd.Series) -> None:
    """Refuse labels that the reader would trim or take for missing, and so change `classes_`."""
    frame = pd.DataFrame({"x": np.arange(len(target)), "y": target})
    reading = Settings.of(target="y", task="classification", categorical="y", **AS_GIVEN).reading
    read = set(load_table(frame, reading).target.classes)
    if lost := [label for label in target.unique().tolist() if label not in read]:
        raise AutoMLError(
            f"A registered model cannot keep the label {lost[0]!r} as it is. Write the labels "
            "without blanks or stray spaces, and each in one way, or leave out `name`."
        )
