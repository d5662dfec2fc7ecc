"""Predict test.csv with a registered model, and print the model's size and speed as JSON.

A peer's environment imports `speeds` too, so that both are timed in one way.
"""

import json
import sys
import time
from pathlib import Path
from statistics import median

import pandas as pd

SINGLE_ROWS = 51
BULK_ROWS = 100_000


def seconds_for(function, *arguments):
    started = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - started


def single_rows(test):
    return [test.iloc[[row % len(test)]] for row in range(SINGLE_ROWS)]


def bulk_rows(test):
    return test.sample(BULK_ROWS, replace=True, random_state=0, ignore_index=True)


def median_ms(function, inputs):
    return round(1000 * median(seconds_for(function, given) for given in inputs), 2)


def speeds(predict, test):
    return {
        "row_ms": median_ms(predict, single_rows(test)),
        "bulk_seconds": round(seconds_for(predict, bulk_rows(test)), 2),
    }


if __name__ == "__main__":
    import automl

    model, test = automl.load(sys.argv[1]), pd.read_csv("test.csv")
    model.predict(test).to_csv("answers.csv", index=False)
    [folder] = {file.parent for file in Path("mlruns").rglob("MLmodel")}
    megabytes = sum(file.stat().st_size for file in folder.rglob("*")) / 1e6
    print(json.dumps({"megabytes": round(megabytes, 1), **speeds(model.predict, test)}))
