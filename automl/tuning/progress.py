"""What a search tells whoever is watching. The library itself prints nothing."""

from automl.data.table import Table
from automl.tuning.planning import SearchPlan
from automl.tuning.trials import Objective, Trial


class Progress:
    """Subclass this to follow a search."""

    def planned(self, table: Table, plan: SearchPlan) -> None:
        """The table is read and the folds are laid out. No model has been fitted."""

    def noted(self, note: str) -> None:
        """Something that the user should know, such as that this search resumes another."""

    def trial_ended(self, objective: Objective, trial: Trial) -> None:
        """A trial of any study has ended."""
