"""The script in a report that recomputes the estimate with scikit-learn."""

import csv
import io
import math
import pprint

import numpy as np
import pandas as pd

from automl.data.table import Table
from automl.data.writing import csv_text
from automl.model_selection.intervals import Estimate
from automl.model_selection.metrics.metric import WEIGHTED, Metric


def recomputation(table: Table, metric: Metric, estimate: Estimate) -> str:
    """Write a script that prints the estimate from `predictions.csv`."""
    classes = len(table.target.classes)
    code = (metric.multiclass_code if classes > 2 else None) or metric.code
    reading, unpacking = _class_lines(table, code) if classes else _VALUE_LINES
    skips = metric.needs_variety and any(map(math.isnan, estimate.folds))
    summary = f"iloc[{estimate.latest}]" if estimate.drifts else "mean()"
    weighted = table.weights is not None
    lines = [
        *["import numpy as np"] * ("np." in code),
        "import pandas as pd",
        "from sklearn import metrics",
        "",
        *reading,
        "",
        "def score(fold):",
        *["    if fold['truth'].nunique() == 1:", "        return float('nan')"] * skips,
        *unpacking,
        *["    weight = fold['weight']"] * weighted,
        f"    return {code if weighted else code.replace(WEIGHTED, '')}",
        "",
        f"print(rows.groupby(['repeat', 'fold']).apply(score).{summary})  # {estimate.value:.6g}",
    ]
    return "\n".join(lines)


_VALUE_LINES = (
    ["rows = pd.read_csv('predictions.csv')"],
    ["    truth, prediction = fold['truth'], fold['prediction']"],
)


def _class_lines(table: Table, code: str) -> tuple[list[str], list[str]]:
    """Return the script's lines that read the file, and those that unpack a fold.

    Labels are read as the file spells them, so that 007 and NA stay what they are, and numbered.
    """
    task = table.target.task
    written = csv_text(pd.DataFrame({"truth": task.labels(np.arange(len(task.classes)))}))
    labels = [label for [label] in csv.reader(io.StringIO(written, newline=""))][1:]
    reading = [
        _assignment("classes", labels),
        *["k = len(classes)"] * ("range(k)" in code),
        "rows = pd.read_csv(",
        "    'predictions.csv', converters={'truth': classes.index, 'prediction': classes.index}",
        ")",
    ]
    if "probability" not in code:
        return reading, _VALUE_LINES[1]
    if task.output_names == [f"probability_{label}" for label in labels]:
        reading.insert(1, "columns = ['probability_' + label for label in classes]")
    else:
        reading.insert(1, _assignment("columns", task.output_names))
    return reading, ["    truth, probability = fold['truth'], fold[columns].to_numpy()"]


def _assignment(name: str, texts: list[str]) -> str:
    listed = pprint.pformat(texts, width=88 - len(name), compact=True)
    return f"{name} = " + listed.replace("\n", "\n" + " " * (len(name) + 3))
