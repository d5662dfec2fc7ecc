"""Time the predictor that run_autogluon.py left in this folder on test.csv, and print JSON."""

import json
from pathlib import Path

import pandas as pd
from autogluon.tabular import TabularPredictor
from serving_cost import speeds

[folder] = Path("AutogluonModels").iterdir()
predictor = TabularPredictor.load(str(folder))
models = predictor.persist()  # or else every call would read its models from disk
predict = predictor.predict_proba if predictor.can_predict_proba else predictor.predict
print(json.dumps({"members": " ".join(sorted(models)), **speeds(predict, pd.read_csv("test.csv"))}))
