"""Writing a table so that it appears whole or not at all, and is safe to open in a spreadsheet."""

import re
import uuid
from pathlib import Path
from typing import IO, Any

import pandas as pd

from automl.data.sources import READERS
from automl.data.streams import COMPRESSIONS
from automl.runtime.errors import AutoMLError
from automl.runtime.numbers import split_number

_FORMULA = re.compile(r"\s*(?:[=@]|[-+]+\s*[^-+\s])")
_WRITTEN = (".csv", ".tsv", ".txt", ".parquet")


def write_csv(frame: pd.DataFrame, destination: Path | IO[str], delimiter: str = ",") -> None:
    safe = {as_plain_text(name): _without_formulas(series) for name, series in frame.items()}
    pd.DataFrame(safe).to_csv(destination, sep=delimiter, index=False, lineterminator="\n")


def as_plain_text(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if isinstance(cell, str) and _FORMULA.match(cell) and split_number(cell.strip()) is None:
        return "'" + cell
    return cell


def check_destination(path: Path, source: Path) -> None:
    """Refuse what `write_file` would, before any work is spent."""
    if path.exists() and source.exists() and path.samefile(source):
        raise AutoMLError(f"--output {path} is the input file. Choose another name.")
    if path.exists() and not path.is_file():
        raise AutoMLError(f"--output {path} is not a regular file. Name a file.")
    if not path.resolve().parent.is_dir():
        raise AutoMLError(f"There is no folder {path.parent} for --output. Create it first.")
    if (suffix := path.suffix.lower()) in {*READERS, *COMPRESSIONS} and suffix not in _WRITTEN:
        raise AutoMLError(
            f"--output cannot write {suffix}. End the name in .csv, .tsv or .parquet."
        )


def write_file(frame: pd.DataFrame, path: Path) -> None:
    final, suffix = path.resolve(), path.suffix.lower()
    partial = final.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        if suffix == ".parquet":
            frame.to_parquet(partial, index=False)
        else:
            write_csv(frame, partial, "\t" if suffix == ".tsv" else ",")
        if final.exists():
            partial.chmod(final.stat().st_mode)
        partial.replace(final)
    except OSError as error:
        raise AutoMLError(f"Cannot write {path}: {error.strerror or error}.") from None
    finally:
        partial.unlink(missing_ok=True)


def _without_formulas(series: pd.Series) -> pd.Series:
    if series.dtype.kind in "biufmM":
        return series
    return series.astype(object).map(as_plain_text, na_action="ignore")
