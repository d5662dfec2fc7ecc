"""Finds the user's own object that `module:object` names."""

import pkgutil
import re
import sys
from pathlib import Path
from typing import Any

from automl.messages import parameter
from automl.runtime.errors import AutoMLError


def is_reference(text: object) -> bool:
    """Tell whether `resolve` would run code for the text.

    Text from a file or a store never goes there.
    """
    return isinstance(text, str) and ":" in text


def resolve(reference: str, given_as: str) -> Any:
    """Import the object that the user gave in the parameter `given_as`.

    The module may be installed or lie in the current folder, which is searched last, so that
    no file there stands in for a library.
    """
    named = parameter(given_as, reference)
    if not re.fullmatch(r"\w[\w.]*:\w[\w.]*", reference) or ".py:" in reference:
        raise AutoMLError(
            named + " names no Python object. For `ours` in the file mine.py, write mine:ours."
        )
    if (folder := str(Path.cwd())) not in sys.path:
        sys.path.append(folder)  # it stays, for workers and for what the module imports later
    try:
        return pkgutil.resolve_name(reference)
    except (Exception, SystemExit) as error:  # the module is the user's, and may fail in any way
        raise AutoMLError(
            "Cannot import " + named + f": {type(error).__name__}: {error}. The module must be "
            "installed or in the current folder, and must run without error."
        ) from error
