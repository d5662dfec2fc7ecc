"""`automl clean`: free the disk of stopped searches and old versions."""

import sys
from typing import TYPE_CHECKING

import click

from automl.runtime.errors import AutoMLError
from automl.text import aligned, byte_size, printable
from automl.workflows.options import tracking_uri_option

if TYPE_CHECKING:
    from automl.recording.leftovers import Leftover


@click.command("clean", short_help="Remove stopped searches' fits, and old versions.")
@click.argument("name", required=False)
@click.option(
    "--keep",
    type=click.IntRange(min=0),
    metavar="N",
    help="Also delete all but the newest N versions of each model.  [default: keep them all]",
)
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@tracking_uri_option
def command(name: str | None, keep: int | None, yes: bool, tracking_uri: str | None) -> None:
    """Remove what the searches for NAME, or all searches, have left behind.

    That is the fits which they keep to be resumed or extended. The runs that a killed search left
    open are ended. It shows what it would free, and asks first. It never touches a running search,
    a version with an alias, or one whose files another version shares, and it deletes no run.

    \b
    Example:
      automl clean churn --keep 3
    """
    from automl.recording.leftovers import find_leftovers, remove
    from automl.tracking.old_versions import delete_version, find_old_versions
    from automl.tracking.registry import list_versions
    from automl.tracking.store import open_store

    store = open_store(tracking_uri, create=False)
    leftovers = find_leftovers(store, name)
    for search in leftovers:
        if search.may_be_running:
            click.echo(f"Leaving {printable(search.name)}'s {_describe(search)}.", err=True)
    searches = [search for search in leftovers if not search.may_be_running]
    # This refuses an unknown name, but that of an unfinished first search has no model yet.
    registered = {version.name for version in list_versions(store, None if leftovers else name)}
    has_versions = name is None or name in registered
    versions = find_old_versions(store, name, keep) if keep is not None and has_versions else []
    if not searches and not versions:
        click.echo("There is nothing to remove.")
        return

    rows = [(search.name, _describe(search), byte_size(search.size)) for search in searches]
    rows += [(old.name, f"version {old.number}", byte_size(old.size)) for old in versions]
    click.echo(aligned([("Name", "To remove", "Size"), *rows]))
    total = sum(search.size for search in searches) + sum(old.size for old in versions)
    if not (yes or _confirmed(f"Remove these for good, and free {byte_size(total)}?")):
        click.echo("Nothing was removed.")
        return

    freed = [search.size for search in searches if remove(store, search)]
    # A version may have been copied or staged while the question waited for its answer.
    unused = find_old_versions(store, name, keep or 0) if versions else []
    freed += [old.size for old in versions if old in unused and delete_version(store, old)]
    spared = "" if len(freed) == len(rows) else " What came into use meanwhile was left."
    click.echo(f"Freed {byte_size(sum(freed))}.{spared}")


def _describe(search: "Leftover") -> str:
    return f"search of {search.started:%Y-%m-%d %H:%M} ({search.state})"


def _confirmed(question: str) -> bool:
    try:
        return click.confirm(question)
    except click.Abort:
        if sys.stdin.isatty():
            raise
        raise AutoMLError("Nothing was removed, since no one answered. Pass --yes.") from None
