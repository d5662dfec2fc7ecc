"""Time, memory and quality on a tall table, on a wide one, and as the rows grow tenfold."""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import click
import numpy as np
import pandas as pd
import psutil
from lightgbm import LGBMClassifier
from sklearn.linear_model import LassoCV
from sklearn.metrics import roc_auc_score, root_mean_squared_error

import automl


def tall_table(rows, seed):
    """Fifty columns, of which twelve carry lines, bends and interactions."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 50))
    logit = x[:, :6] @ np.linspace(0.2, 0.7, 6) + np.sin(2 * x[:, 6]) + x[:, 7] * x[:, 8]
    logit += np.abs(x[:, 9]) - (x[:, 10] > 0.5) * x[:, 11] - 1
    y = (rng.random(rows) < 1 / (1 + np.exp(-logit))).astype(int)
    return pd.DataFrame(x).add_prefix("x"), y


def wide_table(rows, seed):
    """20,000 columns, of which five carry a linear signal."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 20_000))
    y = x[:, ::4000] @ [3, -2.5, 2, -1.5, 1] + rng.normal(size=rows)
    return pd.DataFrame(x).add_prefix("x"), y


def resident_bytes(process):
    total = 0
    with suppress(psutil.NoSuchProcess):
        for each in (process, *process.children(recursive=True)):
            total += each.memory_info().rss
    return total


def search(features, y, *options):
    """Run the command. Return its model, and its wall time and peak memory over all processes."""
    with tempfile.TemporaryDirectory() as folder:
        features.assign(y=y).to_parquet(Path(folder, "table.parquet"))
        command = [sys.executable, "-m", "automl", "search", "table.parquet", "--target", "y"]
        started, peak = time.perf_counter(), 0
        process = psutil.Popen(
            [*command, "--jobs", "2", "--json", *options], cwd=folder, stdout=subprocess.PIPE
        )
        while process.poll() is None:
            peak = max(peak, resident_bytes(process))
            time.sleep(0.2)
        seconds, result = time.perf_counter() - started, json.load(process.stdout)
        model = automl.load("table", f"sqlite:///{folder}/mlflow.db")
    costs = {"seconds": round(seconds, 1), "gigabytes": round(peak / 1e9, 2)}
    return model, {**costs, "validation": result["validation"], "trials": result["trials"]}


@click.group(help=__doc__)
def main():
    pass


@main.command()
def tall():
    """1,000,000 x 50 in ten minutes, beside default LightGBM."""
    (train, y), (test, truth) = tall_table(1_000_000, seed=0), tall_table(200_000, seed=1)
    model, costs = search(train, y, "--budget", "10m")
    rival = LGBMClassifier(verbosity=-1).fit(train, y).predict_proba(test)[:, 1]
    ours = model.predict(test)["probability_1"]
    click.echo(costs | {"auc": roc_auc_score(truth, ours), "lightgbm": roc_auc_score(truth, rival)})


@main.command()
@click.option("--seed", default=0, show_default=True)
def wide(seed):
    """100 x 20,000 in a minute, beside a lasso tuned by cross-validation."""
    (train, y), (test, truth) = wide_table(100, seed), wide_table(1000, seed + 1000)
    model, costs = search(train, y, "--budget", "60s")
    answers = {
        "rmse": model.predict(test)["prediction"],
        "lasso": LassoCV(eps=0.01, alphas=40).fit(train, y).predict(test),
    }
    click.echo(costs | {name: root_mean_squared_error(truth, a) for name, a in answers.items()})


@main.command()
@click.option("--rows", default=5000, show_default=True)
def growth(rows):
    """The same search by trials on some rows, and on ten times as many."""
    options = ("--trials", "3", "--families", "lightgbm,linear", "--outer-folds", "3")
    for size in (rows, 10 * rows):
        click.echo({"rows": size} | search(*tall_table(size, seed=0), *options)[1])


if __name__ == "__main__":
    main()
