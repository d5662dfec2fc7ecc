"""The search spaces of the clustering methods: the bundled ones, or the user's."""

from collections.abc import Sequence
from pathlib import Path

from automl.clustering.methods import METHODS
from automl.runtime.errors import AutoMLError
from automl.spaces.loading import bundled_folder, load_space, space_files
from automl.spaces.rules import load_checked, rule_like
from automl.spaces.space import Space


def load_spaces(names: Sequence[str], custom: Path | None) -> dict[str, Space]:
    """The space of each named method, or of all: the user's file where `custom` holds one."""
    for name in names:
        if name not in METHODS:
            raise AutoMLError(
                f"{name!r} is not a clustering family. Use any of: {', '.join(METHODS)}."
            )
    spaces = {name: load_space(bundled_folder() / f"clustering/{name}.yaml") for name in METHODS}
    for name, file in (space_files(custom, METHODS) if custom else {}).items():
        rules = {each.name: rule_like(each) for each in spaces[name].parameters}
        spaces[name] = load_checked(file, rules)
    return {name: space for name, space in spaces.items() if not names or name in names}
