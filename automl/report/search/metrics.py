"""How a report names and explains each metric, and how scikit-learn recomputes it."""

import csv
import io
import math
import pprint
from dataclasses import dataclass

import numpy as np
import pandas as pd

from automl.data.table import Table
from automl.data.writing import write_csv
from automl.model_selection.intervals import Estimate


@dataclass(frozen=True)
class MetricDescription:
    """`code` scores one fold. It sees `truth`, `prediction` and `weight`, and for classes their
    number `k` and `probability`. Classes are numbered, and of two, 1 is the positive one."""

    title: str
    meaning: str
    code: str
    multiclass_code: str | None = None  # where it differs
    averaged: bool = False  # over the classes, where there are more than two
    needs_variety: bool = False  # undefined on a fold whose truth is one value throughout

    @property
    def in_sentence(self) -> str:
        is_proper = self.title.startswith(("Brier", "Cohen")) or not self.title[1].islower()
        return self.title if is_proper else self.title.lower()


_WEIGHTED = ", sample_weight=weight"


def _call(function: str, arguments: str = "truth, prediction") -> str:
    return f"metrics.{function}({arguments}{_WEIGHTED})"


def _each_class(function: str, arguments: str, classes: str = "set(truth)") -> str:
    call = _call(function, arguments)
    return f"np.nanmean([\n        {call}\n        for c in {classes}\n    ])"


_BY_PROBABILITY = "truth, probability[:, 1]"
_AGAINST_REST = "truth == c, probability[:, c]"
_OR_NAN = "zero_division=np.nan"

DESCRIPTIONS = {
    "roc_auc": MetricDescription(
        "ROC AUC",
        "How often a row of the class gets a higher probability than a row outside it. "
        "Chance is 0.5, and perfect is 1.",
        _call("roc_auc_score", _BY_PROBABILITY),
        _each_class("roc_auc_score", _AGAINST_REST),
        averaged=True,
        needs_variety=True,
    ),
    "average_precision": MetricDescription(
        "Average precision",
        "The share of flagged rows that are of the class, averaged over all cut-offs. "
        "Chance is the class's share of the rows, and perfect is 1.",
        _call("average_precision_score", _BY_PROBABILITY),
        _each_class("average_precision_score", _AGAINST_REST),
        averaged=True,
        needs_variety=True,
    ),
    "log_loss": MetricDescription(
        "Log loss",
        "How little probability the true class was given. Lower is better, and perfect is 0.",
        _call("log_loss", "truth, probability.clip(1e-15), labels=range(k)"),
    ),
    "brier": MetricDescription(
        "Brier score",
        "The mean squared error of the probabilities. Lower is better, and perfect is 0.",
        _call("brier_score_loss", "truth, probability, labels=range(k)"),
    ),
    "accuracy": MetricDescription(
        "Accuracy", "The share of rows given their true class.", _call("accuracy_score")
    ),
    "balanced_accuracy": MetricDescription(
        "Balanced accuracy",
        "The share of each class that is found, averaged over the classes.",
        _call("balanced_accuracy_score"),
        needs_variety=True,
    ),
    "kappa": MetricDescription(
        "Cohen's kappa",
        "Agreement with the truth beyond chance. Chance is 0, and perfect is 1.",
        _call("cohen_kappa_score", "truth, prediction, labels=range(k)"),
    ),
    "f1": MetricDescription(
        "F1 score",
        "The harmonic mean of precision and sensitivity for the class. Perfect is 1.",
        _call("f1_score", f"truth, prediction, {_OR_NAN}"),
        _call("f1_score", "truth, prediction, average='macro'"),
        averaged=True,
    ),
    "sensitivity": MetricDescription(
        "Sensitivity",
        "The share of the class's rows that are found.",
        _call("recall_score", f"truth, prediction, {_OR_NAN}"),
        _call("recall_score", f"truth, prediction, average='macro', {_OR_NAN}"),
        averaged=True,
    ),
    "specificity": MetricDescription(
        "Specificity",
        "The share of the rows outside the class that are rightly left out of it.",
        _call("recall_score", f"truth, prediction, pos_label=0, {_OR_NAN}"),
        _each_class("recall_score", f"truth != c, prediction != c, {_OR_NAN}", "range(k)"),
        averaged=True,
    ),
    "rmse": MetricDescription(
        "RMSE",
        "The root mean squared error: a typical miss in the target's units, where large misses "
        "count most. Lower is better.",
        _call("root_mean_squared_error"),
    ),
    "mae": MetricDescription(
        "MAE",
        "The mean absolute error: the average miss in the target's units. Lower is better.",
        _call("mean_absolute_error"),
    ),
    "r2": MetricDescription(
        "R²",
        "The share of the target's variance that is explained. Guessing its mean scores 0, "
        "and perfect is 1.",
        _call("r2_score"),
        needs_variety=True,
    ),
}


def recomputation(table: Table, metric: str, estimate: Estimate) -> str:
    """A script that prints the estimate from `predictions.csv`."""
    gloss, classes = DESCRIPTIONS[metric], len(table.target.classes)
    code = (gloss.multiclass_code if classes > 2 else None) or gloss.code
    reading, unpacking = _class_lines(table, code) if classes else _VALUE_LINES
    skips = gloss.needs_variety and any(map(math.isnan, estimate.folds))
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
        f"    return {code if weighted else code.replace(_WEIGHTED, '')}",
        "",
        f"print(rows.groupby(['repeat', 'fold']).apply(score).{summary})  # {estimate.value:.6g}",
    ]
    return "\n".join(lines)


_VALUE_LINES = (
    ["rows = pd.read_csv('predictions.csv')"],
    ["    truth, prediction = fold['truth'], fold['prediction']"],
)


def _class_lines(table: Table, code: str) -> tuple[list[str], list[str]]:
    """Labels are read as text, so that 007 and NA stay what they are, and then numbered."""
    labels, columns = _as_written(table)
    reading = [
        _assignment("classes", labels),
        *["k = len(classes)"] * ("range(k)" in code),
        "rows = pd.read_csv(",
        "    'predictions.csv', converters={'truth': classes.index, 'prediction': classes.index}",
        ")",
    ]
    if "probability" not in code:
        return reading, _VALUE_LINES[1]
    if columns == [f"probability_{label}" for label in labels]:
        reading.insert(1, "columns = ['probability_' + label for label in classes]")
    else:
        reading.insert(1, _assignment("columns", columns))
    return reading, ["    truth, probability = fold['truth'], fold[columns].to_numpy()"]


def _as_written(table: Table) -> tuple[list[str], list[str]]:
    """Each class as `predictions.csv` spells it, and its column of probabilities there."""
    target, text = table.target, io.StringIO()
    write_csv(pd.DataFrame({"truth": target.labels(np.arange(len(target.classes)))}), text)
    labels = [label for [label] in csv.reader(io.StringIO(text.getvalue(), newline=""))][1:]
    return labels, [f"probability_{label}" for label in target.classes]


def _assignment(name: str, texts: list[str]) -> str:
    listed = pprint.pformat(texts, width=88 - len(name), compact=True)
    return f"{name} = " + listed.replace("\n", "\n" + " " * (len(name) + 3))
