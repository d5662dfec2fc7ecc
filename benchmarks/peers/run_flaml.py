"""Fit FLAML on train.csv and write its answers for test.csv to answers.csv."""

import sys

import pandas as pd
from flaml import AutoML

METRICS = {"binary": "roc_auc", "multiclass": "log_loss", "regression": "rmse"}

target, task, budget = sys.argv[1:]
train = pd.read_csv("train.csv")
model = AutoML()
model.fit(
    train.drop(columns=target),
    train[target],
    task="regression" if task == "regression" else "classification",
    metric=METRICS[task],
    time_budget=int(budget),
    n_jobs=2,
)

test = pd.read_csv("test.csv")
if task == "regression":
    answers = pd.DataFrame({"prediction": model.predict(test)})
else:
    answers = pd.DataFrame(model.predict_proba(test), columns=model.classes_)
    answers = answers.add_prefix("probability_")
answers.to_csv("answers.csv", index=False)
