"""What a search tells whoever is watching. The library itself prints nothing."""

from automl.data.table import Table
from automl.tuning.nested import Brief
from automl.tuning.trials import Bench, Trial


class Progress:
    """Subclass this to follow a search."""

    def planned(self, table: Table, brief: Brief) -> None:
        """The table is read and the folds are laid out. No model has been fitted."""

    def noted(self, note: str) -> None:
        """Something that the user should know, such as that this search resumes another."""

    def trial_ended(self, bench: Bench, trial: Trial) -> None:
        """A trial of any study has ended."""
