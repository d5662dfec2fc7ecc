"""Shows a search's plan and progress on standard error."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import click
from rich.console import Console
from rich.status import Status
from rich.text import Text

from automl.cli.tables import aligned
from automl.data.table import Table
from automl.text import number, printable
from automl.tuning.nested import Brief
from automl.tuning.trials import Bench, State, Trial
from automl.workflows.progress import Progress

LISTED_COLUMNS = 40
SECONDS_BETWEEN_LINES = 5.0


class _Watcher(Progress):
    """On a terminal, one line that keeps changing. Elsewhere, a plain line now and then."""

    def __init__(self, status: Status | None, started: float) -> None:
        self._status = status
        self._started = self._printed = started
        self._budget = ""
        self._trials = 0
        self._best: dict[str, tuple[float, str]] = {}

    def planned(self, table: Table, brief: Brief) -> None:
        target, means = table.target, brief.means
        positive = f", positive class {target.classes[1]!r}" if len(target.classes) == 2 else ""
        effort = f"{means.trials} trials a study" if means.budget is None else f"{means.budget:g} s"
        self._budget = "" if means.budget is None else f" of {effort}"
        lines = [
            *table.notes,
            *(f"Warning: {warning}" for warning in table.warnings),
            f"Task   {target.task} on {target.name!r}{positive}, {len(brief.data):,} rows",
            f"Metric {brief.metric.name}",
            f"Plan   {brief.nest}, then a final study; {effort}",
        ]
        self._say("\n".join([_columns(table), "", *map(printable, lines), ""]))

    def trial_ended(self, bench: Bench, trial: Trial) -> None:
        self._trials += 1
        study, metric, now = bench.level.name, bench.metric, time.monotonic()
        if trial.state is State.COMPLETE and trial.evidence:
            score = trial.evidence.score
            entry = (metric.error(score), f"{number(score)} ({trial.family})")
            self._best[study] = min(entry, self._best.get(study, entry))
        best = self._best[study][1] if study in self._best else "none yet"
        line = (
            f"{now - self._started:3.0f} s{self._budget}, trial {self._trials}. "
            f"Best selection score in {study}: {best}"
        )
        if self._status:
            self._status.update(Text(line))
        elif now - self._printed >= SECONDS_BETWEEN_LINES:
            self._printed = now
            self._say(line)

    def _say(self, text: str) -> None:
        if self._status:
            self._status.console.print(Text(text), soft_wrap=True)
            self._status.update("Fitting the first models")
        else:
            click.echo(text, err=True)


def _columns(table: Table) -> str:
    """How each column was read. Of a wide table, the columns that are not plain numbers first."""
    readings = list(table.readings)
    if len(readings) > LISTED_COLUMNS:
        readings.sort(key=lambda reading: (reading.role == "number", reading.role == "category"))
    rows = [(str(each.name), each.role, each.detail) for each in readings[:LISTED_COLUMNS]]
    listed, rest = aligned([("Column", "Read as", ""), *rows]), len(readings) - len(rows)
    return listed + (f"\n... and {rest:,} more, in the search run's columns.csv" if rest else "")


@contextmanager
def watching(started: float) -> Iterator[Progress]:
    console = Console(stderr=True)
    if not console.is_terminal:
        yield _Watcher(None, started)
        return
    with console.status("Reading the table") as status:
        yield _Watcher(status, started)
