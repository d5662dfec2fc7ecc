"""The contract of `cnn` and `lstm`. Each architecture costs a compilation, so tests share a few."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from sklearn.datasets import load_digits

import automl
from automl.execution.fit_cache import FitCache, InlineExecutor, inner_requests
from automl.execution.fitting import run_job
from automl.execution.jobs import Config, EvaluationRequest, Job
from automl.explain.permutation_importance import THOROUGH
from automl.families import grid_training
from automl.families.catalog import FAMILIES, choose_families
from automl.families.cnn import Convolutional
from automl.families.grid_training import ROUNDS, shifted
from automl.families.lstm import Recurrent
from automl.model_selection.metrics import mean_scores
from automl.model_selection.nesting import StudySplit
from automl.model_selection.splitters import Fold, Rows
from automl.runtime.classification import Binary
from automl.runtime.encoding.grids import GridEncoder
from automl.runtime.encoding.transformer import Training
from automl.runtime.errors import AutoMLError
from automl.runtime.features import Features, image_positions, sequence_positions
from automl.runtime.losses import SQUARED
from automl.tuning.checkpoint import Checkpoint
from automl.tuning.profile import traits_of
from automl.tuning.proposals import SearchSpace

TRAIN, TEST = Rows.of(np.arange(400)), Rows.of(np.arange(400, 600))
QUICK_LSTM = Config.of(FAMILIES["lstm"], {"epochs": 8, "learning_rate": 0.03})


def framed(cells, y):
    return pd.DataFrame(cells.reshape(len(y), -1)).add_prefix("x").assign(y=y)


def events(rows=600):
    """Twelve steps with one event in each of two features, whose scales differ. Which is first?"""
    rng = np.random.default_rng(0)
    cells, when = rng.normal(0, 0.1, (rows, 12, 2)), rng.random((rows, 12)).argsort()[:, :2]
    cells[np.arange(rows)[:, None], when, [0, 1]] += 1
    return framed(cells * [1e-3, 1e4], when[:, 0] < when[:, 1])


def fit(data, config, *requests, limit=np.inf):
    outcomes = run_job(data, Job(config, requests, seed=0, limit=limit))
    assert isinstance(outcomes, list), outcomes
    return outcomes


def scores(data, outcome):
    return mean_scores([data.labelled(TEST.index, outcome.predictions)])


@pytest.fixture(scope="module")
def shaped(planned):
    def build(frame, shape, **reading):
        return planned(frame, {"shape": shape, **reading}, trials=1)[0].data

    return build


@pytest.fixture(scope="module")
def ordered(shaped):
    return shaped(events(), "12x2")


def test_cnn_reads_digits_and_predicts_the_same_once_saved(shaped, saved_copy):
    cells, y = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))[:600]
    data, config = (
        shaped(framed(cells[order], y[order]), "8x8"),
        Config.of(FAMILIES["cnn"], {"epochs": 12}),
    )
    tried, refitted = fit(
        data, config, EvaluationRequest(TRAIN, TEST, 16), EvaluationRequest(TRAIN, None, 16)
    )

    assert scores(data, tried)["accuracy"] > 0.93
    member, rows = saved_copy(refitted.member), data.features.take(TEST.index)
    np.testing.assert_allclose(member.predict(rows), tried.predictions, rtol=1e-9)
    np.testing.assert_allclose(member.predict(rows.take([3])), tried.predictions[[3]], rtol=1e-9)


@pytest.mark.parametrize(("family", "params"), [("cnn", {}), ("lstm", {"cell": "plain"})])
def test_a_tiny_shape_with_gaps_is_regressed_and_mapped(shaped, saved_copy, family, params):
    rng = np.random.default_rng(0)
    cells = rng.normal(size=(600, 2, 2))
    gaps = rng.random(600) < 0.3
    cells[gaps, 0, 0] = np.nan
    data = shaped(framed(cells, 100 + 3 * cells[:, 1, 0] + 4 * gaps), "2x2")
    outcome, refitted = fit(
        data,
        Config.of(FAMILIES[family], params),
        EvaluationRequest(TRAIN, TEST, sample_size=THOROUGH),
        EvaluationRequest(TRAIN, None, 2),
    )

    assert scores(data, outcome)["r2"] > 0.9
    member, rows = refitted.member, data.features.take(TEST.index)
    np.testing.assert_array_equal(saved_copy(member).predict(rows), member.predict(rows))
    shuffles = outcome.diagnostics.shuffles
    ranked = np.array(shuffles.names(()))[np.argsort(-shuffles.importances(data))]
    assert list(ranked[:2]) == ["row 2, column 1", "row 1, column 1"]


def test_lstm_learns_order_and_repeats_bit_for_bit_whatever_else_it_watches(ordered):
    ours = EvaluationRequest(TRAIN, TEST)
    [alone] = fit(ordered, QUICK_LSTM, ours)
    _, shared = fit(ordered, QUICK_LSTM, EvaluationRequest(TRAIN, Rows.of(np.arange(20))), ours)

    assert scores(ordered, alone)["roc_auc"] > 0.97
    assert shared.predictions.tobytes() == alone.predictions.tobytes()


def test_a_refit_is_blind_to_the_labels_that_it_watches_for_the_final_study(ordered):
    refit = EvaluationRequest(TRAIN, TEST, rounds=6)
    [alone] = fit(ordered, QUICK_LSTM, refit)
    flipped = replace(ordered, y=np.concatenate([ordered.y[:400], 1 - ordered.y[400:]]))
    shared, _ = fit(flipped, QUICK_LSTM, refit, EvaluationRequest(TRAIN, TEST))
    assert shared.predictions.tobytes() == alone.predictions.tobytes()


def test_a_trial_gets_the_same_fit_whether_or_not_a_refit_came_first(ordered):
    final = StudySplit("final", (Fold(TRAIN, TEST),))
    [trial] = inner_requests(final)

    def predictions(*earlier):
        fits = FitCache(
            InlineExecutor(partial(run_job, ordered)), Checkpoint(), 0, inner_requests(final)
        )
        fits.request(QUICK_LSTM, [*earlier, trial], np.inf, share=True)
        return fits.result(QUICK_LSTM, trial, np.inf).predictions

    np.testing.assert_array_equal(
        predictions(EvaluationRequest(TRAIN, TEST, rounds=6)), predictions()
    )


def test_a_network_that_only_overfits_is_stopped_early(ordered):
    noise = replace(ordered, y=np.random.default_rng(0).permutation(ordered.y))
    config = Config.of(FAMILIES["lstm"], QUICK_LSTM.params | {"epochs": 30})
    [outcome] = fit(noise, config, EvaluationRequest(TRAIN, TEST))
    assert outcome.rounds < ROUNDS.max_rounds / 2


def test_heavy_rows_outvote_light_ones(ordered):
    lying = np.arange(600) % 3 > 0
    data = replace(ordered, y=ordered.y ^ lying, weights=np.where(lying, 0.01, 1))
    [outcome] = fit(data, QUICK_LSTM, EvaluationRequest(TRAIN, TEST, rounds=16))
    assert scores(ordered, outcome)["roc_auc"] > 0.9


def test_a_fit_with_no_time_or_a_handful_of_rows_still_predicts(ordered):
    few = Rows.of(np.concatenate([np.flatnonzero(ordered.y == c)[:2] for c in (0, 1)]))
    [late] = fit(ordered, QUICK_LSTM, EvaluationRequest(TRAIN, TEST, rounds=16), limit=0.0)
    [small] = fit(ordered, QUICK_LSTM, EvaluationRequest(few, TEST))

    assert late.rounds == 16 and late.completeness < 0.1  # so that more time gives more steps
    for outcome in (late, small):
        np.testing.assert_allclose(outcome.predictions.sum(axis=1), 1)


@pytest.mark.parametrize(("seconds", "steps"), [(np.inf, 1000), (200, 190)])
def test_the_rate_falls_to_zero_by_the_last_step_or_second(monkeypatch, seconds, steps):
    clock = iter(range(10_000))
    monkeypatch.setattr(grid_training, "perf_counter", lambda: next(clock))
    shares = list(map(grid_training.rate_at, grid_training.schedule(1000, seconds)))

    assert len(shares) == steps
    assert shares[0] < 0.1 and max(shares) == 1 and 0 <= shares[-1] < 0.01


@pytest.mark.parametrize(
    ("architecture", "grid"),
    [
        (Convolutional.of({"filters": 4}, 18, 7), (18, 7, 3)),
        (Convolutional.of({"filters": 4, "pooling": "max", "depth": 1}, 1, 9), (1, 9, 1)),
        (Recurrent.of({"units": 5, "layers": 2}), (7, 1, 3)),
        (Recurrent.of({"units": 5, "cell": "plain"}), (1, 1, 4)),
    ],
)
def test_numpy_predicts_what_keras_does(architecture, grid):
    from automl.families.network import grid_trainer

    rng, trainer = np.random.default_rng(0), grid_trainer(architecture, (8, *grid), 3, SQUARED)
    grids, mask = rng.normal(1, 2, (8, *grid)), np.ones(trainer.mask_shape)
    state = trainer.initial_state(rng)
    for _ in range(5):
        state = trainer.advance(state, (grids, mask, np.arange(8) % 3, np.ones(8)), 0.05, 0.1)

    weights = trainer.split(state.weights)
    expected, _ = trainer.model.stateless_call(weights, state.statistics, [grids, mask])
    assert np.ptp(np.array(expected), axis=0).min() > 0.05
    np.testing.assert_allclose(trainer.network(state)(grids), expected, atol=1e-4)


@given(st.integers(1, 12), st.integers(1, 12), st.floats(0, 0.3))
def test_a_shift_moves_all_of_a_grid_by_at_most_its_share(height, width, share):
    places = np.stack(np.indices((height, width)), axis=-1)
    moves = shifted(np.tile(places, (20, 1, 1, 1)), share, np.random.default_rng(0)) - places
    centres = moves[:, height // 2, width // 2]

    assert (np.abs(centres) <= [share * height, share * width]).all()
    assert centres.any() == (share * max(height, width) >= 1)
    moved = (places + centres[:, None, None]).clip(0, [height - 1, width - 1])
    np.testing.assert_array_equal(moves + places, moved)


def encoded(positions, values):
    features = Features(values, np.full(values.shape[1], "number"))
    return GridEncoder(positions).fit_transform(Training(features, None, None, []))


@pytest.mark.parametrize("unit", [1e-300, 1, 1e300])
def test_each_feature_is_scaled_alone_whatever_its_unit_or_its_outliers(unit):
    cells = np.random.default_rng(0).normal(size=(500, 10, 5))
    cells[..., 0] = unit * (cells[..., 0] + 5)
    cells[..., 2], cells[..., 3], cells[..., 4] = 0.1, np.nan, 0
    cells[0, 0, 1], cells[0, 0, 4] = 1e300, unit
    grids = encoded(sequence_positions((10, 5)), cells.reshape(500, -1))[:, :, 0]

    np.testing.assert_allclose(grids[1:].std(axis=(0, 1)), [1, 1, 0, 0, 0, 0], atol=0.02)
    assert np.isfinite(grids).all()
    assert grids[0, 0, 4] > 10  # the only event stands out
    assert (grids[..., 5] == 1).all()  # marks the gaps of the empty feature


def test_colours_may_come_first_or_last():
    images = np.random.default_rng(0).random((5, 6, 7, 3))
    last = encoded(image_positions((6, 7, 3)), images.reshape(5, -1))
    first = encoded(image_positions((3, 6, 7)), images.transpose(0, 3, 1, 2).reshape(5, -1))
    np.testing.assert_array_equal(first, last)


@pytest.mark.parametrize(
    ("shape", "offered"), [((), set()), ((8, 8), {"cnn", "lstm"}), ((8, 8, 3), {"cnn"})]
)
def test_the_shape_decides_which_networks_are_offered(shape, offered):
    names = {family.name for family in choose_families(None, Binary(), shape)}
    assert names & {"cnn", "lstm"} == offered
    for name in {"cnn", "lstm"} - offered:
        with pytest.raises(AutoMLError, match=f"'{name}' .*`shape`"):
            choose_families([name], Binary(), shape)


@pytest.mark.parametrize("name", [name for name, family in FAMILIES.items() if family.axes])
@pytest.mark.parametrize("traits", ["", "large", "sequence", "large sequence"])
def test_every_table_gets_one_first_configuration_from_inside_the_space(name, traits):
    space = FAMILIES[name].space
    domains = {parameter.name: parameter.domain for parameter in space.parameters}
    entries = [entry for entry in space.portfolio if entry.scope.covers(set(traits.split()))]

    assert [entry.tier for entry in entries].count(1) == 1
    for entry in entries:
        assert {k: domains[k].nearest(v, None) for k, v in entry.params.items()} == entry.params


def test_a_convolution_over_a_sequence_runs_along_its_steps(planned):
    plan, _ = planned(events(), {"shape": "12x2"}, families=("cnn",), trials=1)
    traits = traits_of(plan.data, TRAIN.index, plan.metric)
    params = SearchSpace(plan.families, traits).portfolio(True)[0].config.params
    assert FAMILIES["cnn"].arrange(params, (12, 2)).shape == (12, 1, 2)


def test_a_search_registers_a_network_that_predicts_and_logs_its_map(tmp_path):
    frame, uri = events(), f"sqlite:///{tmp_path / 'mlflow.db'}"
    options = {"shape": "12x2", "trials": 1, "outer_folds": 1, "inner_folds": 1, "jobs": 1}
    automl.search(frame[:400], "y", families="lstm", tracking_uri=uri, **options)
    reordered = frame[400:].iloc[:, ::-1]
    predictions = automl.load("y", tracking_uri=uri).predict(reordered)

    assert (predictions["prediction"].to_numpy() == reordered["y"]).mean() > 0.95
    maps = [file.read_text() for file in tmp_path.rglob("importance.svg")]
    assert len(maps) >= 3 and all(">Step<" in each for each in maps)
