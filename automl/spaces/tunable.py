"""What the families of every problem have in common: a name and a search space."""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import ClassVar

from automl.spaces.loading import bundled_folder, load_space
from automl.spaces.space import Space


@dataclass(frozen=True, eq=False)
class Tunable:
    """Two with the same name are equal, so one that was pickled still finds its cached fits."""

    name: str
    description: str
    _: KW_ONLY
    own_space: Space | None = None  # searched in place of the bundled <name>.yaml
    keeps_rows: bool = False  # whether the fitted model holds training rows, or some of them
    tasks: tuple[str, ...] = ()  # the kinds of task that it can do
    warm_up: float = 0.0  # seconds that a worker spends once, on imports and compilation

    subfolder: ClassVar[str] = ""  # of the bundled search spaces
    # The modules whose dataclasses and estimators make up its fits, for a checkpoint to store them.
    record_modules: ClassVar[tuple[str, ...]] = ()

    @property
    def needs(self) -> str:
        """The option without which it sits out of a search, if there is one."""
        return ""

    @cached_property
    def space(self) -> Space:
        return self.own_space or load_space(bundled_folder() / self.subfolder / f"{self.name}.yaml")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self.name == other.name

    def __hash__(self) -> int:
        return hash(self.name)
