"""What a search returns."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import optuna
import pandas as pd

from automl.data.embeddings import SUGGESTION
from automl.data.leakage import leaks_among
from automl.model_selection.decisions import recall_and_precision, threshold_basis
from automl.model_selection.given_folds import GivenFolds
from automl.model_selection.intervals import Estimate
from automl.model_selection.metrics import METRICS
from automl.model_selection.slices import SliceScores, slice_lines
from automl.report.leaderboard import leaderboard_of, ran_out_of_time
from automl.report.page import render
from automl.report.result import (
    IF_ASKED,
    Result,
    by_importance,
    count_states,
    gate_lines,
    next_steps,
    plots_among,
    trial_lines,
    warning_lines,
)
from automl.supervised.competitors import CompetitorScore
from automl.supervised.finished import FinishedSearch, Winner
from automl.supervised.model import Model
from automl.supervised.monitoring.held_out import HeldOutScore, held_out_lines
from automl.supervised.performance import CostEstimate, FloorCheck, TopEstimate
from automl.supervised.report import summary
from automl.supervised.report.families import FamilyScore, family_scores
from automl.supervised.report.figures import importances_by_name, outer_figures
from automl.supervised.report.gains import Decile, deciles_of
from automl.supervised.wishes import RowLatency, simplicity_sentences
from automl.text import interval_text, number
from automl.tuning.monotone import Monotone
from automl.tuning.portable import Portable
from automl.tuning.trials import Simplification


@dataclass(frozen=True)
class Seconds:
    total: float
    tracking: float


@dataclass(frozen=True, repr=False, kw_only=True)
class SearchResult(Result):
    """What `automl.search` returns. Printing it gives the summary of the command.

    Attributes
    ----------
    estimate : Estimate
        The score on the outer folds: its `value`, the 95% interval `low` to `high`, and `folds`.
    task, metric, validation : str
        What was predicted, what the scores measure, and how the rows were split.
    rows : int
        How many rows were searched.
    group : str or None
        The column whose rows were never split apart.
    baseline : float
        The score of always guessing `baseline_guess`.
    beats_baseline, worse_than_baseline : bool
        Whether the winner differs from the baseline by more than the uncertainty.
    winner : Winner
        The registered model's `family`, and its `members` with their weights and parameters.
    positive, threshold, threshold_basis, recall, precision
        For two classes: the positive one, the probability from which it is predicted, what that
        was tuned for, and how it did on the outer folds. Otherwise None.
    cost : CostEstimate or None
        With `cost`: the cost per row as `value`, `low` and `high`, and in `always` the cost of
        predicting each class for every row.
    floor : FloorCheck or None
        With `min_precision` or `min_recall`: that `metric`'s `value`, `low` and `high` on the outer
        folds, and on how many of the `folds` its `minimum` `held`.
    top : TopEstimate or None
        With `top`: the precision among that `share` of the rows as `value`, `low` and `high`, its
        `lift` and `recall`, and the share that the outer folds' thresholds `flagged`.
    deciles : list of Decile, or None
        For two classes: each tenth of the outer rows, the likeliest first, with its `rate` of the
        positive class, its `lift`, and the `cumulative_lift` and `gain` so far.
    families : list of FamilyScore
        Each family's `score` on the outer folds, the best first. Where the estimate is the latest
        fold's, so is that score, and `mean` is over all the folds. `families_basis` says how they
        were fitted, and `untried` names those that had no trial.
    test : HeldOutScore or None
        The registered model's score on the test rows: its `value`, `low` and `high`, its `scores`
        by every metric, the `baseline` on the same rows, the `rows` that were scored, and how many
        were left out as `in_training`. Its `slices` are as below, on those rows.
    slices : dict of str to SliceScores, or None
        For each slice column, its `levels` with their scores on the outer folds. For two classes,
        each level has its `rates` too, and `gaps` has the largest difference in each, with
        the `ratio` of the lowest rate to the highest.
    monotone : Monotone or None
        The constrained `columns`, and the `families_left_out` because they cannot promise it.
    simplest : Simplification or None
        The family that scored `best`, its `best_score`, the winner's `score`, and the
        `standard_error` within which that had to lie, all as selection scores, and whether the
        winner `is_simpler` than that.
    latency : RowLatency or None
        With `max_latency`: the `seconds` that one row takes, and the `limit`.
    portable : Portable or None
        With `portable`: the `columns_left_out` and the `families_left_out`.
    given_folds : list of str, or None
        With `folds`: where they came from, and what was left out of them.
    competitors : list of CompetitorScore, or None
        Each one's `name` and `score`, and the search's paired `lead` over it with an interval.
        A positive lead is in the search's favour, for any metric.
    trials : dict of str to int
        How many trials were complete, pruned and failed. `out_of_time` of the failed ones were
        only stopped to keep to the budget.
    stopped : {"budget", "trials", "converged"}
        What ended the search: its time, its number of trials, or that every family had been tried
        and the winner had stopped improving.
    notes : list of str
        What was decided in reading the table: merged labels, classes of one or two rows, a
        doubtful task, rows set aside.
    warnings : list of str
        Reasons to doubt the data or the result.
    seconds : Seconds
        The wall time in `total`, and the part that went to `tracking`.
    name, version, model_uri
        The registered version.
    promoted, champion_version, gate
        Whether it is now the champion, which version is, and the comparison that decided it.
    run_id, tracking_uri, registry_uri
        The search's MLflow run and its store. None stands for the default store.
    plots : dict of str to str
        The SVG plots of the outer folds that a notebook shows, by name, such as `roc`.
    importances : Series
        Each column's permutation importance, averaged over the outer folds, the largest first.
    model : Model
        The registered model, whose `predict` takes a DataFrame.
    leaderboard : DataFrame
        The final study's trials, ranked by their selection scores.
    predictions : DataFrame
        Each row's prediction by the outer study that never saw it.
    studies : dict of str to optuna.Study
        The studies by name: `fold-1` and so on, and `final`.

    Notes
    -----
    `to_dict()` gives all but the last six attributes, as the command prints them in JSON.
    """

    positive: Any
    threshold: float | None
    threshold_basis: str | None
    recall: float | None
    precision: float | None
    cost: CostEstimate | None
    floor: FloorCheck | None
    validation: str
    group: str | None
    estimate: Estimate
    baseline: float
    baseline_guess: str
    beats_baseline: bool
    worse_than_baseline: bool
    winner: Winner
    families: list[FamilyScore]
    families_basis: str
    untried: list[str]
    out_of_time: int
    stopped: str
    seconds: Seconds
    top: TopEstimate | None = field(default=None, metadata=IF_ASKED)
    deciles: list[Decile] | None = field(default=None, metadata=IF_ASKED)
    test: HeldOutScore | None = field(default=None, metadata=IF_ASKED)
    slices: dict[str, SliceScores] | None = field(default=None, metadata=IF_ASKED)
    monotone: Monotone | None = field(default=None, metadata=IF_ASKED)
    competitors: list[CompetitorScore] | None = field(default=None, metadata=IF_ASKED)
    simplest: Simplification | None = field(default=None, metadata=IF_ASKED)
    latency: RowLatency | None = field(default=None, metadata=IF_ASKED)
    portable: Portable | None = field(default=None, metadata=IF_ASKED)
    given_folds: list[str] | None = field(default=None, metadata=IF_ASKED)
    leaderboard: pd.DataFrame = field(compare=False)
    predictions: pd.DataFrame = field(compare=False)
    model: Model = field(compare=False)
    studies: dict[str, optuna.Study] = field(compare=False)

    @property
    def headline(self) -> str:
        """The estimate in one line."""
        estimate = self.estimate
        interval = interval_text(estimate.low, estimate.high)
        headline = f"{self.metric} {number(estimate.value)} ({interval}), by {self.validation}"
        return headline + ", for the next period, from the latest fold" * estimate.drifts

    @property
    def outcomes(self) -> dict[str, int]:
        """The counts of `trials`, with those that only ran out of time apart from the failed."""
        failed = self.trials["failed"] - self.out_of_time
        return self.trials | {"failed": failed, "out of time": self.out_of_time}

    @property
    def detection(self) -> str | None:
        """The recall and the precision on the outer folds, in words."""
        if self.recall is None or self.precision is None:
            return None
        recall, precision = number(self.recall), number(self.precision)
        return f"recall {recall} and precision {precision} on the outer folds"

    @property
    def rule_outcome(self) -> str | None:
        """How the decisions did by the user's `cost` or `floor`, in words."""
        outcome = self.cost or self.floor
        return summary.describe_outcome(outcome, self.threshold is not None) if outcome else None

    @property
    def cost_text(self) -> list[str]:
        """The costs that were given, in sentences."""
        return list(summary.cost_sentences(self.model.target.task))

    @property
    def top_text(self) -> list[str]:
        """The capacity and what the top rows hold, in sentences."""
        return list(summary.top_sentences(self.top, self.rows, self.positive)) if self.top else []

    @property
    def monotone_text(self) -> list[str]:
        """The monotone effects that the model promises, in sentences."""
        monotone = self.monotone
        return list(summary.monotone_sentences(monotone, self.positive)) if monotone else []

    @property
    def simplest_text(self) -> list[str]:
        """What it cost to choose the simplest model, in sentences."""
        return list(simplicity_sentences(self.simplest, self.metric)) if self.simplest else []

    @property
    def competitor_texts(self) -> list[list[str]]:
        """How the search did against each of the user's own models, in sentences."""
        rivals = self.competitors or ()
        return [list(summary.competitor_sentences(rival, self.metric)) for rival in rivals]

    def _sections(self) -> Iterable[Callable[[Any], Iterator[str]]]:
        return (
            SearchResult._score_lines,
            warning_lines,
            lambda _: (note for note in self.notes if note == SUGGESTION),
            lambda _: held_out_lines(self.test),
            lambda _: slice_lines(self.slices, "on the outer folds" if self.test else ""),
            lambda _: slice_lines(self.test.slices if self.test else None, "on the test rows"),
            lambda _: summary.family_lines(
                self.families, self.families_basis, self.untried, self.estimate
            ),
            lambda _: gate_lines(self.gate),
            next_steps,
        )

    def _score_lines(self) -> Iterator[str]:
        yield f"Estimate   {self.headline}"
        if self.group is not None:
            yield f"           Rows that share a value of {self.group!r} were never split apart."
        yield from summary.labelled_lines("", self.given_folds or ())
        yield from summary.labelled_lines("Baseline", self._baseline_sentences())
        yield from summary.labelled_lines("Costs", self.cost_text)
        if self.rule_outcome:
            yield f"Decisions  {self.rule_outcome}"
        yield from summary.labelled_lines("Capacity", self.top_text)
        yield f"Winner     {summary.describe_winner(self.winner)}"
        if self.threshold is not None:
            cut = f"at a probability of {self.threshold:.3g} or more"
            yield f"           predicts {self.positive!r} {cut}"
            if self.threshold_basis:
                yield f"           threshold {self.threshold_basis}"
            yield f"           {self.detection}"
        yield from summary.labelled_lines("Simplest", self.simplest_text)
        if self.latency:
            yield f"Latency    {self.latency.sentence}"
        if self.portable:
            yield from summary.labelled_lines("Portable", self.portable.sentences)
        yield from summary.labelled_lines("Monotone", self.monotone_text)
        for text in self.competitor_texts:
            yield from summary.labelled_lines("Competitor", text)
        yield from trial_lines(self.outcomes, self.seconds.total)
        yield f"Stopped    {summary.STOPPED[self.stopped]}"

    def _baseline_sentences(self) -> Iterator[str]:
        yield f"{self.metric} {number(self.baseline)}, by always guessing {self.baseline_guess}"
        if self.metric in METRICS and (skill := METRICS[self.metric].skill):
            yield f"A constant answer can score 1, so the two are compared by {skill.name}."
        if self.worse_than_baseline:
            yield "The winner is worse than this baseline, beyond the uncertainty."
        elif not self.beats_baseline:
            yield "The winner is no better than this baseline, within the uncertainty."

    def _repr_html_(self) -> str:
        return render(__package__, "notebook.html", result=self)


def make_result(search: FinishedSearch, test: HeldOutScore | None, **shared: Any) -> SearchResult:
    table, plan, nested, performance = search.table, search.plan, search.nested, search.performance
    trials = [trial for study in nested.studies for trial in study.trials]
    task, threshold = plan.data.task, search.model.blend.threshold
    decides, splitter = task.has_threshold, plan.data.splitter
    recall, precision = recall_and_precision(search.outer_folds) if decides else (None, None)
    measured = [fold.importance for fold in nested.fold_results]
    importances = importances_by_name(table, plan.data, measured)
    return SearchResult(
        **shared,
        positive=task.positive,
        threshold=threshold if decides else None,
        threshold_basis=threshold_basis(threshold, plan.metric, task.rule) if decides else None,
        recall=recall,
        precision=precision,
        cost=performance.cost,
        floor=performance.floor,
        top=performance.top,
        deciles=deciles_of(search.outer_folds),
        validation=plan.splits.label,
        group=next((str(column.name) for column in table.readings if column.role == "group"), None),
        rows=len(plan.data),
        estimate=performance.estimate,
        baseline=performance.baseline,
        baseline_guess=performance.baseline_guess,
        beats_baseline=performance.beats_baseline,
        worse_than_baseline=performance.worse_than_baseline,
        winner=search.winner,
        families=family_scores(search),
        families_basis=nested.comparison.basis,
        untried=[name for name in plan.families if all(trial.family != name for trial in trials)],
        trials=count_states(trial.state for trial in trials),
        out_of_time=sum(map(ran_out_of_time, trials)),
        stopped=nested.stopped.value,
        notes=list(table.notes),
        warnings=list(dict.fromkeys([*leaks_among(search.warnings), *search.warnings])),
        test=test,
        slices=search.slices or None,
        monotone=plan.monotone,
        competitors=search.competitors or None,
        simplest=nested.final.simplification,
        latency=search.latency,
        portable=plan.portable,
        given_folds=list(splitter.sentences) if isinstance(splitter, GivenFolds) else None,
        plots=plots_among(outer_figures(search)),
        importances=by_importance(importances, map(fmean, importances.values())),
        leaderboard=leaderboard_of(nested.final),
        predictions=search.predictions,
        model=search.model,
        studies={study.name: study.optuna_study for study in nested.studies},
    )
