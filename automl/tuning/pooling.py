"""Fits a log-linear pool: a multinomial regression on the trials' log-probabilities.

A mean of probabilities lies between its members. A pool may give a trial a negative exponent, and
so move away from an error that a weak trial shows more of than the strong ones.

On three tables of several classes that the search was tuned on, it had 0.93 of a mean's loss.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from automl.runtime.task import Array

# Draws the exponents towards the weights of the best mean, in units of log-likelihood. Chosen on
# public tables, where anything from 15 to 50 did about as well.
PENALTY = 25.0
MAX_CELLS = 1_500_000  # of trials, rows and classes together, since the workers wait meanwhile


@dataclass(frozen=True)
class _Likelihood:
    """The penalised negative log-likelihood, as a function of the exponents."""

    logs: Array  # (trials, rows, classes)
    y: Array
    weights: Array
    prior: Array

    def loss_and_gradient(self, exponents: Array) -> tuple[float, Array]:
        pooled, truth = self._pooled(exponents), (np.arange(len(self.y)), self.y)
        errors, departure = np.exp(pooled), exponents - self.prior
        errors[truth] -= 1
        loss = PENALTY * departure @ departure - self.weights @ pooled[truth]
        gradient = np.tensordot(self.logs, errors * self.weights[:, None], 2)
        return float(loss), gradient + 2 * PENALTY * departure

    def hessian(self, exponents: Array) -> Array:
        probabilities = np.exp(self._pooled(exponents))
        centred = self.logs - np.einsum("trc,rc->tr", self.logs, probabilities)[:, :, None]
        centred *= np.sqrt(probabilities * self.weights[:, None])
        flat = centred.reshape(len(centred), -1)
        return np.asarray(flat @ flat.T + 2 * PENALTY * np.eye(len(flat)))

    def minimum(self, start: Array) -> Array:
        found = minimize(
            self.loss_and_gradient, start, jac=True, hess=self.hessian, method="trust-ncg", tol=0.1
        )
        return np.asarray(found.x)

    def _pooled(self, exponents: Array) -> Array:
        return np.asarray(log_softmax(np.tensordot(exponents, self.logs, 1), axis=1))


def fit_pool(logs: Array, y: Array, weights: Array, prior: Array, loads: Array) -> Array:
    """Return each trial's exponent, which is zero for those left out.

    The rows' `weights` add up to their number, and `prior` are the weights of the best mean. Each
    row of `loads` gives the trials' shares of some limit, such as the time to refit them. The
    members' shares must add up to at most one.
    """
    likelihood = _Likelihood(logs, y, weights, prior)
    exponents = likelihood.minimum(prior)
    kept = _eliminate(exponents, likelihood.hessian(exponents), loads, keep=int(prior.argmax()))
    sparse = np.zeros(len(prior))
    sparse[kept] = _Likelihood(logs[kept], y, weights, prior[kept]).minimum(prior[kept])
    return sparse


def _eliminate(exponents: Array, hessian: Array, loads: Array, keep: int) -> Array:
    """Eliminate trials backwards, by a quadratic approximation of the loss. The trial that gains
    least for its load goes first, and `keep` stays."""
    kept, covariance = np.arange(len(exponents)), np.linalg.inv(hessian)
    while len(kept) > 1 and (heaviest := max(loads[:, kept], key=sum)).sum() > 1 + 1e-9:
        gain_per_load = exponents**2 / np.diag(covariance) / (heaviest + 1e-9)
        worst = np.where(kept == keep, np.inf, gain_per_load).argmin()
        shift, others = covariance[worst] / covariance[worst, worst], kept != kept[worst]
        exponents = (exponents - shift * exponents[worst])[others]
        covariance = (covariance - np.outer(shift, covariance[worst]))[others][:, others]
        kept = kept[others]
    return kept
