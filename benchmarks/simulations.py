"""Simulated tables, each with a large fresh sample from the same source."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

FRESH_ROWS = 10_000


@dataclass(frozen=True)
class Simulation:
    train: pd.DataFrame
    fresh: pd.DataFrame
    reading: dict = field(default_factory=dict)


def signal(rng, x):
    """A line, a bend and an interaction in the first columns, of random strengths."""
    slopes, (bend, crossing) = rng.normal(size=3), rng.uniform(0, 1, 2)
    values = x[:, :3] @ slopes + bend * np.abs(x[:, 3]) + crossing * x[:, 0] * x[:, 4]
    return (values - values.mean()) / values.std()


def labels(rng, logits):
    return (rng.random(len(logits)) < 1 / (1 + np.exp(-logits))).astype(int)


def divided(x, y, rows):
    frame = pd.DataFrame(x).add_prefix("x").assign(y=y)
    return Simulation(frame[:rows], frame[rows:])


def binary(rng, rows, columns, strength, shift=0.0):
    x = rng.normal(size=(rows + FRESH_ROWS, columns))
    return divided(x, labels(rng, strength * signal(rng, x) + shift), rows)


def small(rng):
    return binary(rng, rng.integers(60, 200), 8, rng.uniform(1, 2.5))


def wide(rng):
    return binary(rng, 100, 500, rng.uniform(2, 4))


def imbalanced(rng):
    return binary(rng, 600, 8, rng.uniform(1, 2), shift=-3.6)


def few_positives(rng):
    """Five to fifteen positives among some hundreds of rows."""
    table = binary(rng, 3000, 8, rng.uniform(1, 3), shift=-3.6)
    positives, negatives = (table.train[table.train["y"] == label] for label in (1, 0))
    kept = pd.concat([positives[: rng.integers(5, 16)], negatives[: rng.integers(150, 500)]])
    return Simulation(kept.sort_index(), table.fresh)


def multiclass(rng):
    x = rng.normal(size=(250 + FRESH_ROWS, 8))
    scores = np.column_stack([1.5 * signal(rng, x) for _ in range(3)])
    y = np.array(["a", "b", "c"])[(scores + rng.gumbel(size=scores.shape)).argmax(axis=1)]
    return divided(x, y, 250)


def regression(rng):
    rows = rng.integers(100, 400)
    x = rng.normal(size=(rows + FRESH_ROWS, 8))
    return divided(x, signal(rng, x) + rng.uniform(0.3, 1) * rng.standard_t(8, len(x)), rows)


def trending(rng):
    """Twelve shops over 70 months, each growing at its own wandering rate, with seasons.

    The fresh rows are the next ten months, which is as long as an outer fold.
    """
    months, shops = 80, 12
    common, own = rng.uniform(0, 0.015), rng.uniform(0, 0.01)
    steps = rng.normal(0, common, (months, 1)) + rng.normal(0, own, (months, shops))
    levels = rng.normal(0, 0.3, shops) + (rng.uniform(-0.005, 0.02) + steps).cumsum(axis=0)
    seasons = rng.uniform(0, 0.1) * np.sin(np.arange(months)[:, None] * np.pi / 6)
    x = rng.normal(size=(months, shops))
    y = np.exp(levels + seasons + 0.05 * x + rng.normal(0, rng.uniform(0.02, 0.1), x.shape))
    frame = pd.DataFrame(
        {
            "month": pd.date_range("2015-01-01", periods=months, freq="MS").repeat(shops),
            "shop": np.tile([f"shop {letter}" for letter in "ABCDEFGHIJKL"], months),
            "x": x.ravel(),
            "y": y.ravel(),
        }
    )
    return Simulation(frame[: 70 * shops], frame[70 * shops :], {"time": "month"})


def patients(rng, strength):
    """Sixty patients with five visits each. A patient's columns and label barely vary."""
    patient = np.concatenate([np.repeat(np.arange(60), 5), 60 + np.arange(FRESH_ROWS)])
    prints = rng.normal(size=(60 + FRESH_ROWS, 8))
    x = prints[patient] + 0.3 * rng.normal(size=(len(patient), 8))
    table = divided(x, labels(rng, strength * signal(rng, prints))[patient], 300)
    return Simulation(table.train.assign(patient=patient[:300]), table.fresh, {"group": "patient"})


def groups(rng):
    return patients(rng, rng.uniform(1.5, 3))


def noise(rng):
    return binary(rng, 200, 10, strength=0)


def copied_noise(rng):
    table = binary(rng, 150, 10, strength=0)
    return Simulation(
        pd.concat([table.train, table.train.sample(150, replace=True, random_state=rng)]),
        table.fresh,
    )


def fingerprinted_noise(rng):
    return patients(rng, strength=0)


KINDS = (
    small,
    wide,
    imbalanced,
    few_positives,
    multiclass,
    regression,
    trending,
    groups,
    noise,
    copied_noise,
    fingerprinted_noise,
)
