"""Checks a search's name, which must suit an experiment, a model, a URI and a folder."""

import itertools
import re
import unicodedata
from collections.abc import Iterator

from automl.messages import message
from automl.runtime.errors import AutoMLError

MAX_LENGTH = 60


def usable_name(stem: str) -> str:
    """Return the nearest valid name to a file's stem. A valid name is returned as it is."""
    kept = "".join(character if _is_allowed(character) else "/" for character in stem)
    name = re.sub(r" */[ /]*", "_", kept.strip("/ .-"))
    return name[:MAX_LENGTH].rstrip(" .-") or "model"


def check_is_valid(name: str) -> None:
    if name != usable_name(name):
        raise AutoMLError(
            f"{name!r} cannot name a model. A name has up to {MAX_LENGTH} letters, digits and "
            "underscores, with spaces, dots or hyphens between them. "
            + message("Try {name!r}.", name=usable_name(name))
        )


def alternatives(name: str, target: str) -> Iterator[str]:
    """Yield valid names for a model of `target`, for when `name` is taken."""
    first = usable_name(f"{name[: MAX_LENGTH // 2]}-{usable_name(target)[: MAX_LENGTH // 3]}")
    yield first
    yield from (f"{first}-{number}" for number in itertools.count(2))


def _is_allowed(character: str) -> bool:
    return character in "_-. " or unicodedata.category(character)[0] in "LMN"
