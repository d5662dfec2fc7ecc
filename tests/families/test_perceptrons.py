"""`mlp` and `realmlp` are trained in Keras, and predict in NumPy."""

import numpy as np
import pytest

from automl.families.perceptrons import flat_then_cosine, four_cycles


@pytest.mark.parametrize("activation", [None, "mish", "selu"])
def test_numpy_predicts_what_keras_does(activation):
    from automl.families.mlp_network import (
        STEPS_PER_CALL,
        Architecture,
        Rates,
        mlp_trainer,
        realmlp_trainer,
    )

    architecture = Architecture(inputs=16, embedded=8, hidden=(8, 8), outputs=3, batch=32)
    trainer = realmlp_trainer(architecture, activation) if activation else mlp_trainer(architecture)
    rng = np.random.default_rng(0)
    x = rng.normal(size=(STEPS_PER_CALL, 32, 16)).astype(np.float32)
    y = x[..., :3].argmax(axis=2)
    state = trainer.initial_state(rng, 1.0, x[0], columns=16)
    for _ in range(5):
        batches = (x, y, np.ones(y.shape), np.full(STEPS_PER_CALL, 0.05))
        state = trainer.advance(state, batches, Rates(0.02, 0.1, 0.1, averaging=0.9))

    no_dropout = np.ones((32, 8), np.float32)
    weights = trainer.split(state.average)
    expected, _ = trainer.model.stateless_call(weights, [], [x[0], no_dropout, no_dropout])
    assert trainer.network(state)(x[0]) == pytest.approx(np.array(expected), abs=1e-4)
    assert np.mean(np.argmax(expected, axis=1) == y[0]) > 0.7


def test_the_cycles_end_with_rounds_and_regularisation_fades_in_the_second_half():
    assert four_cycles(np.array([0, 1, 3, 7, 15]) / 15) == pytest.approx(0)
    assert four_cycles(np.array([2**0.5 - 1, 2**3.5 - 1]) / 15) == pytest.approx(1)
    assert flat_then_cosine(np.array([0, 0.5, 0.75, 1])) == pytest.approx([1, 1, 0.5, 0])
