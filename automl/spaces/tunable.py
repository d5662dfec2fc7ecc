"""What the families of every problem have in common: a name and a search space."""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import ClassVar

from automl.spaces.loading import bundled_folder, load_space
from automl.spaces.space import Space


@dataclass(frozen=True, eq=False)
class Tunable:
    """Anything that a search can tune. Each kind of problem subclasses it to say how it is fitted.

    Two with the same name are equal, so one that was pickled still finds its cached fits. A
    subclass is therefore declared with `@dataclass(frozen=True, eq=False)`.

    Parameters
    ----------
    name, description : str
        The name in options, results and runs, and a line that says what it is.
    own_space : Space, optional
        The space to search, in place of the bundled `search_spaces/<subfolder>/<name>.yaml`.
    keeps_rows : bool, default=False
        Whether the fitted model holds training rows, or some of them.
    tasks : tuple of str, optional
        The kinds of task that it can do.
    warm_up : float, default=0
        The seconds that a worker spends once, on imports and compilation.
    """

    name: str
    description: str
    _: KW_ONLY
    own_space: Space | None = None
    keeps_rows: bool = False
    tasks: tuple[str, ...] = ()
    warm_up: float = 0.0

    subfolder: ClassVar[str] = ""  # where a subclass's bundled spaces lie in `search_spaces`
    # A checkpoint may store the dataclasses and estimators of these modules, as parts of its fits.
    record_modules: ClassVar[tuple[str, ...]] = ()

    @property
    def needs(self) -> str:
        """The option without which the family sits out of a search, if there is one."""
        return ""

    @cached_property
    def space(self) -> Space:
        return self.own_space or load_space(bundled_folder() / self.subfolder / f"{self.name}.yaml")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self.name == other.name

    def __hash__(self) -> int:
        return hash(self.name)
