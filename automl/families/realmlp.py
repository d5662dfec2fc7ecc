"""RealMLP in Keras: the perceptron of Holzmüller, Grinsztajn and Steinwart (2024).

It differs from `mlp` by a learned scale for each input, parametric activations, initial weights
that are fitted to the rows, a learning rate for each kind of weight, and its schedules. Categories
come as indicators and target means, where the paper has embeddings.
"""

import numpy as np

from automl.families import dense_training
from automl.families.dense_training import Architecture, Schedules, cosine, train_dense
from automl.families.family import Sample, Trained
from automl.families.parameters import NETWORK
from automl.families.stopping import EarlyStopping, Rounds
from automl.runtime.task import Array
from automl.spaces import rules
from automl.spaces.space import Params

# The four cycles end with rounds 1, 3, 7 and 15. The loss rises within one, so none is cut short.
ROUNDS = Rounds(most=15, patience=8, growth=0.0)
DEFAULTS: Params = {
    "layers": 3,
    "embedding": "periodic",
    "frequency": 0.6,
    "activation": "mish",
    "schedule": "cosine",
    "learning_rate": 0.04,
    "weight_decay": 0.02,
    "dropout": 0.15,
}


def four_cycles(progress: Array) -> Array:
    """From zero to one and back four times, each cycle twice as long as the one before."""
    return np.asarray((1 - np.cos(2 * np.pi * np.log2(1 + 15 * progress))) / 2)


def flat_then_cosine(progress: Array) -> Array:
    return np.asarray((1 + np.cos(np.pi * np.maximum(2 * progress - 1, 0))) / 2)


LEARNING_RATES = {"cosine": cosine, "cycles": four_cycles}


def train(params: Params, sample: Sample, stopping: EarlyStopping) -> Trained:
    from automl.families.realmlp_network import realmlp_trainer

    params = DEFAULTS | params
    trainer = realmlp_trainer(Architecture.of(params, sample), params["activation"])
    schedules = Schedules(LEARNING_RATES[params["schedule"]], flat_then_cosine, averaging=1.0)
    return train_dense(trainer, schedules, params, sample, stopping)


REALMLP = dense_training.family(
    name="realmlp",
    description="RealMLP in Keras: a perceptron that learns each input's scale",
    train=train,
    parameters=NETWORK
    | {
        "layers": rules.COUNT,
        "frequency": rules.NUMBER,
        "label_smoothing": rules.numbers(0, 0.99).only_for("classification"),
    },
    rounds=ROUNDS,
)
