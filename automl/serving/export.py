"""Writes a registered model out of the store: as a folder for MLflow, or as a file for ONNX."""

import io
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib import metadata
from pathlib import Path, PureWindowsPath

import cloudpickle
from mlflow.models import Model as MlflowModel
from sklearn.kernel_approximation import Nystroem

from automl.arguments import check_arguments
from automl.data.drafts import draft_of
from automl.families.catalog import FAMILIES
from automl.messages import message
from automl.onnx_export.writing import check_can_write, is_onnx, write_onnx
from automl.problems import problem_of, resolve
from automl.runtime.errors import AutoMLError
from automl.runtime.features import Kind
from automl.runtime.names import listing
from automl.serving.loading import LoadedModel, load_saved
from automl.serving.module_copies import sources_of
from automl.spaces.tunable import Tunable
from automl.tracking.registry import downloaded
from automl.tracking.store import Store, open_store
from automl.tracking.writing import Files, write_files

# What predicting needs. The records of the training rows that lie beside these stay in the store.
_EXPORTED = {
    *("MLmodel", "code", "data", "conda.yaml", "python_env.yaml", "requirements.txt"),
    *("input_example.json", "serving_input_example.json"),
}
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
IMPUTER = "the filling of gaps"  # as a keeper of rows
# The attributes in which scikit-learn's estimators keep rows.
_ROW_ATTRIBUTES = frozenset({"support_vectors_", "_fit_X", "X_fit_", "X_train_", "X_"})


def export(
    model: str,
    path: str | os.PathLike[str],
    *,
    with_training_rows: bool = False,
    tracking_uri: str | None = None,
) -> LoadedModel:
    """Write a registered model to a file or a folder that needs neither automl nor the store.

    Parameters
    ----------
    model : str
        A registered name, which stands for its champion, or a URI such as "models:/churn/3".
    path : str or path
        A new file that ends in `.onnx`, for ONNX Runtime in any language. Any other path is a new
        or empty folder, for an MLflow model with its server.
    with_training_rows : bool, default=False
        Whether to export a model that holds training rows, as neighbour and kernel models do.
    tracking_uri : str, optional
        The MLflow store, as in `automl.load`.

    Returns
    -------
    LoadedModel
        The model that was exported.

    Raises
    ------
    AutoMLError
        If `path` is taken, the model holds training rows, or a part of it has no form in ONNX.
        A search with `portable=True` gives a model that has one.

    Examples
    --------
    >>> model = automl.export("churn", "churn-model")
    """
    check_arguments(export, locals())
    check_is_free(path := Path(path).expanduser())
    store = open_store(tracking_uri, create=False)
    return export_model(store, model, path, with_training_rows=with_training_rows)


def check_is_free(folder: Path) -> None:
    try:
        if is_onnx(folder):
            return check_can_write(folder)
        is_taken = folder.exists() and (not folder.is_dir() or any(folder.iterdir()))
        is_current = folder.exists() and folder.samefile(Path.cwd())
    except OSError as error:
        raise AutoMLError(f"Cannot export to {folder}: {error.strerror}.") from None
    if is_taken or is_current:
        what = "already exists" if is_taken else "is the current folder"
        raise AutoMLError(f"{folder} {what}. Name a new folder for the model.")


def export_model(
    store: Store, model: str, path: Path, *, with_training_rows: bool = False
) -> LoadedModel:
    """Write a model to a new ONNX file, or to a new or empty folder, and return the model."""
    with downloaded(store, model) as (source, uri):
        loaded = load_saved(source, uri)  # refuses a model that is damaged, or not made by automl
        if is_onnx(path) and not hasattr(loaded.saved, "blend"):
            raise loaded.lacks("form in ONNX. Export it to a folder")
        if not with_training_rows and (keepers := rows_kept_by(loaded)):
            raise _refusal(loaded, keepers, is_onnx(path))
        try:
            if is_onnx(path):
                write_onnx(loaded.saved, loaded.profile.quantiles, path, uri)
            else:
                added = _server_and_repairs(loaded, MlflowModel.load(source))
                _publish(source, path.resolve(), added)
        except OSError as error:
            raise AutoMLError(f"Cannot export to {path}: {error.strerror or error}.") from None
    return loaded


def _server_and_repairs(model: LoadedModel, saved: MlflowModel) -> Files:
    """Return the files that the export adds or replaces, by path."""
    flavor = saved.flavors["python_function"]
    texts = server_files(".".join(flavor["python_version"].split(".")[:2]), model.kind)
    if "\\" in flavor["data"]:  # an earlier release saved it on Windows
        flavor["data"] = PureWindowsPath(flavor["data"]).as_posix()
        texts["MLmodel"] = saved.to_yaml()
    return {**texts, **model.missing_files()}


def _refusal(model: LoadedModel, keepers: Sequence[str], for_onnx: bool) -> AutoMLError:
    problem, task = problem_of(model.kind), model.target.task
    families: Mapping[str, Tunable] = resolve(problem.families) if problem.families else {}
    without = ",".join(
        name
        for name, family in families.items()
        if ("classification" if model.target.classes else task) in family.tasks
        and not (family.keeps_rows or family.needs)
    )
    remedy = message("{families}", families=without or None)
    return AutoMLError(
        f"{model.uri} holds training rows, kept by {' and '.join(keepers)}, so nothing was "
        f"exported. For a model that has none, {problem.command} again with "
        + (message("{portable}", portable=True) if for_onnx else remedy)
        + (", on a table whose numbers have no gaps" if IMPUTER in keepers else "")
        + message(". To export this one, pass {with_training_rows}.", with_training_rows=True)
    )


def _publish(source: Path, folder: Path, added: Files) -> None:
    with draft_of(folder) as draft:
        draft.mkdir(parents=True)
        if folder.exists():
            shutil.copymode(folder, draft)
        for file in source.rglob("*"):
            name = file.relative_to(source)
            if file.is_file() and name.parts[0] in _EXPORTED:
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, draft / name)
        write_files(draft, added)
        draft.rename(folder)  # fails if something has been put there meanwhile


def server_files(python: str, kind: str) -> dict[str, str]:
    """Return a renamed copy of the code behind `automl serve`, and its Dockerfile, by path."""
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


def rows_kept_by(model: LoadedModel) -> list[str]:
    """Name the parts that hold rows. A user's family may hold them without having said so."""
    parts = set(model.metadata["rows_kept_by"])
    if (
        model.target.name is None
        and not parts
        and _holds_rows(model.saved, model.profile.tally.rows)
    ):
        parts.add("its fitted parts")
    with suppress(AutoMLError):  # some kinds have no members, and release 0.1.0 listed none
        own = [member for member in model.members if member.family not in FAMILIES]
        parts |= {
            member.family
            for member in own
            if _holds_rows(member.predictor, model.profile.tally.rows)
        }
    return sorted(parts)


def describe_held_rows(model: LoadedModel) -> str:
    """Say what a reader of the model's files could learn about its training rows."""
    if keepers := rows_kept_by(model):
        text = (
            f"It holds training rows, kept by {' and '.join(keepers)}. They are "
            "encoded but recoverable, so share it only with those who may see the data."
        )
    elif model.target.name is None:
        text = (
            "It holds no training rows. It does hold column names, levels, and summaries of them."
        )
    elif "fewest_rows_per_level" not in model.metadata:
        text = (
            "It was made by automl 0.1.0, so it may give back the target of a row with a level or "
            "a word of its own, and a forest in it holds every row's weight. Search again before "
            "you share it with those who may not see the data."
        )
    else:
        text = (
            "It holds no training rows. It does hold column names, labels, quantiles, extremes and "
            "split points, and each level or word of two rows or more (names too, if a column has "
            "them) with what the target is like for it. A tree's leaf may rest "
            "on one row, so whoever knows a row's other columns may learn its target."
        )
    if columns := _columns_with_rare_levels(model):
        text += (
            " An earlier release made it, so it names even the levels of one row, in "
            f"{listing(columns)}. A new search stores none of those."
        )
    return text


def _columns_with_rare_levels(model: LoadedModel) -> list[str]:
    """Name the columns in which a model of the first format may keep a level of one row."""
    if model.metadata["automl_format"] > 1:
        return []
    return [
        str(column.name)
        for position, column in enumerate(model.schema.columns)
        if column.kind == Kind.CATEGORY and model.profile.tally.unseen[position]
    ]


def _holds_rows(predictor: object, rows: int) -> bool:
    """Tell whether a predictor refers to a known keeper of rows, or to a matrix of that length."""
    found = False

    class Search(cloudpickle.Pickler):
        def persistent_id(self, part: object) -> None:
            nonlocal found
            shape = getattr(part, "shape", None)
            found = (
                found
                or isinstance(part, Nystroem)
                or not _ROW_ATTRIBUTES.isdisjoint(getattr(part, "__dict__", ()))
                or (isinstance(shape, tuple) and len(shape) > 1 and shape[0] == rows)
            )

    Search(io.BytesIO()).dump(predictor)
    return found
