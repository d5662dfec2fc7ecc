"""Kills a search at random moments, resumes it, and compares it with an unbroken one.

python benchmarks/faults_kills.py [--kills 20]
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import ViewType

SEARCH = [sys.executable, "-m", "automl", "search", "example:breast_cancer", "--json"]
SEARCH += ["--trials=6", "--families=linear,lightgbm,knn", "--outer-folds=3", "--jobs=1"]

# A phase begins when its file appears. The short ones would seldom be hit by the clock alone.
PHASES = {
    "start-up": ".",
    "store creation": "*mlflow.db*",
    "trials": "mlruns/**/roc.svg",
    "results": "mlruns/**/optuna.log",
    "registration": "mlruns/**/predictions.csv",
    "after the model's upload": "mlruns/**/MLmodel",
}


def start(folder):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    return subprocess.Popen(SEARCH, cwd=folder, text=True, **pipes)


def wait_for(phase, process, folder):
    while PHASES[phase] != "." and not any(folder.glob(PHASES[phase])) and process.poll() is None:
        time.sleep(0.01)
    return time.monotonic()


def outcome(folder, printed):
    """All that must be equal: the result, every run, the versions, and what is left on disk."""
    result, client = json.loads(printed), MlflowClient(f"sqlite:///{folder / 'mlflow.db'}")
    experiment = client.get_experiment_by_name(result["name"]).experiment_id
    runs = [
        (
            run.data.tags["automl.role"] == "search" or run.info.run_name,
            run.info.status,
            sorted(run.data.params.items()),
            sorted((k, v) for k, v in run.data.metrics.items() if not k.endswith("seconds")),
            sorted(file.path for file in client.list_artifacts(run.info.run_id)),
        )
        for run in client.search_runs([experiment], run_view_type=ViewType.ALL)
    ]
    return {
        "result": {k: v for k, v in result.items() if k not in ("run_id", "seconds")},
        "runs": sorted(map(repr, runs)),
        "versions": [version.version for version in client.search_model_versions()],
        "models": [str(model.status) for model in client.search_logged_models([experiment])],
        "aliases": client.get_registered_model(result["name"]).aliases,
        "left": (folder / ".automl").exists(),
    }


def unbroken(folder):
    process = start(folder)
    begins = [wait_for(phase, process, folder) for phase in PHASES]
    printed = process.stdout.readline()
    ends = [*begins[1:], time.monotonic()]
    process.wait()
    return printed, {phase: b - a for phase, a, b in zip(PHASES, begins, ends, strict=True)}


def killed_and_resumed(root, phase, longest, seed):
    """A kill that comes after the search has ended is no kill, and is drawn again."""
    draws = random.Random(seed)
    while True:
        folder = Path(tempfile.mkdtemp(dir=root))
        process = start(folder)
        wait_for(phase, process, folder)
        time.sleep(draws.uniform(0, longest))
        process.kill()
        if not process.communicate()[0]:
            return folder, start(folder).communicate()[0]
        longest /= 2


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    count = parser.parse_args().kills
    phases = (["trials", *PHASES] * count)[:count]
    with tempfile.TemporaryDirectory() as root:
        folder = Path(tempfile.mkdtemp(dir=root))
        printed, seconds = unbroken(folder)
        expected = outcome(folder, printed)
        with ThreadPoolExecutor(2) as threads:
            ends = [
                threads.submit(killed_and_resumed, root, phase, seconds[phase], seed)
                for seed, phase in enumerate(phases)
            ]
        same = Counter()
        for phase, end in zip(phases, ends, strict=True):
            folder, printed = end.result()
            found = outcome(folder, printed) if printed else {}
            if differing := [part for part in expected if found.get(part) != expected[part]]:
                print(f"Killed in {phase}: other {', '.join(differing)}", file=sys.stderr)
            same[phase] += not differing

    print("| Killed during | Kills | Resumed to the same end |\n|---|---|---|")
    for phase in PHASES:
        print(f"| {phase} | {phases.count(phase)} | {same[phase]} |")
    print(f"| **All** | {count} | {same.total()} |")


if __name__ == "__main__":
    main()
