"""Finds the modules of automl that must be copied for some of them to run without it."""

import ast
from collections.abc import Iterable
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

import automl

_ROOT = Path(automl.__file__).parent


def sources_of(modules: Iterable[str]) -> dict[str, str]:
    """Return the source of these modules, and of all of ours that they import, by relative path."""
    sources: dict[str, str] = {}
    waiting = list(modules)
    while waiting:
        file = _file_of(name := waiting.pop())
        if file is None or (path := file.relative_to(_ROOT).as_posix()) in sources:
            continue
        sources[path] = file.read_text(encoding="utf-8")
        if name != automl.__name__:  # which names the whole package, and imports none of it
            package = name if file.stem == "__init__" else name.rpartition(".")[0]
            waiting.append(name.rpartition(".")[0])
            for module, names in _imports(sources[path]):
                module = resolve_name(module, package)
                waiting += [module, *(f"{module}.{member}" for member in names)]
    return sources


def is_portable(module: str) -> bool:
    """Tell whether this is a module of ours that imports the others relatively, or not at all."""
    file = _file_of(module)
    imports = _imports(file.read_text(encoding="utf-8")) if file else ()
    return bool(file) and all(name.partition(".")[0] != automl.__name__ for name, _ in imports)


def _file_of(name: str) -> Path | None:
    top, *parts = name.split(".")
    path = _ROOT.joinpath(*parts)
    files = (path / "__init__.py", path.with_suffix(".py")) if top == automl.__name__ else ()
    return next(filter(Path.is_file, files), None)


@cache
def _imports(source: str) -> list[tuple[str, list[str]]]:
    """List the module and the names of each `from` import."""
    return [
        ("." * node.level + (node.module or ""), [alias.name for alias in node.names])
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.ImportFrom)
    ]
