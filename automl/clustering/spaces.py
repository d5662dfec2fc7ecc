"""The search spaces of the clustering methods: the bundled ones, or the user's."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from automl.clustering.methods import METHODS, Method
from automl.runtime.errors import AutoMLError
from automl.spaces.loading import space_files
from automl.spaces.rules import load_checked, rule_like


def choose_methods(names: Sequence[str], custom: Path | None) -> dict[str, Method]:
    """The named methods, or all, each with the user's space where `custom` holds one."""
    for name in names:
        if name not in METHODS:
            raise AutoMLError(
                f"{name!r} is not a clustering family. Use any of: {', '.join(METHODS)}."
            )
    methods = dict(METHODS)
    for name, file in (space_files(custom, METHODS) if custom else {}).items():
        rules = {each.name: rule_like(each) for each in METHODS[name].space.parameters}
        methods[name] = replace(METHODS[name], own_space=load_checked(file, rules))
    return {name: method for name, method in methods.items() if not names or name in names}
