"""Where a table comes from: a file of any format that we read, or a bundled example."""

import lzma
import os
import zipfile
import zlib
from collections.abc import Callable, Collection, Hashable
from pathlib import Path

import pandas as pd
import pyarrow as pa

from automl.data.delimited import read_delimited
from automl.data.formats import read_arff, read_excel, read_json_lines, read_parquet
from automl.data.sheet import Sheet
from automl.data.streams import COMPRESSIONS
from automl.runtime.errors import AutoMLError
from automl.runtime.names import nearest

EXAMPLE_PREFIX = "example:"
EXAMPLE_TARGETS = {
    "breast_cancer": "diagnosis",
    "diabetes": "progression",
    "digits": "digit",
    "iris": "species",
    "wine": "cultivar",
}

READERS: dict[str, Callable[[Path, Collection[Hashable]], Sheet]] = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), read_delimited),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), read_excel),
    **dict.fromkeys((".parquet", ".pq"), read_parquet),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), read_json_lines),
    ".arff": read_arff,
}

_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)


def read_sheet(source: str | os.PathLike[str], wanted: Collection[Hashable]) -> Sheet:
    """Read a file or `example:NAME`. The `wanted` column names help to find the header."""
    if example := _example_name(source):
        return Sheet.from_frame(_example(example))
    path = Path(source).expanduser()
    reader = READERS.get(_uncompressed(path).suffix.lower(), read_delimited)
    try:
        _require_file(path)
        return reader(path, wanted)
    except UnicodeError as error:
        raise AutoMLError(f"Cannot decode {path}: {error}. Save it as UTF-8.") from None
    except _DAMAGE as error:
        cause = str(getattr(error, "strerror", None) or error).rstrip(".")
        raise AutoMLError(
            f"Cannot read {path}: {cause}. Check that the file is whole, readable, and of the "
            "format that its name says."
        ) from None


def source_name(source: str | os.PathLike[str]) -> str:
    return _example_name(source) or _uncompressed(Path(source)).stem


def preset_target(source: str | os.PathLike[str]) -> str | None:
    return EXAMPLE_TARGETS.get(_example_name(source) or "")


def _uncompressed(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path


def _require_file(path: Path) -> None:
    if path.is_file():
        return
    if path.exists():
        what = "a folder" if path.is_dir() else "a pipe or a device"
        raise AutoMLError(f"{path} is {what}. Name the file that holds the table.")
    guess = nearest(path.name, [neighbour.name for neighbour in path.parent.glob("*")])
    advice = f"Did you mean {path.with_name(str(guess))}?" if guess else "Check the path."
    raise AutoMLError(f"There is no file {path}. {advice}")


def _example_name(source: str | os.PathLike[str]) -> str | None:
    if not (isinstance(source, str) and source.startswith(EXAMPLE_PREFIX)):
        return None
    name = source.removeprefix(EXAMPLE_PREFIX).lower().replace("-", "_")
    if name not in EXAMPLE_TARGETS:
        choices = ", ".join(EXAMPLE_PREFIX + known for known in EXAMPLE_TARGETS)
        raise AutoMLError(f"There is no {source}. Use one of: {choices}.")
    return name


def _example(name: str) -> pd.DataFrame:
    from sklearn import datasets

    bunch = getattr(datasets, f"load_{name}")()
    frame = pd.DataFrame(bunch.data, columns=[str(column) for column in bunch.feature_names])
    labels = bunch.target_names[bunch.target] if "target_names" in bunch else bunch.target
    return frame.assign(**{EXAMPLE_TARGETS[name]: labels})
