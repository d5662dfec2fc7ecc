"""The command line, and the config file, that repeat a search."""

import os
import shlex
from dataclasses import dataclass
from typing import Any

import yaml

from automl.messages import option, shell_word
from automl.text import printable

Options = dict[str, Any]  # by their names on the command line


@dataclass(frozen=True)
class Repeat:
    command: str
    config: str  # the same options, as YAML


def repeat_of(command: str, data: object, options: Options) -> Repeat:
    """Leave out the options that are None. A line break in a word stays one, as shells read it."""
    options = {key: value for key, value in options.items() if value not in (None, [])}
    source = {"data": os.fspath(data)} if isinstance(data, str | os.PathLike) else {}
    config = yaml.safe_dump(source | options, sort_keys=False, allow_unicode=True)
    if not _can_be_shown(config):
        config = yaml.safe_dump(source | options, sort_keys=False)  # which escapes it
    words = ["automl", command, path_of(data, "DATA"), *_arguments(options)]
    quoted = ((shlex.quote if _can_be_shown(word) else shell_word)(word) for word in words)
    return Repeat(" ".join(quoted), config)


def _can_be_shown(text: str) -> bool:
    return all(printable(line) == line for line in text.split("\n"))


def path_of(data: object, placeholder: str) -> str:
    return os.fspath(data) if isinstance(data, str | os.PathLike) else placeholder


def _arguments(options: Options) -> list[str]:
    words = []
    for key, value in options.items():
        for each in value if isinstance(value, list) else [value]:
            words += [option(key)] if each is True else [option(key), str(each)]
    return words
