"""What a search tells whoever is watching. The library itself prints nothing."""

from typing import Any

from automl.tuning.study import StudyObjective
from automl.tuning.trials import Trial
from automl.workflows.problem import Search


class Progress:
    """Subclass this to follow a search of any kind."""

    def planned(self, search: Search, started: float) -> None:
        """Learn that the table is read, and that no model has been fitted yet.

        `started` is the `time.monotonic()` at which it began, had nothing interrupted it.
        """

    def noted(self, note: str) -> None:
        """Learn something that the user should know, such as that this search resumes another."""

    def trial_ended(self, objective: StudyObjective[Any], trial: Trial[Any]) -> None:
        """Learn that a trial of the objective's study has ended, and is logged."""
