"""Conformal prediction intervals from the residuals of the outer folds."""

from dataclasses import dataclass

import numpy as np

from .errors import AutoMLError
from .task import Array


@dataclass(frozen=True)
class Residuals:
    """Quantiles of the absolute error on rows that the predicting models never saw."""

    quantiles: Array
    rows: int
    bounds: tuple[float, float] = (-np.inf, np.inf)  # that the target keeps within

    @classmethod
    def fit(
        cls, errors: Array, weights: Array, rows: int, bounds: tuple[float, float]
    ) -> "Residuals":
        levels = np.linspace(0, 1, 10_001)
        quantiles = np.quantile(np.abs(errors), levels, weights=weights, method="inverted_cdf")
        return cls(quantiles, rows, bounds)

    def interval(self, predictions: Array, coverage: float) -> tuple[Array, Array]:
        half_width = self.half_width(coverage)
        return (predictions - half_width).clip(*self.bounds), (predictions + half_width).clip(
            *self.bounds
        )

    def half_width(self, coverage: float) -> float:
        """The half-width that a new row's error stays within, with this probability."""
        if not 0 < coverage < 1:
            raise AutoMLError(f"The interval is {coverage:g}. Give a share such as 0.9.")
        level = coverage * (self.rows + 1) / self.rows
        if level > 1:
            most = np.floor(1000 * self.rows / (self.rows + 1)) / 1000
            raise AutoMLError(
                f"The model was checked on {self.rows} rows, too few for an interval of "
                f"{coverage:g}. Ask for {most} or less."
            )
        return float(self.quantiles[int(np.ceil(level * (len(self.quantiles) - 1)))])
