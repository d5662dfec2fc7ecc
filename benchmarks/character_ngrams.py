"""Measure what character n-grams are worth to single LightGBM fits of one table.

The rows are split as in generated_features.py. Printed is the held-out error with the n-grams over
that without them, as a geometric mean over the splits.
"""

from unittest.mock import patch

import click
import numpy as np
import pandas as pd
from generated_features import BASE, held_out_error
from scipy.stats import gmean

from automl.data.table import ReadOptions, load_table
from automl.model_selection.dataset import Dataset
from automl.runtime.encoding import text


def errors(frame, target, splits):
    """The table is read anew, so that no fit reuses the steps that were cached for another."""
    data = Dataset.of(load_table(frame, ReadOptions(target=target)))
    return np.array([held_out_error(data, BASE, seed) for seed in range(splits)])


@click.command(help=__doc__)
@click.argument("data")
@click.argument("target")
@click.option("--rows", default=5000, show_default=True, help="A larger table is sampled.")
@click.option("--splits", default=8, show_default=True)
def main(data, target, rows, splits):
    frame = pd.read_csv(data, sep=None, engine="python")
    frame = frame.sample(min(rows, len(frame)), random_state=0)
    with patch.object(text, "MAX_CHARACTERS", 0), patch.object(text, "RARE_SHARE", np.inf):
        without = errors(frame, target, splits)
    click.echo(f"{gmean(errors(frame, target, splits) / without):.3f}")


if __name__ == "__main__":
    main()
