"""A user's own models, fitted to the raw columns and scored on the search's outer folds."""

import io
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.base import BaseEstimator

from automl.data.options import ReadOptions
from automl.data.raw_table import RawTable
from automl.data.sources import Data, as_source
from automl.data.table import Table
from automl.families.own import kind_of, seeded_clone, weight_keyword
from automl.messages import message
from automl.model_selection.dataset import Dataset
from automl.model_selection.decisions import given_threshold
from automl.model_selection.intervals import Estimate, OuterPredictions, gain
from automl.model_selection.metrics import Metric, defined_mean
from automl.model_selection.nesting import NestedSplits
from automl.model_selection.predictions import LabelledPredictions
from automl.model_selection.splitters import Fold
from automl.references import resolve
from automl.runtime.cells import is_text
from automl.runtime.columns import NumberColumn
from automl.runtime.errors import AutoMLError
from automl.runtime.task import Array
from automl.text import interval_text, number

# As a user gives them: estimators by name, or "module:object" once or in a list.
Estimators: TypeAlias = Mapping[str, BaseEstimator | str] | str | Iterable[str]


@dataclass(frozen=True)
class Competitor:
    name: str
    estimator: BaseEstimator
    kind: str  # the `Task.kind` that it does
    reference: str | None  # the `module:object` by which it was given


@dataclass(frozen=True)
class CompetitorScore:
    """How a user's model did on the folds of the estimate, and the search's paired lead over it."""

    name: str
    score: float
    folds: list[float]  # on every outer fold
    lead: Estimate  # positive where the search is better, for any metric
    ignored_weights: bool  # whether it was fitted without the weights that it is scored by
    own_threshold: bool  # whether the score rests on where its own `predict` cuts two classes

    @property
    def verdict(self) -> str:
        if not np.isfinite([self.lead.low, self.lead.high]).all():
            return "The two cannot be compared, since its score is undefined on some rows."
        if self.lead.high < 0:
            return "It beats the search's winner, beyond the uncertainty."
        if self.lead.low > 0:
            return "The search's winner beats it, beyond the uncertainty."
        if self.lead.value < 0:
            return "It is ahead of the search's winner, but within the uncertainty."
        return "The search's winner is no better than it, within the uncertainty."

    @property
    def margin(self) -> str:
        return f"{number(self.lead.value)} ({interval_text(self.lead.low, self.lead.high)})"


def parse_competitors(given: Estimators) -> tuple[Competitor, ...]:
    named: Mapping[str, Any]
    if isinstance(given, Mapping):
        named = given
    elif isinstance(given, str):
        named = {given: given}
    elif isinstance(given, list | tuple) and all(isinstance(item, str) for item in given):
        named = {reference: reference for reference in given}
    else:
        raise AutoMLError('Give each competitor a name, as in competitors={"ours": pipeline}.')
    competitors = []
    for name, model in named.items():
        reference = model if isinstance(model, str) else None
        estimator = model if reference is None else resolve(reference, "competitor")
        kind = kind_of(estimator, f"The competitor {name!r}")
        competitors.append(Competitor(str(name), estimator, kind, reference))
    return tuple(competitors)


@dataclass
class Competition:
    """Fits the competitors in this process. The search learns nothing from them."""

    competitors: Sequence[Competitor]
    frame: pd.DataFrame
    data: Dataset
    seed: int
    _done: dict[tuple[str, Fold], LabelledPredictions] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        competitors: Sequence[Competitor],
        source: Data,
        reading: ReadOptions,
        table: Table,
        data: Dataset,
        seed: int,
    ) -> "Competition":
        for competitor in competitors:
            if competitor.kind != data.task.kind:
                raise AutoMLError(
                    f"The competitor {competitor.name!r} does {competitor.kind}, and "
                    f"{table.target.name!r} calls for {data.task.kind}. "
                    + message("Change the estimator, or {task}.")
                )
        if competitors and len(data.task.quantiles) > 1:
            raise AutoMLError(
                message("A competitor predicts one value a row, so give {quantiles} only one.")
            )
        frame = raw_frame(source, reading, table) if competitors else pd.DataFrame()
        return cls(competitors, frame, data, seed)

    def fit(self, splits: NestedSplits) -> float:
        """Fit them before the search, so that one that fails wastes none of it.

        Returns the seconds that it took, which are no part of the budget.
        """
        started = time.monotonic()
        for competitor, fold in product(self.competitors, splits.outer_folds):
            self._predictions(competitor, fold)
        return time.monotonic() - started

    def scores(
        self,
        splits: NestedSplits,
        metric: Metric,
        winners: list[LabelledPredictions],
        found: Estimate,
    ) -> list[CompetitorScore]:
        """Score each competitor. If the estimate `found` is the latest period's, so are these."""
        units = [self.data.units_of(fold.test.index) for fold in splits.outer_folds]
        ours = OuterPredictions(winners, units, splits.folds)
        ours = ours.only(found.latest) if found.drifts else ours
        scores = []
        for rival in self.competitors:
            theirs = [self._predictions(rival, fold) for fold in splits.outer_folds]
            threshold = _threshold_for(rival, theirs)
            if threshold is not None:
                theirs = [replace(fold, threshold=threshold) for fold in theirs]
            folds = [metric.score(fold) for fold in theirs]
            ignored = self.data.weights is not None and not weight_keyword(rival.estimator)
            lead = gain(metric, ours, theirs[found.counted], self.seed)
            score = defined_mean(folds[found.counted])
            cuts = threshold is None and _reads_threshold(metric, theirs)
            scores.append(CompetitorScore(rival.name, score, folds, lead, ignored, cuts))
        return scores

    def _predictions(self, competitor: Competitor, fold: Fold) -> LabelledPredictions:
        """Fit the competitor on an outer fold, unless that is done, and return its predictions."""
        try:
            if (key := (competitor.name, fold)) not in self._done:
                with redirect_stdout(sys.stderr):  # standard output is for results
                    self._done[key] = self._fit_and_predict(competitor, fold)
            return self._done[key]
        except Exception as error:  # the estimator is the user's, and may fail in any way
            raise AutoMLError(
                f"The competitor {competitor.name!r} failed on an outer fold's raw columns. "
                f"{type(error).__name__}: {error}"
            ) from error

    def _fit_and_predict(self, competitor: Competitor, fold: Fold) -> LabelledPredictions:
        data, task, train, test = self.data, self.data.task, fold.train.index, fold.test.index
        estimator = seeded_clone(competitor.estimator, self.seed)
        keyword = weight_keyword(estimator)
        weights = {keyword: data.weights[train]} if keyword and data.weights is not None else {}
        estimator.fit(self.frame.iloc[train], task.labels(data.y[train]), **weights)
        rows = self.frame.iloc[test]
        answers = np.asarray(estimator.predict(rows)).reshape(len(test), -1)
        if task.response_method == "predict_proba":
            decided = pd.Index(task.classes).get_indexer(answers[:, 0])
            predictions = self._probabilities(estimator, rows, decided)
        else:
            predictions = answers.astype(float)
        if predictions.shape[1] != task.n_outputs or not np.isfinite(predictions).all():
            raise ValueError("it must predict one finite value for each row, or for each class.")
        labelled = data.labelled(test, predictions)
        if not task.has_threshold:
            return labelled
        # A threshold for each row reproduces its own decisions, whatever rule made them.
        return replace(labelled, threshold=np.where(decided == 1, -np.inf, np.inf))

    def _probabilities(self, estimator: Any, rows: pd.DataFrame, decided: Array) -> Array:
        """Return probabilities in the search's order of classes. An unseen class gets zero."""
        task = self.data.task
        if (decided < 0).any():
            raise ValueError("it predicts a label that is none of the target's classes.")
        if hasattr(estimator, "predict_proba"):
            output = estimator.predict_proba(rows)
        elif hasattr(estimator, "decision_function"):
            output = task.from_margins(estimator.decision_function(rows).reshape(len(rows), -1))
        else:
            return np.eye(task.n_classes)[decided]
        probabilities = np.zeros((len(rows), task.n_classes))
        probabilities[:, pd.Index(task.classes).get_indexer(estimator.classes_)] = output
        return probabilities


def _threshold_for(competitor: Competitor, folds: Sequence[LabelledPredictions]) -> float | None:
    """Return the threshold that the user's costs or option set, if the competitor has none.

    One that answers its likelier class knows nothing of the costs, and would be beaten for that.
    """
    pooled = LabelledPredictions.pooled(folds)
    task = pooled.task
    if not task.has_threshold or not hasattr(competitor.estimator, "predict_proba"):
        return None
    decided, probabilities = task.decide(pooled.predictions, pooled.threshold), pooled.predictions
    is_likelier = probabilities[np.arange(len(decided)), decided] == probabilities.max(axis=1)
    return given_threshold(task.rule) if is_likelier.all() else None


def _reads_threshold(metric: Metric, folds: Sequence[LabelledPredictions]) -> bool:
    pooled = LabelledPredictions.pooled(folds)
    if not pooled.task.has_threshold:
        return False
    right = np.where(pooled.y == 1, -np.inf, np.inf)
    best, worst = (metric.score(replace(pooled, threshold=cuts)) for cuts in (right, -right))
    return best != worst


def raw_frame(data: Data, options: ReadOptions, table: Table) -> pd.DataFrame:
    """Return the searched rows without the target, group, weight and dropped columns.

    A DataFrame's columns stay as they are. Those of another source are typed as pandas would type
    them, except that numbers in text are read as the search reads them, so that 1,5 is a number.
    """
    excerpt = table.excerpt
    hidden = {table.target.name, excerpt.group, excerpt.weight, *excerpt.dropped}
    hidden.update(reading.name for reading in table.readings if reading.role == "folds")
    source = as_source(data).with_text_options(options.text)
    if (frame := source.frame) is not None:
        return frame.iloc[table.source_rows, [name not in hidden for name in frame.columns]]

    raw = source.read([table.target.name if options.target is None else options.target])
    if not _has_same_targets(raw, table):
        raise AutoMLError(
            "The data gave other rows when it was read again for the competitors. Make it give "
            "the same rows in the same order every time."
        )
    numbers = {
        column.name: values
        for column, values in zip(table.schema.columns, table.features.values.T, strict=True)
        if isinstance(column, NumberColumn)
    }
    columns = {}
    for at in (at for at, name in enumerate(raw.names) if name not in hidden):
        name, cells = raw.names[at], raw.cells(at, table.source_rows)
        if not is_text(cells):
            columns[name] = raw.columns[at].take(table.source_rows).to_pandas()
        elif name in numbers:
            columns[name] = pd.Series(numbers[name])
        else:
            columns[name] = _as_read_csv(cells) if raw.delimiter else cells.to_pandas()
    return pd.DataFrame(columns)


def _has_same_targets(raw: RawTable, table: Table) -> bool:
    """Tell whether the rows in the table's excerpt still have their targets in `raw`."""
    name, earlier = table.target.name, table.excerpt.raw
    if len(raw) <= table.source_rows[-1]:
        return False
    if name not in raw.names:  # The target is a field of a column of objects.
        return True
    targets = raw.cells(raw.names.index(name), table.source_rows[table.excerpt.rows])
    return bool(targets.equals(earlier.columns[earlier.names.index(name)]))


def _as_read_csv(cells: pa.Array) -> pd.Series:
    text = io.StringIO(cells.to_pandas().to_frame("cells").to_csv(lineterminator="\r\n"))
    return pd.read_csv(text, low_memory=False)["cells"]
