"""Gaussian naive Bayes."""

from sklearn.naive_bayes import GaussianNB

from automl.families.estimators import FitEstimator
from automl.families.family import Family

NAIVE_BAYES = Family(
    name="naive_bayes",
    description="Gaussian naive Bayes",
    train=FitEstimator(lambda params, sample: GaussianNB(**params)),
    tasks=("classification",),
)
