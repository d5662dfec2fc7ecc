"""Compare two registered versions as the gate does, and promote neither."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from automl.arguments import check_arguments
from automl.data.json_values import json_ready
from automl.data.limits import explaining_memory
from automl.data.queries import source_for
from automl.data.streams import TextOptions
from automl.data.table import Data, open_table
from automl.model_selection.intervals import OuterPredictions
from automl.model_selection.metrics import METRICS, Metric, choose_metric, metrics_for
from automl.model_selection.metrics.own import (
    TRIED_ROWS,
    OwnFunction,
    check_takes_weights,
    own_metric,
    parse_metric,
)
from automl.promotion.version_tags import Gate
from automl.runtime.errors import AutoMLError
from automl.runtime.names import listing, locate
from automl.serving.loading import load_from
from automl.supervised.gate.decision import MIN_GROUPS, MIN_ROWS, TIE
from automl.supervised.gate.paired_predictions import MAX_FRESH_ROWS
from automl.supervised.gate.pairing import Pairing, pair_on_table, pair_outer_folds
from automl.supervised.loaded import LoadedPredictor, as_predictor
from automl.supervised.monitoring.fingerprints import class_codes, fingerprints_of
from automl.supervised.monitoring.training_record import metric_of, reference_of, searched_function
from automl.text import count_of, number, paragraphs
from automl.tracking.registry import name_in
from automl.tracking.searches import LoggedSearch, find_search, read_artifact
from automl.tracking.store import Store, open_store

GIVE_DATA = "Give a table of labelled rows after the two versions."
UNGROUPED = 1.02  # a mean group size below this widens an interval by under 1%


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `automl.compare` returns. Printing it gives the summary of the command.

    Attributes
    ----------
    first, second : str
        The URIs of the two versions.
    metric : str
        What the scores measure.
    rows : int
        How many rows both predicted without having learned from them.
    first_score, second_score : float or None
        Their scores on those rows. None where only the gate's record of the difference is left.
    difference, low, high : float
        How much better the second scores, with a 95% interval. Positive is better, for any metric.
    better : str or None
        The URI of the better version, or None if the interval includes zero.
    notes : list of str
        Which rows were used.
    """

    first: str
    second: str
    metric: str
    rows: int
    first_score: float | None
    second_score: float | None
    difference: float
    low: float
    high: float
    notes: list[str]

    @property
    def better(self) -> str | None:
        return self.second if self.low > 0 else self.first if self.high < 0 else None

    def to_dict(self) -> dict[str, Any]:
        """Return plain values for JSON, where an undefined number is None."""
        return {**json_ready(self), "better": self.better}

    def __repr__(self) -> str:
        return self.summary()

    def summary(self, spelling: Callable[[str], str] = str) -> str:
        """Return the result in plain words. With `for_command`, it names options, not keywords."""
        verdict = "Neither is better, within the uncertainty."
        if self.better:
            verdict = f"{self.better} is better, by more than chance."
        return paragraphs([map(spelling, self._figures()), [verdict]])

    def _figures(self) -> Iterator[str]:
        versions = (
            ("First", self.first, self.first_score),
            ("Second", self.second, self.second_score),
        )
        for place, uri, score in versions:
            scored = "" if score is None else f", {self.metric} {number(score)}"
            yield f"{place:<11}{uri}{scored}"
        yield f"Rows       {self.rows:,} that both predicted out of sample"
        gate = Gate(True, "", None, self.rows, self.metric, self.difference, self.low, self.high)
        yield f"Difference the second's {gate.margin()}"
        yield from ("Note       " + note for note in self.notes)


@explaining_memory("compare the versions")
def compare(
    first: str,
    second: str,
    data: Data | None = None,
    *,
    query: str | None = None,
    metric: str | Callable[..., float] | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    tracking_uri: str | None = None,
) -> Comparison:
    """Score two versions on the same rows, as the gate does. Nothing is promoted or logged.

    Parameters
    ----------
    first, second : str
        Each a registered name, which stands for its champion, or a `models:/` URI.
    data : DataFrame, str, path or Source, optional
        Labelled rows. One that a version learned from counts by its outer prediction. Without
        `data`, the searches' outer folds are used if they hold the same rows, or else the gate's
        record of these two versions.
    query : str, optional
        The SQL that gives the rows, where `data` is a database's URL.
    metric : str or callable, optional
        By default it is that of the second version. If that is your own, give it again here.
        Any other function of `(y_true, y_pred)`, or scorer, will do too.
    encoding, delimiter : str, optional
        How a text file is written, such as "windows-1252" and ";". By default they are detected.
    tracking_uri : str, optional
        The MLflow store. By default it is `MLFLOW_TRACKING_URI`, or else `mlflow.db`.

    Returns
    -------
    Comparison
        The `difference` with its interval, and which version is `better`, if either.

    Raises
    ------
    AutoMLError
        If the two predict different things, or share too few rows that neither learned from.

    Examples
    --------
    >>> automl.compare("churn", "models:/churn@challenger", "last_month.csv").better
    'models:/churn/3'
    """
    check_arguments(compare, locals())
    data = None if data is None and query is None else source_for(data, query)
    text, store = TextOptions(encoding, delimiter), open_store(tracking_uri, create=False)
    one, other = (as_predictor(load_from(store, model)) for model in (first, second))
    _check_comparable(one, other)
    given, notes = None if metric is None else parse_metric(metric), list[str]()
    if isinstance(given, str):
        chosen = choose_metric(given, other.task)
    elif given is None or given.name == searched_function(other):
        chosen, _ = metric_of(other, given, notes)
    else:
        chosen = _new_metric(given, other)
    if data is None:
        found = _from_records(store, one, other, chosen, any_metric=metric is None)
    else:
        raw = open_table(data, [other.target.name, *other.columns], text)
        pairing = pair_on_table(one, other, raw, chosen)
        if len(raw) > MAX_FRESH_ROWS:
            pairing.notes.append("The table is large, so a random sample of its rows is used.")
        found = _scored(one, other, pairing, chosen)
    return replace(found, notes=[*found.notes, *notes]) if found.metric == chosen.name else found


def _new_metric(function: OwnFunction, model: LoadedPredictor) -> Metric:
    """Make a metric of a function that the search did not use. The model keeps no targets on which
    to try the function, so its classes or its outer predictions serve for them."""
    task = model.task
    if reference_of(model).weight is not None:
        check_takes_weights(function)
    values = fingerprints_of(model).predictions[0, :, 0].astype(float)
    y = np.arange(TRIED_ROWS) % task.n_classes if task.classes else values[np.isfinite(values)]
    return own_metric(function, task, y, choose_metric(None, task), {*METRICS, *metrics_for(task)})


def _check_comparable(first: LoadedPredictor, second: LoadedPredictor) -> None:
    one, other = first.target, second.target
    if locate([one.name], [other.name]) != [0]:
        predicted = [repr(one.name), repr(other.name)]
    elif one.classes and other.classes:
        if sorted(class_codes(one.classes, other.classes)) == list(range(len(other.classes))):
            return
        predicted = [f"the classes {listing(target.classes)}" for target in (one, other)]
    elif not one.classes and not other.classes and first.task.quantiles != second.task.quantiles:
        predicted = [
            f"the quantiles {listing(levels)}" if levels else "no quantiles"
            for levels in (first.task.quantiles, second.task.quantiles)
        ]
    elif first.task.output_names == second.task.output_names:
        return
    else:
        predicted = [listing(model.task.output_names) for model in (first, second)]
    raise AutoMLError(
        f"{first.uri} predicts {predicted[0]} and {second.uri} predicts {predicted[1]}, so the two "
        "cannot be compared."
    )


def _from_records(
    store: Store,
    first: LoadedPredictor,
    second: LoadedPredictor,
    metric: Metric,
    *,
    any_metric: bool,
) -> Comparison:
    """Compare two versions without a table, by their outer predictions or the gate's record.

    The outer predictions name no groups, so where there are groups the gate's record is preferred.
    """
    one, other = _search_of(store, first), _search_of(store, second)
    files = [read_artifact(store, search, "predictions.csv") for search in (one, other)]
    pairing, group_size = pair_outer_folds(first, second, files, metric), second.profile.group_size
    if pairing and group_size < UNGROUPED:
        return _scored(first, second, pairing, metric)
    for sign, challenger, champion in ((1, other, one), (-1, one, other)):
        gate = Gate.from_tags(challenger.tags)
        recorded = gate.difference, gate.low, gate.high
        figures = [sign * gain for gain in recorded if gain is not None]
        is_wanted = (challenger.name, gate.rival) == (champion.name, champion.version)
        if is_wanted and len(figures) == 3 and (any_metric or gate.metric == metric.name):
            note = f"These are the gate's figures, from the search of version {challenger.version}."
            ends = min(figures[1:]), max(figures[1:])
            named = first.uri, second.uri, str(gate.metric)
            return Comparison(*named, gate.rows, None, None, figures[0], *ends, [note])
    if pairing is None:
        raise AutoMLError(
            f"{first.uri} and {second.uri} were not validated on the same rows in the same way, "
            f"and the gate has not compared them by {metric.name}. {GIVE_DATA}"
        )
    pairing.notes.append(
        "Without the table, its groups are unknown, so the interval is made wider."
    )
    found = _scored(first, second, pairing, metric)
    half_width = (found.high - found.difference) * group_size**0.5
    return replace(found, low=found.difference - half_width, high=found.difference + half_width)


def _search_of(store: Store, model: LoadedPredictor) -> LoggedSearch:
    if not (version := model.uri.rpartition("/")[2]).isdecimal():
        raise AutoMLError(f"{model.uri} is not a registered version. {GIVE_DATA}")
    return find_search(store, name_in(store, model.uri), int(version))


def _scored(
    first: LoadedPredictor, second: LoadedPredictor, pairing: Pairing, metric: Metric
) -> Comparison:
    paired, rows, notes = pairing.paired, pairing.paired.distinct_rows, list(pairing.notes)
    if len(rows) < MIN_ROWS or len(np.unique(pairing.groups[rows])) < MIN_GROUPS:
        is_grouped = fingerprints_of(first).group or fingerprints_of(second).group
        raise AutoMLError(
            f"Both versions predict {count_of(len(rows), 'row')} out of sample on which "
            f"{metric.name} is defined, and a comparison needs {MIN_ROWS}"
            + (f", in {MIN_GROUPS} groups that are new to both" if is_grouped else "")
            + ". Give a table with more new rows."
        )
    if reference_of(first).weight != reference_of(second).weight:
        notes.append("They were trained with different weights. Rows count as for the second.")
    if first.task.rule != second.task.rule and not second.task.has_threshold:
        notes.append("The probabilities of both become decisions by the second's costs.")
    outer = OuterPredictions(paired.challenger, paired.rows, 1, list(map(len, paired.rows)))
    theirs, ours = (
        outer.mean(np.array([metric.score(fold) for fold in folds]))
        for folds in (paired.champion, paired.challenger)
    )
    gain = paired.gain(metric, pairing.groups, seed=0)
    is_tie = max(map(abs, gain.folds)) <= TIE * abs(ours)
    figures = (0.0, 0.0, 0.0) if is_tie else (gain.value, gain.low, gain.high)
    return Comparison(first.uri, second.uri, metric.name, len(rows), theirs, ours, *figures, notes)
