"""Gaussian naive Bayes."""

import numpy as np
from sklearn.naive_bayes import GaussianNB

from automl.families.family import Family, Sample, Trained
from automl.families.stopping import EarlyStopping
from automl.runtime.encoding.restraint import is_nearly_constant
from automl.runtime.predictors import InDoublePrecision
from automl.spaces.space import Params


def train(params: Params, sample: Sample, stopping: EarlyStopping) -> Trained:
    """Fit the model, and give a nearly constant column one variance for all classes.

    Its few other rows would by chance leave some class with almost none, and so rule that class
    out for every such row.
    """
    estimator = GaussianNB(**params).fit(sample.matrix.astype(float), sample.y, sample.weights)
    is_rare = is_nearly_constant(sample.matrix, np.median(sample.matrix, axis=0))
    estimator.var_[:, is_rare] = estimator.class_prior_ @ estimator.var_[:, is_rare]
    return lambda rounds: InDoublePrecision(estimator.predict_proba)


NAIVE_BAYES = Family(
    name="naive_bayes",
    kind="linear",
    description="Gaussian naive Bayes",
    train=train,
    tasks=("classification",),
)
