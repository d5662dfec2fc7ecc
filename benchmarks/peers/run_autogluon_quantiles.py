"""Fit AutoGluon's quantile mode on train.csv and write its answers for test.csv to answers.csv."""

import sys

import pandas as pd
from autogluon.tabular import TabularPredictor

preset, target, quantiles, budget = sys.argv[1:]
levels = [float(level) for level in quantiles.split(",")]
predictor = TabularPredictor(label=target, problem_type="quantile", quantile_levels=levels)
predictor.fit(pd.read_csv("train.csv"), presets=preset, time_limit=int(budget), num_cpus=2)

answers = predictor.predict(pd.read_csv("test.csv"))
answers.add_prefix("quantile_").to_csv("answers.csv", index=False)
