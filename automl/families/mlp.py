"""A multilayer perceptron in Keras, with periodic embeddings of the numeric columns."""

import numpy as np

from automl.families import dense_training
from automl.families.dense_training import Architecture, Schedules, cosine, train_dense
from automl.families.family import Sample, Trained
from automl.families.parameters import NETWORK
from automl.families.stopping import EarlyStopping, Rounds
from automl.spaces import rules
from automl.spaces.space import Params

SCHEDULES = Schedules(cosine, regularisation=np.ones_like, averaging=0.5)


def train(params: Params, sample: Sample, stopping: EarlyStopping) -> Trained:
    from automl.families.mlp_network import mlp_trainer

    trainer = mlp_trainer(Architecture.of(params, sample))
    return train_dense(trainer, SCHEDULES, params, sample, stopping)


MLP = dense_training.family(
    name="mlp",
    description="A perceptron in Keras, with or without hidden layers",
    train=train,
    parameters=NETWORK
    | {"frequency": rules.NUMBER.only_with("embedding", "periodic", default="none")},
    rounds=Rounds(most=20, patience=5, growth=0.0),
)
