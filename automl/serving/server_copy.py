"""Copies the code behind `automl serve` into an export, so that both answer a request alike.

The copy has another package name, and so neither needs nor disturbs an installed automl.
"""

import re
from importlib import metadata

from automl.problems import problem_of
from automl.serving.module_copies import sources_of

PACKAGE = "automl_server"

_ENTRY = "automl.cli.serve"
# What the server needs beside MLflow and the model's own requirements. shap gives reasons.
_LIBRARIES = ("chardet", "clevercsv", "click", "psutil", "shap", "starlette", "uvicorn")

_MAIN = f'''\
"""Serves the model in this folder. Run the folder itself: python FOLDER --help"""

from pathlib import Path

from {PACKAGE}.cli.serve import exported_command

exported_command(obj=Path(__file__).parent)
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


def server_files(python: str, kind: str) -> dict[str, str]:
    """Return the server's files by path, with a Dockerfile for this minor version of Python."""
    modules = [_ENTRY, "automl." + problem_of(kind).model.partition(":")[0]]
    pins = [f"{name}=={metadata.version(name)}\n" for name in _LIBRARIES]
    return {
        "Dockerfile": _DOCKERFILE.format(python=python),
        "requirements-server.txt": "".join(["--requirement requirements.txt\n", *pins]),
        "__main__.py": _MAIN,
        **{f"{PACKAGE}/{path}": _renamed(source) for path, source in sources_of(modules).items()},
    }


def _renamed(source: str) -> str:
    source = re.sub(r"(?m)^( *)import automl$", rf"\1import {PACKAGE} as automl", source)
    return re.sub(r"(?m)^( *)from automl(?=[\w.]* import )", rf"\1from {PACKAGE}", source)
