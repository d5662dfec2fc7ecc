"""Race automl's quantiles against AutoGluon's quantile mode, by pinball loss on held-out rows.

The index and the 70/30 split are those of race.py. Each result is printed as soon as it is known.
"""

import sys
import tempfile
from pathlib import Path

import click
import numpy as np
import pandas as pd
from race import PEER_COMMANDS, PEERS, peer_python, timed
from sklearn.metrics import mean_pinball_loss
from sklearn.model_selection import train_test_split

LEVELS = (0.1, 0.5, 0.9)
TABLES = "concrete,house-prices,abalone,california-housing,bike-hours"


def answer(contender, target, budget, folder, environments):
    """Write answers.csv, and give the seconds that it took, or for automl those of its search."""
    levels = ",".join(map(str, LEVELS))
    if contender != "automl":
        library, preset = PEER_COMMANDS[contender]
        script = [peer_python(library, environments), PEERS / f"run_{library}_quantiles.py"]
        return timed([*script, preset, target, levels, str(budget)], folder)[1]
    automl = [sys.executable, "-m", "automl"]
    options = ["--target", target, "--quantiles", levels, "--budget", f"{budget}s", "--jobs", "2"]
    _, seconds = timed([*automl, "search", "train.csv", *options], folder)
    timed([*automl, "predict", "train", "test.csv", "--output", "answers.csv"], folder)
    return seconds


@click.command(help=__doc__)
@click.argument("index", type=click.Path(exists=True, path_type=Path))
@click.option("--contenders", default="automl,autogluon-default", show_default=True)
@click.option("--tables", default=TABLES, show_default=True)
@click.option("--budget", default=60, show_default=True, help="Seconds.")
@click.option("--seed", default=0, show_default=True, help="Seed of the 70/30 split.")
@click.option("--environments", type=click.Path(path_type=Path), default=PEERS / "environments")
def main(index, contenders, tables, budget, seed, environments):
    listed = pd.read_csv(index, index_col="name").loc[tables.split(",")]
    click.echo("table,contender,pinball,seconds")
    for name, table in listed.iterrows():
        rows, target = pd.read_csv(index.parent / table["file"]), table["target"]
        train, test = train_test_split(rows, test_size=0.3, random_state=seed)
        for contender in contenders.split(","):
            with tempfile.TemporaryDirectory() as scratch:
                folder = Path(scratch)
                train.to_csv(folder / "train.csv", index=False)
                test.drop(columns=target).to_csv(folder / "test.csv", index=False)
                seconds = answer(contender, target, budget, folder, environments.resolve())
                answers = pd.read_csv(folder / "answers.csv")
            losses = [
                mean_pinball_loss(test[target], answers[f"quantile_{level}"], alpha=level)
                for level in LEVELS
            ]
            click.echo(f"{name},{contender},{np.mean(losses):.6g},{seconds}")


if __name__ == "__main__":
    main()
