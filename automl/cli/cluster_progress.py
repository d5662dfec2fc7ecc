"""Shows a clustering's plan and progress on standard error."""

from automl.cli.progress import Ticker, introduction
from automl.clustering.objective import ClusterFit
from automl.clustering.planning import ClusterPlan
from automl.messages import for_command
from automl.text import printable
from automl.tuning.trials import Trial
from automl.workflows.cluster import ClusterProgress


class ProgressPrinter(ClusterProgress):
    def __init__(self, ticker: Ticker) -> None:
        self._ticker = ticker
        self._best = (0.0, "none yet")

    def planned(self, plan: ClusterPlan) -> None:
        table, settings = plan.table, plan.settings
        rows, sampled = len(table.features), len(plan.sample)
        part = f", of which the trials use {sampled:,}" if sampled < rows else ""
        amount = (
            f"{settings.trials} trials"
            if settings.trials
            else f"up to {plan.trials} trials within {settings.seconds:g} s"
        )
        lines = [
            f"Task   clustering of {rows:,} rows{part}",
            f"Plan   {', '.join(plan.families)}; {amount}",
        ]
        self._ticker.say(introduction(table, lines))

    def noted(self, note: str) -> None:
        self._ticker.say(printable(for_command(note)))

    def trial_ended(self, trial: Trial[ClusterFit]) -> None:
        if trial.result and (quality := trial.result.quality).score > self._best[0]:
            told = f"{quality.score:.2f} ({quality.clusters} clusters, {trial.family})"
            self._best = (quality.score, told)
        self._ticker.tick(f", trial {trial.number + 1}. Best score: {self._best[1]}")
