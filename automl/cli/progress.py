"""Shows the plan and progress of a long command on standard error."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import click
from rich.console import Console
from rich.status import Status
from rich.text import Text

from automl.data.table import FeatureTable, Reading, Table
from automl.messages import for_command
from automl.text import aligned, count_of, number, printable
from automl.tuning.planning import SearchPlan
from automl.tuning.progress import Progress
from automl.tuning.trials import Objective, State, Trial

LISTED_COLUMNS = 40
SECONDS_BETWEEN_LINES = 5.0


class Ticker:
    """On a terminal, one line that keeps changing. Elsewhere, a plain line now and then."""

    def __init__(self, status: Status | None, started: float) -> None:
        self.started = started  # the `time.monotonic()` from which seconds are counted
        self._status = status
        self._printed = time.monotonic()

    def say(self, text: str) -> None:
        """Print text that the next tick does not replace."""
        if self._status:
            self._status.console.print(Text(text), soft_wrap=True)
            self._status.update("Fitting the first models")
        else:
            click.echo(text, err=True)

    def tick(self, news: str) -> None:
        """Show the seconds so far, followed by `news`."""
        line = f"{time.monotonic() - self.started:3.0f} s{news}"
        if self._status:
            self._status.update(Text(line))
        elif time.monotonic() - self._printed >= SECONDS_BETWEEN_LINES:
            self._printed = time.monotonic()
            self.say(line)


@contextmanager
def ticking(started: float) -> Iterator[Ticker]:
    console = Console(stderr=True)
    if not console.is_terminal:
        yield Ticker(None, started)
        return
    with console.status("Reading the table") as status:
        yield Ticker(status, started)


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


class ProgressPrinter(Progress):
    def __init__(self, ticker: Ticker) -> None:
        self._ticker = ticker
        self._budget = ""
        self._trials = 0
        self._best: dict[str, tuple[float, str]] = {}

    def planned(self, table: Table, plan: SearchPlan) -> None:
        target, resources = table.target, plan.resources
        self._ticker.started -= plan.spent
        positive = f", positive class {target.classes[1]!r}" if target.task.is_binary else ""
        trials = f"{count_of(resources.trials or 0, 'trial')} a study"
        limit = trials if resources.budget is None else f"{resources.budget:g} s"
        self._budget = "" if resources.budget is None else f" of {limit}"
        lines = [
            f"Task   {target.task} on {target.name!r}{positive}, {len(plan.data):,} rows",
            f"Metric {plan.metric.name}",
            f"Plan   {plan.splits}, then a final study; {limit}",
        ]
        self._ticker.say(introduction(table, lines))

    def noted(self, note: str) -> None:
        self._ticker.say(printable(for_command(note)))

    def trial_ended(self, objective: Objective, trial: Trial) -> None:
        self._trials += 1
        study, metric = objective.name, objective.metric
        if trial.state is State.COMPLETE and trial.result:
            score = trial.result.score
            entry = (metric.error(score), f"{number(score)} ({trial.family})")
            self._best[study] = min(entry, self._best.get(study, entry))
        best = self._best[study][1] if study in self._best else "none yet"
        self._ticker.tick(
            f"{self._budget}, trial {self._trials}. Best selection score in {study}: {best}"
        )
