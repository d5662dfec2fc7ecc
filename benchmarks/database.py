"""Time to load a query beside pandas.read_sql, and memory to predict as the rows grow tenfold.

It starts its own PostgreSQL, in a temporary folder.
"""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import click
import pandas as pd
import sqlalchemy

import automl
from automl.data.queries import source_for
from automl.data.table import ReadOptions, load_table

CUSTOMERS = """
CREATE UNLOGGED TABLE customers AS
SELECT id::bigint, lpad((id % 500)::text, 5, '0') AS postcode,
    (ARRAY['basic', 'plus', 'max'])[1 + id % 3] AS plan, (random() * 90)::numeric(8, 2) AS fee,
    nullif(id * 7 % 23, 0) AS logins, random() AS usage, id % 5 = 0 AS member,
    timestamptz '2024-01-01' + random() * interval '365 days' AS joined,
    random() < 0.1 + 0.2 * (id % 3) AS churned
FROM generate_series(1, {rows}) AS id
"""
# The peak is read in the process itself, since Linux starts a child's ru_maxrss at its parent's.
PREDICT = """
import atexit, pathlib, re, runpy
status = pathlib.Path("/proc/self/status")
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", status.read_text())[1]))
runpy.run_module("automl", run_name="__main__")
"""


@contextmanager
def postgres():
    """Start a server on loopback, and yield its URL."""
    found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), shutil.which("initdb")]
    if not found[0]:
        raise click.ClickException("PostgreSQL is not installed.")
    programs = Path(found[0]).resolve().parent
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        options = {"cwd": folder, "stdout": subprocess.DEVNULL}
        if os.geteuid() == 0:  # as which PostgreSQL refuses to run
            options |= {"user": "postgres", "group": "postgres", "extra_groups": []}
            shutil.chown(folder, "postgres")
        create = "-D data -U analyst -A trust -E UTF8 --locale C --no-sync"
        subprocess.run([programs / "initdb", *create.split()], check=True, **options)
        serve = f"-D data -F -h 127.0.0.1 -p {port} -c log_min_messages=fatal"
        with subprocess.Popen(
            [programs / "postgres", *serve.split(), "-k", ""], **options
        ) as server:
            try:
                ready = [programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port)]
                while subprocess.call([*ready, "-U", "analyst", "-d", "postgres"]):
                    if server.poll() is not None:
                        raise click.ClickException("PostgreSQL did not start.")
                    time.sleep(0.2)
                yield f"postgresql+psycopg2://analyst@127.0.0.1:{port}/postgres"
            finally:
                server.send_signal(signal.SIGQUIT)


def first(rows):
    return f"SELECT * FROM customers LIMIT {rows}"


def loading(url, engine, rows, repeats):
    """Return the least wall and CPU seconds of each way to read. The ways take turns."""
    query = first(rows)
    ways = {
        "pandas.read_sql": lambda: pd.read_sql(query, engine),
        "read": lambda: source_for(url, query).read([]),
        "read and infer": lambda: load_table(source_for(url, query), ReadOptions(target="churned")),
    }
    taken = []
    for name, read in [*ways.items()] * repeats:
        wall, cpu = time.perf_counter(), time.process_time()
        read()
        taken.append((name, time.perf_counter() - wall, time.process_time() - cpu))
    least = pd.DataFrame(taken, columns=["way", "wall", "cpu"]).groupby("way", sort=False).min()
    return least.join((least / least.iloc[0]).add_suffix("_ratio")).round(2)


def predicting(url, engine, store, rows):
    """Return the cost of the command that reads so many rows and writes their predictions back."""
    command = [sys.executable, "-c", PREDICT, "predict", "churn", url, "--query", first(rows)]
    command += ["--keep", "id", "--output", url, "--output-table", f"scores_{rows}"]
    started = time.perf_counter()
    kilobytes = int(subprocess.check_output([*command, "--tracking-uri", store]))
    seconds = time.perf_counter() - started
    assert pd.read_sql(f"SELECT count(*) FROM scores_{rows}", engine).squeeze() == rows
    return {"rows": rows, "seconds": round(seconds, 1), "peak_megabytes": round(kilobytes / 1024)}


@click.command(help=__doc__)
@click.option("--rows", default=1_000_000, show_default=True, help="To load, and to predict.")
@click.option("--more-rows", default=10_000_000, show_default=True, help="To predict. 0 skips it.")
@click.option("--repeats", default=2, show_default=True, help="Of each way to load.")
def main(rows, more_rows, repeats):
    with postgres() as url, tempfile.TemporaryDirectory() as folder:
        engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
        with engine.begin() as connection:
            connection.execute(sqlalchemy.text(CUSTOMERS.format(rows=max(rows, more_rows))))
        print(loading(url, engine, rows, repeats), flush=True)
        if more_rows:
            store = f"sqlite:///{folder}/mlflow.db"
            brief = {"families": "linear", "trials": 1, "outer_folds": 2, "jobs": 1, "drop": "id"}
            automl.search(
                url, "churned", query=first(2000), name="churn", tracking_uri=store, **brief
            )
            for count in (rows, more_rows):
                print(json.dumps(predicting(url, engine, store, count)), flush=True)


if __name__ == "__main__":
    main()
