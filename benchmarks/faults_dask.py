"""One search on two local jobs and on two one-core Dask workers, and what a trial costs whom.

python benchmarks/faults_dask.py TABLE TARGET [--trials 8]
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import psutil
from distributed import Client
from mlflow import MlflowClient


def start_dask(stack, folder, *arguments):
    command = [sys.executable, "-m", "dask", *arguments, "--host=127.0.0.1", "--no-dashboard"]
    command.append("--dashboard-address=127.0.0.1:0")
    process = subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)
    stack.callback(process.wait)
    stack.callback(process.terminate)


def start_cluster(stack, folder):
    file = folder / "scheduler.json"
    start_dask(stack, folder, "scheduler", "--port=0", f"--scheduler-file={file}")
    with Client(scheduler_file=str(file), timeout=60) as client:
        for _ in range(2):
            start_dask(stack, folder, "worker", client.scheduler.address, "--nthreads=1")
        client.wait_for_workers(2)
        return client.scheduler.address


def search(folder, arguments):
    """The result, its wall time, and the recorder's processor seconds for each trial."""
    folder.mkdir()
    command = [sys.executable, "-m", "automl", "search", "--json", *map(str, arguments)]
    started = time.monotonic()
    process = psutil.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    samples = []  # of trials logged and processor seconds
    while process.poll() is None and not any(folder.glob("mlruns/*/*/artifacts/config.yaml")):
        if logged := len(list(folder.glob("mlruns/*/*/artifacts/importance.svg"))):
            samples.append((logged, sum(process.cpu_times()[:2])))
        time.sleep(0.5)
    result = json.loads(process.communicate()[0])
    wall = time.monotonic() - started
    (first, before), (last, after) = samples[0], samples[-1]
    return result, wall, (after - before) / (last - first)


def mean_fit_seconds(folder, result):
    client = MlflowClient(f"sqlite:///{folder / 'mlflow.db'}")
    experiment = client.get_experiment_by_name(result["name"]).experiment_id
    single = "metrics.fit_seconds > 0 and tags.`automl.family` != 'ensemble'"
    seconds = [run.data.metrics["fit_seconds"] for run in client.search_runs([experiment], single)]
    return sum(seconds) / len(seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("target")
    parser.add_argument("--trials", type=int, default=8)
    given = parser.parse_args()
    common = [given.table.resolve(), f"--target={given.target}", f"--trials={given.trials}"]
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        root = Path(scratch)
        ends = {"Two local jobs": search(root / "Two local jobs", [*common, "--jobs=2"])}
        cluster = f"--cluster={start_cluster(stack, root)}"
        ends["Two Dask workers"] = search(root / "Two Dask workers", [*common, cluster])
        print("| | Estimate | Trials | Wall | A trial's fits | A trial's recording |")
        print("|---|---|---|---|---|---|")
        for label, (result, wall, recording) in ends.items():
            trials, fits = sum(result["trials"].values()), mean_fit_seconds(root / label, result)
            cells = f"{result['estimate']['value']:.10f} | {trials} | {wall:.0f} s | {fits:.2f} s"
            print(f"| {label} | {cells} | {recording * 1000:.0f} ms |")
    local, remote = (result for result, *_ in ends.values())
    parts = ("estimate", "winner", "trials", "families")
    print(f"\nEqual results: {all(local[part] == remote[part] for part in parts)}")


if __name__ == "__main__":
    main()
