"""Reads search space files, and says what is wrong with a broken one."""

import math
from collections.abc import Collection, Iterable
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml

from automl.runtime.errors import AutoMLError
from automl.spaces.space import TRAITS, Choice, Parameter, PortfolioEntry, Range, Scope, Space

SCOPE_KEYS = ("for", "unless")
COMMON_KEYS = ("type", "default", "when", "chance", *SCOPE_KEYS)
KEYS_BY_TYPE = {
    "float": ("low", "high", "log"),
    "int": ("low", "high", "log"),
    "choice": ("values", "rare"),
}


def bundled_folder() -> Path:
    return Path(str(files("automl.search_spaces")))


def space_files(path: Path, families: Collection[str]) -> dict[str, Path]:
    """Return a user's files by family. `path` is a file named after one, or a folder of them."""
    if not path.exists():
        raise AutoMLError(f"The search space {path} does not exist.")
    found = sorted([*path.glob("*.yaml"), *path.glob("*.yml")]) if path.is_dir() else [path]
    if not found:
        raise AutoMLError(f"{path} holds no .yaml file. Copy one from {bundled_folder()}.")
    for file in found:
        if file.stem not in families:
            raise AutoMLError(
                f"{file}: a search space is named after its family, and {file.stem!r} is none. "
                f"Use one of: {', '.join(families)}."
            )
    return {file.stem: file for file in found}


def load_space(path: Path) -> Space:
    try:
        return parse_space(yaml.safe_load(path.read_bytes()))
    except (OSError, yaml.YAMLError) as error:
        raise AutoMLError(f"{path} cannot be read as YAML: {error}") from error
    except AutoMLError as error:
        raise AutoMLError(f"{path}: {error}") from None


def parse_space(document: Any) -> Space:
    """Make a search space from dictionaries and lists, written as in a search space file."""
    described = dict(_mapping(document, "the file"))
    entries = _list(described.pop("portfolio", []), "'portfolio'")
    parameters: dict[str, Parameter] = {}
    for name, description in described.items():
        parameters[str(name)] = _parameter(str(name), description, parameters)
    portfolio = tuple(_entry(entry) for entry in entries)
    return Space(tuple(parameters.values()), portfolio or (PortfolioEntry({}),))


def _parameter(name: str, description: Any, earlier: dict[str, Parameter]) -> Parameter:
    where = repr(name)
    if not isinstance(description, dict):  # short for a choice, or for one fixed value
        values = description if isinstance(description, list) else [description]
        description = {"type": "choice", "values": values}
    if "type" not in description:
        raise AutoMLError(f"{where} needs a 'type', since a mapping cannot be a parameter's value.")
    kind = description["type"]
    _check_known([kind], KEYS_BY_TYPE, f"{where} has the type")
    _check_known(description, (*COMMON_KEYS, *KEYS_BY_TYPE[kind]), f"{where} has the key")
    domain = _choice(description, where) if kind == "choice" else _range(description, where)
    when = {
        parent: _condition(where, parent, values, earlier)
        for parent, values in _mapping(description.get("when", {}), f"'when' of {where}").items()
    }
    default = domain.nearest(_scalar(description.get("default", domain.middle)), domain.middle)
    rare = tuple(map(_scalar, _list(description.get("rare", []), f"'rare' of {where}")))
    scope, chance = _scope(description, where), _chance(description, where)
    return Parameter(name, domain, default, when, scope, chance, rare)


def _chance(description: dict[str, Any], where: str) -> float:
    chance = _scalar(description.get("chance", 1.0))
    if not isinstance(chance, int | float) or not 0 <= chance <= 1:
        raise AutoMLError(f"{where} needs a 'chance' from 0 to 1, not {chance!r}.")
    return float(chance)


def _choice(description: dict[str, Any], where: str) -> Choice:
    values = _list(description.get("values"), f"'values' of {where}")
    if not values or any(isinstance(value, list | dict) for value in values):
        raise AutoMLError(f"{where} needs plain values, such as values: [a, b].")
    return Choice(tuple(_scalar(value) for value in values))


def _range(description: dict[str, Any], where: str) -> Range:
    low, high = (_scalar(description.get(bound)) for bound in ("low", "high"))
    whole, log = description["type"] == "int", bool(description.get("log", False))
    for bound in (low, high):
        if not isinstance(bound, int | float) or not math.isfinite(bound) or (whole and bound % 1):
            wanted = "whole numbers" if whole else "numbers"
            raise AutoMLError(f"{where} needs {wanted} for 'low' and 'high', not {bound!r}.")
    if low > high:
        raise AutoMLError(f"{where} has low = {low}, above high = {high}. Swap them.")
    if log and low <= 0:
        raise AutoMLError(f"{where} is on a log scale, so low must be above 0, not {low}.")
    return Range(low, high, log, whole)


def _condition(
    where: str, parent: str, values: Any, earlier: dict[str, Parameter]
) -> tuple[Any, ...]:
    domain = earlier[parent].domain if parent in earlier else None
    if not isinstance(domain, Choice):
        raise AutoMLError(f"{where} depends on {parent!r}, which is not a choice listed above it.")
    wanted = tuple(_scalar(value) for value in _list(values, f"'when' of {where}"))
    if not any(value in domain.values for value in wanted):
        raise AutoMLError(
            f"{where} depends on {parent} = {', '.join(map(repr, wanted))}, which is never "
            f"sampled. Remove {where}, or use one of: {', '.join(map(str, domain.values))}."
        )
    return wanted


def _entry(entry: Any) -> PortfolioEntry:
    where = "a portfolio entry"
    _check_known(_mapping(entry, where), ("params", "tier", *SCOPE_KEYS), f"{where} has the key")
    params = _mapping(entry.get("params", {}), f"'params' of {where}")
    tier = entry.get("tier", 1)
    _check_known([tier], (1, 2, 3, 4), f"{where} has the tier")
    return PortfolioEntry(
        {name: _scalar(value) for name, value in params.items()}, tier, _scope(entry, where)
    )


def _scope(description: dict[str, Any], where: str) -> Scope:
    required, excluded = (
        _list(description.get(key, []), f"{key!r} of {where}") for key in SCOPE_KEYS
    )
    _check_known([*required, *excluded], TRAITS, f"{where} names the trait")
    return Scope(frozenset(required), frozenset(excluded))


def _scalar(value: Any) -> Any:
    """Turn text that spells a number into that number, since PyYAML reads 1e-3 as text."""
    if isinstance(value, str) and any(character.isdigit() for character in value):
        with suppress(ValueError):
            return float(value)
    return value


def _check_known(found: Iterable[Any], allowed: Iterable[Any], complaint: str) -> None:
    known = list(allowed)
    for item in found:
        if item not in known:
            raise AutoMLError(f"{complaint} {item!r}. Use one of: {', '.join(map(str, known))}.")


def _mapping(value: Any, where: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise AutoMLError(f"{where} should hold 'key: value' pairs, but holds {value!r}.")
    return value


def _list(value: Any, where: str) -> list[Any]:
    if not isinstance(value, list):
        raise AutoMLError(f"{where} should be a list such as [a, b], but is {value!r}.")
    return value
