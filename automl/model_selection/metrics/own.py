"""The user's own metric: a function of `(y_true, y_pred)`, or a scikit-learn scorer."""

import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np

from automl.messages import message
from automl.model_selection.metrics.metric import Metric
from automl.model_selection.metrics.own_function import OwnFunction as OwnFunction
from automl.model_selection.metrics.regression import MAE, RMSE
from automl.model_selection.predictions import LabelledPredictions
from automl.references import is_reference, resolve
from automl.runtime.encoding.screening import subsample
from automl.runtime.errors import AutoMLError
from automl.runtime.task import Array, Task

TRIED_ROWS = 500  # on which the function is tried before the search: enough to show its direction
# A call of one of scikit-learn's metrics takes a millisecond or more, fifty times as long as ours.
# So many bootstrap draws give the standard error to within a tenth.
RESAMPLES = 50
# A stated direction is refused if wrong predictions beat right ones by this many times more than
# they ever lose. Against an inverted ranking, shuffled predictions may lose a little by chance.
CONTRADICTION = 4


def parse_metric(given: object) -> str | OwnFunction:
    """Wrap the user's own metric, and leave a bundled metric's name as it is."""
    return given if isinstance(given, str) and not is_reference(given) else parse_function(given)


def parse_function(given: object) -> OwnFunction:
    """Wrap a function, which must come from the user's own call or command: text is imported."""
    if isinstance(given, str):
        return OwnFunction.of(resolve(given, "metric"), given)
    return given if isinstance(given, OwnFunction) else OwnFunction.of(given)


@dataclass(frozen=True, kw_only=True)
class OwnMetric(Metric):
    function: OwnFunction
    stand_in: Metric  # a bundled metric of the same loss, for whoever lacks the function
    is_total: bool  # whether it grows with the number of rows, as a sum does
    call_seconds: float = 0.0  # that one call took, for which a budget must allow

    @property
    def in_sentence(self) -> str:
        return self.name


def own_metric(
    function: OwnFunction, task: Task, y: Array, default: Metric, taken: Collection[str]
) -> OwnMetric:
    """Try the function on made-up predictions of `y`. `taken` are the bundled metrics' names."""
    each_class = np.unique(task.strata(y), return_index=True)[1]
    y = np.concatenate([y[subsample(len(y), TRIED_ROWS)], y[each_class]])
    shuffled = _answered(task, y, np.random.default_rng(0).permutation(y))
    score = function.strictly(shuffled)
    started = time.thread_time()
    twice = function(LabelledPredictions.pooled([shuffled] * 2))
    seconds = time.thread_time() - started
    higher_is_better = function.higher_is_better
    if higher_is_better is None:
        higher_is_better = _rises_with_skill(function, task, y)
    elif _contradicts(function, task, y, higher_is_better):
        raise _contradiction(function, task, higher_is_better)
    stand_in = default
    if default is RMSE and _prefers_the_median(function, task, y, higher_is_better):
        stand_in = MAE
    name = f"custom_{function.name}" if function.name in taken else function.name
    is_total = bool(score and np.isclose(twice, 2 * score, atol=0))
    metric = as_metric(function, name, stand_in, higher_is_better, is_total)
    return replace(metric, call_seconds=seconds)


def as_metric(
    function: OwnFunction, name: str, stand_in: Metric, higher_is_better: bool, is_total: bool
) -> OwnMetric:
    return OwnMetric(
        name,
        name,
        f"A metric that was given to the search. {'Higher' if higher_is_better else 'Lower'} is "
        "better.",
        kind=stand_in.kind,
        score=function,
        loss=stand_in.loss,
        code="",
        higher_is_better=higher_is_better,
        bounds=(-np.inf, np.inf),
        domain=stand_in.domain,
        max_resamples=RESAMPLES,
        function=function,
        stand_in=stand_in,
        is_total=is_total,
    )


def check_takes_weights(function: OwnFunction) -> None:
    if not function.takes_weights:
        raise AutoMLError(
            f"The metric {function.name} needs a parameter sample_weight, to go with "
            + message("{weight}.")
        )


def check_direction(function: OwnFunction, task: Task, higher_is_better: bool, uri: str) -> None:
    """Refuse a function that does not run the way that the model at `uri` recorded for it."""
    rows = np.arange(TRIED_ROWS)
    y = rows % task.n_classes if task.classes else (rows + 1.0) / (TRIED_ROWS + 1)
    is_stated_otherwise = function.higher_is_better not in (None, higher_is_better)
    if is_stated_otherwise or _contradicts(function, task, y, higher_is_better):
        raise AutoMLError(
            f"{uri} was searched for a {'higher' if higher_is_better else 'lower'} "
            f"{function.name}, and this function runs the other way. "
            + message("Leave out {metric}, or search again with this function.")
        )


def _contradicts(function: OwnFunction, task: Task, y: Array, higher_is_better: bool) -> bool:
    """Tell whether wrong predictions clearly beat right ones. In doubt, the direction stands."""
    distinct, ranks = np.unique(y, return_inverse=True)
    scores = []
    for answers in (y, *_wrong_answers(y), np.roll(distinct, len(distinct) // 2)[ranks]):
        try:
            scores.append(function(_answered(task, y, answers)))
        except AutoMLError:  # an odds ratio, say, has no value for perfect predictions
            scores.append(np.nan)
    right, wrong = scores[0], np.array(scores[1:])
    differ = np.isfinite(wrong - right) & ~np.isclose(wrong, right, atol=1e-12)
    leads = (right - wrong[differ]) * (1 if higher_is_better else -1)
    return bool(-leads.min(initial=0) > CONTRADICTION * leads.max(initial=0))


def _contradiction(function: OwnFunction, task: Task, higher_is_better: bool) -> AutoMLError:
    stated, found = ("higher", "lower") if higher_is_better else ("lower", "higher")
    remedy = f"Give make_scorer greater_is_better={not higher_is_better}."
    if task.has_threshold and function.takes_probabilities:
        labels = function.labels_of(task)
        given = function.positive(labels)
        remedy += (
            f" Or, if it expects the probability of {labels.tolist()[1 - given]!r} rather than "
            f"of {labels.tolist()[given]!r}, give it that class as pos_label."
        )
    return AutoMLError(
        f"The scorer of {function.name} says that {stated} is better, but it scores right "
        f"predictions {found} than wrong ones, so the worst model would win. {remedy}"
    )


def _rises_with_skill(function: OwnFunction, task: Task, y: Array) -> bool:
    right = function.strictly(_answered(task, y, y))
    scores = [function(_answered(task, y, answers)) for answers in _wrong_answers(y)]
    is_above, is_below = (any(sign * right > sign * wrong for wrong in scores) for sign in (1, -1))
    if is_above == is_below:
        raise AutoMLError(
            f"The metric {function.name} scores right predictions neither above nor below wrong "
            "ones. It is given the labels as the table has them. If it is correct, say which way "
            "is better with scikit-learn's make_scorer and greater_is_better."
        )
    return is_above


def _wrong_answers(y: Array) -> Iterator[Array]:
    yield np.random.default_rng(0).permutation(y)
    yield np.full_like(y, y.min())
    yield np.full_like(y, y.max())


def _prefers_the_median(function: OwnFunction, task: Task, y: Array, is_higher: bool) -> bool:
    """Tell whether the median beats the mean on skewed values, made up so no fold has a say."""
    skewed = y.min() + np.ptp(y) * np.linspace(0.1, 1, TRIED_ROWS) ** 4
    at_mean, at_median = (
        function(_answered(task, skewed, np.full_like(skewed, centre(skewed))))
        for centre in (np.mean, np.median)
    )
    return at_median > at_mean if is_higher else at_median < at_mean


def _answered(task: Task, y: Array, answers: Array) -> LabelledPredictions:
    """Make predictions that all but certainly give these answers."""
    doubt = task.choose(classification=0.001, regression=0.0)
    predictions = (1 - doubt) * task.certain(answers) + doubt / task.n_outputs
    return LabelledPredictions(task, y, predictions, np.ones(len(y)))
