"""Three simulated months of a churn model, run by the real commands. Prints Markdown.

    python benchmarks/faults_months.py

The exit code is 1 if any step ends otherwise than it should.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

ROWS = 2000
GOOD, POOR = ("linear,lightgbm", "4"), ("tree", "1")


def month(number, *, price_rise=False):
    """A month's new customers. A price rise moves the fee, and makes it the reason to leave."""
    rng = np.random.default_rng(number)
    frame = pd.DataFrame(
        {
            "customer_id": number * ROWS + np.arange(ROWS),
            "billed": pd.Timestamp(2025, number, 1)
            + pd.to_timedelta(rng.integers(28, size=ROWS), "D"),
            "fee": rng.normal(62 if price_rise else 50, 12, ROWS).round(2),
            "tenure": rng.gamma(2, 12, ROWS).round(),
            "calls": rng.poisson(1.5, ROWS),
            "plan": rng.choice(["basic", "plus", "max"], ROWS),
        }
    )
    risk = 0.6 * (frame["plan"] == "basic") - 0.04 * frame["tenure"]
    risk += 0.12 * (frame["fee"] - 65) if price_rise else 0.8 * frame["calls"] - 1.6
    return frame.assign(churned=np.where(rng.random(ROWS) < expit(risk), "yes", "no"))


def automl(folder, *arguments):
    command = [sys.executable, "-m", "automl", *arguments, "--json"]
    command += ["--tracking-uri", f"sqlite:///{folder / 'mlflow.db'}"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode not in (0, 3):
        sys.exit(done.stderr)
    return done.returncode, json.loads(done.stdout)


def search(folder, file, families, trials):
    options = ("--name", "churn", "--families", families, "--trials", trials, "--outer-folds", "3")
    _, result = automl(folder, "search", file, "--target", "churned", *options)
    gate, found = (
        result["gate"],
        f"version {result['version']}, AUC {result['estimate']['value']:.3f}",
    )
    if gate["difference"] is not None:
        found += "; against version {rival}, {difference:+.3f} ({low:+.3f} to {high:+.3f})".format(
            **gate
        )
    return "champion" if result["promoted"] else "challenger", found


def evaluate(folder, file):
    code, result = automl(folder, "evaluate", "churn", file)
    drifted = ", ".join(f"`{each['column']}`" for each in result["columns"] if each["alarms"])
    score = "AUC {score[value]:.3f}, promised {promise[low]:.3f} to {promise[high]:.3f}"
    found = f"{score.format(**result)}; drift in {drifted or 'no column'}"
    return f"exit {code}", found


STEPS = (
    (1, "First search", "champion", search, GOOD),
    (2, "Evaluate new rows of the same source", "exit 0", evaluate, ()),
    (2, "Retrain with a single tree", "challenger", search, POOR),
    (3, "Evaluate after a price rise", "exit 3", evaluate, ()),
    (3, "Retrain", "champion", search, GOOD),
)


def main():
    print("| Month | Step | Expected | Outcome | Figures |\n| ---: | --- | --- | --- | --- |")
    as_expected = True
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for number in (1, 2, 3):
            month(number, price_rise=number == 3).to_csv(folder / f"{number}.csv", index=False)
        for number, step, expected, command, options in STEPS:
            outcome, found = command(folder, f"{number}.csv", *options)
            print(f"| {number} | {step} | {expected} | {outcome} | {found} |", flush=True)
            as_expected &= outcome == expected
    sys.exit(not as_expected)


if __name__ == "__main__":
    main()
