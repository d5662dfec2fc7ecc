"""Discriminant analysis as Fisher's discriminants, with each one's share of the trace."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import KFold

from automl.data.table import Table
from automl.families.estimators import estimator_of
from automl.families.family import Pages
from automl.families.readable.coefficients import coefficient_table
from automl.families.readable.terms import (
    CALIBRATION,
    Response,
    class_labels,
    encoder_of,
    feature_names,
    in_original_units,
    page,
)
from automl.runtime.encoding.encoder import Encoder
from automl.runtime.encoding.options import Encoding
from automl.runtime.encoding.reduction import FLAT
from automl.runtime.encoding.terms import Term
from automl.runtime.encoding.transformer import Training, class_indicators
from automl.runtime.member import Member
from automl.runtime.task import Array


@dataclass(frozen=True)
class Discriminants:
    """Axes along which the classes lie furthest apart, each with a variance of 1 within them."""

    centre: Array
    axes: Array  # (columns, discriminants)
    shares: Array

    @classmethod
    def of(cls, means: Array, priors: Array, within: Array) -> "Discriminants":
        variances, directions = np.linalg.eigh(within)
        varied = variances > FLAT * variances.max()
        sphering = directions[:, varied] / np.sqrt(variances[varied])
        centre = priors @ means
        between = np.sqrt(priors)[:, None] * (means - centre) @ sphering
        classes, roots, rotation = np.linalg.svd(between, full_matrices=False)
        count = min(len(priors) - 1, int(varied.sum()))
        signs = np.where(classes[-1, :count] < 0, -1, 1)  # the last class lies on the positive side
        traces = roots[:count] ** 2
        return cls(centre, sphering @ rotation[:count].T * signs, traces / (traces.sum() or 1.0))

    @property
    def names(self) -> list[str]:
        return [f"LD{number + 1}" for number in range(len(self.shares))]

    def table(self, terms: list[Term]) -> pd.DataFrame:
        functions = in_original_units(terms, self.axes, -self.centre @ self.axes)
        return coefficient_table(*functions, self.names)


def read_lda(member: Member, table: Table) -> Pages:
    model, response = estimator_of(member), Response.of(member, table)
    own = Discriminants.of(model.means_, model.priors_, _pooled_covariance(model))
    plain, classical = _classical(table, encoder_of(member).encoding.options["select"])
    shares = {
        "share_of_trace": pd.Series(own.shares, own.names),
        "share_without_shrinkage": pd.Series(classical.shares, classical.names),
    }
    centres = pd.DataFrame((model.means_ - own.centre) @ own.axes, columns=own.names)
    classes = pd.DataFrame({"class": class_labels(member, table), "prior": model.priors_})
    return {
        "discriminants.csv": own.table(feature_names(encoder_of(member), table, response)),
        "discriminants_without_shrinkage.csv": classical.table(
            feature_names(plain, table, response)
        ),
        "trace.csv": pd.DataFrame(shares).round(4).reset_index(names="discriminant"),
        "classes.csv": classes.join(centres),
        "notes.txt": page(_notes(model)),
    }


def _pooled_covariance(model: Any) -> Array:
    if isinstance(model, LinearDiscriminantAnalysis):
        return np.asarray(model.covariance_)
    classes = zip(model.priors_, model.rotations_, model.scalings_, strict=True)
    return np.sum([prior * (axes * variances) @ axes.T for prior, axes, variances in classes], 0)


def _classical(table: Table, select: int | None) -> tuple[Encoder, Discriminants]:
    """Run the textbook analysis: plain columns, no shrinkage, and an unbiased covariance."""
    encoder, rows = Encoder(Encoding(select=select)), len(table.y)
    folds = list(KFold(min(5, rows), shuffle=True, random_state=0).split(table.y))
    training = Training(table.features, class_indicators(table.y), np.ones(rows), folds)
    matrix = encoder.fit_transform(training).astype(float)
    _, codes, counts = np.unique(table.y, return_inverse=True, return_counts=True)
    means = np.array([matrix[codes == code].mean(axis=0) for code in range(len(counts))])
    matrix -= means[codes]
    within = matrix.T @ matrix / max(rows - len(counts), 1)
    return encoder, Discriminants.of(means, counts / rows, within)


def _notes(model: Any) -> list[str]:
    if isinstance(model, LinearDiscriminantAnalysis):
        prediction = [
            "A class's probability is in proportion to its prior * exp(-d^2 / 2), where d is the "
            "distance from the row's discriminants to the class's centre.",
            CALIBRATION,
        ]
    else:
        prediction = [
            "The trial's boundary is quadratic. The discriminants pool its classes' covariances: "
            "they show how the classes lie, and do not give its predictions."
        ]
    return [
        "A discriminant is its intercept plus the sum of coefficient * term, and has a variance "
        "of 1 within a class. A statement counts as 1 where it is true, else 0.",
        f"The best trial shrinks the covariance by {model.shrinkage:.3g}.",
        *prediction,
        "The figures without shrinkage are the textbook analysis of the columns as they are, "
        "whatever scaling, filters or projection the trial has.",
    ]
