"""The search spaces of the clustering methods: the bundled ones, or the user's."""

from collections.abc import Sequence
from pathlib import Path

from automl.clustering.methods import METHODS
from automl.runtime.errors import AutoMLError
from automl.spaces.loading import bundled_folder, load_space, space_files
from automl.spaces.space import Choice, Parameter, Space


def load_spaces(names: Sequence[str], custom: Path | None) -> dict[str, Space]:
    """The space of each named method, or of all: the user's file where `custom` holds one."""
    for name in names:
        if name not in METHODS:
            raise AutoMLError(
                f"{name!r} is not a clustering family. Use any of: {', '.join(METHODS)}."
            )
    spaces = {name: load_space(bundled_folder() / f"clustering/{name}.yaml") for name in METHODS}
    for name, file in (space_files(custom, METHODS) if custom else {}).items():
        bundled, spaces[name] = spaces[name], load_space(file)
        for parameter in spaces[name].parameters:
            _check(file, parameter, {each.name: each for each in bundled.parameters})
    return {name: space for name, space in spaces.items() if not names or name in names}


def _check(file: Path, parameter: Parameter, known: dict[str, Parameter]) -> None:
    """A word must be one that the bundled file lists, and a number of the kind that it has."""
    name, domain = parameter.name, parameter.domain
    if name not in known:
        raise AutoMLError(
            f"{file}: {file.stem} has no parameter {name!r}. Use any of: {', '.join(known)}."
        )
    model = known[name]
    for value in domain.values if isinstance(domain, Choice) else [domain.nearest(domain.low, 0)]:
        if isinstance(model.domain, Choice) and isinstance(model.default, str | bool):
            wanted, fits = (
                f"any of: {', '.join(map(str, model.domain.values))}",
                value in model.domain.values,
            )
        elif isinstance(model.default, int):
            least = 0 if isinstance(model.domain, Choice) else 1
            wanted, fits = f"whole numbers from {least}", isinstance(value, int) and value >= least
        else:
            wanted, fits = "numbers from 0", isinstance(value, int | float) and value >= 0
        if not fits:
            raise AutoMLError(f"{file}: {name!r} cannot be {value!r}. Use {wanted}.")
