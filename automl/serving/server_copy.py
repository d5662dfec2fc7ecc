"""Copies the code behind `automl serve` into an export, so that both answer a request alike.

The copy has another package name, and so neither needs nor disturbs an installed automl.
"""

import ast
import re
from collections.abc import Iterator
from importlib import metadata
from importlib.util import resolve_name
from pathlib import Path

import automl

PACKAGE = "automl_server"

_ROOT = Path(automl.__file__).parent
_ENTRY = "automl.cli.exported"
# What the server needs beside MLflow and the model's own requirements. shap gives reasons.
_LIBRARIES = ("chardet", "clevercsv", "click", "psutil", "shap", "starlette", "uvicorn")

_MAIN = f'''\
"""Serves the model in this folder. Run the folder itself: python FOLDER --help"""

from pathlib import Path

from {PACKAGE}.cli.exported import main

main(obj=Path(__file__).parent)
'''

# The one that MLflow generates has libgomp1 only for models of its own LightGBM flavor.
_DOCKERFILE = """\
FROM python:{python}-slim
# OpenMP, without which LightGBM does not load.
RUN apt-get update \\
    && apt-get install --yes --no-install-recommends libgomp1 \\
    && rm -rf /var/lib/apt/lists/*
COPY requirements.txt requirements-server.txt /model/
RUN pip install --no-cache-dir --requirement /model/requirements-server.txt
COPY . /model
RUN chmod --recursive a+rX /model && useradd --create-home model
USER model
WORKDIR /home/model
ENV MLFLOW_DISABLE_TELEMETRY=true
EXPOSE 8080
CMD ["python", "/model", "--host", "0.0.0.0", "--port", "8080"]
"""


def server_files(python: str) -> dict[str, str]:
    """Return the server's files by path, with a Dockerfile for this minor version of Python."""
    pins = [f"{name}=={metadata.version(name)}\n" for name in _LIBRARIES]
    return {
        "Dockerfile": _DOCKERFILE.format(python=python),
        "requirements-server.txt": "".join(["--requirement requirements.txt\n", *pins]),
        "__main__.py": _MAIN,
        **{
            f"{PACKAGE}/{file.relative_to(_ROOT).as_posix()}": _renamed(source)
            for file, source in _sources().items()
        },
    }


def _sources() -> dict[Path, str]:
    """Read the entry point and each of our modules that it imports, directly or not."""
    sources: dict[Path, str] = {}
    waiting = [_ENTRY]
    while waiting:
        name = waiting.pop()
        if (file := _file_of(name)) is None or file in sources:
            continue
        sources[file] = file.read_text(encoding="utf-8")
        if name != automl.__name__:  # which names the whole package, and imports none of it
            package = name if file.stem == "__init__" else name.rpartition(".")[0]
            waiting += [name.rpartition(".")[0], *_imports(sources[file], package)]
    return sources


def _file_of(name: str) -> Path | None:
    top, *parts = name.split(".")
    path = _ROOT.joinpath(*parts)
    files = (path / "__init__.py", path.with_suffix(".py")) if top == automl.__name__ else ()
    return next(filter(Path.is_file, files), None)


def _imports(source: str, package: str) -> Iterator[str]:
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (module, *(f"{module}.{alias.name}" for alias in node.names))


def _renamed(source: str) -> str:
    source = re.sub(r"(?m)^( *)import automl$", rf"\1import {PACKAGE} as automl", source)
    return re.sub(r"(?m)^( *)from automl(?=[\w.]* import )", rf"\1from {PACKAGE}", source)
