import math
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, strategies as st
from sklearn.metrics import roc_auc_score, roc_curve

from automl.report.plots import Curve, confusion_svg, importance_svg, residuals_svg, roc_svg
from automl.report.svg import Scale

DIAGONAL = np.array([0.0, 1.0])


def elements(svg, tag):
    return list(ElementTree.fromstring(svg).iter(f"{{http://www.w3.org/2000/svg}}{tag}"))


def texts(svg):
    return ["".join(element.itertext()) for element in elements(svg, "text")]


def read_axis(svg, coordinate):
    """The function from pixels to values that a reader gets from the tick labels."""
    anchor = "middle" if coordinate == "x" else "end"
    ticks = [
        (float(element.get(coordinate)), float(element.text.replace(",", "")))
        for element in elements(svg, "text")
        if element.get("text-anchor") == anchor and re.fullmatch(r"-?[\d,.]+", element.text or "")
    ]
    return np.polynomial.Polynomial.fit(*zip(*ticks, strict=True), deg=1)


def every_plot(name):
    return [
        roc_svg([Curve(name, DIAGONAL, DIAGONAL, 0.5)], name),
        residuals_svg(DIAGONAL, DIAGONAL, name),
        importance_svg([name, "b"], DIAGONAL, title=name, axis=name),
        confusion_svg(np.eye(2), [name, "b"], name),
    ]


def test_users_text_stays_text():
    for svg in every_plot("<b>&\x00房价"):
        assert "<b>&\\x00房价" in texts(svg)
        assert elements(svg, "b") == []


@given(st.text(st.characters()))
def test_any_text_gives_well_formed_xml(name):
    for svg in every_plot(name):
        assert elements(svg.encode(), "text")


def test_a_thinned_curve_keeps_its_area():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=50_000)
    scores = truth + rng.normal(size=len(truth))
    auc = roc_auc_score(truth, scores)
    svg = roc_svg([Curve("yes", *roc_curve(truth, scores)[:2], auc)], "ROC")

    (line,) = elements(svg, "polyline")
    xs, ys = np.array([point.split(",") for point in line.get("points").split()], dtype=float).T
    assert len(xs) <= 250
    area = np.trapezoid(read_axis(svg, "y")(ys), read_axis(svg, "x")(xs))
    assert area == pytest.approx(auc, abs=0.002)
    assert f"AUC {auc:.3f}" in texts(svg)


def test_an_undefined_curve_is_named_and_not_drawn():
    svg = roc_svg([Curve("rare", np.array([]), np.array([]), math.nan)], "ROC")
    assert "AUC undefined" in texts(svg)
    assert elements(svg, "polyline") == []
    assert "No curve is defined on these rows" in texts(roc_svg([], "ROC"))


def test_of_many_classes_all_are_drawn_and_the_worst_are_named():
    svg = roc_svg([Curve(f"c{i}", DIAGONAL, DIAGONAL, 1 - i / 200) for i in range(120)], "ROC")
    assert len(elements(svg, "polyline")) == 120
    assert {"c119", "c110", "110 other classes"} <= set(texts(svg))
    assert "c109" not in texts(svg)


def test_residuals_are_truth_minus_prediction():
    predicted = np.linspace(1000, 9000, 100_000)
    svg = residuals_svg(predicted, 1.5 * predicted, "Residuals")
    dots = re.findall(r"M(\S+) (\S+?)h", elements(svg, "path")[-1].get("d"))
    xs, ys = np.array(dots, dtype=float).T
    assert read_axis(svg, "y")(ys) == pytest.approx(read_axis(svg, "x")(xs) / 2, abs=20)
    assert "Predicted value (500 of 100,000 rows shown)" in texts(svg)


@pytest.mark.parametrize("values", [[], [0, 0], [5, 5], [np.nan, np.inf], [1e-200, 1e200]])
def test_degenerate_numbers_still_give_a_plot(values):
    values = np.array(values, dtype=float)
    plots = [
        residuals_svg(values, values[::-1], "Residuals"),
        importance_svg(["a", "b"][: len(values)], values, title="Importance", axis="Gain"),
    ]
    assert not any(re.search(r"\b(nan|inf)\b", svg) for svg in plots)


def test_bars_run_from_zero_to_their_values_largest_first():
    svg = importance_svg(["low", "none", "high"], np.array([-1, np.nan, 3]), title="T", axis="Gain")
    value = read_axis(svg, "x")
    bars = [(float(bar.get("x")), float(bar.get("width"))) for bar in elements(svg, "rect")[1:]]
    spans = [value(np.array([x, x + width])) for x, width in bars]
    np.testing.assert_allclose(spans, [[0, 3], [-1, 0]], atol=0.02)
    assert texts(svg)[-4:] == ["high", "low", "none", "undefined"]
    assert "Gain" in texts(svg)


def test_long_names_keep_both_ends():
    names = [f"start_{'w' * 200}_{i}" for i in range(40)]
    shown = texts(importance_svg(names, np.arange(40), title="T", axis="Gain"))
    assert "Column (top 15 of 40)" in shown
    assert [re.fullmatch(r"start_w*…w*_(\d+)", name)[1] for name in shown[-15:]] == [
        str(i) for i in range(39, 24, -1)
    ]


def test_confusion_rows_are_the_truth():
    svg = confusion_svg(np.array([[50, 7], [2.5, 1200]]), ["no", "yes"], "Confusion")
    place = {text.text: (text.get("x"), text.get("y")) for text in elements(svg, "text")}
    assert place["7"] == (place["1,200"][0], place["50"][1])
    assert place["2.5"] == (place["50"][0], place["1,200"][1])


def test_rare_classes_are_pooled_and_no_row_is_lost():
    svg = confusion_svg(np.diag(np.arange(1, 41)), [f"c{i}" for i in range(1, 41)], "Confusion")
    assert {"c40", "c22", "21 others"} <= set(texts(svg))
    assert sum(int(text) for text in texts(svg) if text.isdigit()) == 820


@given(st.floats(-1e100, 1e100, allow_subnormal=False), st.floats(0, 1e100, allow_subnormal=False))
def test_tick_labels_are_distinct_and_within_the_scale(low, span):
    pixels, labels = zip(*Scale.around(low, low + span, 0, 100).ticks(), strict=True)
    assert 2 <= len(set(labels)) == len(labels) <= 7
    assert all(-0.1 <= pixel <= 100.1 for pixel in pixels)
