"""Cluster simulated tables, with planted clusters and without, and print a Markdown table.

The number of clusters is never given. Every numeric column has a scale of its own.
"""

import tempfile

import click
import numpy as np
import pandas as pd
from planted import PLANTED, UNCLUSTERED
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris, load_wine
from sklearn.metrics import adjusted_rand_score
from standings import markdown

import automl


def bundled(load):
    return lambda rng: load(return_X_y=True, as_frame=True)


def plain_kmeans(frame, truth):
    """k-means on the numbers as they are, and told how many clusters there are."""
    numbers = frame.select_dtypes("number")
    if truth is None or numbers.empty:
        return ""
    labels = KMeans(len(set(truth)), n_init=5, random_state=0).fit_predict(
        numbers.fillna(numbers.median())
    )
    return f"{adjusted_rand_score(truth, labels):.3f}"


def measure(frame, truth, **options):
    result = automl.cluster(frame, **options)
    return {
        "Found": result.n_clusters if result.found else "none",
        "Adjusted Rand index": ""
        if truth is None
        else f"{adjusted_rand_score(truth, result.labels):.3f}",
        "Winner": result.winner.family if result.found else "",
        "Unscaled k-means, given the number": plain_kmeans(frame, truth),
    }


@click.command(help=__doc__)
@click.option("--trials", default=24, show_default=True)
@click.option("--seed", default=0, show_default=True, help="Of the tables and the searches.")
@click.option("--only", default="", help="Only the tables whose name holds this text.")
def main(trials, seed, only):
    real = {"Iris, 3 species": bundled(load_iris), "Wine, 3 cultivars": bundled(load_wine)}
    rows = {}
    with tempfile.TemporaryDirectory() as folder:
        options = {"trials": trials, "seed": seed, "tracking_uri": f"sqlite:///{folder}/mlflow.db"}
        for name, make in (PLANTED | UNCLUSTERED | real).items():
            if only in name:
                rows[name] = measure(*make(np.random.default_rng(seed)), **options)
                click.echo(f"{name}: {rows[name]['Found']}", err=True)
    click.echo(markdown(pd.DataFrame.from_dict(rows, orient="index").rename_axis("Table")))


if __name__ == "__main__":
    main()
