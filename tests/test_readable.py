"""A reader who works through an artifact with the raw table gets the model's own predictions."""

import io
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from scipy.special import softmax
from sklearn.datasets import load_iris

from automl.data.table import ReadOptions, load_table
from automl.execution.fitting import run_job
from automl.execution.jobs import Config, EvaluationRequest, Job
from automl.families.catalog import FAMILIES
from automl.families.readable import rules
from automl.families.readable.terms import Response, feature_names
from automl.model_selection.dataset import Dataset
from automl.model_selection.splitters import Rows
from automl.report.residual_checks import normal_quantiles, residuals_against_fitted
from automl.supervised.report.figures import member_files, residual_files

TASKS = ["regression", "binary", "multiclass"]
READABLE = [name for name, family in FAMILIES.items() if family.readable]


def written(frame, family, **params):
    """The files of a member fitted on all rows, its predictions, and the member and table."""
    table = load_table(frame, ReadOptions(target="y"))
    request = EvaluationRequest(Rows.of(np.arange(len(frame))), None)
    outcomes = run_job(
        Dataset.of(table), Job(Config.of(FAMILIES[family], params), (request,), 0, np.inf)
    )
    assert isinstance(outcomes, list), outcomes
    member = outcomes[0].member
    files = member_files(table, FAMILIES[family], member)
    short = {path.removeprefix(f"readable/{family}_"): text for path, text in files.items()}
    short.pop("coefficients.xlsx", None)  # which repeats the CSV file
    return short, member.predict(table.features), member, table


def table_in(text):
    return pd.read_csv(io.StringIO(text), keep_default_na=False)


@pytest.fixture(scope="module")
def frames(customers):
    def of(task):
        frame = customers(task).rename(columns={"age [years]": "age"})
        # Columns far from the learner's own units.
        return frame.assign(
            signal=2000 + frame["signal"] * 5, noise=frame["noise"].clip(-2, 2) / 1e4
        )

    return {task: of(task) for task in TASKS}


class Reader:
    """Works out expressions from the raw columns, with nothing but an artifact's own text."""

    def __init__(self, frame, text):
        self.frame = frame
        self.names = {name: frame[name].to_numpy() for name in ("signal", "noise", "age")}
        if fill := re.search(r"A missing age counts as ([\d.]*\d)", text):
            self.names["age"] = frame["age"].fillna(float(fill[1])).to_numpy()
        for name, formula, d in re.findall(
            r"damped\((\w+)\) is .*?in: (.*?), where d = (.*?\d)\.(?!\d)", text
        ):
            self.names[f"damped_{name}"] = self(formula.replace("d /", f"({d}) /"))

    def __call__(self, expression):
        expression = re.sub(r"damped\((\w+)\)", r"damped_\1", expression.replace("^", "**"))
        expression = re.sub(r"(\w+) is (not )?(\w+)", r"holds('\1', '\2', '\3')", expression)
        functions = {
            "max": np.maximum,
            "sqrt": np.sqrt,
            "holds": self.holds,
            "intercept": 1.0,
            "always": True,
            "ramp": lambda x, low, high: np.clip((x - low) / (high - low), 0, 1),
        }
        return eval(expression, functions, self.names) * np.ones(len(self.frame))

    def holds(self, name, negated, value):
        column = self.frame[name]
        found = column.isna() if value == "missing" else column.astype(str).str.lower() == value
        return (found.to_numpy() != bool(negated)).astype(float)


def linear_functions(frame, text):
    table, reader = table_in(text), Reader(frame, text)
    values = np.column_stack([reader(term) for term in table["term"]])
    return values @ table.drop(columns=["term", "meaning"]).to_numpy()


def as_predictions(outputs, task):
    if task == "regression":
        return outputs
    return softmax(outputs if task == "multiclass" else outputs * [0, 1], axis=1)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"scaling": "minmax", "penalty": "lasso", "imputation": "mean"},
        {"scaling": "robust", "splines": 3},
        {"powers": 3, "products": 3},
        {"whiten": True, "max_correlation": 0.4, "near_zero_variance": 5},
        {"pca": 0.9, "lda_projection": True},
    ],
    ids=str,
)
def test_coefficients_give_the_predictions(frames, task, params):
    files, predictions, *_ = written(frames[task], "linear", **params)
    outputs = linear_functions(frames[task], files["coefficients.csv"])
    np.testing.assert_allclose(as_predictions(outputs, task), predictions, atol=1e-3)


def test_coefficients_are_the_true_ones_in_the_users_units():
    rng = np.random.default_rng(0)
    area, garden = rng.uniform(30, 200, 100), rng.random(100) < 0.5
    frame = pd.DataFrame(
        {"area [m²]": area, "garden": garden, "y": 5e4 + 3e3 * area + 900 * garden}
    )
    found = table_in(written(frame, "linear", penalty="none")[0]["coefficients.csv"])
    assert dict(zip(found["term"], found["coefficient"], strict=True)) == pytest.approx(
        {"(intercept)": 5e4, "area [m²]": 3e3, "garden is true": 900}, rel=1e-4
    )


@pytest.mark.parametrize(
    ("task", "log_target"), [*((task, False) for task in TASKS), ("regression", True)]
)
def test_the_mars_equation_gives_the_predictions(frames, task, log_target):
    files, predictions, _, table = written(frames[task], "mars", penalty=0, log_target=log_target)
    reader = Reader(frames[task], files["equation.txt"])
    sides = re.findall(r"^(\S.*) = (\S+(?:\n    .*)+)", files["equation.txt"], re.MULTILINE)
    outputs = np.column_stack([reader(right.replace("\n", "")) for _, right in sides])

    names = {
        "regression": ["log(y)" if log_target else "y"],
        "binary": ["log_odds(y is yes)"],
        "multiclass": [f"score(y is {label})" for label in table.target.classes],
    }
    assert [left for left, _ in sides] == names[task]
    found = as_predictions(np.exp(outputs) if log_target else outputs, task)
    np.testing.assert_allclose(found, predictions, atol=2e-3)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("params", [{"min_samples_leaf": 3}, {"ccp_alpha": 9.0}], ids=str)
def test_the_rules_give_the_predictions(frames, task, params):
    files, predictions, _, table = written(frames[task], "tree", **params)
    reader, found, path = Reader(frames[task], files["rules.txt"]), np.zeros_like(predictions), []
    for line in files["rules.txt"].split("\n\n")[1].splitlines():
        condition, _, conclusion = line.strip().partition(" -> ")
        path[(len(line) - len(line.lstrip())) // 4 :] = [reader(condition) > 0]
        if conclusion:
            rows, (fold_result, count) = np.all(path, axis=0), conclusion.split("  ")
            assert count == f"(n = {rows.sum()})"
            shares = dict(re.findall(r"(\w+): ([\d.]+)%", fold_result))
            classes = [float(shares.get(label, 0)) / 100 for label in table.target.classes]
            found[rows] += classes or float(fold_result)
    np.testing.assert_allclose(found, predictions, atol=1e-3)


def test_a_tree_too_large_to_read_is_cut_and_says_so(frames, monkeypatch):
    monkeypatch.setattr(rules, "MAX_LINES", 8)
    text = written(frames["regression"], "tree")[0]["rules.txt"]
    assert "Only the first 2 of the tree's" in text
    assert sum(map(int, re.findall(r"n = (\d+)", text))) == len(frames["regression"])


def test_a_level_called_missing_is_told_from_a_gap():
    frame = pd.DataFrame({"state": ["missing", None, "found"] * 20, "y": np.arange(60.0)})
    terms = table_in(written(frame, "linear")[0]["coefficients.csv"])["term"]
    assert {"state is missing", 'state is "missing"'} < set(terms)


def test_a_rule_on_a_date_names_the_date():
    days = pd.date_range("2023-01-02", periods=400, freq="2D")
    frame = pd.DataFrame({"joined": days, "y": np.where(days > "2024-03-14", "new", "old")})
    assert "joined <= 2024-03-14 -> old" in written(frame, "tree")[0]["rules.txt"]


@pytest.mark.parametrize("task", TASKS[1:])
@pytest.mark.parametrize(
    "params", [{"shrinkage": 0.3}, {"scaling": "robust", "pca": 0.95}], ids=str
)
def test_the_discriminants_and_class_centres_give_the_predictions(frames, task, params):
    files, predictions, *_ = written(frames[task], "lda", **params)
    scores = linear_functions(frames[task], files["discriminants.csv"])
    classes = table_in(files["classes.csv"])
    distances = ((scores[:, None] - classes.filter(like="LD").to_numpy()) ** 2).sum(axis=2)
    found = softmax(np.log(classes["prior"].to_numpy()) - distances / 2, axis=1)
    np.testing.assert_allclose(found, predictions, atol=1e-4)


@pytest.mark.parametrize(
    "params", [{"shrinkage": 0.0}, {"boundary": "quadratic", "scaling": "quantile", "pca": 0.7}]
)
def test_iris_has_the_textbooks_discriminants_whatever_the_trial(params):
    files = written(
        load_iris(as_frame=True).frame.rename(columns={"target": "y"}), "lda", **params
    )[0]
    trace = table_in(files["trace.csv"])
    assert trace["share_without_shrinkage"].tolist() == [0.9912, 0.0088]
    assert (trace["share_of_trace"].tolist() == [0.9912, 0.0088]) == ("shrinkage" in params)
    first = table_in(files["discriminants_without_shrinkage.csv"]).set_index("term")["LD1"]
    assert first[load_iris().feature_names].round(4).tolist() == [-0.8294, -1.5345, 2.2012, 2.8105]


def every_kind():
    rng = np.random.default_rng(0)
    words = rng.choice(["good", "bad", "slow", "kind", "cheap", "late", "warm"], (120, 9))
    return pd.DataFrame(
        {
            "=size": np.where(rng.random(120) < 0.2, np.nan, rng.lognormal(size=120)),
            "weight": rng.uniform(size=120),
            "town\nname": rng.choice([f"@town {i}" for i in range(25)], 120),
            "plan": rng.choice(["basic", "plus", None], 120),
            "joined": pd.date_range("2024-01-01", periods=120, freq="31h"),
            "member": rng.random(120) < 0.5,
            "review": [" ".join(each) for each in words],
            "y": rng.choice(["a", "b", "c"], 120),
        }
    )


encodings = st.fixed_dictionaries(
    {
        "categories": st.sampled_from(["one_hot", "native", "target"]),
        "scaling": st.sampled_from(["standard", "minmax", "robust", "quantile"]),
        "imputation": st.sampled_from(["median", "regression"]),
        "select": st.sampled_from([0, 2]),
        "crosses": st.sampled_from([0, 2]),
        "ratios": st.sampled_from([0, 6]),
        "arithmetic": st.sampled_from([0, 6]),
        "group_means": st.sampled_from([0, 6]),
        "splines": st.sampled_from([0, 2]),
        "products": st.sampled_from([0, 3]),
        "powers": st.sampled_from([1, 2]),
        "whiten": st.booleans(),
        "max_correlation": st.sampled_from([1, 0.6]),
        "pca": st.sampled_from([0, 0, 0.9]),
    }
)


@given(st.sampled_from(READABLE), encodings)
@settings(max_examples=20)
def test_any_encoding_of_any_column_is_named_and_stays_text(family, params):
    files, _, member, table = written(every_kind(), family, **params)
    terms = feature_names(member.encoder, table, Response.of(member, table))
    assert len(terms) == member.encoder.transform(table.features).shape[1]
    assert not any("\n" in term.name for term in terms)
    for name in (name for name in files if name.endswith(".csv")):
        assert not table_in(files[name]).iloc[:, 0].str.match("[=@]").any()


ODD_COLUMNS = {
    "the target again": np.arange(60) % 2,
    "one category": np.array(["p", "q", "r"] * 20),
    "one row differs": np.arange(60) == 7,
    "huge": np.arange(60) % 7 * 1e200,
    "tiny": np.arange(60) % 7 * 1e-200,
}


@pytest.mark.parametrize("family", READABLE)
@pytest.mark.parametrize("column", ODD_COLUMNS)
def test_an_odd_table_is_written_without_undefined_numbers(family, column):
    frame = pd.DataFrame({"x": ODD_COLUMNS[column], "y": ["no", "yes"] * 30})
    files = written(frame, family)[0]
    assert files
    assert not re.search(r"\b(nan|inf)\b", "".join(files.values()))


def test_residual_checks_are_for_regression_alone(customers, finished):
    def files(task):
        return residual_files(
            finished(customers(task), families=("linear",), trials=1, outer_folds=3)
        )

    assert files("binary") == {}
    assert list(files("regression")) == [
        "readable/residuals_against_fitted.svg",
        "readable/normal_quantiles.svg",
    ]


def points_and_lines(svg):
    root = ElementTree.fromstring(svg)
    dots = next(each.get("d") for each in root if each.get("stroke-linecap"))
    paths = [dots, *(each.get("points") for each in root if each.get("points"))]
    return [np.array(re.findall(r"([\d.]+)[ ,]([\d.]+)(?:h\.1| )", path), float) for path in paths]


@pytest.mark.parametrize(("degrees", "straight"), [(1000, True), (2, False)])
def test_only_normal_residuals_follow_the_quantile_line(degrees, straight):
    residuals = np.random.default_rng(0).standard_t(degrees, 5000)
    points, line = points_and_lines(normal_quantiles(np.zeros(5000), residuals).as_file("<t>"))
    assert (np.abs(points[:, 1] - np.interp(points[:, 0], *line.T)).max() < 40) == straight


def test_the_bands_show_a_spread_that_grows_with_the_fitted_value():
    fitted = np.linspace(1, 10, 3000)
    truth = fitted + fitted * np.random.default_rng(0).normal(size=3000)
    *_, low, high = points_and_lines(residuals_against_fitted(fitted, truth).as_file("t"))
    widths = low[:, 1] - high[:, 1]
    assert widths[-1] > 4 * widths[0] > 0
