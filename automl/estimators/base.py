"""What the classifier and the regressor share: parameters, input checks and the search."""

import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from automl.arguments import check_arguments
from automl.families.family import Family
from automl.messages import NamedOption, message_of, spell
from automl.model_selection.given_folds import CrossValidator
from automl.runtime.errors import AutoMLError
from automl.runtime.frames import as_pandas
from automl.runtime.names import listing
from automl.runtime.task import Array
from automl.supervised.competitors import Estimators
from automl.supervised.search import SupervisedSearch, search_without_store
from automl.tuning.monotone import Directions, parse_monotone
from automl.tuning.settings import several
from automl.workflows.life_cycle import run_search

# The caller has prepared X and y, so nothing is taken for a missing-value code or an identifier.
AS_GIVEN = {"missing": "none", "keep_identifiers": True}

# The search's parameters that go by another name here.
_RENAMED = {"target": "y", "weight": "sample_weight", "seed": "random_state", "jobs": "n_jobs"}


class BaseAutoML(BaseEstimator):
    def __init__(
        self,
        *,
        budget: str | float | None = None,
        trials: int | None = None,
        metric: str | Callable[..., float] | None = None,
        cost: object = None,
        min_precision: float | None = None,
        min_recall: float | None = None,
        threshold: float | None = None,
        top: int | str | None = None,
        families: str | Family | Sequence[str | Family] | None = None,
        monotone: Directions | None = None,
        competitors: Estimators | None = None,
        space: str | os.PathLike[str] | None = None,
        ensemble: bool = True,
        simplest: bool = False,
        max_latency: str | None = None,
        portable: bool = False,
        folds: str | int | CrossValidator | None = None,
        outer_folds: int | None = None,
        inner_folds: int | None = None,
        repeats: int | None = None,
        categorical: str | int | Iterable[str | int] | None = None,
        time: str | int | None = None,
        exposure: str | int | None = None,
        quantiles: str | float | Sequence[float] | None = None,
        slices: str | int | Iterable[str | int] | None = None,
        shape: str | tuple[int, ...] | None = None,
        embeddings: str | os.PathLike[str] | None = None,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = -1,
        name: str | None = None,
        tracking_uri: str | None = None,
    ) -> None:
        self.budget = budget
        self.trials = trials
        self.metric = metric
        self.cost = cost
        self.min_precision = min_precision
        self.min_recall = min_recall
        self.threshold = threshold
        self.top = top
        self.families = families
        self.monotone = monotone
        self.competitors = competitors
        self.space = space
        self.ensemble = ensemble
        self.simplest = simplest
        self.max_latency = max_latency
        self.portable = portable
        self.folds = folds
        self.outer_folds = outer_folds
        self.inner_folds = inner_folds
        self.repeats = repeats
        self.categorical = categorical
        self.time = time
        self.exposure = exposure
        self.quantiles = quantiles
        self.slices = slices
        self.shape = shape
        self.embeddings = embeddings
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
                self.slices_, found = finished.slices, finished.warnings
                self.competitors_ = finished.competitors
            else:
                self.result_ = run_search(SupervisedSearch, frame, **options)
                self.model_, self.estimate_ = self.result_.model, self.result_.estimate
                self.slices_, found = self.result_.slices or {}, self.result_.warnings
                self.competitors_ = self.result_.competitors or []
        except AutoMLError as error:
            error.args = (spell(message_of(error), _spelling),)
            raise
        for warning in found:
            warnings.warn(spell(warning, _spelling), stacklevel=3)

    def _options(self, features: pd.DataFrame) -> dict[str, Any]:
        """Return the estimator's parameters as the search's options."""
        options = self.get_params(deep=False)
        check_arguments(BaseAutoML.__init__, options)
        seed, jobs = options.pop("random_state"), options.pop("n_jobs")
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        return options | {
            **AS_GIVEN,
            "seed": int(seed),
            "jobs": None if jobs == -1 else effective_n_jobs(jobs),
            "categorical": [_column(key, features) for key in several(self.categorical)],
            "slices": [_column(key, features) for key in several(self.slices)],
            "time": _column(self.time, features),
            "folds": _column(self.folds, features),
            "monotone": [
                f"{_column(column, features)}:{sign}"
                for column, sign in parse_monotone(() if self.monotone is None else self.monotone)
            ],
            "exposure": _column(self.exposure, features),
        }

    def _features(self, X: Any, *, reset: bool) -> pd.DataFrame:
        """Return `X` as a checked frame that keeps its types. Unnamed columns are x0, x1, etc."""
        if reset and self.__sklearn_is_fitted__():
            del self.model_  # or a failed fit would leave the old model under the new columns
        if isinstance(X := as_pandas(X), pd.DataFrame):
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


def _spelling(parameter: NamedOption) -> str:
    """Spell a parameter of the search as the caller of an estimator would give it."""
    match parameter.name, parameter.value:
        case "drop", None:
            return "X without it"
        case "drop", columns:
            return f"X without {listing(columns)}"
        case "group", None:
            return "`groups`"
        case "group", column:
            return f"groups=X[{column!r}] to fit, with that column left out of X"
        case "task", "regression":
            return "AutoMLRegressor"
        case name, value:
            return NamedOption(_RENAMED.get(name, name), value).as_keyword()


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
