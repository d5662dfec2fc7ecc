"""Does a forecast of many series keep to its budget and its memory? The series are simulated."""

import subprocess
import sys
import tempfile
import time

import click
import numpy as np
import pandas as pd
import psutil


def simulated(series, length, rng):
    """Daily counts with a weekly pattern, a wandering level, and sizes far apart."""
    week = 0.3 * rng.normal(size=(series, 7))[:, np.arange(length) % 7]
    level = rng.normal(2, 1.5, (series, 1)) + 0.02 * rng.normal(size=(series, length)).cumsum(
        axis=1
    )
    return pd.DataFrame(
        {
            "id": np.repeat([f"item {number}" for number in range(series)], length),
            "day": np.tile(pd.date_range("2023-01-01", periods=length), series),
            "y": rng.poisson(np.exp(level + week)).ravel(),
        }
    )


def measure(folder, *arguments):
    """Run a command, and return its seconds and the peak gigabytes of all its processes."""
    started, peak = time.monotonic(), 0
    process = psutil.Popen([sys.executable, "-m", "automl", *arguments], cwd=folder)
    while process.poll() is None:
        try:
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        except psutil.NoSuchProcess:
            continue
        time.sleep(0.2)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, arguments)
    return f"{time.monotonic() - started:.0f} s, {peak / 1e9:.1f} GB"


@click.command(help=__doc__)
@click.option("--series", default=10_000)
@click.option("--length", default=500)
@click.option("--budget", default="5m")
def main(series, length, budget):
    with tempfile.TemporaryDirectory() as folder:
        simulated(series, length, np.random.default_rng(0)).to_parquet(f"{folder}/many.parquet")
        columns = ["--target", "y", "--time", "day", "--series", "id", "--horizon", "14"]
        searching = measure(folder, "forecast", "many.parquet", *columns, "--budget", budget)
        predicting = measure(folder, "predict", "many", "many.parquet", "--output", "next.parquet")
    click.echo(f"Searching: {searching}. Forecasting: {predicting}.")


if __name__ == "__main__":
    main()
