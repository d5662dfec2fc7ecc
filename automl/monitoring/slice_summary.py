"""Lays out scores by slice, for the summaries of a search and of an evaluation."""

from collections.abc import Iterator, Mapping

import numpy as np

from automl.model_selection.slices import MIN_ROWS, RATES, LevelScore, SliceScores
from automl.runtime.cells import shorten
from automl.text import aligned, number


def slice_lines(slices: Mapping[str, SliceScores] | None) -> Iterator[str]:
    for column, scores in (slices or {}).items():
        rates = list(RATES) if any(level.rates for level in scores.levels) else []
        header = ["", "Rows", scores.metric, "95% interval", *map(_title, rates)]
        rows = [header, *(_cells(level, rates) for level in scores.levels)]
        yield f"By {column!r}"
        yield from ("  " + line for line in aligned(rows).split("\n"))
        for rate, gap in scores.gaps.items():
            yield (
                f"  Largest gap in {_title(rate).lower()}: {gap.value:.3f} (95% interval "
                f"{gap.low:.3f} to {gap.high:.3f})"
                + (f", {gap.highest!r} against {gap.lowest!r}" if gap.value else "")
            )
        if scores.pooled:
            yield f"  Levels too small to judge are pooled. A score needs {MIN_ROWS} rows."


def _title(rate: str) -> str:
    return rate.replace("_", " ").capitalize()


def _cells(level: LevelScore, rates: list[str]) -> list[str]:
    score = ["-", ""]
    if not np.isnan(level.value):
        score = [number(level.value), f"{number(level.low)} to {number(level.high)}"]
    shares = [f"{level.rates[rate].value:.3f}" if rate in level.rates else "-" for rate in rates]
    return [shorten(level.level, 40), f"{level.rows:,}", *score, *shares]
