from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

from automl.explain import permutation_importance as importance
from automl.explain.permutation_importance import (
    MAX_PATCHES,
    QUICK,
    THOROUGH,
    Patches,
    blend_importances,
    shuffle_patches,
)
from automl.supervised.report.figures import Side, importance_figure, importances_by_name, map_svg

SHAPES = st.lists(st.integers(1, 90), min_size=2, max_size=3).map(tuple)
DARKEST = "#08519c"


def boxes(svg):
    root = ElementTree.fromstring(svg)
    return [box.attrib for box in root.findall("{*}rect") if "x" in box.attrib]


@given(SHAPES)
def test_patches_are_few_and_cover_every_column_once(shape):
    patches = Patches.of(shape)
    assert len(set(patches.names)) == len(patches.columns) <= MAX_PATCHES
    np.testing.assert_array_equal(np.sort(np.concatenate(patches.columns)), range(np.prod(shape)))


@given(SHAPES, st.sampled_from([0, 1e-9, -1, np.nan, 1e9]))
def test_a_map_stays_on_its_page(shape, size):
    patches = Patches.of(shape)
    values = size * np.random.default_rng(0).random((len(patches.down), len(patches.across)))
    sides = Side("Row", patches.down), Side("Column", patches.across)
    svg = map_svg(values, *sides, title="<b> & co", legend="Rise")

    assert "nan" not in svg
    for box in boxes(svg):
        assert 0 < float(box["x"]) < float(box["x"]) + float(box["width"]) < 720
        assert float(box["height"]) > 0


@pytest.mark.parametrize(
    ("shape", "column", "name", "box"),
    [
        ("16x16", 3 * 16 + 12, "rows 3 to 4, columns 13 to 14", 14),
        ("3x8x8", 64 + 10, "row 2, column 3", 10),
        ("64x4", 9 * 4 + 1, "steps 9 to 12, feature 2", 18),  # drawn with time running across
    ],
)
def test_the_map_is_darkest_where_a_blend_looks(planned, monkeypatch, shape, column, name, box):
    monkeypatch.setattr(importance, "MAX_CELLS", 50_000)  # so that predicting takes several calls
    cells = np.random.default_rng(0).normal(size=(100, np.prod([*map(int, shape.split("x"))])))
    frame = pd.DataFrame(cells).assign(y=cells[:, column])
    plan, table = planned(frame, {"shape": shape}, trials=1)
    members = [
        shuffle_patches(
            lambda each: each.values[:, [column]], plan.data, np.arange(100), sample_size
        )
        for sample_size in (QUICK, THOROUGH)
    ]
    shuffles = [blend_importances(lambda parts: np.mean(parts, axis=0), members)]

    found = importances_by_name(table, plan.data, shuffles)
    assert [patch for patch, [value] in found.items() if value] == [name]
    svg = importance_figure(table, plan.data, shuffles, "Title")["importance.svg"]
    assert boxes(svg)[box]["fill"] == DARKEST
