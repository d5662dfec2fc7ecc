"""What a capacity promises: its interval's coverage, its threshold's share, and flat memory.

python benchmarks/capacity.py coverage
python benchmarks/capacity.py threshold TABLE TARGET [TOP]
python benchmarks/capacity.py predict ROWS [TOP]
"""

import resource
import sys
import tempfile
import time
from collections.abc import Collection, Hashable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

import automl
from automl.model_selection.intervals import OuterPredictions, estimate
from automl.model_selection.metrics.classification import top_metric
from automl.model_selection.predictions import LabelledPredictions
from automl.runtime.classification import Binary
from automl.workflows.predict import predict_chunks

RUNS, FOLDS, CHUNK_ROWS, SEARCHED_ROWS = 200, 3, 100_000, 3000
# The rows, the top share, and the slope and the intercept of the log-odds on a normal score.
CASES = [(300, 0.05, 1, -1), (600, 0.02, 2, -1), (600, 0.02, 0.5, -3), (1500, 0.1, 1.5, -2)]


def holds(rows: int, share: float, slope: float, intercept: float, seed: int) -> tuple[bool, bool]:
    """Whether the interval of a fixed model holds the truth, with and without Wilson's bound."""
    rng, metric = np.random.default_rng(seed), top_metric(share)
    truth = expit(slope * ndtri(1 - share * (np.arange(10_000) + 0.5) / 10_000) + intercept).mean()
    chances = expit(slope * rng.normal(size=rows) + intercept)
    y = (rng.random(rows) < chances).astype(int)
    whole = LabelledPredictions(Binary(), y, np.c_[1 - chances, chances], np.ones(rows))
    parts = np.array_split(np.arange(rows), FOLDS)
    outer = OuterPredictions([whole.take(part) for part in parts], parts, FOLDS)
    ours, bare = (estimate(way, outer, seed) for way in (metric, replace(metric, rests_on=None)))
    return ours.low <= truth <= ours.high, bare.low <= truth <= bare.high


def coverage() -> None:
    for case in CASES:
        ours, bare = np.mean([holds(*case, seed) for seed in range(RUNS)], axis=0)
        print(f"{case}: it holds in {ours:.1%}, and by the bootstrap alone in {bare:.1%}")


def threshold(table: str, target: str, top: str = "5%") -> None:
    """Search a sample of a table, and count what the model flags among the other rows."""
    X = pd.read_csv(table).sample(frac=1, random_state=0)
    y, options = X.pop(target), {"trials": 2, "families": "linear,lightgbm", "outer_folds": 5}
    model = automl.AutoMLClassifier(top=top, repeats=1, n_jobs=1, **options)
    model.fit(X[:SEARCHED_ROWS], y[:SEARCHED_ROWS])
    positive, new, found = model.classes_[1], X[SEARCHED_ROWS:], model.estimate_
    truth, probabilities = (y[SEARCHED_ROWS:] == positive).to_numpy(int), model.predict_proba(new)
    rows = LabelledPredictions(Binary(), truth, probabilities, np.ones(len(new)))
    print(
        f"{table}: flags {(model.predict(new) == positive).mean():.1%} of {len(new):,} new rows, "
        f"whose top has {top_metric(model.model_.target.task.rule.top).score(rows):.3f} against an "
        f"estimate of {found.value:.3f} ({found.low:.3f} to {found.high:.3f})"
    )


def made_up(rows: int, seed: int) -> pd.DataFrame:
    values = np.random.default_rng(seed).normal(size=(rows, 4))
    return pd.DataFrame(values[:, :3], columns=[*"abc"]).assign(y=values[:, 0] > values[:, 3])


class MadeUp(automl.Source):
    def __init__(self, rows: int) -> None:
        self.rows = rows

    def read(self, wanted: Collection[Hashable]) -> automl.RawTable:
        raise NotImplementedError

    def chunks(self, wanted: Collection[Hashable]) -> Iterator[automl.RawTable]:
        for seed in range(self.rows // CHUNK_ROWS):
            yield automl.RawTable.from_frame(made_up(CHUNK_ROWS, seed))


def predict(rows: str, top: str | None = None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        uri, options = f"sqlite:///{folder}/mlflow.db", {"outer_folds": 1, "jobs": 1}
        automl.search(
            made_up(500, 0), "y", trials=1, families="linear", tracking_uri=uri, **options
        )
        model, started = automl.load("y", tracking_uri=uri), time.process_time()
        chunks = predict_chunks(model, MadeUp(int(rows)), top=top)
        flagged = sum(chunk["prediction"].sum() for chunk in chunks)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"Flagged {flagged:,}, in {time.process_time() - started:.1f} CPU s and {peak:.0f} MB")


if __name__ == "__main__":
    {"coverage": coverage, "threshold": threshold, "predict": predict}[sys.argv[1]](*sys.argv[2:])
