"""`automl leaderboard`: rank a search's trials."""

import math
from typing import TYPE_CHECKING

import click

from automl.cli.report import version_option
from automl.text import aligned, interval_text, number, printable
from automl.workflows.options import tracking_uri_option

if TYPE_CHECKING:
    from automl.tracking.searches import LeaderboardRow, LoggedSearch


@click.command("leaderboard", short_help="Rank a search's trials by their selection scores.")
@click.argument("name", required=False)
@version_option
@click.option(
    "--study", default="final", metavar="STUDY", show_default=True, help="Or fold-1, and so on."
)
@click.option(
    "--top",
    type=click.IntRange(min=0),
    default=20,
    metavar="N",
    show_default=True,
    help="How many trials to show. 0 is all.",
)
@click.option("--params", is_flag=True, help="Add each trial's hyperparameters.")
@tracking_uri_option
def command(
    name: str | None,
    version: int | None,
    study: str,
    top: int,
    params: bool,
    tracking_uri: str | None,
) -> None:
    """Rank the trials of the latest search called NAME, or of the latest of all.

    These are selection scores. They chose the winner, so they are optimistic: the score to quote is
    the estimate.

    \b
    Example:
      automl leaderboard churn --top 5 --params
    """
    from automl.report.leaderboard import higher_is_better, ranked
    from automl.tracking.searches import find_search, read_leaderboard
    from automl.tracking.store import open_store

    store = open_store(tracking_uri, create=False)
    search = find_search(store, name, version)
    leaderboard = ranked(read_leaderboard(store, search, study), higher_is_better(search))
    better = "higher" if higher_is_better(search) else "lower"
    click.echo(printable(f"Study {study} of {search}"))
    click.echo(printable(f"Selection scores: {search.metric}, where {better} is better"))
    click.echo()
    shown = [
        _row(rank, trial, params)
        for rank, trial in enumerate(leaderboard, start=1)
        if rank <= (top or rank) or trial.is_winner
    ]
    headings = [key for key in shown[0] if any(row[key] for row in shown)] if shown else []
    click.echo(aligned([headings, *([row[key] for key in headings] for row in shown)]))
    if hidden := len(leaderboard) - len(shown):
        click.echo(f"... and {hidden:,} more. --top 0 shows all.")
    click.echo()
    if any(trial.is_winner and trial.origin == "ensemble" for trial in leaderboard[1:]):
        click.echo("The top score is partly luck, so only a clear lead beats the ensemble.")
    click.echo(_caution(search))


def _row(rank: int, trial: "LeaderboardRow", params: bool) -> dict[str, str]:
    from automl.report.leaderboard import ran_out_of_time
    from automl.report.page import assignments

    failure = "out of time" if ran_out_of_time(trial) else f"failed: {trial.error}"
    notes = {"pruned": "pruned after one fold", "failed": failure}
    return {
        "Rank": str(rank) if trial.state == "complete" else "",
        "Trial": f"#{trial.number}",
        "Family": trial.family,
        "Selection": "" if math.isnan(trial.selection) else number(trial.selection),
        "Training": "" if math.isnan(trial.training) else number(trial.training),
        "Fit (s)": "" if math.isnan(trial.fit_seconds) else f"{trial.fit_seconds:.2f}",
        "Origin": trial.origin,
        "Note": "winner" if trial.is_winner else notes.get(trial.state, "")[:80],
        "Hyperparameters": assignments(trial.params) if params else "",
    }


def _caution(search: "LoggedSearch") -> str:
    caution = "Selection scores chose the winner, so they are optimistic."
    key, metrics = f"outer_{search.metric}", search.run.data.metrics
    if key not in metrics:  # a single study has no outer folds
        return caution
    value, low, high = (metrics.get(key + end, math.nan) for end in ("", "_low", "_high"))
    estimate = f"{number(value)} ({interval_text(low, high)})"
    return f"{caution}\nThe score to quote is the estimate: {estimate}."
