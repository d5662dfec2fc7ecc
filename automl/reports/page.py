"""Fills in the HTML templates. Whatever a template prints is escaped, unless it is a plot."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

import automl
from automl.text import number, printable


def render(template: str, /, **context: object) -> str:
    """`template` is a file in `templates/`. A report extends `page.html`."""
    return _environment().get_template(template).render(context)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(value),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["automl_version"] = automl.__version__
    environment.filters |= {"number": number, "counted": _counted, "percent": _percent}
    return environment


def _counted(count: int, noun: str = "", plural: str = "") -> str:
    """1 row, 2,500 rows, 3 families."""
    return f"{count:,} {noun if count == 1 else plural or (noun and f'{noun}s')}".rstrip()


def _percent(share: float) -> str:
    """Only none is 0%, and only all is 100%."""
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"
