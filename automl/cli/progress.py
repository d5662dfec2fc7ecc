"""Shows the plan and progress of a search on standard error."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click
from rich.console import Console
from rich.status import Status
from rich.text import Text

from automl.data.table import Reading
from automl.messages import for_command
from automl.text import aligned, number, printable
from automl.tuning.study import StudyObjective
from automl.tuning.trials import State, Trial
from automl.workflows.problem import Progress, Search

MAX_LISTED_COLUMNS = 40
SECONDS_BETWEEN_LINES = 5.0


@contextmanager
def printing_progress(started: float) -> Iterator[Progress]:
    console = Console(stderr=True)
    if not console.is_terminal:
        yield _ProgressPrinter(None, started)
        return
    with console.status("Reading the table") as status:
        yield _ProgressPrinter(status, started)


class _ProgressPrinter(Progress):
    """Shows progress as one changing line on a terminal, and elsewhere as a line now and then."""

    def __init__(self, status: Status | None, started: float) -> None:
        self._status = status
        self._started = started
        self._printed = time.monotonic()
        self._budget = ""
        self._trials = 0
        self._best: dict[str, tuple[float, str]] = {}  # by study: the error, and the score in words

    def planned(self, search: Search, started: float) -> None:
        table, seconds = search.table, search.settings.seconds
        self._started, self._budget = started, f" of {seconds:g} s" if seconds else ""
        warnings = (f"Warning: {for_command(warning)}" for warning in table.warnings)
        lines = [*map(for_command, table.notes), *warnings, *table.far_values]
        lines += search.describe_plan()
        self._say("\n".join([_columns_read(table.readings), "", *map(printable, lines), ""]))

    def noted(self, note: str) -> None:
        self._say(printable(for_command(note)))

    def trial_ended(self, objective: StudyObjective[Any], trial: Trial[Any]) -> None:
        self._trials += 1
        study = objective.name
        if trial.state is State.COMPLETE and trial.result:
            score, sign = trial.result.score, -1 if objective.direction == "maximize" else 1
            entry = (sign * score, f"{number(score)} ({trial.family})")
            self._best[study] = min(entry, self._best.get(study, entry))
        best = self._best[study][1] if study in self._best else "none yet"
        line = (
            f"{time.monotonic() - self._started:3.0f} s{self._budget}, trial {self._trials}. "
            f"Best selection score in {study}: {best}"
        )
        if self._status:
            self._status.update(Text(line))
        elif time.monotonic() - self._printed >= SECONDS_BETWEEN_LINES:
            self._printed = time.monotonic()
            self._say(line)

    def _say(self, text: str) -> None:
        """Print text that the next line of progress does not replace."""
        if self._status:
            self._status.console.print(Text(text), soft_wrap=True)
            self._status.update("Fitting the first models")
        else:
            click.echo(text, err=True)


def _columns_read(readings: Sequence[Reading]) -> str:
    """List how each column was read. In a wide table, plain numbers come last."""
    shown = len(readings)
    if shown > MAX_LISTED_COLUMNS:
        order = {"category": 1, "number": 2}
        readings = sorted(readings, key=lambda reading: order.get(reading.role, 0))
        shown = min(sum(reading.role != "number" for reading in readings) + 5, MAX_LISTED_COLUMNS)
    rows = [(str(reading.name), reading.role, reading.detail) for reading in readings[:shown]]
    listed, rest = aligned([("Column", "Read as", ""), *rows]), len(readings) - len(rows)
    return listed + (f"\n... and {rest:,} more, in the search run's columns.csv" if rest else "")
