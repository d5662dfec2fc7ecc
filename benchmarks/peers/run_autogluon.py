"""Fit AutoGluon on train.csv and write its answers for test.csv to answers.csv."""

import sys

import pandas as pd
from autogluon.tabular import TabularPredictor

METRICS = {"binary": "roc_auc", "multiclass": "log_loss", "regression": "rmse"}

preset, target, task, budget = sys.argv[1:]
predictor = TabularPredictor(label=target, problem_type=task, eval_metric=METRICS[task])
predictor.fit(pd.read_csv("train.csv"), presets=preset, time_limit=int(budget), num_cpus=2)

test = pd.read_csv("test.csv")
if task == "regression":
    answers = predictor.predict(test).to_frame("prediction")
else:
    answers = predictor.predict_proba(test).add_prefix("probability_")
answers.to_csv("answers.csv", index=False)
