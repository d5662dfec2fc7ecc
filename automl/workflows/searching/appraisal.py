"""What the outer folds say of the search."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from automl.data.table import Table
from automl.evaluation.answers import Answers
from automl.evaluation.baseline import constant_answers
from automl.evaluation.intervals import Estimate, Judged, estimate, gain
from automl.evaluation.metrics import defined_mean, metrics_for
from automl.runtime.conformal import Residuals
from automl.runtime.model import Model
from automl.tuning.nested import Brief, Findings


@dataclass(frozen=True)
class Appraisal:
    estimate: Estimate
    baseline: float
    beats_baseline: bool


def appraise(brief: Brief, findings: Findings) -> Appraisal:
    data, metric, seed = brief.data, brief.metric, brief.options.seed
    judged = Judged(
        [verdict.answers for verdict in findings.verdicts],
        [data.units[verdict.rows.index] for verdict in findings.verdicts],
        brief.nest.folds,
    )
    folds = [level.outer for level in brief.nest.outer if level.outer]
    constant = [constant_answers(data, fold, metric) for fold in folds]
    lead = gain(metrics_for(data.task)[metric.skill or metric.name], judged, constant, seed)
    baseline = defined_mean(map(metric.score, constant))
    return Appraisal(estimate(metric, judged, seed), baseline, bool(lead.low > 0))


def assemble_model(table: Table, findings: Findings) -> Model:
    """The final study's refitted winner, between the table's reader and its labels."""
    residuals = None
    if not table.target.classes:
        outer = Answers.pooled([verdict.answers for verdict in findings.verdicts])
        judged = np.concatenate([verdict.rows.index for verdict in findings.verdicts])
        rows = int(np.count_nonzero(np.bincount(judged)))
        residuals = Residuals.fit(outer.predictions[:, 0] - outer.y, outer.weights, rows)
    members = tuple(outcome.member for outcome in findings.refitted.outcomes if outcome.member)
    return Model(table.schema, table.target, members, findings.refitted.blend, residuals)


def outer_predictions(table: Table, findings: Findings) -> pd.DataFrame:
    """Each row's prediction by the study that never saw it: enough to recompute the estimate."""
    frames = []
    for verdict in findings.verdicts:
        level, rows, answers = verdict.study.bench.level, verdict.rows.index, verdict.answers
        known = {
            "row": table.source_rows[rows],
            "repeat": level.repeat,
            "fold": level.fold,
            "truth": table.target.labels(answers.y),
        }
        weight = {} if table.weights is None else {"weight": answers.weights}
        predicted = table.target.answers(answers.predictions, answers.threshold)
        frames.append(pd.concat([pd.DataFrame(known), predicted], axis=1).assign(**weight))
    return pd.concat(frames).sort_values(["repeat", "row"], ignore_index=True)
