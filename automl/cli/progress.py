"""Shows a search's plan and progress on standard error."""

import time

from automl.cli.ticker import Ticker, columns_read
from automl.data.layout import count_of
from automl.data.table import Table
from automl.text import number, printable
from automl.tuning.nested import Brief
from automl.tuning.progress import Progress
from automl.tuning.trials import Bench, State, Trial


class Watcher(Progress):
    def __init__(self, ticker: Ticker, started: float) -> None:
        self._ticker = ticker
        self._started = started
        self._budget = ""
        self._trials = 0
        self._best: dict[str, tuple[float, str]] = {}

    def planned(self, table: Table, brief: Brief) -> None:
        target, means = table.target, brief.means
        self._started -= brief.spent
        positive = f", positive class {target.classes[1]!r}" if len(target.classes) == 2 else ""
        trials = f"{count_of(means.trials or 0, 'trial')} a study"
        effort = trials if means.budget is None else f"{means.budget:g} s"
        self._budget = "" if means.budget is None else f" of {effort}"
        lines = [
            *table.notes,
            *(f"Warning: {warning}" for warning in table.warnings),
            *table.far_values,
            f"Task   {target.task} on {target.name!r}{positive}, {len(brief.data):,} rows",
            f"Metric {brief.metric.name}",
            f"Plan   {brief.nest}, then a final study; {effort}",
        ]
        self._ticker.say("\n".join([columns_read(table.readings), "", *map(printable, lines), ""]))

    def noted(self, note: str) -> None:
        self._ticker.say(printable(note))

    def trial_ended(self, bench: Bench, trial: Trial) -> None:
        self._trials += 1
        study, metric, now = bench.level.name, bench.metric, time.monotonic()
        if trial.state is State.COMPLETE and trial.evidence:
            score = trial.evidence.score
            entry = (metric.error(score), f"{number(score)} ({trial.family})")
            self._best[study] = min(entry, self._best.get(study, entry))
        best = self._best[study][1] if study in self._best else "none yet"
        self._ticker.tick(
            f"{now - self._started:3.0f} s{self._budget}, trial {self._trials}. "
            f"Best selection score in {study}: {best}"
        )
