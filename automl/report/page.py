"""Fills in the HTML templates. Whatever a template prints is escaped, unless it is a plot."""

import base64
import math
import time
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

import automl
from automl.messages import for_command, option, sentences
from automl.report.plots import amount_text
from automl.text import number, printable

MAX_NAME_LENGTH = 300  # long enough for a survey's question


def render(package: str, template: str, /, **context: object) -> str:
    """Fill in a template of `package`, which may extend `page.html` and import `parts.html`."""
    return _environment(package).get_template(template).render(context)


def assignments(params: Mapping[str, object]) -> str:
    """Write parameters as in "depth=6, learning_rate=0.0523"."""
    return ", ".join(
        f"{name}={value:.3g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in params.items()
    )


@cache
def _environment(package: str) -> Environment:
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader(__package__)]),
        autoescape=True,
        finalize=_shown,
        undefined=StrictUndefined,
        lstrip_blocks=True,
    )
    environment.globals |= {
        "automl_version": automl.__version__,
        "now": lambda: time.strftime("%Y-%m-%d %H:%M %Z"),
        "option": option,
        "version_of": version,
    }
    environment.tests["finite"] = math.isfinite
    environment.filters |= {
        "amount": amount_text,
        "assignments": assignments,
        "brief": _brief,
        "counted": _counted,
        "data_uri": _data_uri,
        "duration": _duration,
        "like": _like,
        "number": number,
        "for_python": str,  # a message with keywords, where a page would name options
        "percent": _percent,
        "sentences": sentences,
        "shortened": _shortened,
        "shortest_first": _shortest_first,
    }
    return environment


def _shown(value: object) -> str:
    if isinstance(value, Markup):
        return value
    return printable(for_command(value) if isinstance(value, str) else value)


def _counted(count: int, noun: str = "", plural: str = "") -> str:
    """Write a count with its noun, as in "1 row", "2,500 rows" or "3 families"."""
    return f"{count:,} {noun if count == 1 else plural or (noun and f'{noun}s')}".rstrip()


def _data_uri(svg: str) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()


def _shortened(name: object) -> str:
    """Cut a long name in the middle, because such names tend to differ at one end or the other."""
    text, half = str(name), MAX_NAME_LENGTH // 2
    return text if len(text) <= MAX_NAME_LENGTH else f"{text[:half]}…{text[1 - half :]}"


def _shortest_first(groups: list[tuple[str, object]]) -> list[tuple[str, object]]:
    """Sort groups by the length of their keys, so that "9 levels" comes before "10 levels"."""
    return sorted(groups, key=lambda group: len(group[0]))


def _percent(share: float) -> str:
    """Write a share as a percentage, in which only none is 0% and only all is 100%."""
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def _brief(value: float) -> str:
    """Write an amount in about three characters, for a narrow cell."""
    for size, unit in ((1e9, "G"), (1e6, "M"), (1e3, "k"), (1, "")):
        if value >= 0.9995 * size:
            return f"{round(value / size, int(value < 10 * size)):g}{unit}"
    return f"{value:.1g}"


def _like(value: float, size: float, digits: int = 3) -> str:
    """Write `value` with the decimals that give `size` that many digits, so that they compare."""
    if not math.isfinite(size):
        return number(value)
    decimals = digits - 1 - math.floor(math.log10(abs(size) or 1))
    return f"{value:z,.{max(decimals, 0)}f}" if -9 <= decimals <= 8 else f"{value:.3g}"


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.{int(seconds < 10)}f}\N{NO-BREAK SPACE}s"
    amount, unit = (seconds / 60, "min") if seconds < 7200 else (seconds / 3600, "h")
    return f"{amount:.1f}\N{NO-BREAK SPACE}{unit}"
