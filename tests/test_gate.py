"""The champion gate, on searches that run in this process and are never stored."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from automl import AutoMLError
from automl.supervised.findings import SupervisedFindings
from automl.supervised.gate import paired_predictions as paired
from automl.supervised.gate.decision import judge
from automl.supervised.gate.paired_predictions import outer_folds
from automl.supervised.loaded import LoadedPredictor
from automl.supervised.monitoring import fingerprints as records
from automl.supervised.monitoring.fingerprints import fingerprints_of


@pytest.fixture(scope="module")
def search(finished):
    def search(frame, reading=None, family="tree", **options):
        options = {"outer_folds": 3, "ensemble": False, "trials": 1, **options}
        found = finished(frame, reading, families=(family,), **options)
        table, plan, folds = found.table, found.plan, outer_folds(found)
        package = SupervisedFindings(found).package()
        metadata = {"task": package.task, "target": package.target}
        return SimpleNamespace(
            model=LoadedPredictor("models:/m/1", found.model, package.files, metadata),
            face=lambda champion: judge(champion.model, found),
            estimate=found.performance.estimate.value,
            table=table,
            plan=plan,
            folds=folds,
        )

    return search


@pytest.fixture(scope="module")
def first(search, customers):
    return search(customers())


def is_tie(gate, rows):
    return (gate.passed, gate.rows, gate.difference) == (True, rows, 0)


def test_on_the_same_file_the_better_search_wins_by_its_outer_predictions(search, first, customers):
    linear = search(customers(), family="linear")
    gate = linear.face(first)
    assert (gate.passed, gate.rows, gate.metric) == (True, 240, "roc_auc")
    assert gate.difference == pytest.approx(linear.estimate - first.estimate)
    assert gate.low < gate.difference < gate.high
    assert not first.face(linear).passed
    assert first.face(linear).difference == pytest.approx(-gate.difference)


def test_a_better_headline_from_easier_rows_does_not_win(search, customers):
    champion, easy = search(customers(), family="linear"), customers(rows=900, seed=1)
    challenger = search(easy[abs(easy["signal"] - 0.3) > 0.8], family="knn")
    assert challenger.estimate > champion.estimate
    assert not challenger.face(champion).passed


@pytest.mark.parametrize(
    ("task", "reading", "options", "rows"),
    [
        ("multiclass", {}, {"repeats": 2}, 240),
        ("regression", {"weight": "w"}, {}, 240),
        ("binary", {}, {"metric": "f1"}, 240),
        ("binary", {}, {"outer_folds": 1}, 48),
        ("regression", {"time": "w"}, {}, 144),
        ("binary", {"group": "g"}, {}, 240),
    ],
)
def test_an_identical_repeat_ties_and_passes(search, customers, task, reading, options, rows):
    frame = customers(task).assign(w=np.arange(1, 241), g=np.arange(240) // 4)
    found = search(frame, reading, **options)
    assert is_tie(found.face(found), rows)


def test_rows_are_recognised_however_the_file_is_written(first, customers):
    frame, fingerprints = customers(), fingerprints_of(first.model)
    other = frame.astype({"noise": "float32"}).astype(str).iloc[::-1, ::-1].assign(extra=1)
    other["plan"] = other["plan"].str.upper()
    assert fingerprints.has_seen(fingerprints.hasher.rows(first.model.read(other))).all()
    for changed in (frame.assign(noise=frame["noise"] + 0.01), customers(seed=1)):
        assert not fingerprints.has_seen(fingerprints.hasher.rows(first.model.read(changed))).any()


def test_a_champion_that_memorised_noise_gains_nothing_from_it(search, customers):
    frame = customers().assign(y=np.random.default_rng(0).permutation(customers()["y"]))
    champion = search(frame, family="extra_trees")
    memory = champion.model.predict(frame)["probability_yes"]
    assert roc_auc_score(frame["y"], memory) > 0.8
    grown = pd.concat([frame, frame[:20].assign(plan="new")]).sample(frac=1, random_state=0)
    grown.iloc[:10, -1] = np.where(grown.iloc[:10, -1] == "yes", "no", "yes")  # corrected labels
    gate = search(grown).face(champion)
    assert gate.rows == 260
    assert abs(gate.difference) < 0.15


def test_rows_equal_by_chance_keep_an_outer_prediction_of_their_own_label(search):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(2, size=(300, 6)), columns=list("abcdey"))
    frame["y"] |= frame["a"]
    found = search(frame)
    assert is_tie(found.face(found), 300)
    fingerprints, hashes = (
        fingerprints_of(found.model),
        fingerprints_of(found.model).hasher.rows(found.table.features),
    )
    labelled = fingerprints.hasher.labelled(hashes, found.table.y, found.table.target.classes)
    entries = fingerprints.find(hashes[::-1], labelled[::-1])
    assert sorted(entries) == list(range(300))
    assert (fingerprints.labelled[entries] == labelled[::-1]).all()


def test_rows_that_the_champion_only_trained_on_do_not_count(search, first, customers):
    assert first.face(search(customers(), outer_folds=1)).rows == 48


def test_new_rows_of_a_seen_group_do_not_count(search, customers):
    def visits(seed, start):
        return customers(seed=seed).assign(g=start + np.arange(240) // 4)

    champion = search(visits(0, 0), {"group": "g"})
    half_new = visits(1, 30).assign(g=lambda frame: frame["g"].map("{:03}".format))
    assert search(half_new, {"group": "g"}).face(champion).rows == 120
    gate = search(visits(1, 0), {"group": "g"}).face(champion)
    assert (gate.passed, gate.rows, gate.difference) == (False, 0, None)
    assert "Too few rows" in gate.reason
    assert "search without `group`" in gate.reason

    ungrouped = search(visits(0, 0), {"drop": ("g",)}, family="linear")
    assert "group='g' and this search was not" in ungrouped.face(champion).reason
    assert "validated without `group`" in champion.face(ungrouped).reason


def test_predictions_that_saw_the_future_never_face_forward_ones(search, customers):
    frame = pd.concat([customers(), customers(seed=1)]).assign(t=np.arange(480))
    shuffled = search(frame[:240], {"drop": ("t",)})
    forward = search(frame[:240], {"time": "t"})
    assert "with `time` and this search was not" in shuffled.face(forward).reason
    assert "validated without `time`" in forward.face(shuffled).reason
    assert search(frame, {"time": "t"}).face(shuffled).rows == 240


def test_heeding_the_warning_of_a_forgotten_group_replaces_the_champion(search, customers):
    frame = customers().assign(patient=[f"P{row // 4}" for row in range(240)])
    forgetful = search(frame)
    assert "group='patient'" in forgetful.table.warnings[0]
    gate = search(frame, {"group": "patient"}).face(forgetful)
    assert gate.passed
    assert "uses 'patient', which `group` has now ruled out" in gate.reason
    assert search(frame, {"drop": ("patient",)}).face(forgetful).rows == 240


def test_a_changed_positive_class_or_metric_is_compared_fairly(search, customers):
    champion = search(customers(), family="linear")
    flipped = search(customers(), {"positive": "no"}, family="linear", metric="accuracy")
    gate = flipped.face(champion)
    assert (gate.metric, gate.rows) == ("accuracy", 240)
    assert abs(gate.difference) < 0.05


def test_weights_count(search, customers):
    def weighted(seed):
        frame = customers("regression", seed=seed)
        return frame.assign(w=np.where(frame["noise"] > 0.5, 1e6, 1))

    champion, frame = search(weighted(0), {"weight": "w"}, family="linear"), weighted(1)
    frame["y"] += 50 * (frame["w"] > 1) * frame["member"].map({True: 1, False: -1})
    assert search(frame, {"weight": "w"}, family="linear").face(champion).difference > 35


def test_other_weights_change_the_meaning(search, first, customers):
    def weighted(factor, seed=0, column="w", unit=1, **reading):
        frame = customers(seed=seed)
        exposure = np.random.default_rng(seed).uniform(0.5, 1.5, len(frame))
        frame[column] = unit * exposure * np.where(frame["y"] == "yes", factor, 1)
        return search(frame, {"weight": column, **reading})

    champion = weighted(9)
    for gate, words in [
        (champion.face(first), "with weight='w' and the champion with no weights"),
        (first.face(champion), "with no weights and the champion with weight='w'"),
        (weighted(9, drop=("noise",)).face(first), "the champion with no weights"),
        (weighted(9, column="v").face(champion), "weight='v' and the champion with weight='w'"),
        (weighted(1).face(champion), "favour some outcomes 9 times as much"),
        (weighted(18, seed=1).face(champion), "The weights in 'w' have changed"),
    ]:
        assert not gate.passed
        assert words in gate.reason
    same_rule = weighted(9, seed=1, column="W", unit=100, positive="no")
    assert same_rule.face(champion).difference is not None


def test_another_aim_or_unit_changes_the_meaning(search, customers):
    frame, fresh = customers("regression"), customers("regression", seed=1)
    champion, median = search(frame), search(frame, family="linear", metric="mae")
    for gate, words in [
        (median.face(champion), "predicts the median (metric='mae') and the champion the mean"),
        (champion.face(median), "predicts the mean (metric='rmse') and the champion the median"),
        (search(frame.assign(y=frame["y"] * 1.6)).face(champion), "another value of the target"),
        (search(fresh.assign(y=fresh["y"] * 100)).face(champion), "If the target's unit"),
    ]:
        assert not gate.passed
        assert words in gate.reason
    assert search(frame.round({"y": 1}), family="linear", metric="r2").face(champion).passed
    assert search(fresh.assign(y=fresh["y"] * 2)).face(champion).passed  # which is drift


def test_swapped_labels_or_resampled_classes_change_the_meaning(search, first, customers):
    swapped = search(customers().replace({"y": {"yes": "no", "no": "yes"}})).face(first)
    assert not swapped.passed
    assert "another value of the target" in swapped.reason

    def noise(share, seed):
        is_positive = np.random.default_rng(seed + 9).random(600) < share
        return search(customers(rows=600, seed=seed).assign(y=is_positive), family="linear")

    resampled = noise(0.5, seed=1).face(noise(0.04, seed=0))
    assert not resampled.passed
    assert "mean probability of True is 0." in resampled.reason


def test_changed_classes_task_or_columns(search, first, customers):
    for frame, words in [
        (customers("multiclass"), "classes changed"),
        (customers("regression"), "task changed"),
        (customers().drop(columns="noise"), "needs 'noise'"),
    ]:
        gate = search(frame).face(first)
        assert (gate.passed, gate.difference) == (False, None)
        assert words in gate.reason


def test_only_a_column_that_the_champion_was_warned_about_excuses_the_comparison(
    search, first, customers
):
    gate = search(customers(), {"drop": ("noise", "plan")}).face(first)
    assert (gate.rows, gate.passed) == (240, gate.difference >= 0)
    assert not search(customers(), {"drop": ("signal",)}).face(first).passed

    frame = customers().assign(paid=customers()["y"] == "yes")
    leaky = search(frame)
    assert search(frame, {"drop": ("paid",)}).face(leaky).passed
    assert search(customers(seed=1).assign(paid=False)).face(leaky).passed
    assert search(frame).face(leaky).passed  # the leak is not new
    assert not search(frame, {"drop": ("paid", "plan")}).face(leaky).passed
    shuffled = customers(seed=1).assign(y=customers(seed=2)["y"])
    assert "baseline" in search(shuffled).face(leaky).reason


def test_a_drop_never_excuses_laxer_validation(search, customers):
    frame = customers().assign(g=np.arange(240) // 4, t=np.arange(240))
    frame["paid"] = frame["y"] == "yes"
    for given, laxer in [({"group": "g"}, {}), ({"time": "t"}, {}), ({"time": "t"}, {"time": "g"})]:
        gate = search(frame, {"drop": ("paid",), **laxer}).face(search(frame, given))
        assert not gate.passed
        assert "and this search was not" in gate.reason


def linear_table(seed, slope=1.0, hint=None):
    x, z, noise, error = np.random.default_rng(seed).normal(size=(4, 400))
    frame = pd.DataFrame({"x": x, "z": z, "y": x + slope * z + noise})
    return frame if hint is None else frame.assign(hint=frame["y"] + hint * error)


def test_partly_shuffled_labels_are_refused_and_real_drift_is_not(search):
    old, new = linear_table(0), linear_table(1)
    champion = search(old, family="linear")
    half = new.assign(y=new["y"].where(new.index < 200, linear_table(2)["y"]))
    for frame in (half, pd.concat([old, new.assign(y=linear_table(2)["y"])])):
        gate = search(frame, family="linear").face(champion)
        assert gate.difference > 0 and not gate.passed
    drifted = linear_table(1, slope=-0.5)
    for frame in (drifted, pd.concat([old, drifted]), new.assign(y=new["y"] + 3)):
        assert search(frame, family="linear").face(champion).passed


def test_a_fall_in_the_targets_level_is_not_taken_for_a_bad_join(search):
    old, new = (frame.assign(y=frame["y"] + 10) for frame in map(linear_table, (0, 1)))
    fallen = search(new.assign(y=new["y"] / 2), family="linear")
    assert fallen.face(search(old, family="linear")).passed


def test_a_strong_column_of_the_champions_is_a_new_leak_only_if_the_estimate_jumps(search):
    champion = search(linear_table(0, hint=0.67), family="linear")
    later, leaky = (search(linear_table(1, hint=hint), family="linear") for hint in (0.55, 0.01))
    assert later.table.warnings and not champion.table.warnings
    assert later.face(champion).rows == 400
    assert "'hint'" in leaky.face(champion).reason


def test_a_leak_that_no_single_column_shows_is_refused(search):
    frame, part = linear_table(0), 3 * linear_table(1)["x"]
    champion = search(frame, family="linear")
    leaky = search(frame.assign(net=part, tax=frame["y"] - part), family="linear")
    assert not leaky.table.warnings and not leaky.face(champion).passed
    assert search(linear_table(0, hint=1), family="linear").face(champion).passed


def test_a_rounded_export_shares_its_originals_folds_however_many_columns_differ(search):
    frame = linear_table(0).assign(w=linear_table(1)["x"] * 1000)
    groups = search(pd.concat([frame, frame.round({"x": 1, "z": 2, "w": -1})])).plan.data.groups
    assert np.mean(groups[:400] == groups[400:]) > 0.95
    assert len(np.unique(groups)) >= 400


def test_a_version_without_skill_is_refused_whatever_its_gain(search, customers):
    useless = search(customers().assign(y=customers(seed=2)["y"]))
    gate = useless.face(useless)
    assert (gate.passed, gate.difference) == (False, 0)


@pytest.mark.parametrize(
    ("task", "swap"),
    [
        ("binary", lambda y: y.replace({"yes": "no", "no": "yes"})),
        ("multiclass", lambda y: y.replace({"low": "middle", "middle": "low"})),
        ("regression", lambda y: 200 - y),
    ],
)
def test_new_rows_with_swapped_labels_keep_the_champion(search, customers, task, swap):
    old, new = customers(task, rows=600), customers(task, seed=1)
    champion, swapped = search(old, family="linear"), new.assign(y=swap(new["y"]))
    for frame in (swapped, pd.concat([old, swapped])):
        gate = search(frame, family="linear").face(champion)
        assert not gate.passed
        assert "swapped" in gate.reason
    assert search(new, family="linear").face(champion).metric


def test_an_export_and_its_rounded_copy_share_their_folds(search, customers):
    noise = customers().assign(y=customers(seed=2)["y"])
    twice = pd.concat([noise, noise.round({"noise": 1}).assign(member=~noise["member"])])
    assert search(twice, family="extra_trees").estimate < 0.65


@pytest.mark.parametrize(("columns", "levels"), [(3, 8), (5, 6), (6, 10), (16, 2)])
def test_rows_of_coarse_columns_are_not_taken_for_copies(search, columns, levels):
    values = np.random.default_rng(0).integers(levels, size=(1200, columns))
    frame = pd.DataFrame(values).rename(columns=str).drop_duplicates()
    frame["y"] = frame["0"] + frame["1"] >= levels - 1
    old, new = frame[::2], frame[1::2]
    champion = search(old)
    assert len(set(champion.plan.data.groups)) == len(old)
    y = new["y"].to_numpy(int)
    assert not fingerprints_of(champion.model).recognise(champion.model.read(new), y).is_known.any()


def test_later_rows_of_the_same_customers_are_new(search, customers):
    def is_known(champion, rows):
        features, y = champion.model.read(rows), (rows["y"] == "yes").to_numpy(int)
        return fingerprints_of(champion.model).recognise(features, y).is_known

    frame = customers().assign(t=np.arange(240) // 10)
    later = frame.assign(t=frame["t"] + 24)
    assert not is_known(search(frame, {"time": "t"}), later).any()
    champion = search(frame)
    assert is_known(champion, later).all()
    assert not is_known(champion, later.assign(y=customers(seed=1)["y"])).any()


def test_a_large_table_is_compared_on_the_sample_that_can_be_recognised(
    search, customers, monkeypatch
):
    monkeypatch.setattr(records, "MAX_INDEXED_ROWS", 100)
    frame = customers(rows=600)
    champion = search(frame, family="extra_trees")
    better = search(frame.round({"noise": 0}), family="linear")
    gate = better.face(champion)
    assert 60 < gate.rows < 600
    assert gate.difference == pytest.approx(better.estimate - champion.estimate, abs=0.04)


def test_the_champion_reads_columns_that_the_new_search_set_aside(search, first, customers):
    frame = customers(seed=1).assign(member=True, plan=[f"c{row}" for row in range(240)])
    frame["noise"] = frame["noise"].astype(object).mask(frame.index < 3, "broken")
    challenger = search(frame)
    assert set(challenger.table.schema.names) == {"noise", "signal", "age [years]"}
    assert challenger.face(first).rows == 240

    with pytest.raises(AutoMLError, match=r"^It cannot read 'member' as this table writes it\.$"):
        search(frame.assign(member=["gold", "none at all"] * 120)).face(first)


def test_the_cost_is_bounded_on_a_large_table(search, first, customers, monkeypatch):
    monkeypatch.setattr("automl.data.table.MAX_ROWS", 150)
    monkeypatch.setattr(paired, "MAX_FRESH_ROWS", 60)
    large = search(customers(rows=500, seed=1))
    assert is_tie(large.face(large), 150)
    assert len(fingerprints_of(large.model).rows) == 150
    assert len(fingerprints_of(large.model).seen_rows) == 500
    assert 40 < large.face(first).rows < 80


def test_a_sliver_of_a_fold_does_not_outvote_the_rest(first):
    rows = [np.arange(100), np.arange(100, 102)]
    y, ones = np.arange(102) % 2, np.ones(102)
    right = replace(first.folds[0].labelled, y=y, predictions=np.eye(2)[y], weights=ones)
    guess = replace(right, predictions=np.full((102, 2), 0.5))
    wrong = replace(right, predictions=1 - right.predictions)
    ours = [right.take(rows[0]), wrong.take(rows[1])]
    theirs = [guess.take(rows[0]), right.take(rows[1])]
    assert (
        paired.PairedPredictions(rows, ours, theirs)
        .gain(first.plan.metric, np.arange(102), 0)
        .value
        > 0.4
    )
