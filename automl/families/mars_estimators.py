"""Multivariate adaptive regression splines, as scikit-learn estimators."""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.linear_model import LogisticRegression
from sklearn.utils import check_scalar
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from automl.families.mars_passes import grow, prune
from automl.runtime.predictors import HingeSum, hinge_basis
from automl.runtime.task import Array


class _Mars(BaseEstimator):
    def __init__(
        self,
        *,
        max_degree: int = 2,
        max_terms: int = 31,
        penalty: float = 3.0,
        tol: float = 1e-3,
        n_knots: int = 32,
    ) -> None:
        self.max_degree = max_degree
        self.max_terms = max_terms
        self.penalty = penalty
        self.tol = tol
        self.n_knots = n_knots

    def _fit_terms(self, X: Array, targets: Array, weights: Array) -> tuple[Array, Array, Array]:
        """Choose `terms_`. Return their values standardised, with their means and spreads."""
        for name in ("max_degree", "max_terms", "n_knots"):
            check_scalar(getattr(self, name), name, Integral, min_val=1)
        for name in ("penalty", "tol"):
            check_scalar(getattr(self, name), name, Real, min_val=0)
        counted = weights > 0
        rows, rest = X[counted], (targets[counted], weights[counted])
        products = grow(rows, *rest, **self.get_params())
        kept, self.gcv_ = prune(hinge_basis(products, rows), *rest, self.penalty)
        self.terms_ = [products[index] for index in kept]

        basis = hinge_basis(self.terms_, X)
        means = np.average(basis, axis=0, weights=weights)
        spreads = np.sqrt(np.average((basis - means) ** 2, axis=0, weights=weights))
        means[0] = spreads[0] = 1.0  # the intercept becomes a column of zeros
        return (basis - means) / spreads, means, spreads

    def _set_coef(self, slopes: Array, intercepts: Any, means: Array, spreads: Array) -> None:
        self.coef_ = slopes / spreads[:, None]
        self.coef_[0] = intercepts - means[1:] @ self.coef_[1:]

    def _margins(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        return HingeSum(self.terms_, self.coef_)(validate_data(self, X, dtype=float, reset=False))


class MarsRegressor(RegressorMixin, _Mars):
    """A sum of products of hinge functions, grown greedily and pruned by GCV.

    Parameters
    ----------
    max_degree : int, default=2
        The most hinges in one term. 1 gives an additive model.
    max_terms : int, default=31
        The most terms, with the intercept, that the forward pass makes.
    penalty : float, default=3.0
        The degrees of freedom that generalised cross-validation charges for a knot.
    tol : float, default=1e-3
        The forward pass stops at a step that would add less than this to R².
    n_knots : int, default=32
        How many quantiles of each column are tried as knots.

    Attributes
    ----------
    terms_ : list of tuples of Hinge
        The terms that pruning left. The first, the empty product, is the intercept.
    coef_ : ndarray of shape (n_terms, 1)
    gcv_ : float
    """

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model. A row of weight 2 counts as two rows, in the GCV too."""
        matrix, values = validate_data(self, X, y, dtype=float, y_numeric=True)
        weights = _check_sample_weight(sample_weight, matrix, ensure_non_negative=True)
        mean = np.average(values, weights=weights)
        targets, roots = values.astype(float)[:, None], np.sqrt(weights)[:, None]
        basis, means, spreads = self._fit_terms(matrix, targets, weights)
        slopes = np.linalg.lstsq(basis * roots, (targets - mean) * roots, rcond=None)[0]
        self._set_coef(slopes, mean, means, spreads)
        return self

    def predict(self, X: ArrayLike) -> Array:
        return self._margins(X)[:, 0]


class MarsClassifier(ClassifierMixin, _Mars):
    """Logistic regression on the terms that MARS chooses for the class indicators.

    Its parameters and attributes are those of `MarsRegressor`. `coef_` gives log-odds: one column
    for two classes, else one for each. A light ridge penalty keeps them finite.
    """

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model. A row of weight 2 counts as two rows, in the GCV too."""
        matrix, labels = validate_data(self, X, y, dtype=float)
        check_classification_targets(labels)
        weights = _check_sample_weight(sample_weight, matrix, ensure_non_negative=True)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        indicators = np.eye(len(self.classes_))[codes]
        targets = indicators[:, 1:] if len(self.classes_) == 2 else indicators
        basis, means, spreads = self._fit_terms(matrix, targets, weights)
        logistic = LogisticRegression(max_iter=300).fit(basis, codes, weights)
        self._set_coef(logistic.coef_.T, logistic.intercept_, means, spreads)
        return self

    def predict_proba(self, X: ArrayLike) -> Array:
        margins = self._margins(X)
        return np.asarray(softmax(margins if margins.shape[1] > 1 else margins * [0, 1], axis=1))

    def predict(self, X: ArrayLike) -> Array:
        codes = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[codes])
