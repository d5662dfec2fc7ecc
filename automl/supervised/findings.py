"""What a supervised search has found, as it is logged, packaged, judged and reported."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from automl.data.rare_levels import without_rare_levels
from automl.data.training_profile import PROFILE_FILE, ReferenceScore, TrainingProfile
from automl.families.catalog import FAMILIES
from automl.promotion.version_tags import Gate
from automl.report.command import Repeat
from automl.runtime.cells import shorten
from automl.runtime.names import listing
from automl.serving.loading import LoadedModel
from automl.serving.saving import Package
from automl.supervised.finished import FinishedSearch
from automl.supervised.gate.decision import judge
from automl.supervised.gate.leaks import warned_in_run
from automl.supervised.gate.paired_predictions import outer_folds
from automl.supervised.loaded import as_predictor
from automl.supervised.monitoring.fingerprints import FINGERPRINTS_FILE, RowFingerprints
from automl.supervised.monitoring.held_out import HeldOutRows, HeldOutScore, score_held_out
from automl.supervised.monitoring.training_record import own_metric_files, slice_files
from automl.supervised.recording import log_held_out, log_results
from automl.supervised.report.page import search_report
from automl.supervised.report.result import SearchResult, Seconds, make_result
from automl.tracking.runs import SearchLog
from automl.tracking.store import Store
from automl.workflows.problem import Findings


@dataclass(frozen=True)
class SupervisedFindings(Findings):
    search: FinishedSearch
    test: HeldOutRows | None = None

    @property
    def winning_trial(self) -> tuple[str, int]:
        final = self.search.nested.final
        return final.name, final.winner.number

    @cached_property
    def tested(self) -> HeldOutScore | None:
        return score_held_out(self.test, self.search) if self.test else None

    def log(self, log: SearchLog) -> None:
        log_results(log, self.search)
        log_held_out(log, self.tested)

    def package(self) -> Package:
        search, model, plan = self.search, self.search.model, self.search.plan
        estimate, task, target = search.performance.estimate, model.target.task, model.target.name
        families = {member.family: plan.families[member.family] for member in model.members}
        predicted = task.describe(repr(shorten(str(target))), model.blend.threshold)
        if model.schema.has_exposure:
            predicted += f", in proportion to {listing(model.schema.names[-1:])}"
        tags = {
            "automl.estimate": str(estimate.value),
            "automl.low": str(estimate.low),
            "automl.high": str(estimate.high),
            "automl.winner": search.winner.family,
            **({"automl.monotone": ", ".join(plan.monotone.arguments)} if plan.monotone else {}),
        }
        return Package(
            model,
            search.table.sample,
            task.name,
            str(target),
            f"It predicts {predicted}.",
            tags,
            files=self._training_record(),
            libraries=sorted({name for family in families.values() for name in family.libraries}),
            rows_kept_by=sorted(name for name, family in families.items() if family.keeps_rows),
            own_estimators=[
                member.estimator for member in model.members if member.family not in FAMILIES
            ],
        )

    def judge(self, champion: LoadedModel, store: Store) -> Gate:
        predictor = as_predictor(champion)
        return judge(predictor, self.search, partial(warned_in_run, store, predictor))

    def seconds(self, total: float, tracking: float) -> Seconds:
        """Importances count as tracking, with the workers' time for them divided among them."""
        in_workers = self.search.nested.diagnostic_seconds / self.search.plan.resources.cores
        return Seconds(round(total, 2), round(tracking + in_workers, 2))

    def result(self, **shared: Any) -> SearchResult:
        return make_result(self.search, self.tested, **shared)

    def report(self, result: SearchResult, repeat: Repeat) -> str:
        return search_report(self.search, result, repeat)

    def _training_record(self) -> dict[str, bytes]:
        """Return the files by which new rows, and later versions, are compared with this model."""
        table, data, performance = self.search.table, self.search.plan.data, self.search.performance
        (metric, estimate), excerpt = performance.bundled, table.excerpt
        time = None if data.time_column is None else table.schema.names[data.time_column]
        group, weight, time = (
            None if name is None else str(name) for name in (excerpt.group, excerpt.weight, time)
        )
        figures, missing = (estimate.value, estimate.low, estimate.high), sorted(excerpt.missing)
        reference = ReferenceScore(metric.name, *figures, group, weight, missing, time)
        profile = TrainingProfile.of(table.features, data.groups, reference, table.target_column)
        fingerprints = RowFingerprints.of(
            without_rare_levels(table), data, outer_folds(self.search)
        )
        return {
            PROFILE_FILE: profile.to_bytes(),
            FINGERPRINTS_FILE: fingerprints.to_bytes(),
            **slice_files(table.slices),
            **own_metric_files(self.search.plan.metric, performance.estimate),
        }
