import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

from automl import AutoMLError
from automl.data.table import ReadOptions, load_table
from automl.model_selection.dataset import Dataset
from automl.model_selection.duplicates import group_duplicates
from automl.model_selection.nesting import build_splits
from automl.model_selection.splitters import Fold, ForwardSplitter, RandomSplitter, Splitter
from automl.runtime.classification import Binary
from automl.runtime.features import Features, Kind
from automl.runtime.regression import Regression
from automl.supervised.finished import FinishedSearch
from automl.supervised.search import make_plan
from automl.supervised.settings import SearchSettings


def features_of(values):
    return Features(np.asarray(values, dtype=float), np.full(values.shape[1], Kind.NUMBER))


@st.composite
def datasets(draw, timed):
    rows = draw(st.integers(60, 900))
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    units = rng.integers(0, rows // 2, rows) if draw(st.booleans()) else np.arange(rows)
    times = rng.integers(0, draw(st.integers(12, 200)), rows).astype(float) if timed else None
    y = (rng.random(rows) < 0.3).astype(int)
    features = features_of(rng.normal(size=(rows, 1)))
    splitter = ForwardSplitter() if timed else RandomSplitter()
    return Dataset(features, y, Binary(), units, None, times, splitter=splitter)


designs = st.tuples(st.integers(1, 6), st.sampled_from([None, 1, 2, 4]))


def all_splits(data, splits):
    """Every pair of rows to learn from and rows to apply to, target encodings included."""
    for level in (*splits.outer, splits.final):
        for fold in filter(None, (*level.inner, level.outer)):
            rows = fold.train.index
            yield rows, fold.test.index
            if len(rows) and fold is level.inner[0]:
                for learn, apply in data.splitter.cross_fits(data, rows, seed=0):
                    yield rows[learn], rows[apply]


@given(st.booleans().flatmap(datasets), designs)
def test_no_unit_is_on_both_sides_and_no_study_touches_its_outer_fold(data, design):
    splits = build_splits(data, *design, repeats=1, seed=0)
    for learn, apply in all_splits(data, splits):
        assert not np.isin(data.groups[learn], data.groups[apply]).any()
    for level in splits.outer:
        for fold in level.inner:
            assert np.isin([*fold.train.index, *fold.test.index], level.outer.train.index).all()


@given(datasets(timed=True), designs)
def test_time_only_looks_forward_and_ties_stay_together(data, design):
    for learn, apply in all_splits(data, build_splits(data, *design, repeats=1, seed=0)):
        assert data.times[learn].max(initial=-1) < data.times[apply].min()


@given(st.lists(st.integers(1, 200), min_size=1, max_size=12), st.integers(2, 8))
def test_time_blocks_are_never_empty_however_crowded_a_moment(counts, wanted):
    times = np.repeat(np.arange(len(counts)), counts).astype(float)
    rows = np.arange(len(times))
    features, splitter = features_of(times[:, None]), ForwardSplitter()
    data = Dataset(features, times, Regression(), rows, None, times, splitter=splitter)
    blocks = splitter.partition(data, rows, wanted, seed=0)
    assert set(blocks) == set(range(min(wanted, len(counts))))
    assert (np.diff(blocks) >= 0).all()


@given(datasets(timed=False), st.integers(2, 6), st.integers(1, 3))
def test_each_repeat_tests_every_row_once(data, folds, repeats):
    splits = build_splits(data, folds, None, repeats, seed=0)
    tested = np.concatenate([level.outer.test.index for level in splits.outer])
    assert (np.bincount(tested) == repeats).all()
    assert len({level.outer.test for level in splits.outer}) == folds * repeats


def test_five_folds_share_ten_inner_fits_and_keep_the_class_mix(customers, planned):
    plan, _ = planned(customers(), trials=1, outer_folds=5)
    splits, y = plan.splits, plan.data.y
    assert len({fold.train for level in splits.outer for fold in level.inner}) == 10
    assert splits.final.inner == tuple(level.outer for level in splits.outer)
    assert np.ptp([y[level.outer.test.index].sum() for level in splits.outer]) <= 1


def test_copies_share_a_unit_even_across_groups():
    values = np.random.default_rng(0).normal(size=(100, 3))
    values[50], values[51] = values[0], values[1]
    values[[1, 51], 2] = np.nan
    units = group_duplicates(features_of(values), np.zeros(100), np.arange(100) // 2 * 2)
    assert units[0] == units[1] == units[50] == units[51]
    assert len(set(units)) == 49


def test_copies_are_found_in_a_table_of_one_column():
    values = np.arange(200.0)[:, None]
    values[100:110] = values[:10]
    assert len(set(group_duplicates(features_of(values), np.zeros(200), np.arange(200)))) == 190


@pytest.mark.parametrize("repeated", [1, 4], ids=["independent columns", "redundant columns"])
def test_rows_that_are_equal_by_nature_are_split_freely(repeated):
    rng = np.random.default_rng(0)
    values = np.tile(rng.integers(0, 6, (1000, 3)), repeated)
    units = group_duplicates(features_of(values), rng.integers(0, 2, 1000), np.arange(1000))
    assert len(set(units)) == 1000


def test_a_class_with_fewer_rows_than_folds_does_not_stop_a_multiclass_search(
    customers, planned, run
):
    frame = customers("multiclass")
    frame.loc[7, "y"] = "unique"
    plan, _ = planned(frame, families=("linear", "lightgbm"), trials=2)
    nested = run(plan)
    assert plan.splits.folds == 5
    assert all(
        np.isfinite(plan.metric.score(fold_result.labelled)) for fold_result in nested.fold_results
    )


@pytest.mark.parametrize(
    ("positives", "message"), [(1, "'yes' has 1 row,"), (2, "'yes' has 2 rows")]
)
def test_too_few_positives_are_refused_with_the_class_and_its_count(
    customers, planned, positives, message
):
    frame = customers().assign(y=np.where(np.arange(240) < positives, "yes", "no"))
    with pytest.raises(AutoMLError, match=message):
        planned(frame, trials=1)


def test_a_table_that_is_nearly_all_one_of_three_classes_is_searched(customers, planned, run):
    frame = customers().assign(y=["b", "c", *"a" * 238])
    nested = run(planned(frame, families=("linear", "lightgbm"), trials=2, outer_folds=3)[0])
    assert all(trial.state != "failed" for study in nested.studies for trial in study.trials)


def test_classes_that_follow_each_other_in_time_are_refused_as_such(customers, planned):
    frame = customers().assign(day=np.arange(240), y=np.arange(240) // 120)
    with pytest.raises(AutoMLError, match="the earliest rows"):
        planned(frame, {"time": "day"}, trials=1)


def test_few_groups_get_as_many_folds_as_can_hold_both_classes(customers, planned):
    site = np.arange(240) // 40
    plan, _ = planned(customers().assign(site=site, y=site % 2), {"group": "site"}, trials=1)
    assert plan.splits.folds == 3


def test_three_positives_are_enough(customers, planned):
    plan, _ = planned(customers().assign(y=np.where(np.arange(240) < 3, "yes", "no")), trials=1)
    assert all(
        plan.data.y[fold.train.index].any() for level in plan.splits.outer for fold in level.inner
    )


def test_too_few_groups_are_refused(customers, planned):
    frame = customers("regression").assign(site=np.arange(240) % 2)
    with pytest.raises(AutoMLError, match="2 groups"):
        planned(frame, {"group": "site"}, trials=1)


def test_the_users_folds_win(customers, planned):
    plan, _ = planned(customers(), budget=60, outer_folds=2, inner_folds=6, repeats=2)
    assert str(plan.splits) == "nested cross-validation (2 outer, 6 inner, repeated 2 times)"
    assert len(plan.splits.final.inner) == 6


def test_a_large_table_on_a_short_budget_gets_a_nested_holdout(planned):
    values = np.random.default_rng(0).normal(size=(150_000, 12))
    frame = pd.DataFrame(values).add_prefix("x").assign(y=values[:, 0] + values[:, 1] ** 2)
    assert planned(frame, budget=40, jobs=1)[0].splits.label == "nested holdout"
    assert planned(frame, budget=36_000, jobs=1)[0].splits.folds == 3


def test_columns_that_most_learners_leave_out_do_not_cost_a_short_table_its_folds(planned):
    """With three folds, an inner fit would have a third of the rows, too few to find the signal."""
    values = np.random.default_rng(0).normal(size=(100, 3000))
    frame = pd.DataFrame(values).add_prefix("x").assign(y=values[:, 0] + values[:, 1])
    assert planned(frame, budget=60, jobs=1)[0].splits.folds == 5


class RoundRobin(Splitter):
    """An outside splitter, which notes the rows that it is asked to split."""

    repeatable = False

    def __init__(self, unit_rows=1):
        self.unit_rows, self.asked = unit_rows, set()

    def split(self, data, rows, n_folds, seed):
        self.asked.add((frozenset(rows.tolist()), n_folds))
        parts = np.arange(len(rows)) % max(n_folds, 2)
        return [Fold.of(rows[parts != part], rows[parts == part]) for part in range(n_folds)]

    def resampling_units(self, data):
        return np.arange(len(data.y)) // self.unit_rows

    def label(self, n_folds):
        return "round robin"

    def advise(self, data):
        return "Deal more rows."


def plan_with(splitter, frame, **options):
    table = load_table(frame, ReadOptions(target="y"))
    return table, make_plan(table, SearchSettings(ReadOptions(), **options), splitter)


def test_an_outside_splitter_gives_a_search_its_outer_inner_and_cross_fitting_folds(customers, run):
    splitter, options = RoundRobin(), {"families": ("linear", "tree"), "outer_folds": 4}
    table, plan = plan_with(splitter, customers(), trials=2, **options)
    search = FinishedSearch.of(table, plan, run(plan))
    assert search.performance.beats_baseline
    assert str(plan.splits) == "round robin (4 outer, 3 inner)"
    assert (search.predictions["fold"] == search.predictions["row"] % 4 + 1).all()
    for study in plan.splits.outer:
        assert (frozenset(study.outer.train.index.tolist()), 3) in splitter.asked
        for fold in study.inner:
            assert (frozenset(fold.train.index.tolist()), splitter.n_cross_fits) in splitter.asked


def test_the_interval_resamples_the_splitters_units_and_not_the_groups(customers, run):
    frame = customers("regression")
    frame.loc[:39, "y"] += np.resize([30, -30], 40)  # the first unit of 40 is much harder

    def width(splitter):
        table, plan = plan_with(splitter, frame, trials=1, families=("linear",), outer_folds=3)
        estimate = FinishedSearch.of(table, plan, run(plan)).performance.estimate
        return estimate.high - estimate.low

    assert width(RoundRobin(unit_rows=40)) > 2 * width(RoundRobin())


def test_folds_without_randomness_are_never_repeated(customers):
    assert plan_with(None, customers(), budget=3600)[1].splits.repeats > 1
    assert plan_with(RoundRobin(), customers(), budget=3600)[1].splits.repeats == 1
    with pytest.raises(AutoMLError, match="repeats"):
        plan_with(RoundRobin(), customers(), budget=3600, repeats=2)


def test_a_splitter_advises_on_a_table_that_cannot_fill_its_folds(customers):
    class NoFolds(RoundRobin):
        def split(self, data, rows, n_folds, seed):
            return []

    with pytest.raises(AutoMLError, match="Deal more rows"):
        plan_with(NoFolds(), customers(), trials=1)
