"""Finds whether a new version's outputs mean something else than the champion's.

Such a version usually wins by its own metric, since the champion answers another question. But
whatever reads the outputs was built for the champion's, so a person has to make that switch.
"""

from dataclasses import astuple, replace

import numpy as np

from automl.data.table import Table
from automl.data.task_options import describe_rule
from automl.messages import message
from automl.model_selection.metrics import Metric, metrics_for
from automl.runtime.names import locate
from automl.runtime.task import Array, Task
from automl.supervised.gate.paired_predictions import PairedPredictions
from automl.supervised.loaded import LoadedPredictor
from automl.supervised.monitoring.fingerprints import (
    Recognition,
    class_codes,
    fingerprints_of,
    weighting,
)
from automl.supervised.monitoring.training_record import reference_of
from automl.text import number
from automl.tuning.monotone import Monotone

SHIFT = 0.1  # of the target's standard deviation: half of what Cohen calls a small effect
# Drift that doubles or triples a rate is what retraining is for. Cents for dollars, or a table
# whose rare class has been resampled, go far beyond that.
FAR_FACTOR = 5
# Weights that move the odds of a class by less than a quarter move no probability by over 0.06.
NOTABLE_FACTOR = 1.25
STANDARD_ERRORS = 3  # so that weights drawn afresh by one rule differ in under 1% of cases
MIN_KNOWN_ROWS = 30  # as for the gate's comparison


def changed_settings(champion: LoadedPredictor, table: Table, metric: Metric) -> str | None:
    """Say why the outputs mean something else, if the weights, rule or metric show that they do."""
    reference, weight = reference_of(champion), table.excerpt.weight
    if (levels := table.target.task.quantiles) != champion.task.quantiles:
        return (
            f"It predicts {_quantiles(levels)} and the champion "
            f"{_quantiles(champion.task.quantiles)}, so its outputs mean something else."
        )
    if (reference.weight is None) != (weight is None) or (
        weight is not None and locate([reference.weight], [str(weight)]) != [0]
    ):
        return (
            "It was trained with "
            + _weights(weight)
            + " and the champion with "
            + _weights(reference.weight)
            + ", so its outputs mean something else."
        )
    if table.weights is not None and (before := fingerprints_of(champion).weighting) is not None:
        classes = table.target.classes
        before = before[class_codes(classes, champion.target.classes)] if classes else before
        if factor := _changed_factor(before, weighting(table.y, table.weights, len(classes))):
            return (
                f"The weights in {str(weight)!r} have changed: they favour some outcomes "
                f"{factor:.3g} times as much as the champion's did, so its outputs mean something "
                "else."
            )
    if change := _changed_rule(champion.task, table.target.task):
        return change
    theirs = metrics_for(champion.task)[reference.metric]
    if theirs.loss.statistic != metric.loss.statistic:
        return (
            f"It predicts the {metric.loss.statistic} "
            + message("({metric})", metric=metric.name)
            + f" and the champion the {theirs.loss.statistic} "
            + message("({metric})", metric=theirs.name)
            + ", so its outputs mean something else."
        )
    return None


def lost_promise(champion: LoadedPredictor, table: Table, monotone: Monotone | None) -> str | None:
    """Name what the champion's predictions are sure to do on any row, and the new ones are not."""
    names, ours = [str(name) for name in champion.schema.names], table.schema
    has_exposure = getattr(champion.schema, "has_exposure", False)  # which older schemas lack
    if has_exposure and not (ours.has_exposure and locate(names[-1:], ours.names[-1:]) == [0]):
        return message(
            "The champion was trained with {exposure!r} and this version was not, so its "
            "predictions are not in proportion to that column.",
            exposure=names[-1],
        )
    kept = monotone.columns if monotone else {}
    for at, sign in champion.signs.items():
        [position] = locate([names[at]], list(kept))
        direction = "+" if sign > 0 else "-"
        is_unused = locate([names[at]], ours.names) == [None]  # and so without any effect
        if not is_unused and (position is None or list(kept.values())[position] != direction):
            return message(
                "The champion was trained with {monotone} and this version was not, so it may "
                "break that constraint.",
                monotone=f"{names[at]}:{direction}",
            )
    return None


def changed_outputs(
    champion: LoadedPredictor, table: Table, recognition: Recognition, paired: PairedPredictions
) -> str | None:
    """Say why the outputs mean something else, if the predictions show that they do.

    `recognition` is that of the table's excerpt, by the champion.
    """
    classes = table.target.classes
    y = np.concatenate([fold.y for fold in paired.challenger])
    spread = (y[:, None] == np.arange(len(classes))).std(axis=0) if classes else y.std()
    ours, theirs = (
        np.concatenate([fold.predictions for fold in folds]).mean(axis=0)
        for folds in (paired.challenger, paired.champion)
    )
    noise = STANDARD_ERRORS / np.sqrt(len(paired.distinct_rows))
    is_shifted = (abs(ours - theirs) > max(SHIFT, noise) * spread) & (spread > 0)
    low, high = np.minimum(ours, theirs), np.maximum(ours, theirs)
    is_far = is_shifted & (high > FAR_FACTOR * low) & (low > 0) & (y.min() >= 0)

    def averages(where: Array) -> str:
        at = int(np.flatnonzero(where)[-1])  # of two classes, the positive one
        output = f"probability of {classes[at]!r}" if classes else "prediction"
        return (
            f"On the same rows, its mean {output} is {number(ours[at])} and the champion's "
            f"{number(theirs[at])}."
        )

    if (classes or is_shifted.any()) and _is_relabelled(champion, table, recognition):
        return (
            "Most rows that the champion learned from have another value of the target now, as "
            "when its unit or its definition changes, so its outputs mean something else."
        )
    if is_far.any():
        return (
            f"{averages(is_far)} If the target's unit or the sampling of rows has changed, its "
            "outputs mean something else."
        )
    lacks_weighting = table.weights is not None and fingerprints_of(champion).weighting is None
    if lacks_weighting and is_shifted.any():
        return (
            f"{averages(is_shifted)} The champion has no record of its weights. If they have "
            "changed, its outputs mean something else."
        )
    return None


def _changed_rule(theirs: Task, ours: Task) -> str | None:
    """Say how the decision rule has changed, if it has.

    Costs are compared class by class. A threshold or a floor is about the positive class.
    """
    codes, rule = class_codes(ours.classes, theirs.classes), theirs.rule
    if rule.cost is not None:
        rule = replace(rule, cost=tuple(tuple(rule.cost[i][j] for j in codes) for i in codes))
    if rule.top and (rule.top == ours.rule.top or rule.top_count == (ours.rule.top_count or 0)):
        rule = ours.rule  # the same count is another share of a table that has grown
    if rule != ours.rule:
        new, old = describe_rule(ours.rule, ours.classes), describe_rule(rule, ours.classes)
        old = "another" if old == new else old
        change = "It was trained with " + new + " and the champion with " + old
    elif rule.cost is None and any(astuple(rule)) and codes[1] != 1:
        change = f"Its rule flags {ours.classes[1]!r} and the champion's {theirs.classes[1]!r}"
    else:
        return None
    return change + ", so its decisions mean something else."


def _is_relabelled(champion: LoadedPredictor, table: Table, recognition: Recognition) -> bool:
    fingerprints, classes = fingerprints_of(champion), table.target.classes
    y = table.y[table.excerpt.rows]
    hashes = recognition.hashes
    is_known = np.isin(hashes, fingerprints.rows)
    is_by_chance = fingerprints.has_seen(hashes).mean() <= 2 * fingerprints.duplicate_share
    if is_by_chance or is_known.sum() < MIN_KNOWN_ROWS:
        return False
    y = class_codes(classes, champion.target.classes)[y] if classes else y
    labelled = fingerprints.hasher.labelled(hashes, y, champion.target.classes)
    return bool(np.isin(labelled[is_known], fingerprints.labelled).mean() < 0.5)


def _changed_factor(before: Array, after: Array) -> float | None:
    """Return how far one outcome's weight has changed against another's, if notably and surely."""
    change, variance = after[:, 0] - before[:, 0], after[:, 1] + before[:, 1]
    gaps = change[:, None] - change
    errors = np.sqrt(variance[:, None] + variance)
    notable = gaps[gaps > np.maximum(np.log(NOTABLE_FACTOR), STANDARD_ERRORS * errors)]
    return float(np.exp(notable.max())) if len(notable) else None


def _quantiles(levels: tuple[float, ...]) -> str:
    return f"the quantiles {', '.join(map(str, levels))}" if levels else "no quantiles"


def _weights(column: object) -> str:
    return "no weights" if column is None else message("{weight!r}", weight=str(column))
