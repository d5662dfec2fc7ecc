"""`automl models`: list the registered versions."""

from typing import TYPE_CHECKING

import click

from automl.text import aligned, byte_size, number
from automl.workflows.options import tracking_uri_option

if TYPE_CHECKING:
    from automl.recording.leftovers import Leftover
    from automl.tracking.registry import Version

_HEADINGS = ("Name", "Version", "Alias", "Target", "Score", "Winner", "Registered", "Gate")
_UNFINISHED = ("Unfinished search", "Started", "State", "Fits kept")
_ADVICE = "Run a stopped search's command again to resume it, or `automl clean` to give it up."


@click.command("models", short_help="List the registered models and their versions.")
@click.argument("name", required=False)
@tracking_uri_option
def command(name: str | None, tracking_uri: str | None) -> None:
    """List the versions of the model NAME, or of every model.

    `automl predict NAME` uses the version with the alias champion. Score is a search's outer
    estimate on its own data, so two versions' scores need not be comparable. Gate is how a version
    fared against the champion of its day, on the same rows. Searches that are running, or have
    stopped before their end, are listed below the versions.

    \b
    Example:
      automl models churn
    """
    from automl.recording.leftovers import SearchState, find_leftovers
    from automl.tracking.registry import list_versions
    from automl.tracking.store import open_store

    store = open_store(tracking_uri, create=False)
    leftovers = find_leftovers(store, name)
    unfinished = [search for search in leftovers if search.state != SearchState.FINISHED]
    # An unknown name is refused, but that of an unfinished first search has no model yet.
    listed = list_versions(store, None if unfinished else name)
    versions = [version for version in listed if name in (None, version.name)]
    if versions:
        click.echo(aligned([_HEADINGS, *map(_row, versions)]))
    else:
        click.echo("No model is registered yet. `automl search` registers one.", err=True)
    if unfinished:
        click.echo("\n" * bool(versions) + aligned([_UNFINISHED, *map(_search_row, unfinished)]))
        if not all(search.may_be_running for search in unfinished):
            click.echo(_ADVICE, err=True)


def _search_row(search: "Leftover") -> tuple[str, ...]:
    fits = byte_size(search.size) if search.checkpoint else ""
    return search.name, f"{search.started:%Y-%m-%d %H:%M}", search.state, fits


def _row(version: "Version") -> tuple[str, ...]:
    return (
        version.name,
        str(version.number),
        ", ".join(version.aliases),
        version.target,
        _estimate(version),
        version.winner,
        f"{version.created:%Y-%m-%d %H:%M}",
        _gate(version),
    )


def _gate(version: "Version") -> str:
    from automl.promotion.version_tags import BY_HAND_TAG, Gate

    gate = Gate.from_tags(version.tags)
    if gate.rival is None:
        text = "unopposed"
    else:
        # The margin is the reason only where it agrees with the outcome.
        by_margin = gate.difference is not None and gate.passed == (gate.difference >= 0)
        grounds = gate.margin() if by_margin else gate.reason
        text = f"{'passed' if gate.passed else 'refused'} against {gate.rival}: {grounds}"
    return f"promoted by hand; {text}" if BY_HAND_TAG in version.tags else text


def _estimate(version: "Version") -> str:
    if version.estimate is None:
        return f"{version.metric} undefined"
    text = f"{version.metric} {number(version.estimate)}"
    if version.low is None or version.high is None:
        return text
    return f"{text} ({number(version.low)} to {number(version.high)})"
