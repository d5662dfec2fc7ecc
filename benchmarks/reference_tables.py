"""Set the classical families beside published figures, and print the results as Markdown.

FOLDER holds winequality-red.csv, german-credit-62.csv and iris.csv. The figures for the first two
are those of a 2018 GradQuant workshop on machine learning in R, whose splits are unknown.
"""

import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np
import pandas as pd
from mlflow import MlflowClient
from sklearn.datasets import make_friedman1
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import roc_auc_score, root_mean_squared_error

import automl
from automl.families.mars_estimators import MarsRegressor


@dataclass(frozen=True)
class Case:
    title: str
    file: str
    delimiter: str
    target: str
    task: str
    references: dict[str, float | None]  # by family, or by a penalty of the linear family


CASES = (
    Case(
        "Red wine, RMSE",
        "winequality-red.csv",
        ";",
        "quality",
        "regression",
        {"unpenalised": 0.878, "lasso": 0.770, "linear": None, "mars": 0.653, "knn": 0.783}
        | {"svm": None, "tree": 0.662, "random_forest": 0.575},
    ),
    Case(
        "German credit (62 columns), AUC",
        "german-credit-62.csv",
        ",",
        "Class",
        "classification",
        {"unpenalised": 0.725, "lasso": None, "linear": None, "mars": None, "naive_bayes": 0.695}
        | {"knn": 0.738, "lda": 0.727, "svm": None, "tree": 0.342, "random_forest": 0.770},
    ),
)
# The search space of each, and its number of trials.
PENALTIES = {
    "unpenalised": ("penalty: {type: choice, values: [none]}", 1),
    "lasso": (
        "penalty: {type: choice, values: [lasso]}\n"
        "sparsity: {type: float, low: 0.05, high: 4, log: true, default: 0.5}",
        4,
    ),
}


def artifact(result, uri, path, scratch):
    return pd.read_csv(MlflowClient(uri).download_artifacts(result.run_id, path, str(scratch)))


def family_scores(case, folder, scratch, trials, common):
    """Each contender's mean over the same five outer folds."""

    def search(**options):
        options |= {"task": case.task, "outer_folds": 5, "ensemble": False, **common}
        return automl.search(folder / case.file, case.target, **options)

    families = [name for name in case.references if name not in PENALTIES]
    found = search(families=families, trials=trials).families
    scores = {each.family: each.score for each in found}
    for name, (space, count) in PENALTIES.items():
        (scratch / "linear.yaml").write_text(space)
        result = search(families="linear", space=scratch / "linear.yaml", trials=count)
        scores[name] = result.estimate.value
    return scores


def forest_score(case, folder, predictions):
    """The mean score of scikit-learn's default forest over the outer folds of `predictions`."""
    features = pd.read_csv(folder / case.file, sep=case.delimiter)
    y, scores = features.pop(case.target), []
    for _, fold in predictions.groupby(["repeat", "fold"]):
        test = fold["row"].to_numpy()
        if not np.array_equal(y[test], fold["truth"]):
            raise click.ClickException(f"predictions.csv does not line up with {case.file}.")
        train = features.drop(index=test), y.drop(index=test)
        if case.task == "regression":
            forest = RandomForestRegressor(random_state=0).fit(*train)
            scores.append(root_mean_squared_error(y[test], forest.predict(features.loc[test])))
        else:
            forest = RandomForestClassifier(random_state=0).fit(*train)
            scores.append(roc_auc_score(y[test], forest.predict_proba(features.loc[test])[:, 1]))
    return np.mean(scores)


def echo_table(title, header, rows):
    click.echo(f"### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        click.echo(f"| {' | '.join(row)} |")
    click.echo()


def report_case(case, folder, scratch, budget, trials, common):
    scores = family_scores(case, folder, scratch, trials, common)
    rows = [
        (
            f"`linear`, {name}" if name in PENALTIES else f"`{name}`",
            f"{scores[name]:.3f}",
            f"{reference:.3f}" if reference else "",
        )
        for name, reference in case.references.items()
    ]
    result = automl.search(folder / case.file, case.target, task=case.task, budget=budget, **common)
    predictions = artifact(result, common["tracking_uri"], "predictions.csv", scratch)
    forest = forest_score(case, folder, predictions)
    rows.append((f"The winner of all families in {budget}", f"{result.estimate.value:.3f}", ""))
    rows.append(("A default forest on the winner's folds", f"{forest:.3f}", ""))
    echo_table(case.title, ("Model", "Nested score", "Reference"), rows)


def report_iris(folder, scratch, common):
    result = automl.search(folder / "iris.csv", "species", families="lda", trials=1, **common)
    trace = artifact(result, common["tracking_uri"], "readable/lda_trace.csv", scratch)
    rows = [
        (row.discriminant, f"{row.share_without_shrinkage:.4f}", reference)
        for row, reference in zip(trace.itertuples(), ("0.9912", "0.0088"), strict=True)
    ]
    header = ("Discriminant", "Without shrinkage", "R's MASS")
    echo_table("Iris, LDA's shares of the trace", header, rows)


def report_friedman():
    rows = []
    for seed in range(5):
        X, y = make_friedman1(2000, 10, noise=1, random_state=seed)
        started = time.perf_counter()
        model = MarsRegressor().fit(X, y)
        seconds = time.perf_counter() - started
        columns = sorted({hinge.column + 1 for term in model.terms_ for hinge in term})
        rows.append((str(seed), ", ".join(map(str, columns)), f"{seconds:.2f}"))
    title = "MARS on Friedman's first function: 2,000 rows, columns 1 to 5 of 10 matter"
    echo_table(title, ("Seed", "Columns found", "Seconds"), rows)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--budget", default="60s", show_default=True, help="For the search of all families.")
@click.option("--trials", default=24, show_default=True, help="For that of the classical ones.")
@click.option("--jobs", default=2, show_default=True)
def main(folder, budget, trials, jobs):
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        common = {"tracking_uri": f"sqlite:///{scratch / 'mlflow.db'}", "jobs": jobs}
        for case in CASES:
            report_case(case, folder, scratch, budget, trials, common)
        report_iris(folder, scratch, common)
    report_friedman()


if __name__ == "__main__":
    main()
