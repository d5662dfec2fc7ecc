"""Race automl against its peers: the same split, metric, cores and time limit.

The index is a CSV file with the columns name, file, target and task. Each result is appended
to the scores file as soon as it is known, and results already there are not run again.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error
from sklearn.model_selection import train_test_split

PEERS = Path(__file__).resolve().parent / "peers"
PEER_COMMANDS = {
    "autogluon-default": ("autogluon", "medium_quality"),
    "autogluon-best": ("autogluon", "best_quality_v150"),
    "flaml": ("flaml",),
}
KEY = ["table", "contender", "budget", "seed"]
COLUMNS = [*KEY, "error", "seconds", "tracking", "trials", "megabytes", "row_ms", "bulk_seconds"]


def peer_python(library, environments):
    """The interpreter of a peer's own environment, which is built on first use."""
    folder = environments / library
    python = folder / "bin" / "python"
    if not (folder / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        install = [python, "-m", "pip", "install", "-qr", PEERS / f"{library}.txt"]
        subprocess.run(install, check=True)
        (folder / "ready").touch()
    return python


def timed(command, folder):
    started = time.perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        raise click.ClickException(f"{command} failed:\n{done.stderr[-3000:]}")
    return done.stdout, round(time.perf_counter() - started, 1)


def run_peer(contender, table, budget, folder, environments):
    library, *options = PEER_COMMANDS[contender]
    script = [peer_python(library, environments), PEERS / f"run_{library}.py"]
    _, seconds = timed([*script, *options, table.target, table.task, str(budget)], folder)
    return {"seconds": seconds}


def run_automl(table, budget, folder):
    search = [sys.executable, "-m", "automl", "search", "train.csv", "--target", table.target]
    output, seconds = timed([*search, "--budget", f"{budget}s", "--jobs", "2", "--json"], folder)
    summary = json.loads(output)
    serving, _ = timed([sys.executable, PEERS.parent / "serving_cost.py", "train"], folder)
    return {
        "seconds": seconds,
        "tracking": round(summary["seconds"]["tracking"], 2),
        "trials": sum(summary["trials"].values()),
        **json.loads(serving),
    }


def held_out_error(task, truth, answers):
    """1 - AUC, log loss or RMSE."""
    if task == "regression":
        return root_mean_squared_error(truth, answers["prediction"])
    labels = sorted(truth.unique())
    probabilities = answers[[f"probability_{label}" for label in labels]].to_numpy()
    if task == "binary":
        return 1 - roc_auc_score(truth == labels[1], probabilities[:, 1])
    return log_loss(truth, probabilities / probabilities.sum(axis=1, keepdims=True), labels=labels)


def heat(contender, table, budget, seed, environments):
    rows = pd.read_csv(table.file)
    strata = None if table.task == "regression" else rows[table.target]
    train, test = train_test_split(rows, test_size=0.3, random_state=seed, stratify=strata)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        train.to_csv(folder / "train.csv", index=False)
        test.drop(columns=table.target).to_csv(folder / "test.csv", index=False)
        if contender == "automl":
            costs = run_automl(table, budget, folder)
        else:
            costs = run_peer(contender, table, budget, folder, environments)
        answers = pd.read_csv(folder / "answers.csv")
    return {"error": held_out_error(table.task, test[table.target], answers), **costs}


@click.command(help=__doc__)
@click.argument("index", type=click.Path(exists=True, path_type=Path))
@click.argument("scores", type=click.Path(path_type=Path))
@click.option("--contenders", default=",".join(["automl", *PEER_COMMANDS]), show_default=True)
@click.option("--tables", help="Comma-separated names. Default: every table of the index.")
@click.option("--budget", default=60, show_default=True, help="Seconds.")
@click.option("--seed", default=0, show_default=True, help="Seed of the 70/30 split.")
@click.option("--environments", type=click.Path(path_type=Path), default=PEERS / "environments")
def main(index, scores, contenders, tables, budget, seed, environments):
    listed = pd.read_csv(index)
    listed["file"] = [index.parent / file for file in listed["file"]]
    if tables:
        listed = listed[listed["name"].isin(tables.split(","))]
    if not scores.exists():
        pd.DataFrame(columns=COLUMNS).to_csv(scores, index=False)
    done = set(pd.read_csv(scores)[KEY].itertuples(index=False, name=None))

    for table in listed.itertuples():
        for contender in contenders.split(","):
            key = (table.name, contender, budget, seed)
            if key in done:
                continue
            result = dict(zip(KEY, key, strict=True))
            result |= heat(contender, table, budget, seed, environments.resolve())
            row = pd.DataFrame([result], columns=COLUMNS)
            row.to_csv(scores, mode="a", header=False, index=False)
            click.echo(result)


if __name__ == "__main__":
    main()
