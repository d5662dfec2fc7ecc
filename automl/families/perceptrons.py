"""Two multilayer perceptrons in Keras, with periodic embeddings of the numeric columns.

`realmlp` follows Holzmüller, Grinsztajn and Steinwart (2024). It differs from `mlp` by a learned
scale for each input, parametric activations, initial weights that are fitted to the rows, a
learning rate for each kind of weight, and its schedules. Categories come as indicators and target
means, where the paper has embeddings.

JAX takes seconds to import, so only a worker that trains one of them imports the models.
"""

from functools import partial

import numpy as np

from automl.families.family import Family, Sample, Trained
from automl.families.grid_training import TIME_GROWTH
from automl.families.stopping import EarlyStopping, Rounds
from automl.runtime.encoding.options import Encoding
from automl.runtime.task import Array
from automl.spaces import rules
from automl.spaces.rules import NETWORK
from automl.spaces.space import Params

REALMLP_DEFAULTS: Params = {
    "layers": 3,
    "embedding": "periodic",
    "frequency": 0.6,
    "activation": "mish",
    "schedule": "cosine",
    "learning_rate": 0.04,
    "weight_decay": 0.02,
    "dropout": 0.15,
}


def cosine(progress: Array) -> Array:
    """Rise in a short warm-up, then fall along a cosine to zero."""
    return np.asarray(np.minimum(progress / 0.05, (1 + np.cos(np.pi * progress)) / 2))


def four_cycles(progress: Array) -> Array:
    """Go from zero to one and back four times, each cycle twice as long as the one before."""
    return np.asarray((1 - np.cos(2 * np.pi * np.log2(1 + 15 * progress))) / 2)


def flat_then_cosine(progress: Array) -> Array:
    return np.asarray((1 + np.cos(np.pi * np.maximum(2 * progress - 1, 0))) / 2)


def train_mlp(params: Params, sample: Sample, stopping: EarlyStopping) -> Trained:
    from automl.families.dense_training import train_dense
    from automl.families.mlp_network import Architecture, mlp_trainer

    trainer = mlp_trainer(Architecture.of(params, sample))
    return train_dense(trainer, params, sample, stopping, cosine, np.ones_like, averaging=0.5)


def train_realmlp(params: Params, sample: Sample, stopping: EarlyStopping) -> Trained:
    from automl.families.dense_training import train_dense
    from automl.families.mlp_network import Architecture, realmlp_trainer

    params = REALMLP_DEFAULTS | params
    trainer = realmlp_trainer(Architecture.of(params, sample), params["activation"])
    schedule = {"cosine": cosine, "cycles": four_cycles}[params["schedule"]]
    return train_dense(trainer, params, sample, stopping, schedule, flat_then_cosine, averaging=1.0)


_perceptron = partial(
    Family,
    kind="network",
    keeps_time=True,
    takes_loss=True,
    effort=("epochs", 2),
    encoding=Encoding(scaling="robust"),
    time_growth=TIME_GROWTH,
    warm_up=3.5,
)
MLP = _perceptron(
    name="mlp",
    description="A perceptron in Keras, with or without hidden layers",
    train=train_mlp,
    parameters=NETWORK
    | {"frequency": rules.NUMBER.only_with("embedding", "periodic", default="none")},
    rounds=Rounds(max_rounds=20, patience=5, growth=0.0),
)
REALMLP = _perceptron(
    name="realmlp",
    description="RealMLP in Keras: a perceptron that learns each input's scale",
    train=train_realmlp,
    parameters=NETWORK
    | {
        "layers": rules.COUNT,
        "frequency": rules.NUMBER,
        "label_smoothing": rules.numbers(0, 0.99).only_for("classification"),
    },
    # The four cycles end with rounds 1, 3, 7 and 15. The loss rises in one, so none is cut short.
    rounds=Rounds(max_rounds=15, patience=8, growth=0.0),
)
