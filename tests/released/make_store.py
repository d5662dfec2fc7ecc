"""Makes store.tar.xz: a project folder as the release 7a9fed7 left it, from made-up tables.

Run it with that commit's automl on the path, never with a later one:

    git worktree add ../released 7a9fed7
    PYTHONPATH=../released python tests/released/make_store.py

The archive holds the store, the tables, and under `expected/` what that release answered.
"""

import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

ARCHIVE = Path(__file__).with_name("store.tar.xz")

TARGETS = {"churn": "churned", "tier": "tier", "spend": "spend"}
SEARCHES = (
    "churn --trials 2 --families linear",
    "churn --trials 4 --families linear,lightgbm,xgboost --seed 1",
    "tier --trials 4 --families linear,catboost,extra_trees --weight households",
    "spend --trials 4 --families linear,lightgbm,mars,knn",
)
PREDICTIONS = {
    "churn-1": "models:/churn/1",
    "churn-2": "models:/churn/2",
    "tier": "tier",
    "spend": "spend --interval 0.9",
    "segments": "segments",
}
WORDS = "the box came on time and my order was in the shop last week with a new label".split()  # noqa: SIM905


def customers(rows: int, seed: int) -> pd.DataFrame:
    """Numbers, categories, dates, text and gaps, and a target of each kind that follows them."""
    rng = np.random.default_rng(seed)
    usage, is_angry = rng.normal(size=rows), rng.random(rows) < 0.3
    plan, days = rng.choice(["basic", "plus", "max"], rows), rng.integers(0, 900, rows)
    notes = [" ".join([*rng.choice(WORDS, 7), "awful" if each else "lovely"]) for each in is_angry]
    score = 1.5 * usage + (plan == "max") + is_angry + days / 900 + 0.6 * rng.normal(size=rows)
    return pd.DataFrame(
        {
            "usage": usage.round(3),
            "age": np.where(rng.random(rows) < 0.1, np.nan, rng.integers(18, 80, rows)),
            "plan": np.where(rng.random(rows) < 0.05, None, plan),
            "member": rng.random(rows) < 0.5,
            "joined": pd.Timestamp("2021-01-01") + pd.to_timedelta(days, unit="D"),
            "note": notes,
            "households": rng.integers(1, 5, rows),
            "churned": np.where(score > 1.5, "yes", "no"),
            "tier": np.array(["bronze", "silver", "gold"])[np.digitize(score, [0.4, 2.0])],
            "spend": (100 + 10 * score).round(2),
        }
    )


def automl(command: str, folder: Path) -> str:
    arguments = [sys.executable, "-m", "automl", *command.split()]
    environment = os.environ | {"LOGNAME": "user"}
    return subprocess.check_output(arguments, cwd=folder, env=environment, text=True)


def fill(folder: Path) -> None:
    table = customers(200, seed=0)
    features = table.drop(columns=list(TARGETS.values()))
    customers(60, seed=1).to_csv(folder / "new.csv", index=False)
    for name, target in TARGETS.items():
        features.join(table[target]).to_csv(folder / f"{name}.csv", index=False)
    apart = features.assign(usage=features["usage"] + 12 * features["member"])
    apart.to_csv(folder / "segments.csv", index=False)

    for search in SEARCHES:
        name, options = search.split(maxsplit=1)
        target = TARGETS[name]
        automl(f"search {name}.csv --target {target} --outer-folds 3 --jobs 1 {options}", folder)
    automl("cluster segments.csv --trials 4 --families kmeans --jobs 1", folder)

    expected = folder / "expected"
    expected.mkdir()
    (expected / "evaluation.json").write_text(automl("evaluate churn new.csv --json", folder))
    for name, model in PREDICTIONS.items():
        automl(f"predict {model} new.csv --output expected/{name}.csv", folder)


def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        fill(Path(scratch))
        with tarfile.open(ARCHIVE, "w:xz") as archive:
            archive.add(scratch, "project", filter=anonymous)
