"""The command line, and the config file, that repeat a search."""

import shlex
from dataclasses import dataclass
from typing import Any

import yaml

from automl.data.queries import query_of
from automl.data.sources import Data, as_source
from automl.messages import option, shell_word
from automl.text import printable

Options = dict[str, Any]  # by their names on the command line


@dataclass(frozen=True)
class Repeat:
    command: str
    config: str  # the same options, as YAML
    lacks_data: bool  # whether a placeholder stands for it
    is_extension: bool


def repeat_of(command: str, data: Data, options: Options) -> Repeat:
    """Return the command and the config file that give these options, less those that are None.

    A line break in a word stays a line break, since shells read it so.
    """
    options = {"query": query_of(data), **options}
    options = {key: value for key, value in options.items() if value not in (None, [])}
    location = as_source(data).location
    source = {} if location is None else {"data": location}
    config = yaml.safe_dump(source | options, sort_keys=False, allow_unicode=True)
    if not _can_be_shown(config):
        config = yaml.safe_dump(source | options, sort_keys=False)  # which escapes it
    words = ["automl", command, path_of(data, "DATA"), *_arguments(options)]
    quoted = ((shlex.quote if _can_be_shown(word) else shell_word)(word) for word in words)
    return Repeat(" ".join(quoted), config, location is None, "extend" in options)


def _can_be_shown(text: str) -> bool:
    return all(printable(line) == line for line in text.split("\n"))


def path_of(data: Data, placeholder: str) -> str:
    """Return the text that is safe to show for `data`, or `placeholder` if it has none."""
    return as_source(data).location or placeholder


def _arguments(options: Options) -> list[str]:
    words = []
    for key, value in options.items():
        for argument in value if isinstance(value, list) else [value]:
            words += [option(key)] if argument is True else [option(key), str(argument)]
    return words
