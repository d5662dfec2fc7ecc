"""The family `glm` agrees with statsmodels, and its written table gives the model's predictions."""

import csv
import io
import math
import re
from datetime import date
from html import unescape
from statistics import median

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from openpyxl import load_workbook
from scipy.special import expit

import automl
from automl import AutoMLError
from automl.families.glm import GLM
from automl.supervised.report.figures import member_files
from automl.supervised.search import search_without_store

pytestmark = pytest.mark.usefixtures("fits_in_this_process")
ROWS = 600
OPTIONS = {"families": "glm", "trials": 3, "outer_folds": 2}
TABLE, NOTES = "readable/glm_coefficients.csv", "readable/glm_notes.txt"
FUNCTIONS = {
    "EXP": np.exp,
    "MIN": min,
    "MEDIAN": lambda *values: median(values),
    "SUMPRODUCT": sum,
    "SMALL": lambda values, position: sorted(values)[position - 1],
}


def policies():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"age": rng.normal(45, 12, ROWS), "income": rng.lognormal(10, 0.4, ROWS)})
    frame["area"] = rng.choice(["town", "coast", "hills"], ROWS, p=[0.5, 0.3, 0.2])
    frame["owner"] = rng.random(ROWS) < 0.4
    frame["start"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, ROWS), "D")
    margin = (frame["age"] - 45) / 20 + 0.6 * (frame["area"] == "coast") - 0.5 * frame["owner"]
    years = rng.uniform(0.2, 2, ROWS)
    extras = {"years": years, "w": rng.integers(1, 4, ROWS)}
    targets = {
        "binary": np.where(rng.random(ROWS) < expit(margin), "yes", "no"),
        "multiclass": np.array([*"abc"])[np.digitize(margin + rng.logistic(size=ROWS), [-1, 1])],
        "number": margin + rng.normal(size=ROWS),
        "count": rng.poisson(years * np.exp(margin - 1)),
        "amount": rng.gamma(2, np.exp(margin + 5)),
    }
    return frame, targets, extras


def table_for(target, options, frame=None):
    clean, targets, extras = policies()
    named = {name: column for name, column in extras.items() if name in options.values()}
    return (clean if frame is None else frame).assign(**named, y=targets[target])


def searched(frame, **options):
    """Return the model and its readable files."""
    search = search_without_store(frame, "y", **OPTIONS, **options)
    return search.model, member_files(search.table, GLM, search.nested.readable["glm"])


def lines_of(files):
    return list(csv.DictReader(files[TABLE].splitlines()))


def value_of(line, row, lines):
    """Follow the notes for one term, with nothing but the table."""
    if line["kind"] == "intercept":
        return 1
    cell = row[line["column"]]
    if pd.isna(cell) or line["kind"] == "missing":
        return pd.isna(cell) and line["kind"] == "missing"
    if line["kind"] == "number":
        number = (cell.date() - date(1970, 1, 1)).days if isinstance(cell, date) else float(cell)
        return median([float(line["low"]), number, float(line["high"])])
    levels = [other["level"] for other in lines if other["column"] == line["column"]]
    return cell == line["level"] if line["kind"] == "level" else cell not in levels


def by_hand(files, rows):
    """Return each row's answer for each score, by the formula that the notes give."""
    lines, answers = lines_of(files), []
    names = [*lines[0]][1 : [*lines[0]].index("kind")]
    formula = re.search(r"^  (?:prediction|probability) = (.*)", files[NOTES], re.MULTILINE)[1]
    for row in rows.to_dict("records"):
        values = [value_of(line, row, lines) for line in lines]
        scores = np.array(values, float) @ [[float(line[name]) for name in names] for line in lines]
        known = FUNCTIONS | {"scores": scores, "exposure": row.get("years")}
        answers.append(
            [
                eval(formula, known | {"score": score, "position_of_the_quantile": at})
                for at, score in enumerate(scores, 1)
            ]
        )
    return np.array(answers)


def messy():
    frame, *_ = policies()
    frame = frame.astype({"owner": object})
    frame.loc[::9, "age"], frame.loc[::31, "area"], frame.loc[::13, "owner"] = np.nan, None, None
    frame.loc[5, "income"], frame.loc[7, "area"] = 1e12, "a single row"
    frame["branch"] = [f"b{row % 7}" if row % 20 else f"only {row}" for row in range(ROWS)]
    frame["rarely"] = np.where(np.arange(ROWS) % 50, 0, np.arange(ROWS) / 100)
    return frame


def new_rows(frame):
    """Return training rows, and then rows whose cells training never had."""
    odd = frame[:7].astype({"start": object}).reset_index(drop=True)
    odd.loc[0, ["area", "branch"]] = "unknown"
    odd.loc[1, ["income", "start", "branch", "rarely"]] = np.nan
    odd.loc[2, ["age", "income", "rarely"]] = 1e9
    odd.loc[3, ["age", "income", "rarely"]] = -1e9
    odd.loc[4, ["age", "rarely"]] = 150, 7
    odd.loc[5, "start"], odd.loc[6, "start"] = (
        pd.Timestamp("2025-06-01"),
        pd.Timestamp("2150-01-01"),
    )
    return pd.concat([frame[:45], odd], ignore_index=True).astype({"start": "datetime64[us]"})


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("multiclass", {"weight": "w"}),
        ("number", {"monotone": {"rarely": "+", "age": "-"}, "time": "start"}),
        ("number", {"quantiles": [0.1, 0.5, 0.9]}),
        ("count", {"exposure": "years"}),
        ("amount", {"metric": "rmsle"}),
    ],
)
def test_the_table_gives_the_predictions(target, options):
    frame = table_for(target, options, messy())
    model, files = searched(frame, **options)
    predicted = model.predict(rows := new_rows(frame))
    expected = predicted.iloc[:, 1:] if predicted.shape[1] > 1 else predicted
    np.testing.assert_allclose(by_hand(files, rows), expected, rtol=1e-9, atol=1e-12)
    assert "only " not in files[TABLE]
    if "monotone" in options:
        assert {line["term"]: line["coefficient"] for line in lines_of(files)}["age"] == "0.0"


def test_the_logged_table_gives_the_registered_predictions_and_the_report_shows_it(tmp_path):
    frame, uri = table_for("binary", {}, messy()), f"sqlite:///{tmp_path}/mlflow.db"
    frame.loc[[1, 2, 3], "area"], frame.loc[100:130, "area"] = "three rows", "<b>bold</b>"
    frame["comment"] = [f"the customer rang {row} times about the bill" for row in range(ROWS)]
    result = automl.search(frame, "y", tracking_uri=uri, **OPTIONS)
    assert [(member.family, member.seeds) for member in result.winner.members] == [("glm", 1)]

    [run] = tmp_path.rglob(f"{result.run_id}/artifacts")
    files = {name: (run / name).read_text(encoding="utf-8") for name in (TABLE, NOTES)}
    predicted = automl.load(result.model_uri, uri).predict(rows := new_rows(frame))
    expected = predicted[[f"probability_{result.positive}"]]
    np.testing.assert_allclose(by_hand(files, rows), expected, rtol=1e-9)
    assert "Free text is left out: comment." in files[NOTES]

    page = (run / "report.html").read_text(encoding="utf-8")
    shown = unescape(re.sub(r"(<[^>]*>|\s)+", " ", page))
    age = next(float(line["coefficient"]) for line in lines_of(files) if line["term"] == "age")
    assert f" age {age:.4g} {math.exp(age):.5g} " in shown
    assert "area is town baseline" in shown
    assert "area is <b>bold</b>" in shown
    assert "three rows" in files[TABLE] and "three rows" not in page


@pytest.mark.parametrize(
    ("target", "options", "family"),
    [
        ("binary", {"weight": "w", "positive": "yes"}, sm.families.Binomial()),
        ("multiclass", {}, None),
        ("number", {"weight": "w"}, sm.families.Gaussian()),
        ("count", {"exposure": "years", "weight": "w"}, sm.families.Poisson()),
        ("count", {"exposure": "years", "metric": "tweedie"}, sm.families.Tweedie(var_power=1.5)),
        ("amount", {"metric": "gamma"}, sm.families.Gamma(sm.families.links.Log())),
    ],
)
def test_the_coefficients_are_those_of_statsmodels(target, options, family):
    frame = table_for(target, options)
    frame.loc[::9, "age"] = np.nan
    _, files = searched(frame, **options)
    design = {
        "(intercept)": 1,
        "age": frame["age"].fillna(0),
        "age is missing": frame["age"].isna(),
        "income": frame["income"],
        "area is coast": frame["area"] == "coast",
        "area is hills": frame["area"] == "hills",
        "owner is true": frame["owner"],
        "start": (frame["start"] - pd.Timestamp(0)).dt.days,
    }
    design, y = pd.DataFrame(design).astype(float), frame["y"]
    if family is None:
        expected = sm.MNLogit(y.astype(object), design).fit(disp=False).params
    else:
        y = y == "yes" if target == "binary" else y
        given = {"var_weights": frame.get("w"), "exposure": frame.get("years")}
        expected = sm.GLM(y.astype(float), design, family, **given).fit(tol=1e-13).params.to_frame()
    table = pd.DataFrame(lines_of(files)).set_index("term")
    found = table.loc[:, :"kind"].iloc[:, -1 - expected.shape[1] : -1].astype(float)
    np.testing.assert_allclose(found.loc[design.columns], expected, rtol=1e-5)
    assert not found.loc[["area is town", "area is any other level"]].any(axis=None)
    assert "maximum likelihood" in files[NOTES]


def test_a_level_of_one_class_keeps_a_finite_coefficient_and_a_repeated_column_does_no_harm():
    frame = table_for("binary", {}).assign(months=lambda frame: 12 * frame["age"])
    assert "maximum likelihood" in searched(frame)[1][NOTES]
    frame.loc[frame.index[frame["y"] == "yes"][:6], "area"] = "island"
    _, files = searched(frame, positive="yes")
    found = {line["term"]: float(line["coefficient"]) for line in lines_of(files)}
    assert 3 < found["area is island"] < 8
    assert "ridge penalty" in files[NOTES]


def test_it_refuses_a_space_that_its_table_could_not_describe(tmp_path):
    (space := tmp_path / "glm.yaml").write_text("splines: 3")
    with pytest.raises(AutoMLError, match="glm has nothing to tune"):
        searched(table_for("number", {}), space=space)


def test_it_refuses_a_table_of_text_alone():
    texts = [f"the customer rang {row} times about the bill" for row in range(ROWS)]
    with pytest.raises(AutoMLError, match="leaves free text out"):
        searched(table_for("binary", {}, pd.DataFrame({"comment": texts})))


def test_the_workbook_keeps_levels_as_text_and_every_digit():
    frame = table_for("number", {}).replace({"town": "007", "coast": "10-14", "hills": "=A1"})
    _, files = searched(frame, monotone="age:+")
    sheet = load_workbook(io.BytesIO(files[TABLE.replace(".csv", ".xlsx")])).active
    columns = {name.value: cells for name, *cells in sheet.columns}
    levels = {cell.value: cell.data_type for cell in columns["level"] if cell.value}
    assert levels == dict.fromkeys(["007", "10-14", "=A1"], "s")
    written = [float(line["coefficient"]) for line in lines_of(files)]
    assert [cell.value for cell in columns["coefficient"]] == written
    assert "held to a sign, which may have made one 0: age." in files[NOTES]
