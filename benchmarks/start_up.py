"""CPU seconds of a new process that loads, predicts or lists, beside a bare MLflow doing the same.

python benchmarks/start_up.py NAME ROWS.csv, in a folder whose mlflow.db has the model NAME.
"""

import os
import resource
import subprocess
import sys

QUIET = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_DISABLE_AGENT_HINT": "1"}


def cpu_seconds(arguments: list[str]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(
        [sys.executable, *arguments], env=os.environ | QUIET, capture_output=True, check=True
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main(name: str, rows: str) -> None:
    load = f"import mlflow.pyfunc; model = mlflow.pyfunc.load_model('models:/{name}@champion')"
    predict = f"{load}; import pandas; print(model.predict(pandas.read_csv({rows!r})).to_csv())"
    listing = "import mlflow; print(mlflow.MlflowClient().search_model_versions())"
    pairs = {
        "automl.load": (["-c", f"import automl; automl.load({name!r})"], ["-c", load]),
        "automl predict": (["-m", "automl", "predict", name, rows], ["-c", predict]),
        "automl models": (["-m", "automl", "models"], ["-c", listing]),
    }
    for label, commands in pairs.items():
        ours, bare = map(cpu_seconds, commands)
        print(f"{label:16}{ours:5.2f} s, bare MLflow {bare:5.2f} s: {ours / bare:.2f} times")


if __name__ == "__main__":
    main(*sys.argv[1:])
