"""Does a refactoring change any result? Record a few searches by trials, then compare to the bit.

The first run writes RECORD. Later runs compare with it, and fail if a search differs.
"""

import hashlib
import json
import tempfile
from pathlib import Path

import click
import numpy as np
import pandas as pd

import automl

SEARCHES = {
    "binary": {"families": "linear,lightgbm,catboost", "trials": 7, "group": "shop"},
    "multiclass": {"families": "lda,svm,xgboost,extra_trees", "trials": 6},
    "regression": {"families": "linear,mars,lightgbm,mlp", "trials": 7, "weight": "weight"},
    "forward": {"families": "linear,lightgbm", "trials": 4, "time": "day"},
}


def make_table(kind, rows=300):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["a", "b", "c"]).assign(
        age=np.where(rng.random(rows) < 0.1, np.nan, rng.integers(18, 80, rows)),
        plan=rng.choice(["basic", "plus", "max"], rows),
        town=[f"town {number}" for number in rng.integers(0, 30, rows)],
        shop=[f"shop {number}" for number in rng.integers(0, 60, rows)],
        note=[" ".join(rng.choice(list("abcdefghijklm"), 6)) + " said" for _ in range(rows)],
        day=pd.date_range("2024-01-01", periods=rows),
        weight=rng.uniform(0.5, 2, rows),
    )
    score = frame["a"] + frame["b"] * frame["c"] + (frame["plan"] == "max") + rng.normal(size=rows)
    classes = {
        "binary": score > 0.5,
        "multiclass": np.array(list("xyz"))[np.digitize(score, [0, 1])],
    }
    return frame.assign(y=classes.get(kind, np.exp(score / 2)))


def digest(*frames):
    text = "".join(frame.to_csv(index=False) for frame in frames)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def run(kind, uri):
    common = {"name": kind, "tracking_uri": uri, "jobs": 1}
    if kind == "clustering":
        frame = make_table(kind)[["a", "b", "age", "plan"]]
        frame["a"] += 8 * (frame["b"] > 0)
        automl.cluster(frame, trials=6, **common)
        return {"predictions": digest(automl.load(kind, uri).predict(frame))}
    frame = make_table(kind)
    result = automl.search(frame, "y", outer_folds=3, **SEARCHES[kind], **common)
    estimate = result.estimate
    return {
        "estimate": [estimate.value, estimate.low, estimate.high],
        "predictions": digest(result.predictions, automl.load(kind, uri).predict(frame)),
    }


@click.command(help=__doc__)
@click.argument("record", type=click.Path(path_type=Path))
@click.argument("kinds", nargs=-1, type=click.Choice([*SEARCHES, "clustering"]))
def main(record, kinds):
    with tempfile.TemporaryDirectory() as folder:
        uri = f"sqlite:///{folder}/mlflow.db"
        found = {kind: run(kind, uri) for kind in kinds or [*SEARCHES, "clustering"]}
    if not record.exists():
        record.write_text(json.dumps(found, indent=1))
    recorded = json.loads(record.read_text())
    if changed := {kind: each for kind, each in found.items() if each != recorded[kind]}:
        raise click.ClickException(f"These differ from the record: {changed}")
    click.echo(f"As recorded: {', '.join(found)}.")


if __name__ == "__main__":
    main()
