"""Does the estimate tell the truth? Search simulated tables whose true score is known.

Each search is the product's own, from reading the frame to the finished model, but for MLflow.
"""

from pathlib import Path

import click
import numpy as np
import optuna
import pandas as pd
from joblib import Parallel, delayed
from simulations import KINDS
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error
from standings import markdown

from automl.data.table import ReadOptions, load_table
from automl.execution.fit_cache import InlineExecutor
from automl.supervised.finished import FinishedSearch
from automl.supervised.search import make_plan
from automl.supervised.settings import SearchSettings
from automl.tuning.nested import run_nested

SEARCH = {"trials": 10, "families": ("linear", "svm", "lightgbm")}


def true_scores(model, metric, fresh):
    truth = fresh["y"]
    if metric == "rmse":
        answers = model.predict(fresh, interval=0.9)
        held = truth.between(answers["lower"], answers["upper"]).mean()
        return {"truth": root_mean_squared_error(truth, answers["prediction"]), "held": held}
    probabilities = model.predict(fresh).drop(columns="prediction")
    if metric == "log_loss":
        return {"truth": log_loss(truth, probabilities)}
    return {"truth": roc_auc_score(truth, probabilities["probability_1"])}


def one_table(kind, number, seed):
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    simulation = kind(np.random.default_rng([seed, KINDS.index(kind), number]))
    reading = ReadOptions(target="y", **simulation.reading)
    table = load_table(simulation.train, reading)
    plan = make_plan(table, SearchSettings(reading, seed=number, **SEARCH))
    nested = run_nested(plan, InlineExecutor(plan.work), lambda objective, trial: None)
    search = FinishedSearch.of(table, plan, nested)
    performance = search.performance
    return {
        "kind": kind.__name__.replace("_", " "),
        "metric": plan.metric.name,
        "estimate": performance.estimate.value,
        "low": performance.estimate.low,
        "high": performance.estimate.high,
        "selection": nested.final.optuna_study.best_value,
        "claimed": performance.beats_baseline,
        **true_scores(search.model, plan.metric.name, simulation.fresh),
    }


def summarise(results):
    better = np.where(results["metric"] == "roc_auc", 1, -1)
    results = results.assign(
        held=results.get("held", np.nan),  # only regressions have it
        covered=results["truth"].between(results["low"], results["high"]),
        width=results["high"] - results["low"],
        outer=better * (results["estimate"] - results["truth"]),
        inner=better * (results["selection"] - results["truth"]),
    )
    kinds = results.groupby("kind", sort=False)
    table = pd.DataFrame(
        {
            "Metric": kinds["metric"].first(),
            "Tables": kinds.size(),
            "Covered": kinds["covered"].mean().map("{:.0%}".format),
            "Width": kinds["width"].mean().map("{:.3f}".format),
            "Estimate": kinds["estimate"].mean().map("{:.3f}".format),
            "Optimism of the estimate": kinds["outer"].mean().map("{:+.3f}".format),
            "Optimism of the selection score": kinds["inner"].mean().map("{:+.3f}".format),
            "Claimed to beat the baseline": kinds["claimed"].mean().map("{:.0%}".format),
        }
    )
    noise = results[results["kind"].str.contains("noise")]
    return (
        f"{markdown(table)}\n"
        f"Covered: {results['covered'].mean():.1%} of {len(results)} tables.\n"
        f"Noise: mean AUC {noise['estimate'].mean():.3f}, claims {noise['claimed'].mean():.1%}.\n"
        f"90% prediction intervals held {results['held'].mean():.1%} of fresh rows."
    )


@click.command(help=__doc__)
@click.argument("output", type=click.Path(path_type=Path))
@click.option("--tables", default=25, show_default=True, help="Of each kind.")
@click.option("--kind", "names", multiple=True, help="Only this kind. May be repeated.")
@click.option("--seed", default=0, show_default=True)
def main(output, tables, names, seed):
    kinds = [kind for kind in KINDS if not names or kind.__name__ in names]
    searches = (delayed(one_table)(kind, n, seed) for kind in kinds for n in range(tables))
    results = pd.DataFrame(Parallel(n_jobs=-1)(searches))
    results.round(5).to_csv(output, index=False)
    click.echo(summarise(results))


if __name__ == "__main__":
    main()
