"""The search as a scikit-learn estimator."""

import os
import time
import warnings
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from automl.data.table import load_table
from automl.messages import Parameter, message_of, spell
from automl.runtime.errors import AutoMLError
from automl.runtime.task import Array
from automl.tuning.progress import Progress
from automl.tuning.settings import Settings, several
from automl.workflows.search import run_search, search_without_store

# A file's reader guesses at sentinels and identifiers. Here the caller has chosen every value.
_AS_GIVEN = {"missing": "none", "keep_identifiers": True}

# The search's parameters that go by another name here.
_RENAMED = {"target": "y", "weight": "sample_weight", "seed": "random_state", "jobs": "n_jobs"}


class _AutoML(BaseEstimator):
    def __init__(
        self,
        *,
        budget: str | float | None = None,
        trials: int | None = None,
        metric: str | None = None,
        families: str | Sequence[str] | None = None,
        space: str | os.PathLike[str] | None = None,
        ensemble: bool = True,
        outer_folds: int | None = None,
        inner_folds: int | None = None,
        repeats: int | None = None,
        categorical: str | int | Iterable[str | int] | None = None,
        time: str | int | None = None,
        shape: str | tuple[int, ...] | None = None,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = -1,
        name: str | None = None,
        tracking_uri: str | None = None,
    ) -> None:
        self.budget = budget
        self.trials = trials
        self.metric = metric
        self.families = families
        self.space = space
        self.ensemble = ensemble
        self.outer_folds = outer_folds
        self.inner_folds = inner_folds
        self.repeats = repeats
        self.categorical = categorical
        self.time = time
        self.shape = shape
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.name = name
        self.tracking_uri = tracking_uri

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.non_deterministic = self.trials is None
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _search(
        self,
        features: pd.DataFrame,
        target: pd.Series,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
        **options: Any,
    ) -> None:
        check_consistent_length(features, target, sample_weight, groups)
        parts = {"target": target}
        if sample_weight is not None:
            parts["weight"] = pd.Series(_weights(sample_weight), name="sample_weight")
        if groups is not None:
            parts["group"] = pd.Series(pd.factorize(column_or_1d(groups))[0], name="groups")
        names = {part: _free_name(column.name, features) for part, column in parts.items()}
        frame = pd.concat([features, *(parts[part].rename(names[part]) for part in parts)], axis=1)

        options |= self._options(features) | names
        if self.name is not None and options["task"] == "classification":
            options["categorical"].append(names["target"])  # so that no two labels are merged
        try:
            if self.name is None:
                self.result_ = None
                finished = search_without_store(frame, **options)
                self.model_, self.estimate_ = finished.model, finished.performance.estimate
                found = finished.warnings
            else:
                self.result_ = run_search(
                    frame, Settings.of(**options), Progress(), time.monotonic()
                )
                self.model_, self.estimate_ = self.result_.model, self.result_.estimate
                found = self.result_.warnings
        except AutoMLError as error:
            error.args = (spell(message_of(error), _spelling),)
            raise
        for warning in found:
            warnings.warn(spell(warning, _spelling), stacklevel=3)

    def _options(self, features: pd.DataFrame) -> dict[str, Any]:
        """The parameters, as the search knows them."""
        options = self.get_params(deep=False)
        seed, jobs = options.pop("random_state"), options.pop("n_jobs")
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        return options | {
            **_AS_GIVEN,
            "seed": int(seed),
            "jobs": None if jobs == -1 else effective_n_jobs(jobs),
            "categorical": [_column(each, features) for each in several(self.categorical)],
            "time": _column(self.time, features),
        }

    def _features(self, X: Any, *, reset: bool) -> pd.DataFrame:
        """A frame keeps its types. Columns with no names are called x0, x1 and so on."""
        if reset and self.__sklearn_is_fitted__():
            del self.model_  # or a failed fit would leave the old model under the new columns
        if isinstance(X, pd.DataFrame):
            frame = X.reset_index(drop=True)
        else:
            # As objects, a list keeps None and numbers beside text.
            cells = np.array(X, dtype=object) if isinstance(X, list) else X
            checks = {"ensure_all_finite": False, "ensure_min_samples": 2 if reset else 1}
            array = check_array(cells, dtype=None, estimator=self, **checks)
            frame = pd.DataFrame(array).infer_objects()
        validate_data(self, X, reset=reset, skip_check_array=True)
        numbered = [f"x{position}" for position in range(self.n_features_in_)]
        return frame.set_axis(getattr(self, "feature_names_in_", numbered), axis=1)

    def _predict_frame(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self)
        return self.model_.predict(self._features(X, reset=False))

    def _target(self, y: ArrayLike, dtype: type | None) -> Array:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        checked = check_array(y, dtype=dtype, ensure_2d=False, input_name="y", estimator=self)
        return np.asarray(column_or_1d(checked, warn=True))


class AutoMLClassifier(ClassifierMixin, _AutoML):
    """A classifier whose `fit` runs a nested search, and which predicts with the winner.

    `X` may hold numbers, text, categories, dates and missing values. Of two classes, `classes_[1]`
    is the positive one.

    Parameters
    ----------
    budget : str or float, optional
        Wall time of `fit`, in seconds or as "90s", "10m" or "1h". With neither `budget` nor
        `trials`, it is 60 seconds.
    trials : int, optional
        Trials per study, in place of a budget.
    metric : str, optional
        The score to optimise. The default is "roc_auc" for two classes, "log_loss" for more, and
        "rmse" for regression.
    families : str or sequence of str, optional
        The model families to try, such as ["linear", "lightgbm"]. The default is all that apply.
    space : path-like, optional
        A YAML file, or a folder of them, to replace the bundled search spaces.
    ensemble : bool, default=True
        Whether the winner may be a weighted average of several models.
    outer_folds : int, optional
        Folds that estimate the score; 1 is a holdout. The default depends on the budget.
    inner_folds : int, optional
        Folds that tune each study. The default is one fewer than `outer_folds`.
    repeats : int, optional
        Times to repeat the outer folds.
    categorical : str, int or iterable of them, optional
        Columns to treat as categories, by name or position.
    time : str or int, optional
        A column that orders the rows, so that models are only tested on later ones.
    shape : str or tuple of int, optional
        Each row is an image ("28x28", "32x32x3") or a sequence ("50x4").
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
    threshold_ : float or None
        Of two classes, the probability from which `predict` answers `classes_[1]`. It is 0.5 unless
        the metric or a rare class called for another, as in `TunedThresholdClassifierCV`.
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
        positive = labels.tolist()[1] if len(labels) == 2 else None
        self._labels = labels
        self._search(
            features, target, sample_weight, groups, task="classification", positive=positive
        )
        return self

    def predict(self, X: Any) -> Array:
        """Predict labels: by `threshold_` for two classes, and the likeliest one for more."""
        labels = self._predict_frame(X)["prediction"]
        return np.asarray(self.classes_[self._labels.get_indexer(labels)])

    @property
    def threshold_(self) -> float | None:
        check_is_fitted(self)
        return self.model_.blend.threshold if self.model_.target.task.is_binary else None

    def predict_proba(self, X: Any) -> Array:
        """Predict a probability for each of `classes_`. A class of zero total weight gets 0."""
        predicted, learned = self._predict_frame(X), self.model_.target.classes
        probabilities = np.zeros((len(predicted), len(self.classes_)))
        columns = [f"probability_{label}" for label in learned]
        probabilities[:, self._labels.get_indexer(learned)] = predicted[columns]
        return probabilities


class AutoMLRegressor(RegressorMixin, _AutoML):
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
        """As `AutoMLClassifier.fit`, with numbers in `y`."""
        features = self._features(X, reset=True)
        target = pd.Series(self._target(y, float), name=_name_of(y))
        self._search(features, target, sample_weight, groups, task="regression")
        return self

    def predict(self, X: Any) -> Array:
        """Predict one value for each row."""
        return np.array(self._predict_frame(X)["prediction"])


def _spelling(parameter: Parameter) -> str:
    """A parameter of the search, as the caller of an estimator would give it."""
    match parameter.name, parameter.value:
        case "drop", None:
            return "X without it"
        case "drop", columns:
            return f"X.drop(columns={columns!r})"
        case "group", None:
            return "`groups`"
        case "group", column:
            return f"groups=X[{column!r}] to fit, with that column left out of X"
        case "task", "regression":
            return "AutoMLRegressor"
        case name, value:
            return Parameter(_RENAMED.get(name, name), value).as_keyword()


def _name_of(y: object) -> str:
    name = getattr(y, "name", None)
    return name if isinstance(name, str) and name not in ("", "sample_weight", "groups") else "y"


def _free_name(name: str, features: pd.DataFrame) -> str:
    return _free_name(f"{name}_", features) if name in features.columns else name


def _column(key: Any, features: pd.DataFrame) -> Any:
    if not isinstance(key, Integral):
        return key
    if not -features.shape[1] <= int(key) < features.shape[1]:
        raise AutoMLError(f"X has {features.shape[1]} columns, so none is at position {key}.")
    return features.columns[key]


def _weights(sample_weight: ArrayLike) -> Array:
    weights = check_array(sample_weight, ensure_2d=False, input_name="sample_weight")
    if weights.ndim != 1 or (weights < 0).any() or not weights.any():
        raise AutoMLError("sample_weight needs one weight of zero or more a row, and not all zero.")
    return np.asarray(weights, dtype=float)


def _check_labels_survive(target: pd.Series) -> None:
    """The reader trims labels and takes a blank one for missing, which would change `classes_`."""
    frame = pd.DataFrame({"x": np.arange(len(target)), "y": target})
    reading = Settings.of(target="y", task="classification", categorical="y", **_AS_GIVEN).reading
    read = set(load_table(frame, reading).target.classes)
    if lost := [label for label in target.unique().tolist() if label not in read]:
        raise AutoMLError(
            f"A registered model cannot keep the label {lost[0]!r} as it is. Write the labels "
            "without blanks or stray spaces, and each in one way, or leave out `name`."
        )
