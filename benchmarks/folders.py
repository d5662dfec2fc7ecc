"""Time to load a Parquet folder beside a bare read, and memory to predict it as the rows grow."""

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
import pyarrow as pa
import pyarrow.parquet as pq

from automl.data.sources import as_source
from automl.data.table import ReadOptions, load_table


def customers(rows, seed):
    """Six measurements, a count, two categories, an id and the target."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(6, rows))
    cities = pa.array([f"city {number}" for number in range(200)])
    columns = {
        "id": pa.array(np.arange(rows) + seed * rows).cast(pa.string()),
        "visits": rng.integers(0, 50, rows),
        "plan": pa.array(["basic", "plus", "max"]).take(rng.integers(0, 3, rows)),
        "city": cities.take(rng.integers(0, len(cities), rows)),
        "y": (x[0] - x[1] + rng.normal(size=rows) > 0).astype(int),
    }
    return pa.table({f"x{at}": values for at, values in enumerate(x)} | columns)


def write_folder(folder, rows, part_rows):
    for part, start in enumerate(range(0, rows, part_rows)):
        (partition := folder / f"month={part % 12 + 1}").mkdir(parents=True, exist_ok=True)
        pq.write_table(customers(min(part_rows, rows - start), part), partition / f"{part}.parquet")
    return folder


def best_seconds(reads, repeats):
    """Return each read's least wall and CPU seconds. They take turns, so that noise hits all."""
    times = {label: [] for label in reads}
    for _ in range(repeats):
        for label, read in reads.items():
            wall, cpu = time.perf_counter(), time.process_time()
            read()
            times[label].append((time.perf_counter() - wall, time.process_time() - cpu))
    return {label: np.min(seconds, axis=0) for label, seconds in times.items()}


def report_loading(folder):
    reads = {
        "pyarrow.parquet.read_table": lambda: pq.read_table(folder),
        "pandas.read_parquet": lambda: pd.read_parquet(folder),
        "automl, the cells": lambda: as_source(folder).read(["y"]),
    }
    times = best_seconds(reads, repeats=9)
    options = ReadOptions(target="y", drop=("id",))
    checked = {"automl, with roles and checks": lambda: load_table(folder, options)}
    times |= best_seconds(checked, repeats=1)
    bare = times["pyarrow.parquet.read_table"]
    for label, (wall, cpu) in times.items():
        print(
            f"{label:32}{wall:7.3f} s wall ({wall / bare[0]:5.2f} times)"
            f"{cpu:8.3f} s CPU ({cpu / bare[1]:5.2f} times)"
        )


def run(home, *words):
    """Run the command, and return its seconds and its peak resident megabytes."""
    started, peak = time.perf_counter(), 0
    command = [sys.executable, "-m", "automl", *map(str, words)]
    with tempfile.TemporaryFile() as output:
        process = psutil.Popen(command, cwd=home, stdout=output, stderr=subprocess.STDOUT)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
        if process.returncode:
            output.seek(0)
            sys.exit(output.read().decode())
    return time.perf_counter() - started, peak / 1e6


@click.command(help=__doc__)
@click.option("--rows", default=1_000_000, show_default=True, help="To load, and to predict.")
@click.option(
    "--many-rows", default=10_000_000, show_default=True, help="To predict. 0 skips that."
)
@click.option("--part-rows", default=100_000, show_default=True, help="In each file.")
def main(rows, many_rows, part_rows):
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        report_loading(few := write_folder(home / "few", rows, part_rows))
        if not many_rows:
            return
        many = write_folder(home / "many", many_rows, part_rows)
        write_folder(home / "train", 3_000, 250)
        quick = ["--trials", 1, "--families", "linear", "--outer-folds", 2, "--jobs", 1]
        run(home, "search", "train", "--target", "y", "--drop", "id", *quick)
        peaks = []
        for count, folder in ((rows, few), (many_rows, many)):
            seconds, peak = run(
                home, "predict", "train", folder, "--keep", "id", "-o", "out.parquet"
            )
            peaks.append(peak)
            memory = f"{peak:6.0f} MB ({peak / peaks[0]:.2f} times)"
            print(f"predict {count:>11,} rows{seconds:7.1f} s{memory}")


if __name__ == "__main__":
    main()
