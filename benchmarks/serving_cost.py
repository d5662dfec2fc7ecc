"""Predict test.csv with a registered model, and print the model's size and speed as JSON."""

import json
import sys
import time
from pathlib import Path
from statistics import median

import pandas as pd

import automl


def seconds_to_predict(model, rows):
    started = time.perf_counter()
    model.predict(rows)
    return time.perf_counter() - started


model, test = automl.load(sys.argv[1]), pd.read_csv("test.csv")
model.predict(test).to_csv("answers.csv", index=False)
[folder] = {file.parent for file in Path("mlruns").rglob("MLmodel")}
costs = {
    "megabytes": sum(file.stat().st_size for file in folder.rglob("*")) / 1e6,
    "row_ms": 1000 * median(seconds_to_predict(model, test.iloc[[row]]) for row in range(9)),
    "bulk_seconds": seconds_to_predict(model, test.sample(100_000, replace=True, random_state=0)),
}
print(json.dumps({name: round(cost, 1) for name, cost in costs.items()}))
