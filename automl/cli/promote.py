"""`automl promote`: choose the version that a name stands for."""

import click

from automl.text import printable
from automl.workflows.options import tracking_uri_option


@click.command("promote", short_help="Make a version the champion.")
@click.argument("name")
@click.argument("version", type=click.IntRange(min=1))
@tracking_uri_option
def command(name: str, version: int, tracking_uri: str | None) -> None:
    """Make VERSION the champion of NAME, which is the version that `automl predict NAME` uses.

    This overrides the gate that a search applies, and promoting an earlier version rolls back.

    \b
    Example:
      automl promote churn 2
    """
    from automl.promotion.registering import promote
    from automl.tracking.store import open_store

    former = promote(open_store(tracking_uri, create=False), name, version)
    if former == version:
        click.echo(f"Version {version} is already the champion of {printable(name)}.")
    else:
        replaced = "" if former is None else f", in place of version {former}"
        click.echo(f"Version {version} is now the champion of {printable(name)}{replaced}.")
