"""What a long command shows on standard error while it works."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import click
from rich.console import Console
from rich.status import Status
from rich.text import Text

from automl.cli.tables import aligned
from automl.data.table import FeatureTable, Reading
from automl.messages import for_command
from automl.text import printable

LISTED_COLUMNS = 40
SECONDS_BETWEEN_LINES = 5.0


class Ticker:
    """On a terminal, one line that keeps changing. Elsewhere, a plain line now and then."""

    def __init__(self, status: Status | None) -> None:
        self._status = status
        self._printed = time.monotonic()

    def say(self, text: str) -> None:
        """Text that stays."""
        if self._status:
            self._status.console.print(Text(text), soft_wrap=True)
            self._status.update("Fitting the first models")
        else:
            click.echo(text, err=True)

    def tick(self, line: str) -> None:
        if self._status:
            self._status.update(Text(line))
        elif time.monotonic() - self._printed >= SECONDS_BETWEEN_LINES:
            self._printed = time.monotonic()
            self.say(line)


@contextmanager
def ticking() -> Iterator[Ticker]:
    console = Console(stderr=True)
    if not console.is_terminal:
        yield Ticker(None)
        return
    with console.status("Reading the table") as status:
        yield Ticker(status)


def introduction(table: FeatureTable, plan: Sequence[str]) -> str:
    """How the table was read, its notes and warnings, and then the lines of the `plan`."""
    warnings = (f"Warning: {for_command(warning)}" for warning in table.warnings)
    lines = [*map(for_command, table.notes), *warnings, *table.far_values, *plan]
    return "\n".join([_columns_read(table.readings), "", *map(printable, lines), ""])


def _columns_read(of_table: Sequence[Reading]) -> str:
    """How each column was read. Of a wide table, the columns that are not plain numbers first."""
    readings = list(of_table)
    shown = len(readings)
    if shown > LISTED_COLUMNS:
        readings.sort(key=lambda reading: (reading.role == "number", reading.role == "category"))
        shown = min(sum(each.role != "number" for each in readings) + 5, LISTED_COLUMNS)
    rows = [(str(each.name), each.role, each.detail) for each in readings[:shown]]
    listed, rest = aligned([("Column", "Read as", ""), *rows]), len(readings) - len(rows)
    return listed + (f"\n... and {rest:,} more, in the search run's columns.csv" if rest else "")
