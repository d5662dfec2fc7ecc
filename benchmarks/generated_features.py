"""Measure what each kind of generated feature is worth to single LightGBM fits.

The index is a CSV file with the columns name, file and target. Each table is split several times
into rows to train on, to stop early on and to score. Printed are the errors with a step over those
without it, as geometric means.
"""

from pathlib import Path

import click
import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error

from automl.data.table import ReadOptions, load_table
from automl.execution.fitting import run_job
from automl.execution.jobs import Config, EvaluationRequest, Job
from automl.families.catalog import FAMILIES
from automl.model_selection.dataset import Dataset
from automl.model_selection.splitters import Rows

BASE = {
    "learning_rate": 0.1,
    "num_leaves": 32,
    "min_child_samples": 4,
    "colsample_bytree": 0.5,
    "subsample": 0.8,
    "reg_lambda": 1,
    "ratios": 20,
}
STEPS = {
    "arithmetic": {"arithmetic": 30},
    "group_means": {"group_means": 12},
    "both": {"arithmetic": 30, "group_means": 12},
}


def held_out_error(data, params, seed):
    """1 - AUC, log loss or RMSE."""
    order = np.random.default_rng(seed).permutation(len(data))
    train, stop, test = map(Rows.of, np.split(order, [len(data) // 2, len(data) * 2 // 3]))
    config = Config.of(FAMILIES["lightgbm"], params)
    [outcome] = run_job(
        data, Job(config, (EvaluationRequest(train, stop, outer=test),), seed, np.inf)
    )
    truth, predictions = data.y[test.index], outcome.outer_predictions
    if not data.task.classes:
        return root_mean_squared_error(truth, predictions[:, 0])
    if data.task.has_threshold:
        return 1 - roc_auc_score(truth, predictions[:, 1])
    return log_loss(truth, predictions, labels=range(predictions.shape[1]))


@click.command(help=__doc__)
@click.argument("index", type=click.Path(exists=True, path_type=Path))
@click.option("--tables", help="Comma-separated names. Default: every table of the index.")
@click.option("--rows", default=12_000, show_default=True, help="Larger tables are sampled.")
@click.option("--splits", default=3, show_default=True)
@click.option("--extra-trees/--no-extra-trees", default=True, show_default=True)
def main(index, tables, rows, splits, extra_trees):
    listed, base, logs = pd.read_csv(index), BASE | {"extra_trees": extra_trees}, {}
    if tables:
        listed = listed[listed["name"].isin(tables.split(","))]
    for table in listed.itertuples():
        frame = pd.read_csv(index.parent / table.file)
        frame = frame.sample(min(rows, len(frame)), random_state=0)
        data = Dataset.of(load_table(frame, ReadOptions(target=table.target)))
        errors = pd.DataFrame(
            {
                name: held_out_error(data, base | step, seed)
                for name, step in {"": {}, **STEPS}.items()
            }
            for seed in range(100, 100 + splits)
        )
        logs[table.name] = np.log(errors[list(STEPS)].div(errors[""], axis=0)).mean()
        click.echo(f"{table.name}: {np.exp(logs[table.name]).round(3).to_dict()}", err=True)
    by_table = pd.DataFrame(logs).T
    summary = by_table.agg(["mean", "median"])
    click.echo(np.exp(pd.concat([by_table, summary])).round(3).to_string())


if __name__ == "__main__":
    main()
