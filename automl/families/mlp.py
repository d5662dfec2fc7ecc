"""A multilayer perceptron in Keras, with periodic embeddings of the numeric columns."""

import math

import numpy as np

from automl.families.family import Family, Sample, Size, Trained
from automl.families.grid_training import SEED_NOISE, batch_size, count_steps
from automl.families.parameters import NETWORK
from automl.families.stopping import EarlyStopping, Rounds
from automl.runtime.encoding.options import Encoding
from automl.runtime.predictors import FromMargins, Network
from automl.runtime.task import Array
from automl.spaces import rules
from automl.spaces.space import Params

# A round is a fixed share of the learning rate's schedule, whatever the number of rows.
ROUNDS = Rounds(most=20, patience=5, growth=0.0)
EPOCHS = 60  # where the search space sets none
EMBEDDED_COLUMNS = 32
VALIDATION_ROWS = 4000


def train(params: Params, sample: Sample, stopping: EarlyStopping) -> Trained:
    from automl.families.network import STEPS_PER_CALL, Architecture, Rates, mlp_trainer

    batch = batch_size(params)
    # Rounding the widths up lets folds and encodings that differ a little share a compilation.
    inputs = _rounded_up(sample.matrix.shape[1], 16)
    embedded = min(_rounded_up(sample.layout.continuous, 8), EMBEDDED_COLUMNS)
    trainer = mlp_trainer(
        Architecture(
            inputs=inputs,
            embedded=embedded if params.get("embedding") == "periodic" else 0,
            hidden=(params.get("width", 128),) * params.get("layers", 2),
            outputs=sample.task.n_outputs,
            batch=batch,
            loss=sample.loss,
        )
    )
    stopping.exclude_warm_up()

    rng = np.random.default_rng(sample.seed)
    matrix = np.pad(sample.matrix, [(0, 0), (0, inputs - sample.matrix.shape[1])])
    weights = np.ones(len(matrix)) if sample.weights is None else sample.weights
    calls = math.ceil(count_steps(params, len(matrix), EPOCHS) / (ROUNDS.most * STEPS_PER_CALL))
    shape = (ROUNDS.most, calls, STEPS_PER_CALL)
    order = _epochs(len(matrix), math.prod(shape) * batch, rng).reshape(*shape, batch)
    schedule = params.get("learning_rate", 0.003) * _schedule(math.prod(shape)).reshape(shape)

    state = trainer.initial_state(rng, params.get("frequency", 1.0), sample.matrix.shape[1])
    rates = Rates(params.get("weight_decay", 0.01), params.get("dropout", 0.1), 0.5 / calls)
    snapshots = []
    while not stopping.done:
        for rows, rate in zip(order[stopping.round], schedule[stopping.round], strict=True):
            batches = (matrix[rows], sample.y[rows], weights[rows], rate)
            state = trainer.advance(state, batches, rates)
        snapshots.append(trainer.weights(state))
        network = Network(*snapshots[-1], precision=np.float32)
        stopping.record(
            1,
            [each.loss(network, VALIDATION_ROWS, sample.loss) for each in stopping.validation_sets],
        )
    return lambda rounds: FromMargins(Network(*snapshots[rounds - 1]), sample.task)


def _rounded_up(number: int, step: int) -> int:
    return math.ceil(number / step) * step


def _epochs(rows: int, length: int, rng: np.random.Generator) -> Array:
    return np.concatenate([rng.permutation(rows) for _ in range(length // rows + 1)])[:length]


def _schedule(steps: int) -> Array:
    """A short warm-up, then a cosine down to zero."""
    progress = (np.arange(steps) + 0.5) / steps
    return np.asarray(np.minimum(progress / 0.05, (1 + np.cos(np.pi * progress)) / 2))


def seconds(params: Params, size: Size) -> float:
    layers = params.get("layers", 2)
    width = params.get("width", 128) if layers else size.outputs
    embedded = min(size.columns, EMBEDDED_COLUMNS) if params.get("embedding") == "periodic" else 0
    weights = width * (size.columns + 4 * embedded + width * max(layers - 1, 0))
    per_row = 1e-6 + 6e-11 * weights + 8e-8 * embedded
    per_step = 5e-5 + 2e-9 * weights + batch_size(params) * per_row
    validation = ROUNDS.most * min(size.rows, VALIDATION_ROWS) * per_row
    return float(0.03 + count_steps(params, size.rows, EPOCHS) * per_step + validation)


MLP = Family(
    name="mlp",
    description="A perceptron in Keras, with or without hidden layers",
    train=train,
    takes_loss=True,
    seconds=seconds,
    parameters=NETWORK
    | {"frequency": rules.NUMBER.only_with("embedding", "periodic", default="none")},
    encoding=Encoding(scaling="robust"),
    rounds=ROUNDS,
    row_seconds=1e-5,  # measured for two layers of 128 units, and for three of 256
    seed_noise=SEED_NOISE,
    warm_up=3.5,
)
