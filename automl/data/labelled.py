"""The files of Stata, SPSS and SAS, whose values may have labels."""

import codecs
import re
from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from automl.data import limits
from automl.data.raw_table import RawTable
from automl.data.streams import TableFile, open_bytes, split_name
from automl.messages import message
from automl.runtime.cells import Cells, distinct, is_text, text_of, tidy
from automl.runtime.errors import AutoMLError
from automl.runtime.names import listing
from automl.runtime.task import Array
from automl.runtime.value_labels import Labels, relabelled

# Of a column's different values. Two sexes and a stray code are categories. A scale from 1 to 5
# with labels at its ends and its middle is numbers, as is an age whose 99 is labelled.
MIN_LABELLED_SHARE = 2 / 3

_SECOND, _DAY = 10**6, 86_400 * 10**6  # in microseconds
_MAX_YEARS = 7_000  # from the origin, beyond which Python has no dates


@dataclass(frozen=True)
class Clock:
    """What a number counts in a column that is displayed in one of some formats."""

    formats: str  # a pattern for the start of the format
    step: int
    unit: str = "us"  # of the step, as NumPy names it
    origin: str | None = "1960-01"  # None for a duration or a time of day

    def read(self, values: pd.Series) -> Cells:
        steps = values.to_numpy(float, na_value=np.nan) * self.step
        year = 12 if self.unit == "M" else 365 * _DAY
        is_gap = ~(np.abs(steps) < _MAX_YEARS * year)
        spans = np.where(is_gap, 0, steps).round().astype(np.int64).astype(f"m8[{self.unit}]")
        if self.origin is None:
            return pa.array(spans, mask=is_gap)
        return pa.array((np.datetime64(self.origin) + spans).astype("M8[us]"), mask=is_gap)


@dataclass(frozen=True)
class Program:
    """A reader of `Format`. pyreadstat's own conversion of dates is left off, since it knows no
    months or quarters, few of Stata's formats, and wraps a duration round at 24 hours."""

    function: str  # of pyreadstat
    clocks: Sequence[Clock]
    has_catalog: bool = False

    def __call__(self, file: TableFile, wanted: Collection[Hashable]) -> RawTable:
        _, about = _read(self.function, file, metadataonly=True)
        width = max(about.number_columns, 1)
        limits.check_size(about.number_rows or 0, width)  # Some files do not state their rows.
        frame, about = _read(
            self.function,
            file,
            row_limit=min(limits.MAX_ROWS, limits.MAX_CELLS // width) + 1,
            disable_datetime_conversion=True,
        )
        raw = RawTable.from_frame(frame)
        columns = [
            self._cells(frame[name], cells, about.original_variable_types.get(name) or "")
            for name, cells in zip(raw.names, raw.columns, strict=True)
        ]
        labels = _catalog_labels(file, about) if self.has_catalog else about.variable_value_labels
        ordinal = {name for name, level in about.variable_measure.items() if level == "ordinal"}
        return _with_labels(replace(raw, columns=tuple(columns)), labels, ordinal)

    def _cells(self, values: pd.Series, cells: Cells, display: str) -> Cells:
        if is_text(cells):
            return cells
        if clock := next(
            (clock for clock in self.clocks if re.match(clock.formats, display)), None
        ):
            return clock.read(values)
        numbers = values.dropna().to_numpy(float)
        # SPSS and SAS have no integers, and a class or an id should not come out as 1.0.
        are_whole = ((numbers == numbers.round()) & (np.abs(numbers) <= 2**53)).all()
        return cells.cast(pa.int64()) if are_whole else cells


_STATA_CLOCKS = (
    Clock(r"%-?t[cC][Hh]{2}[^DdNnYy]*$", 1_000, origin=None),
    Clock(r"%-?t[cC]", 1_000),
    Clock(r"%-?t?d", _DAY),
    Clock(r"%-?tm", 1, "M"),
    Clock(r"%-?tq", 3, "M"),
    Clock(r"%-?th", 6, "M"),
)
_SPSS_CLOCKS = (
    Clock(r"[DM]?TIME", _SECOND, origin=None),
    Clock(r"[AEJS]?DATE|YMDHMS|MOYR|QYR|WKYR", _SECOND, origin="1582-10-14"),
)
_SAS_CLOCKS = (
    Clock(r"(?i)(TIME(AMPM)?|TOD|HHMM|HOUR|MMSS|(E|B|IS)8601TM)[\d.]*$", _SECOND, origin=None),
    Clock(
        r"(?i)(DATETIME|DATEAMPM|MDYAMPM|NLDATM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)"
        r"|(E|B|IS)8601D[TNZ])[\d.]*$",
        _SECOND,
    ),
    Clock(
        r"(?i)(DATE|NLDATE|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|MONYY|YYMON|JULIAN"
        r"|(WEEK|WORD)DAT[EX]|(E|B|IS)8601DA)[\d.]*$",
        _DAY,
    ),
)

read_stata = Program("read_dta", _STATA_CLOCKS)
read_spss = Program("read_sav", _SPSS_CLOCKS)
read_spss_portable = Program("read_por", _SPSS_CLOCKS)
read_sas = Program("read_sas7bdat", _SAS_CLOCKS, has_catalog=True)
read_sas_transport = Program("read_xport", _SAS_CLOCKS, has_catalog=True)


def positive_label(labels: Labels, outcomes: Array, chosen: object | None) -> object | None:
    """Return the class that the user chose by its code, or else that of 1 among 0 and 1."""
    if chosen is not None:
        return chosen if chosen in labels.values() else labels.get(text_of(chosen), chosen)
    if labels.keys() >= {"0", "1"} and set(outcomes) == {labels["0"], labels["1"]}:
        return labels["1"]
    return None


def _read(function: str, file: TableFile, **options: Any) -> tuple[pd.DataFrame, Any]:
    """Call pyreadstat, which leaves a gap for each value that the file declares missing."""
    import pyreadstat

    if file.options.encoding:
        options["encoding"] = codecs.lookup(file.options.encoding).name  # as iconv knows it
    try:
        with open_bytes(file.path) as stream:
            frame, about = getattr(pyreadstat, function)(stream, **options)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise AutoMLError(
            f"Cannot read {file.path}: {error}. Check that it is whole, and of the format that "
            + message("its name says. If its text is at fault, name its {encoding}.")
        ) from None
    return frame, about


def _catalog_labels(file: TableFile, about: Any) -> dict[str, dict[Any, str]]:
    """Return the labels that SAS keeps beside a table, in a catalog of its name or of formats."""
    stem = split_name(file.path.name)[0]
    for path in (file.path.with_name(f"{name}.sas7bcat") for name in (stem, "formats")):
        if path.is_file():
            formats = _read("read_sas7bcat", replace(file, path=path))[1].value_labels
            by_name = {name.upper(): labels for name, labels in formats.items()}
            used = {
                column: re.sub(r"[\d.]+$", "", name).upper()  # less its width
                for column, name in about.variable_to_label.items()
            }
            return {column: by_name[name] for column, name in used.items() if name in by_name}
    return {}


def _with_labels(
    raw: RawTable, stored: Mapping[str, Mapping[Any, str]], ordinal: Collection[str]
) -> RawTable:
    """Make categories of the columns whose values mostly have labels."""
    columns = dict(zip(raw.names, raw.columns, strict=True))
    labels: dict[Hashable, Labels] = {}
    orders: dict[Hashable, tuple[str, ...]] = {}
    categorical, partly = [], []
    for name, cells in columns.items():
        if str(name) not in stored or pa.types.is_temporal(cells.type):
            continue
        labels[name] = found = _distinct_labels(stored[str(name)], are_text=is_text(cells))
        codes = set(distinct(cells)[0]) - {""}
        labelled = len(codes & found.keys())
        if labelled and (is_text(cells) or labelled >= MIN_LABELLED_SHARE * len(codes)):
            columns[name] = relabelled(cells, found)
            categorical.append(name)
            if name in ordinal:
                ranked = sorted(codes | found.keys(), key=str if is_text(cells) else float)
                orders[name] = tuple(found.get(code, code) for code in ranked)
        elif labelled:
            partly.append(name)
    raw = RawTable(
        raw.names, tuple(columns.values()), frozenset(categorical), orders=orders, labels=labels
    )
    if not partly:
        return raw
    return raw.noting(
        f"Only some values of {listing(partly)} have labels. "
        + message("If one of them stands for no answer, a search needs its code in {missing}.")
    )


def _distinct_labels(stored: Mapping[Any, str], *, are_text: bool) -> Labels:
    """Keep apart the codes that share a label, and leave out those of missing values, as .a is."""
    labels = {
        tidy(text_of(code)): tidy(label)
        for code, label in stored.items()
        if isinstance(code, str) == are_text and tidy(label) and tidy(text_of(code))
    }
    uses = Counter(labels.values())
    return {code: f"{text} ({code})" if uses[text] > 1 else text for code, text in labels.items()}
