"""Shows a search's plan and progress on standard error."""

import time

from automl.cli.ticker import Ticker, introduction
from automl.data.table import Table
from automl.messages import for_command
from automl.text import count_of, number, printable
from automl.tuning.planning import SearchPlan
from automl.tuning.progress import Progress
from automl.tuning.trials import Objective, State, Trial


class ProgressPrinter(Progress):
    def __init__(self, ticker: Ticker, started: float) -> None:
        self._ticker = ticker
        self._started = started
        self._budget = ""
        self._trials = 0
        self._best: dict[str, tuple[float, str]] = {}

    def planned(self, table: Table, plan: SearchPlan) -> None:
        target, resources = table.target, plan.resources
        self._started -= plan.spent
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
        study, metric, now = objective.name, objective.metric, time.monotonic()
        if trial.state is State.COMPLETE and trial.result:
            score = trial.result.score
            entry = (metric.error(score), f"{number(score)} ({trial.family})")
            self._best[study] = min(entry, self._best.get(study, entry))
        best = self._best[study][1] if study in self._best else "none yet"
        self._ticker.tick(
            f"{now - self._started:3.0f} s{self._budget}, trial {self._trials}. "
            f"Best selection score in {study}: {best}"
        )
