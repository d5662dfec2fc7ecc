"""What does --portable cost in accuracy, and how quick is its model in ONNX Runtime?

Each table of the index, which is as in race.py, is searched with and without --portable on one
split. The portable model's test error is that of its ONNX file. Each table's result is appended to
the scores file as soon as it is known, and results already there are not run again.
"""

import json
import sys
import time
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median
from timeit import repeat

import click
import pandas as pd
from race import heat, read_table, timed

import automl
from automl.onnx_export.checking import open_session
from automl.runtime.features import Kind

KEY = ["table", "budget", "seed"]
COLUMNS = [*KEY, "error", "portable_error", "row_ms", "megabytes", "export_seconds"]
COLUMNS += ["largest_difference", "members", "left_out"]
TIMED_ROWS = 500


def search(table, budget, folder, *options):
    """Search train.csv, and return the model with its answers for test.csv."""
    task = "regression" if table.task == "regression" else "classification"
    command = [sys.executable, "-m", "automl", "search", "train.csv", "--target", table.target]
    uri = f"sqlite:///{folder}/mlflow.db"
    options += ("--task", task, "--budget", f"{budget}s", "--jobs", "2", "--tracking-uri", uri)
    summary = json.loads(timed([*command, *options, "--json"], folder)[0])
    return automl.load("train", uri), summary


def read_test(folder):
    return pd.read_csv(folder / "test.csv", dtype=str, keep_default_na=False)


def run_usual(table, budget, folder):
    model, _ = search(table, budget, folder)
    model.predict(read_test(folder)).to_csv(folder / "answers.csv", index=False)
    return {}


def run_portable(table, budget, folder, families):
    model, summary = search(table, budget, folder, "--portable", "--families", families)
    file, uri, started = folder / "model.onnx", f"sqlite:///{folder}/mlflow.db", time.perf_counter()
    automl.export("train", file, with_training_rows=families != "all", tracking_uri=uri)
    export_seconds = time.perf_counter() - started

    rows, session = read_test(folder), open_session(file.read_bytes())
    inputs = {
        column.name: rows[column.name].to_numpy(object) if column.kind == Kind.CATEGORY else numbers
        for column, numbers in zip(model.schema.columns, model.read(rows).values.T, strict=True)
    }
    expected = model.predict(rows)
    answers = pd.DataFrame(dict(zip(expected, session.run(list(expected), inputs), strict=True)))
    answers.to_csv(folder / "answers.csv", index=False)
    numbers = expected.select_dtypes(float)
    unit = numbers.std() if table.task == "regression" else 1
    singles = (
        {name: cells[at : at + 1].copy() for name, cells in inputs.items()}
        for at in range(min(TIMED_ROWS, len(rows)))
    )
    seconds = [repeat(partial(session.run, None, row), number=1, repeat=1)[0] for row in singles]
    return {
        "row_ms": round(1000 * median(seconds), 3),
        "megabytes": round(file.stat().st_size / 1e6, 1),
        "export_seconds": round(export_seconds, 1),
        "largest_difference": ((answers[numbers.columns] - numbers).abs() / unit).max(axis=None),
        "members": " ".join(member.family for member in model.members),
        "left_out": ";".join(summary["portable"]["columns_left_out"]),
    }


@click.command(help=__doc__)
@click.argument("index", type=click.Path(exists=True, path_type=Path))
@click.argument("scores", type=click.Path(path_type=Path))
@click.option("--tables", help="Comma-separated names. Default: every table of the index.")
@click.option("--budget", default=60, show_default=True, help="Seconds.")
@click.option("--seed", default=0, show_default=True, help="Seed of the 70/30 split.")
@click.option(
    "--families",
    default="all",
    show_default=True,
    help="Of the portable search. all,svm,nca,gaussian_process adds those that hold rows.",
)
def main(index, scores, tables, budget, seed, families):
    listed = pd.read_csv(index, dtype=str, keep_default_na=False)
    if tables:
        listed = listed[listed["name"].isin(tables.split(","))]
    if not scores.exists():
        pd.DataFrame(columns=COLUMNS).to_csv(scores, index=False)
    done = set(pd.read_csv(scores)[KEY].itertuples(index=False, name=None))

    for table in listed.itertuples():
        if (key := (table.name, budget, seed)) in done:
            continue
        rows, result = read_table(table, index.parent), dict(zip(KEY, key, strict=True))
        try:
            result |= heat(partial(run_portable, families=families), table, rows, budget, seed)
        except (click.ClickException, automl.AutoMLError) as error:  # as for a table of text alone
            click.echo(f"{table.name}: {error}", err=True)
            continue
        result["portable_error"] = result["error"]
        result |= heat(run_usual, table, rows, budget, seed)
        pd.DataFrame([result], columns=COLUMNS).to_csv(scores, mode="a", header=False, index=False)
        click.echo(result)

    if len(found := pd.read_csv(scores).query("budget == @budget")):
        ratio = geometric_mean(found["portable_error"] / found["error"])
        click.echo(f"Error ratio {ratio:.3f}; one row {found['row_ms'].median():.2f} ms")


if __name__ == "__main__":
    main()
