"""Search images and sequences with the real command, and print the test scores as Markdown.

FOLDER holds mnist-train.parquet and mnist-test.parquet. The sequences are simulated.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score

STEPS, EVENTS = 30, "ABCDE"
SEQUENCE_FAMILIES = ("lstm", "linear", "random_forest")


def simulate(rows, rng):
    """A, B and C happen once each, among random Ds and Es. Do they follow the cycle A, B, C?

    Either way each event is as likely at each step, so only the order tells the classes apart.
    Whether A precedes B would be too easy: that is linear in the columns.
    """
    events = rng.integers(3, len(EVENTS), (rows, STEPS))
    when = rng.random((rows, STEPS)).argsort(axis=1)[:, :3]
    np.put_along_axis(events, when, np.arange(3)[None], axis=1)
    columns = [f"step{step + 1}_{event}" for step in range(STEPS) for event in EVENTS]
    cells = np.eye(len(EVENTS), dtype=int)[events].reshape(rows, -1)
    in_order = (when < np.roll(when, -1, axis=1)).sum(axis=1) == 2
    return pd.DataFrame(cells, columns=columns).assign(label=in_order.astype(int))


def automl(store, *arguments):
    command = [sys.executable, "-m", "automl", *map(str, arguments)]
    return subprocess.run(command, cwd=store, stdout=subprocess.PIPE, text=True, check=True).stdout


def search_and_predict(store, name, train, test, *options):
    """The search's result, its wall time, and the registered model's predictions for `test`."""
    started = time.monotonic()
    arguments = ("search", train, "--target", "label", "--name", name, "--json", *options)
    result = json.loads(automl(store, *arguments))
    seconds, output = time.monotonic() - started, store / f"{name}-{result['version']}.csv"
    automl(store, "predict", result["model_uri"], test, "--keep", "label", "--output", output)
    return result, seconds, pd.read_csv(output)


def estimate(result, digits):
    value, low, high = (f"{result['estimate'][key]:.{digits}f}" for key in ("value", "low", "high"))
    return f"{value} ({low} to {high})"


def accuracy(predictions):
    return f"{(predictions['prediction'] == predictions['label']).mean():.2%}"


def mnist(folder, store, budget):
    files = (folder / f"mnist-{part}.parquet" for part in ("train", "test"))
    options = ("--shape", "28x28", "--families", "cnn", "--budget", budget, "--jobs", 2)
    result, seconds, predictions = search_and_predict(store, "mnist", *files, *options)
    loss = log_loss(predictions["label"], predictions.filter(like="probability_"))
    print(f"### MNIST, `--families cnn --budget {budget}` on two cores\n")
    print("| Validation | Nested log loss | Test log loss | Test accuracy | Seconds |")
    print("|---|---|---|---|---|")
    scores = f"{estimate(result, 4)} | {loss:.4f} | {accuracy(predictions)}"
    print(f"| {result['validation']} | {scores} | {seconds:.0f} |\n", flush=True)


def sequences(store, trials):
    rng, files = np.random.default_rng(0), (store / "order-train.csv", store / "order-test.csv")
    for file in files:
        simulate(2000, rng).to_csv(file, index=False)
    options = ("--shape", f"{STEPS}x{len(EVENTS)}", "--trials", trials, "--outer-folds", 3)
    print(f"### The order of events, 2,000 sequences, `--trials {trials}`\n")
    print("| Family | Nested AUC | Test AUC | Test accuracy | Seconds |\n|---|---|---|---|---|")
    for family in SEQUENCE_FAMILIES:
        result, seconds, predictions = search_and_predict(
            store, f"order-{family}", *files, "--families", family, *options
        )
        auc = roc_auc_score(predictions["label"], predictions["probability_1"])
        scores = f"{estimate(result, 3)} | {auc:.3f} | {accuracy(predictions)}"
        print(f"| `{family}` | {scores} | {seconds:.0f} |", flush=True)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--only", type=click.Choice(["mnist", "sequences"]))
@click.option("--store", type=click.Path(path_type=Path), help="Keep the store in this folder.")
@click.option("--budget", default="10m", show_default=True, help="For MNIST.")
@click.option("--trials", default=2, show_default=True, help="For each study of the sequences.")
def main(folder, only, store, budget, trials):
    with tempfile.TemporaryDirectory() as scratch:
        store = (store or Path(scratch)).resolve()
        store.mkdir(parents=True, exist_ok=True)
        if only != "sequences":
            mnist(folder.resolve(), store, budget)
        if only != "mnist":
            sequences(store, trials)


if __name__ == "__main__":
    main()
