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
from automl.runtime.errors import AutoMLError
from automl.runtime.task import Array
from automl.tuning.progress import Progress
from automl.tuning.settings import Settings, several
from automl.workflows.search import fit_model, run_search

# A file's reader guesses at sentinels and identifiers. Here the caller has chosen every value.
_AS_GIVEN = {"missing": "none", "keep_identifiers": True}

_WAYS = {
    "--drop": "leaving the column out of X",
    "--group": "fit(X, y, groups=...), with the column left out of X",
    **{f"--{name}": f"the parameter `{name}`" for name in ("time", "categorical", "budget")},
}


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
        if self.name is None:
            self.result_ = None
            self.model_, self.estimate_, cautions = fit_model(frame, **options)
        else:
            self.result_ = run_search(frame, Settings.of(**options), Progress(), time.monotonic())
            self.model_, self.estimate_ = self.result_.model, self.result_.estimate
            cautions = self.result_.warnings
        for caution in cautions:
            warnings.warn(_for_estimators(caution), stacklevel=3)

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

    def _answers(self, X: Any) -> pd.DataFrame:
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
    """A classifier whose `fit` is a nested search, and which then predicts by its winner.

    `X` may hold numbers, text, categories, dates and missing values. Of two classes, `classes_[1]`
    is the positive one.

    Parameters
    ----------
    budget, trials, metric, families, space, ensemble, outer_folds, inner_folds, repeats, shape
        As for `automl.search`. With neither `budget` nor `trials`, each fit takes 60 seconds.
    categorical, time
        As for `automl.search`, with columns given by name or by position.
    random_state : int, RandomState or None, default=0
        With `trials`, an integer makes the fit repeat exactly.
    n_jobs : int or None, default=-1
        Worker processes. -1 is one for each core, as far as memory allows.
    name, tracking_uri : str or None
        With a `name`, each fit is logged to MLflow and its winner registered. Without one,
        nothing is written.

    Attributes
    ----------
    classes_, n_features_in_, feature_names_in_
        As everywhere in scikit-learn.
    estimate_ : Estimate
        The score on the outer folds: its `value`, the 95% interval `low` to `high`, and `folds`.
    threshold_ : float or None
        Of two classes, the probability from which `predict` answers `classes_[1]`. It is 0.5 unless
        the metric or a rare class called for another, as in `TunedThresholdClassifierCV`.
    model_ : Model
        The winner, refitted on all rows.
    result_ : SearchResult or None
        What `automl.search` returns, if there is a `name`.
    """

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Rows that share a value of `groups` are never split apart."""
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
        """Of two classes, by `threshold_`. Of more, the likeliest."""
        answers = self._answers(X)
        return np.asarray(self.classes_[self._labels.get_indexer(answers["prediction"])])

    @property
    def threshold_(self) -> float | None:
        check_is_fitted(self)
        return self.model_.blend.threshold if len(self.model_.target.classes) == 2 else None

    def predict_proba(self, X: Any) -> Array:
        """One column for each of `classes_`. A class whose rows all weighed nothing gets 0."""
        answers, learned = self._answers(X), self.model_.target.classes
        probabilities = np.zeros((len(answers), len(self.classes_)))
        columns = [f"probability_{label}" for label in learned]
        probabilities[:, self._labels.get_indexer(learned)] = answers[columns]
        return probabilities


class AutoMLRegressor(RegressorMixin, _AutoML):
    """A regressor whose `fit` is a nested search, and which then predicts by its winner.

    Its parameters and attributes are those of `AutoMLClassifier`, without `classes_` and
    `threshold_`.
    """

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Rows that share a value of `groups` are never split apart."""
        features = self._features(X, reset=True)
        target = pd.Series(self._target(y, float), name=_name_of(y))
        self._search(features, target, sample_weight, groups, task="regression")
        return self

    def predict(self, X: Any) -> Array:
        return np.array(self._answers(X)["prediction"])


def _for_estimators(warning: str) -> str:
    """A search's warning names options of the command."""
    hints = (f"Here, {option} means {way}." for option, way in _WAYS.items() if option in warning)
    return " ".join([warning, *hints])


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
