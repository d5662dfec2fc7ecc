"""`--config FILE`: read a command's options from YAML."""

import difflib
import json
from itertools import combinations
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from automl.data.database import is_database
from automl.messages import option
from automl.references import is_reference
from automl.runtime.errors import AutoMLError

MUTUALLY_EXCLUSIVE = (
    ("budget", "trials"),
    ("jobs", "cluster"),
    *combinations(("cost", "min_precision", "min_recall", "threshold", "top"), 2),
)
# Each of these says something about the database that the other option names.
OF_DATABASES = {"query": "data", "test_query": "test", "output_table": "output"}
IMPORTING = ("metric", "competitor")  # the options that take module:object


def _load(context: click.Context, _: click.Parameter, file: Path | None) -> None:
    if file:
        context.default_map = _defaults(file, context.command)


config_option = click.option(
    "--config",
    type=click.Path(path_type=Path),
    metavar="FILE",
    is_eager=True,
    expose_value=False,
    callback=_load,
    help="A YAML file of these options. The command line wins.",
)


def without_overruled(options: dict[str, Any]) -> dict[str, Any]:
    """Drop an option of the file that excludes one on the command line, as budget does --trials."""
    context = click.get_current_context()
    source = context.get_parameter_source
    for name in (name for name in IMPORTING if source(name) is ParameterSource.DEFAULT_MAP):
        _refuse_code(name, options[name])
    exclusions = [order for pair in MUTUALLY_EXCLUSIVE for order in (pair, pair[::-1])]
    exclusions += [
        (place, name)
        for name, place in OF_DATABASES.items()
        if not is_database(context.params.get(place))
    ]
    overruled = [
        other
        for one, other in exclusions
        if (source(one), source(other))
        == (ParameterSource.COMMANDLINE, ParameterSource.DEFAULT_MAP)
    ]
    return options | dict.fromkeys(overruled)


def _refuse_code(name: str, value: str | tuple[str, ...] | None) -> None:
    """Refuse an option that imports code, since config files are shared as mere settings."""
    for reference in filter(is_reference, value if isinstance(value, tuple) else [value]):
        raise AutoMLError(
            f"The config file's {name} {reference!r} is Python code, which only the command line "
            f"can name. If you trust it, add {option(name, reference)}."
        )


def _defaults(file: Path, command: click.Command) -> dict[str, Any]:
    known = {
        spelling.removeprefix("--"): parameter
        for parameter in command.params
        for spelling in (*parameter.opts, *parameter.secondary_opts)
        if parameter.expose_value
    }
    defaults: dict[str, Any] = {}
    for written, value in _entries(file):
        key = written.removeprefix("--").replace("_", "-").lower()
        if key not in known:
            near = difflib.get_close_matches(key, known, n=1)
            advice = f"Did you mean {near[0]!r}?" if near else f"Use any of: {', '.join(known)}."
            raise AutoMLError(f"{file}: {written!r} is not an option. {advice}")
        if (name := str(known[key].name)) in defaults:
            advice = "Write several values as [a, b]." if known[key].multiple else "Set it once."
            raise AutoMLError(f"{file}: {written!r} is set twice. {advice}")
        try:
            defaults[name] = _value(known[key], key, value)
        except click.BadParameter as error:
            raise AutoMLError(f"{file}: {written}: {error.message}") from None
    return {name: value for name, value in defaults.items() if value is not None}


def _value(parameter: click.Parameter, key: str, value: str | list[str] | None) -> Any:
    if value is None:
        if isinstance(parameter, click.Option) and parameter.is_flag:
            raise click.BadParameter("write true or false after the colon.")
        return None
    if parameter.multiple:
        return value if isinstance(value, list) else [value]
    if isinstance(value, list):
        if key not in ("families", "quantiles"):
            raise click.BadParameter("give one value, not a list.")
        value = ",".join(value)
    converted = parameter.type.convert(value, None, None)
    return not converted if f"--{key}" in parameter.secondary_opts else converted


def _entries(file: Path) -> list[tuple[str, str | list[str] | None]]:
    """Return each value as written, since YAML would read the labels no and 007 as False and 7."""
    import yaml

    def text(node: yaml.Node) -> str:
        if not isinstance(node, yaml.ScalarNode):
            raise AutoMLError(f"{file}, line {node.start_mark.line + 1}: options do not nest.")
        return str(node.value)

    def nested(node: yaml.Node, depth: int = 2) -> Any:
        if depth and isinstance(node, yaml.MappingNode):
            entries: dict[str, Any] = {}
            for key, entry in node.value:
                if text(key) in entries:
                    place = f"{file}, line {key.start_mark.line + 1}"
                    raise AutoMLError(f"{place}: {text(key)!r} is set twice. Set it once.")
                entries[text(key)] = nested(entry, depth - 1)
            return entries
        if depth and isinstance(node, yaml.SequenceNode):
            return [nested(item, depth - 1) for item in node.value]
        return text(node)

    def value(key: str, node: yaml.Node) -> str | list[str] | None:
        if key.removeprefix("--").lower() == "cost" and not isinstance(node, yaml.ScalarNode):
            return json.dumps(nested(node))  # which the option takes as text
        if isinstance(node, yaml.SequenceNode):
            return [text(item) for item in node.value]
        return None if node.tag.endswith(":null") else text(node)

    try:
        with file.expanduser().open("rb") as stream:
            root = yaml.compose(stream, yaml.SafeLoader)
    except OSError as error:
        raise AutoMLError(f"Cannot read {file}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        # The scanner's context is where the faulty value starts, and the parser's is far above it.
        start = error.context_mark if isinstance(error, yaml.scanner.ScannerError) else None
        mark: Any = start or error.problem_mark
        raise AutoMLError(
            f"{file}, line {mark.line + 1}: {error.problem}. Write `option: value`, with no tab, "
            "and put a value such as '?' or 'C:\\data' in single quotes."
        ) from None
    except yaml.YAMLError:
        raise AutoMLError(f"{file} is not text in UTF-8. Save it as that.") from None
    if root is not None and not isinstance(root, yaml.MappingNode):
        raise AutoMLError(f"{file} must hold one option a line, such as `target: churned`.")
    return [(text(key), value(text(key), node)) for key, node in (root.value if root else ())]
