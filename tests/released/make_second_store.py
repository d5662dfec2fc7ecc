"""Makes second_store.tar.xz: a project folder as the release 0da3fa7 left it, from made-up tables.

Run it on Python 3.11 with constraints.txt, and with that commit's automl on the path:

    git worktree add ../released 0da3fa7
    PYTHONPATH=../released python tests/released/make_second_store.py

Each model is named after its family, so that every kind of pickled learner is in one. The archive
holds the store, the tables, and under `expected/` what that release answered.
"""

import os
import tarfile
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
from make_store import anonymous, customers
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import automl

ARCHIVE = Path(__file__).with_name("second_store.tar.xz")

TARGETS = {
    "extra_trees": "tier",
    "random_forest": "spend",
    "tree": "churned",
    "linear": "churned",
    "lda": "tier",
    "naive_bayes": "churned",
    "knn": "tier",
    "lightgbm": "churned",
    "xgboost": "spend",
    "catboost": "tier",
    "own": "churned",
}
CLUSTERINGS = ("kmeans", "gaussian_mixture", "hierarchical")
FOREST = "n_estimators: {type: choice, values: [5]}\nmin_samples_leaf: {type: choice, values: [5]}"
QUICK = {"trials": 1, "outer_folds": 3, "inner_folds": 2, "ensemble": False, "jobs": 1}


def uneven(rows: int, seed: int) -> pd.DataFrame:
    """Members' spending is far noisier, so that prediction intervals get forests."""
    table = customers(rows, seed)
    noise = np.random.default_rng(seed).laplace(size=rows) * 40 * table["member"]
    return table.assign(spend=(table["spend"] + noise).round(2))


def fill() -> None:
    table = uneven(400, seed=0)
    features = table.drop(columns=list(set(TARGETS.values())))
    uneven(60, seed=1).to_csv("new.csv", index=False)
    for target in set(TARGETS.values()):
        features.join(table[target]).to_csv(f"{target}.csv", index=False)
    apart = features.assign(usage=features["usage"] + 12 * features["member"])
    apart.to_csv("segments.csv", index=False)
    for folder in ("spaces", "expected"):
        Path(folder).mkdir()
    for name in ("extra_trees", "random_forest"):
        Path("spaces", f"{name}.yaml").write_text(FOREST)

    pipeline = make_pipeline(StandardScaler(), RandomForestClassifier(5, max_depth=3))
    for name, target in TARGETS.items():
        family = automl.make_family(name, pipeline) if name == "own" else name
        automl.search(f"{target}.csv", target, name=name, families=family, space="spaces", **QUICK)
    for name in CLUSTERINGS:
        automl.cluster("segments.csv", name=name, families=name, trials=2, jobs=1)

    for name in (*TARGETS, *CLUSTERINGS):
        interval = 0.9 if TARGETS.get(name) == "spend" else None
        answers = automl.load(name).predict(pd.read_csv("new.csv"), interval)
        answers.to_csv(f"expected/{name}.csv", index=False)


if __name__ == "__main__":
    os.environ["LOGNAME"] = "user"
    with tempfile.TemporaryDirectory() as scratch:
        with chdir(scratch):
            fill()
        with tarfile.open(ARCHIVE, "w:xz") as archive:
            archive.add(scratch, "project", filter=anonymous)
