"""The score must be highest for the true clustering, whatever is done to flatter another."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st

from automl.clustering.density_gaps import CERTAIN, z_scores_by_column


def rng(seed=0):
    return np.random.default_rng(seed)


def table(values):
    return pd.DataFrame(values).add_prefix("x")


def test_clean_clusters_score_their_information_with_any_method(planted, quality_of):
    frame, _ = planted.blobs(rng(), 4, rows=300, gap=12)
    for family in ("kmeans", "gaussian_mixture", "hierarchical"):
        assert quality_of(frame, family, n_clusters=4).score == pytest.approx(2, abs=0.05)
    assert quality_of(frame, "density").score == pytest.approx(2, abs=0.05)


def test_the_true_number_beats_fewer_and_more_even_among_pairs_of_clusters(quality_of):
    centres = np.array([[0, 0], [0, 7], [60, 60], [67, 60]])
    frame = table(centres[rng().integers(4, size=400)] + rng(1).normal(size=(400, 2)))
    found = {count: quality_of(frame, n_clusters=count) for count in (2, 3, 4, 5, 6)}
    assert max(found, key=lambda count: found[count].score) == 4
    assert (len(found[5].joined), found[5].clusters) == (5, 4)


@pytest.mark.parametrize("flattery", [{"scaling": "none"}, {"pca": 1}])
def test_a_space_that_loses_columns_scores_less(planted, quality_of, flattery):
    frame, _ = planted.blobs(rng(), 5, rows=400)
    best = max(quality_of(frame, n_clusters=count, **flattery).score for count in (2, 3, 5))
    assert best < 0.8 * quality_of(frame, n_clusters=5).score


def test_long_clusters_score_above_any_cut_across_them(planted, quality_of):
    frame, _ = planted.elongated(rng(2))
    along = quality_of(frame, "gaussian_mixture", n_clusters=3, covariance_type="tied", whiten=True)
    assert along.score > 1.2
    assert not quality_of(frame, n_clusters=3).convincing


def test_outliers_are_not_a_cluster(quality_of):
    values = rng().normal(size=(400, 3))
    values[:4] += 40
    for linkage in ("single", "average", "ward"):
        assert not quality_of(
            table(values), "hierarchical", n_clusters=2, linkage=linkage
        ).convincing


def test_calling_the_rows_between_clusters_noise_opens_no_gap(quality_of):
    frame = table(rng().random((400, 2)))
    found = quality_of(frame, "density", min_cluster_share=0.02, min_samples=8)
    assert len(found.joined) > 2
    assert found.score < 0.1 and not found.convincing


def test_the_halves_of_an_arc_are_not_clusters(planted, quality_of):
    frame, _ = planted.moons(rng(3))
    whole = quality_of(frame, "density").score
    assert whole == pytest.approx(1, abs=0.03)
    for family in ("kmeans", "gaussian_mixture"):
        assert quality_of(frame, family, n_clusters=4).score < whole / 2


WITHOUT_CLUSTERS = {
    "one yes or no": lambda r: table({0: r.random(900) < 0.5, 1: r.normal(size=900)}),
    "one category": lambda r: table({0: r.choice(list("abc"), 900)}),
    "its indicators": lambda r: pd.get_dummies(r.choice(list("abc"), 900), dtype=int),
    "a column and its copy": lambda r: table(np.repeat(r.integers(2, size=(900, 1)), 2, axis=1)),
    "heaped values": lambda r: table(
        r.choice([12, 24, 36, 18, 7], 900, p=[0.3, 0.3, 0.3, 0.05, 0.05])
    ),
    "many zeros": lambda r: table(r.lognormal(0, 0.4, (900, 2)) * (r.random((900, 2)) < 0.5)),
    "copied rows": lambda r: table(np.repeat(r.normal(size=(40, 3)), 20, axis=0)),
    "gaps": lambda r: table(r.exponential(size=(600, 2))).mask(r.random((600, 2)) < 0.3),
    "wild tails": lambda r: table(r.standard_cauchy((900, 2))),
    "more columns than rows": lambda r: table(r.normal(size=(40, 300))),
}


@pytest.mark.parametrize("name", WITHOUT_CLUSTERS)
def test_what_only_looks_like_clusters_convinces_no_one(quality_of, name):
    frame = WITHOUT_CLUSTERS[name](rng())
    for count in (2, 3, 4):
        assert not quality_of(frame, n_clusters=count).convincing


@settings(max_examples=6)
@given(st.lists(st.integers(-9, 9), min_size=3, max_size=3))
def test_the_units_of_a_column_do_not_change_the_score(planted, quality_of, exponents):
    frame, _ = planted.blobs(rng(), 3, rows=200, columns=3, gap=5)
    rescaled = quality_of(frame * 10.0 ** np.array(exponents), n_clusters=3)
    assert rescaled.score == pytest.approx(quality_of(frame, n_clusters=3).score)


@settings(max_examples=25)
@given(st.integers(10, 3000), st.integers(1, 4), st.integers(0, 99))
def test_clusters_far_apart_are_fully_separate(planted, quality_of, gap, columns, seed):
    frame, _ = planted.blobs(rng(seed), 2, rows=160, columns=columns, gap=gap)
    assert quality_of(frame, "hierarchical", n_clusters=2).separation > 0.95


def test_only_a_column_with_two_peaks_has_a_gap():
    r, rows = rng(), 2000
    two = r.normal(size=rows) + 5 * (r.random(rows) < 0.2)
    single = [r.normal(size=rows), r.random(rows), r.lognormal(size=rows), r.standard_t(1, rows)]
    z_score = z_scores_by_column(np.column_stack([two, *single]))
    assert z_score[0] > CERTAIN > z_score[1:].max()
