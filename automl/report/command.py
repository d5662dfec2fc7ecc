"""The command line, and the config file, that repeat a search."""

import os
import shlex
from dataclasses import asdict, dataclass
from typing import Any

import yaml

from automl.data.table import Table
from automl.families.catalog import ALL, FAMILIES
from automl.messages import option, shell_word
from automl.model_selection.metrics.own import OwnMetric
from automl.text import printable
from automl.tuning.planning import SearchPlan
from automl.tuning.settings import Settings

Options = dict[str, Any]  # by their names on the command line


@dataclass(frozen=True)
class Repeat:
    command: str
    config: str  # the same options, as YAML


def repeat_of(
    data: object, name: str, table: Table, plan: SearchPlan, settings: Settings
) -> Repeat:
    """Where the search ran, and on how many cores, is no part of it."""
    options = {"name": name, **chosen_options(table, plan, settings)}
    if plan.resources.budget is not None:
        options["budget"] = f"{plan.resources.budget:g}s"
        if table.times is None:  # the same folds, whatever another machine could afford
            options |= {"outer-folds": plan.splits.folds, "repeats": plan.splits.repeats}
    source = {"data": os.fspath(data)} if isinstance(data, str | os.PathLike) else {}
    config = yaml.safe_dump(source | options, sort_keys=False, allow_unicode=True)
    if not _can_be_shown(config):
        config = yaml.safe_dump(source | options, sort_keys=False)  # which escapes it
    return Repeat(command_line("search", data, options), config)


def command_line(command: str, data: object, options: Options) -> str:
    """Return the command as a page shows it. A line break stays one, which every shell reads."""
    words = ["automl", command, _path_of(data, "DATA"), *_arguments(options)]
    return " ".join((shlex.quote if _can_be_shown(word) else shell_word)(word) for word in words)


def _can_be_shown(text: str) -> bool:
    return all(printable(line) == line for line in text.split("\n"))


def chosen_options(table: Table, plan: SearchPlan, settings: Settings) -> Options:
    """The options that decide a search's result."""
    reading = {
        key: [str(each) for each in value] if isinstance(value, tuple) else str(value)
        for key, value in asdict(settings.reading).items()
        if value is not None and key != "keep_identifiers"  # which only the estimators set
    }
    reading["slice"] = reading.pop("slices")
    options = {
        **reading,
        "target": str(table.target.name),
        "shape": "x".join(map(str, table.features.shape)) or None,
        "embeddings": settings.embeddings,
        "metric": plan.metric.function.reference
        if isinstance(plan.metric, OwnMetric)
        else plan.metric.name,
        "trials": settings.trials and int(settings.trials),
        "extend": bool(settings.extend) or None,
        "families": _families(plan, settings),
        "monotone": plan.monotone and plan.monotone.arguments,
        "competitor": [each.reference for each in settings.competitors if each.reference],
        "space": settings.space and str(settings.space),
        "no-ensemble": not settings.ensemble or None,
        "outer-folds": settings.outer_folds and int(settings.outer_folds),
        "inner-folds": settings.inner_folds and int(settings.inner_folds),
        "repeats": settings.repeats and int(settings.repeats),
        "test": None if settings.test is None else _path_of(settings.test, "TEST"),
        "seed": int(settings.seed),
    }
    return {key: value for key, value in options.items() if value not in (None, [])}


def _families(plan: SearchPlan, settings: Settings) -> str | None:
    """Families that are named each get an early trial, so "all" is not the same as their list."""
    if ALL in settings.families:
        return ",".join([ALL, *(name for name in plan.families if name not in FAMILIES)])
    return ",".join(plan.families) if settings.families else None


def _path_of(data: object, placeholder: str) -> str:
    return os.fspath(data) if isinstance(data, str | os.PathLike) else placeholder


def _arguments(options: Options) -> list[str]:
    words = []
    for key, value in options.items():
        for each in value if isinstance(value, list) else [value]:
            words += [option(key)] if each is True else [option(key), str(each)]
    return words
