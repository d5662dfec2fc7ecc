"""Time predictions of one row and of 100,000, beside those of AutoGluon's default preset.

The index is as for race.py, and so is the split. Each table appends one line to the scores file,
and a table that is already there is not run again.

The command's time includes its start-up, which command_row_seconds shows alone. REST gets its rows
as CSV and as JSON, in as few requests as its limits allow, one after another. AutoGluon is timed in
Python, with its models held in memory.
"""

import json
import math
import os
import re
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

import click
import pandas as pd
from race import PEER_COMMANDS, PEERS, peer_python, read_table, search_command, timed, write_split
from serving_cost import bulk_rows, median_ms, seconds_for, single_rows, speeds

import automl
from automl.data.limits import MAX_REQUEST_BYTES, MAX_REQUEST_CELLS

AUTOML = [sys.executable, "-m", "automl"]
BODIES = {
    "text/csv": lambda rows: rows.to_csv(index=False).encode(),
    "application/json": lambda rows: (
        b'{"dataframe_split": %b}' % rows.to_json(orient="split", index=False).encode()
    ),
}


def python_speeds(name, store, test):
    model = automl.load(name, tracking_uri=store)
    members = " ".join(sorted(member.family for member in model.members))
    return {"members": members, **speeds(model.predict, test)}


def command_speeds(name, store, test, folder):
    def seconds(rows):
        rows.to_csv(folder / "rows.csv", index=False)
        options = ["--output", "predictions.csv", "--tracking-uri", store]
        return timed([*AUTOML, "predict", name, "rows.csv", *options], folder)[1]

    return {"command_row_seconds": seconds(test[:1]), "command_seconds": seconds(bulk_rows(test))}


@contextmanager
def served(name, store):
    """Start `automl serve` on a free port, and yield that port."""
    command = [*AUTOML, "serve", name, "--port", "0", "--tracking-uri", store]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            if not (address := re.search(r":(\d+)/invocations", server.stdout.readline())):
                raise click.ClickException(f"{command} did not start.")
            yield int(address[1])
        finally:
            server.terminate()


def post(port, kind, body):
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("POST", "/invocations", body, {"Content-Type": kind})
        reply = connection.getresponse()
        content = reply.read()
    if reply.status != 200:
        raise click.ClickException(f"The server refused a request: {content.decode()}")


def requests_for(rows, write):
    """Return the bodies that carry the rows. A tenth is spare, since rows differ in length."""
    count = math.ceil(
        1.1 * max(len(write(rows)) / MAX_REQUEST_BYTES, rows.size / MAX_REQUEST_CELLS)
    )
    size = math.ceil(len(rows) / count)
    return [write(rows[start : start + size]) for start in range(0, len(rows), size)]


def rest_speeds(name, store, test):
    found = {}
    with served(name, store) as port:
        for kind, write in BODIES.items():
            send, prefix = partial(post, port, kind), f"rest_{kind.partition('/')[2]}"
            found[f"{prefix}_row_ms"] = median_ms(send, map(write, single_rows(test)))
            bodies = requests_for(bulk_rows(test), write)
            found[f"{prefix}_seconds"] = round(sum(seconds_for(send, body) for body in bodies), 2)
    return found


def autogluon_speeds(python, table, budget, folder):
    library, preset = PEER_COMMANDS["autogluon-default"]
    fit = [python, PEERS / f"run_{library}.py", preset, table.target, table.task, str(budget)]
    timed(fit, folder)
    env = os.environ | {"PYTHONPATH": str(PEERS.parent)}
    output, _ = timed([python, PEERS / f"time_{library}.py"], folder, env)
    return {f"{library}_{key}": value for key, value in json.loads(output.splitlines()[-1]).items()}


@click.command(help=__doc__)
@click.argument("index", type=click.Path(exists=True, path_type=Path))
@click.argument("scores", type=click.Path(path_type=Path))
@click.option("--tables", help="Comma-separated names. Default: every table of the index.")
@click.option("--budget", default=60, show_default=True, help="Seconds, for each of the two.")
@click.option(
    "--model",
    "models",
    type=(str, str),
    metavar="TABLE MODEL",
    multiple=True,
    help="Time this registered model in place of a new search. It runs the code saved with it.",
)
@click.option(
    "--tracking-uri",
    help="The store that holds those models, and keeps new ones under their tables' names. "
    "Give its path in full. Default: a temporary one.",
)
@click.option(
    "--autogluon-python",
    type=click.Path(exists=True, path_type=Path),
    help="An interpreter that has AutoGluon. Default: the one that race.py builds.",
)
def main(index, scores, tables, budget, models, tracking_uri, autogluon_python):
    if models and not tracking_uri:
        raise click.UsageError("Name the store of those models with --tracking-uri.")
    python = (autogluon_python or peer_python("autogluon", PEERS / "environments")).absolute()
    listed = pd.read_csv(index, dtype=str, keep_default_na=False)
    if tables:
        listed = listed[listed["name"].isin(tables.split(","))]
    if scores.exists():
        done = pd.read_csv(scores, dtype={"table": str})
        listed = listed[~listed["name"].isin(done["table"][done["budget"] == budget])]

    for table in listed.itertuples():
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            write_split(table, read_table(table, index.parent), 0, folder)
            test = pd.read_csv(folder / "test.csv")
            store = tracking_uri or f"sqlite:///{folder / 'mlflow.db'}"
            if (name := dict(models).get(table.name)) is None:
                options = ["--name", table.name, "--tracking-uri", store]
                output, _ = timed([*search_command(table, budget), *options], folder)
                name = json.loads(output)["model_uri"]
            result = {
                "table": table.name,
                "budget": budget,
                **python_speeds(name, store, test),
                **command_speeds(name, store, test, folder),
                **rest_speeds(name, store, test),
                **autogluon_speeds(python, table, budget, folder),
            }
        pd.DataFrame([result]).to_csv(scores, mode="a", header=not scores.exists(), index=False)
        click.echo(result)


if __name__ == "__main__":
    main()
