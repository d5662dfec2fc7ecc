"""`automl models`: list the registered versions."""

from typing import TYPE_CHECKING

import click

from automl.cli.options import tracking_uri_option
from automl.text import aligned, number

if TYPE_CHECKING:
    from automl.tracking.registry import Version

_HEADINGS = ("Name", "Version", "Alias", "Target", "Score", "Winner", "Registered", "Gate")


@click.command("models", short_help="List the registered models and their versions.")
@click.argument("name", required=False)
@tracking_uri_option
def command(name: str | None, tracking_uri: str | None) -> None:
    """List the versions of the model NAME, or of every model.

    `automl predict NAME` uses the version with the alias champion. Score is a search's outer
    estimate on its own data, so two versions' scores need not be comparable. Gate is how a version
    fared against the champion of its day, on the same rows.

    \b
    Example:
      automl models churn
    """
    from automl.tracking.registry import list_versions
    from automl.tracking.store import open_store

    versions = list_versions(open_store(tracking_uri, create=False), name)
    if versions:
        click.echo(aligned([_HEADINGS, *map(_row, versions)]))
    else:
        click.echo("No model is registered yet. `automl search` registers one.", err=True)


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
        grounds = gate.reason if gate.difference is None else gate.margin()
        text = f"{'passed' if gate.passed else 'refused'} against {gate.rival}: {grounds}"
    return f"promoted by hand; {text}" if BY_HAND_TAG in version.tags else text


def _estimate(version: "Version") -> str:
    if version.estimate is None:
        return f"{version.metric} undefined"
    text = f"{version.metric} {number(version.estimate)}"
    if version.low is None or version.high is None:
        return text
    return f"{text} ({number(version.low)} to {number(version.high)})"
