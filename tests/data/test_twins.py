"""A table in an awkward spelling is read as its clean twin is, or a message names the cells."""

import json
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import cohen_kappa_score

import automl
from automl.data import limits
from automl.data.sources import as_source
from automl.data.streams import TextOptions
from automl.data.table import ReadOptions, load_table, open_table
from automl.runtime.errors import AutoMLError
from automl.workflows.predict import predict_chunks

ROWS = 60
SIZES = np.arange(1, ROWS + 1) / 4
DAYS = pd.date_range("2019-01-07", periods=ROWS, freq="35D")


def load(data, **options):
    return load_table(data, ReadOptions(target="y", **options))


def with_target(**columns):
    return pd.DataFrame(columns).assign(y=np.random.default_rng(0).normal(size=ROWS).round(3))


def first_column(table, data=None):
    if data is None:
        return table.features.values[:, 0]
    raw = open_table(data, table.schema.names, TextOptions())
    return table.schema.read(raw.to_frame()).values[:, 0]


def save_workbook(path, rows, formats=(), merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for column, number_format in dict(formats).items():
        for cell in book.active[column]:
            cell.number_format = number_format
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(path)
    return path


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["<0.5", "0.7", "> 15", "≤0.25", ">=9"], [0.5, 0.7, 15, 0.25, 9]),
        (["<0,5", "0,7", ">15"], [0.5, 0.7, 15]),
        (["€500K", "€1.5M", "€0", "€2.1bn"], [5e5, 1.5e6, 0, 2.1e9]),
        (["500 k€", "1,5 M€", "12 €"], [5e5, 1.5e6, 12]),
        (["950", "1.2k", "3M", "2 million"], [950, 1200, 3e6, 2e6]),
        (["USD 12.5", "USD 3"], [12.5, 3]),
        (["12kg", "3.5 KG"], [12, 3.5]),
        (["< 1 year", "2 years", "10+ years"], [1, 2, 10]),
        (["5km", "12km"], [5, 12]),
        (["300 K", "310 K"], [300, 310]),
    ],
)
def test_bounds_magnitudes_and_units_are_numbers(cells, expected, load_column):
    table = load_column(cells)
    assert_array_equal(first_column(table)[: len(cells)], expected)
    assert_array_equal(table.schema.read(table.sample).values, table.features.values)


@pytest.mark.parametrize(
    "cells",
    [
        ["<=50K", ">50K"],
        ["<18", "18-24", "25-64", "65+"],
        ["1st", "2nd", "3rd"],
        [f"{row}{seat}" for row in range(1, 20) for seat in "ABC"] * 2,
        [f"555-01{at:02}-{at * 37:04}" for at in range(30)] * 2,
        [f"SKU_{at}" for at in range(30)] * 2,
        ["1A", "1B", "2A", "2B", "3"],
        ["L", "XL", "2XL", "3XL", "4XL"],
        ["50/50", "60/40", "70/30", "80/20"],
    ],
)
def test_bands_and_codes_are_levels_without_a_warning(cells, load_column):
    table = load_column(cells)
    assert (table.readings[0].role, table.far_values) == ("category", [])


def test_new_rows_may_hold_bounds_but_no_letter_that_training_lacked():
    table = load(with_target(x=SIZES))
    assert_array_equal(first_column(table, pd.DataFrame({"x": ["<0.2", ">15"]})), [0.2, 15])
    with pytest.raises(AutoMLError, match=r"'x'.*'6M'"):
        first_column(table, pd.DataFrame({"x": ["6M"]}))


def test_a_bound_that_is_declared_missing_leaves_the_number(load_column):
    assert_array_equal(
        first_column(load_column(["<0.5", "0.5", "2"], missing=("<0.5",)))[:3], [np.nan, 0.5, 2]
    )


def test_a_few_bands_in_the_target_are_its_classes():
    frame = pd.DataFrame({"x": SIZES, "y": ["1", "2", "3+"] * 20})
    assert load(frame).target.classes == ("1", "2", "3+")


def test_words_among_numbers_are_missing_and_named():
    table = load(with_target(x=[size if at % 3 else "refused" for at, size in enumerate(SIZES)]))
    assert_array_equal(first_column(table), np.where(np.arange(ROWS) % 3, SIZES, np.nan))
    assert "'x'" in table.warnings[0]
    assert "'refused' in row 1" in table.far_values[0]


@pytest.mark.parametrize(
    ("cells", "named"),
    [
        ([f"{size} kg" if at % 3 else f"{at + 500} g" for at, size in enumerate(SIZES)], "500 g"),
        ([f"{at}K" if at % 3 else f"{at + 1.5} M" for at in range(ROWS)], "1.5 M"),
        ([day if at % 4 else 44_000 + at for at, day in enumerate(DAYS)], "44000"),
        ([size if at % 3 else f"{size}*" for at, size in enumerate(SIZES)], r"0.25\*"),
    ],
)
def test_quantities_that_cannot_be_read_alike_are_refused(cells, named):
    with pytest.raises(AutoMLError, match=f"'x'.*'{named}' in row 1"):
        load(with_target(x=cells))
    with pytest.raises(AutoMLError, match=f"'y'.*'{named}' in row 1"):
        load(pd.DataFrame({"x": SIZES, "y": cells}))
    assert load(with_target(x=cells), categorical=("x",)).readings[0].role == "category"


@pytest.mark.parametrize(
    "cells",
    [
        ["unsure", "1", "2", "3"] * 15,
        [f"{day.day} maja {day.year}" for day in DAYS],
        [f"{5 + at % 2}'{at // 2}\"" for at in range(ROWS)],
        list(DAYS.strftime("%b-%d")),
        *(list(DAYS[:6].strftime(form)) * 10 for form in ("%Y-P%m", "%m/%y", "%b %y")),
    ],
)
def test_numbers_and_dates_that_stay_words_are_named(cells):
    table = load(with_target(x=cells, z=SIZES))
    assert "'x'" in table.warnings[0]
    assert repr(cells[0]) in table.far_values[0]


@pytest.mark.parametrize(
    ("cells", "period"),
    [
        (DAYS.strftime("%Y%m").astype(int), "M"),
        (DAYS.strftime("%Y%m%d").astype(float), "D"),
        *((DAYS.strftime(form), "M") for form in ("%Y%m", "%m/%Y", "%m.%Y", "%Y/%m", "%Ym%m")),
        *((DAYS.strftime(form), "M") for form in ("%b-%y", "%Y %b")),
        *((DAYS.strftime(form), "W") for form in ("%G-W%V", "%G W%V")),
        *((DAYS.strftime(form), "D") for form in ("%d%b%Y:00:00:00", "%Y年%m月%d日")),
        *((DAYS.strftime(form), "D") for form in ("%d%m%Y", "%a %b %d 00:00:00 %Y")),
        *((DAYS.to_period("Q").strftime(form), "Q") for form in ("%Y Q%q", "Q%q %Y", "%qQ%y")),
        *((DAYS.to_period("Q").strftime(form), "Q") for form in ("FY%y Q%q", "Q%q FY%Y", "%yQ%q")),
        (DAYS.strftime("%G Week %V"), "W"),
        (DAYS.strftime("FY%y"), "Y"),
        ([f"{year}-{year + 1}" for year in DAYS.year], "Y"),
        *((DAYS.to_period(period), period) for period in "DWMQ"),
    ],
)
@pytest.mark.parametrize("time", [None, "x"])
def test_a_period_is_its_first_day(cells, period, time):
    table = load(with_target(x=cells), time=time)
    twin = load(with_target(x=DAYS.to_period(period).start_time), time=time)
    assert table.digest == twin.digest
    assert_array_equal(first_column(table, table.sample.head(1)), first_column(twin)[:1])


@pytest.mark.parametrize(
    ("name", "cells", "period"),
    [
        ("week", DAYS.strftime("%G%V").astype(int), "W"),
        ("year_week", DAYS.strftime("%G-%V"), "W"),
        ("quarter", DAYS.year * 10 + DAYS.quarter, "Q"),
    ],
)
def test_numbered_weeks_and_quarters_are_dates_by_name_or_as_the_time(name, cells, period):
    starts = DAYS.to_period(period).start_time
    for column, time in ((name, None), ("x", "x")):
        table, twin = (load(with_target(**{column: days}), time=time) for days in (cells, starts))
        assert table.digest == twin.digest
        assert_array_equal(first_column(table, table.sample.head(1)), first_column(twin)[:1])


def test_numbers_are_dates_only_if_all_of_them_are(load_column):
    assert load_column([202401, 202402]).readings[0].role == "number"
    assert "date" in load_column([202401, 202402], time="x").readings[0].detail
    assert load_column(range(202401, 202453)).readings[0].role == "number"
    filled = load(with_target(x=[99999999, *DAYS[1:].strftime("%Y%m%d").astype(int)]))
    assert (filled.readings[0].role, np.isnan(first_column(filled)).sum()) == ("date", 1)


def test_percentages_mean_the_same_in_a_workbook_and_in_text(tmp_path):
    shares = np.arange(20, 20 + ROWS)
    text = with_target(x=[f"{share}%" for share in shares])
    rows = [[None, "x", "y"], *([None, x, y] for x, y in zip(shares / 100, text["y"], strict=True))]
    book = save_workbook(tmp_path / "t.xlsx", rows, {"B": "0%", "C": '0.0"%"'})
    assert_array_equal(first_column(load(text), book), shares)
    assert_allclose(first_column(load(book), text), shares / 100)
    frame = pd.read_excel(book, engine="openpyxl")
    assert load(book).digest == load(frame.drop(columns="Unnamed: 0", errors="ignore")).digest
    assert_array_equal(first_column(load(text), pd.DataFrame({"x": [12.5]})), [12.5])
    with pytest.raises(AutoMLError, match=r"'x'.*0.2% or 20%"):
        first_column(load(text), frame)
    rows[1][1] = "20%"
    assert load(save_workbook(book, rows, {"B": "0%"})).digest == load(text).digest


def test_a_cell_merged_down_a_column_is_in_each_row(tmp_path):
    twin = with_target(region=np.repeat(["north", "south"], ROWS // 2))
    rows = [[], [None, "Sales"], [None, *twin], *([None, *row] for row in twin.to_numpy().tolist())]
    book = save_workbook(tmp_path / "t.xlsx", rows, merged=["B2:C2", "B4:B33", "B34:B63"])
    assert load(book).digest == load(twin).digest


def test_percentages_that_start_far_down_a_workbook_are_seen(tmp_path):
    shares = np.arange(20, 20 + ROWS)
    rows = [["x", "y"], *[[None, 0]] * 600, *([share / 100, 1] for share in shares)]
    book = save_workbook(tmp_path / "t.xlsx", rows, {"A": "0%"})
    table = load(with_target(x=[f"{share}%" for share in shares]))
    assert_array_equal(first_column(table, book)[600:], shares)


def test_an_ods_file_has_merged_cells_and_percentages(tmp_path):
    def cell(value, kind="string", span=1):
        stored = "" if kind == "string" else f'office:value="{value}"'
        return (
            f'<table:table-cell office:value-type="{kind}" {stored} '
            f'table:number-rows-spanned="{span}"><text:p>{value}</text:p></table:table-cell>'
        )

    shares = np.arange(20, 20 + ROWS)
    twin = with_target(x=[f"{share}%" for share in shares], region=np.repeat(["n", "s"], 30))
    rows = ["".join(map(cell, twin))] + [
        cell(shares[at] / 100, "percentage")
        + ("<table:covered-table-cell/>" if at % 30 else cell(region, span=30))
        + cell(y, "float")
        for at, (_, region, y) in enumerate(twin.itertuples(index=False))
    ]
    margin = '<table:table-cell table:number-columns-repeated="2"/>'
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    with zipfile.ZipFile(path := tmp_path / "t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            '<table:table table:name="t">'
            f'<table:table-row table:number-rows-repeated="3">{margin}</table:table-row>'
            + "".join(f"<table:table-row>{margin}{row}</table:table-row>" for row in rows)
            + "</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    assert_array_equal(load(path).features.values[:, 1], load(twin).features.values[:, 1])
    assert_array_equal(first_column(load(twin), path), shares)


@pytest.mark.parametrize(
    "header",
    [
        "a,b,c,kind,y\nkg,1,cm,text,label\n",
        "a,b,c,kind,y\nkg,mm,cm,other,label\n",
        "Sales,,,kind,y\n2021,2022,2023,,\n",
    ],
)
def test_a_second_header_row_may_hold_a_number_or_a_level(header, load_text):
    body = "".join(
        f"{at},{at % 7},{at % 5},{'other' if at % 3 else 'main'},{'ny'[at % 2]}\n"
        for at in range(ROWS)
    )
    table = load_text(header + body, target="y")
    assert (len(table.y), table.target.classes, len(table.notes)) == (ROWS, ("n", "y"), 1)


@pytest.mark.parametrize("ticked", [0.3, 0.95])
@pytest.mark.parametrize(
    "header",
    [
        "Uses,,,,Age,y\nBus,Car,Tram,Boat,Response,Response\n",
        'Bus,Car,Tram,Boat,Age,y\nBus?,Car?,Tram?,Boat?,Age?,Again?\n{1},{2},{3},{4},{5},"{6}"\n',
    ],
)
def test_further_header_rows_are_no_data(header, ticked, tmp_path):
    rng = np.random.default_rng(0)
    names = ("Bus", "Car", "Tram", "Boat")
    twin = pd.DataFrame({name: np.where(rng.random(ROWS) < ticked, name, None) for name in names})
    twin = twin.assign(Age=rng.integers(18, 70, ROWS), y=rng.choice(["No", "Yes"], ROWS))
    path = tmp_path / "t.csv"
    path.write_text(header + twin.to_csv(index=False, header=False))
    table = load(path)
    assert table.digest == load(twin).digest
    assert_array_equal(first_column(table, path), first_column(table))
    from_frame = load(pd.read_csv(path))
    assert_array_equal(from_frame.features.values, table.features.values)
    assert from_frame.source_rows[0] == header.count("\n") - 1


def test_questions_under_the_header_need_no_column_of_numbers(load_text):
    table = load_text("kind,y\nWhich kind?,Again?\nQID1,QID2\n" + "a,no\nb,yes\n" * 10, target="y")
    assert (len(table.y), table.target.classes) == (20, ("no", "yes"))


def test_a_first_row_with_levels_of_its_own_is_data(load_text):
    body = "".join(f"Chile,CL,Santiago,{at}\n" for at in range(ROWS))
    table = load_text("country,code,capital,y\nBenin,BJ,Porto-Novo,7\n" + body, target="y")
    assert len(table.y) == ROWS + 1


def test_a_first_row_with_a_stray_is_data(tmp_path):
    frame = with_target(x=["unknown", *SIZES[1:]], kind=["a", "b"] * 30).assign(
        y=["no", "yes"] * 30
    )
    frame.to_csv(tmp_path / "t.csv", index=False)
    assert len(load(tmp_path / "t.csv").y) == ROWS


def test_each_field_of_an_object_is_a_column(tmp_path):
    users = [
        {"age": size, "home": {"city": "ab"[at % 2]}, "since": day}
        for at, (size, day) in enumerate(zip(SIZES.tolist(), DAYS.to_pydatetime(), strict=True))
    ]
    users[0]["private"] = 1
    frame = with_target(user=users)
    twin = pd.json_normalize(frame.to_dict("records"))
    twin = twin[["user.age", "user.home.city", "user.since", "y"]]
    lines = (json.dumps(row, default=str) for row in frame.to_dict("records"))
    (tmp_path / "t.jsonl").write_text("\n".join(lines))
    frame.to_parquet(tmp_path / "t.parquet")
    for data in (frame, tmp_path / "t.jsonl", tmp_path / "t.parquet"):
        assert load(data).digest == load(twin).digest
    table = load(frame)
    assert "private" not in repr(table.schema)
    assert_array_equal(table.schema.read(frame).values, table.features.values)
    assert_array_equal(table.schema.read(twin).values, table.features.values)
    assert np.isnan(table.schema.read(pd.DataFrame({"user": [{}, None]})).values).all()
    assert load(frame.assign(z=SIZES), drop=("user",)).schema.names == ("z",)
    assert load(frame, drop=("user.age",)).schema.names == ("user.home.city", "user.since")


@pytest.mark.parametrize("index", [DAYS, pd.RangeIndex(1900, 1900 + ROWS), DAYS.to_period("M")])
def test_a_named_index_is_a_column(index, tmp_path, monkeypatch):
    frame = with_target(z=SIZES).set_axis(index.rename("when"))
    frame.to_parquet(path := tmp_path / "t.parquet")
    twin = load(with_target(z=SIZES, when=index), time="when")
    assert load(frame, time="when").digest == load(path, time="when").digest == twin.digest
    assert_array_equal(twin.schema.read(frame).values, twin.features.values)
    monkeypatch.setattr(limits, "CHUNK_ROWS", 25)
    chunks = as_source(path).chunks(twin.schema.names)
    parts = [twin.schema.read(chunk.to_frame()).values for chunk in chunks]
    assert len(parts) > 1
    assert_array_equal(np.vstack(parts), twin.features.values)
    assert list(frame) == ["z", "y"]


def test_bytes_are_text(tmp_path):
    frame = pd.DataFrame({"x": [b"a", "é".encode(), b"c"] * 20, "y": [b"no", b"yes"] * 30})
    frame.to_parquet(tmp_path / "t.parquet")
    twin = load(frame.map(bytes.decode))
    assert load(frame).digest == load(tmp_path / "t.parquet").digest == twin.digest
    frame.to_csv(tmp_path / "t.csv", index=False)
    printed = load(tmp_path / "t.csv")
    assert_array_equal(first_column(printed, frame), first_column(printed))


def test_a_declared_order_is_kept(tmp_path):
    order = ("low", "medium", "high")
    levels = pd.Categorical(["high", "low", "medium"] * 20, order, ordered=True)
    frame = pd.DataFrame({"x": levels, "y": levels})
    frame.to_parquet(tmp_path / "t.parquet")
    enums = pl.DataFrame({"x": list(levels), "y": list(levels)}).cast(pl.Enum(order))
    for table in map(load, (frame, tmp_path / "t.parquet", enums)):
        assert table.target.classes == table.schema.columns[0].levels == order
        assert_array_equal(table.y, levels.codes)
        assert_array_equal(first_column(table), levels.codes)


def test_a_weighted_kappa_counts_distances_in_the_declared_order():
    order = ["low", "medium", "high", "very high"]
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=200)})
    y = pd.qcut(X["x"] + rng.normal(0, 0.5, 200), 4, labels=order)
    agree = []

    def kappa(y_true, y_pred):
        score = cohen_kappa_score(y_true, y_pred, weights="quadratic")
        ranks = ([order.index(label) for label in labels] for labels in (y_true, y_pred))
        agree.append(np.isclose(score, cohen_kappa_score(*ranks, weights="quadratic")))
        return score

    options = {"trials": 1, "outer_folds": 2, "inner_folds": 2, "families": "linear", "n_jobs": 1}
    model = automl.AutoMLClassifier(metric=kappa, **options).fit(X, y)
    assert all(agree)
    assert model.estimate_.value > 0.7
    assert list(model.predict(pd.DataFrame({"x": [-3, 3]}))) == ["low", "very high"]


def test_a_registered_model_reads_new_rows_as_training_did(tmp_path):
    shares, ages = np.arange(20, 20 + ROWS), np.arange(ROWS) * 7 % 50
    users = [{"age": age} for age in ages.tolist()]
    frame = pd.DataFrame({"usage": [f"{share}%" for share in shares], "user": users})
    frame = frame.assign(y=2.0 * shares + ages).set_axis(pd.Index(SIZES % 3, name="shift"))
    store = f"sqlite:///{tmp_path}/mlflow.db"
    options = {"trials": 1, "outer_folds": 2, "inner_folds": 2, "families": "linear", "jobs": 1}
    automl.search(frame, target="y", name="twins", tracking_uri=store, **options)
    model = automl.load("twins", tracking_uri=store)

    explained = model.predict(frame.head(1), explain=True).iloc[0]
    reasons = {explained[f"reason_{rank}"]: explained[f"reason_{rank}_value"] for rank in (1, 2)}
    assert reasons == {"usage": "20%", "user.age": "0"}
    rows = [["usage", "user.age", "shift"], [0.2, 0, 0.25]]
    (predicted,) = predict_chunks(model, save_workbook(tmp_path / "new.xlsx", rows, {"A": "0%"}))
    assert predicted["prediction"][0] == pytest.approx(explained["prediction"])


@pytest.mark.usefixtures("fits_in_this_process")
def test_a_percentage_target_is_evaluated_alike_in_a_workbook_and_in_text(tmp_path):
    def as_text(sizes):
        return pd.DataFrame({"x": sizes, "y": [f"{4 * size + 10:g}%" for size in sizes]})

    def as_book(sizes):
        rows = [["x", "y"], *([size, (4 * size + 10) / 100] for size in sizes)]
        return save_workbook(tmp_path / "t.xlsx", rows, {"B": "0%"})

    store = f"sqlite:///{tmp_path}/mlflow.db"
    options = {"trials": 1, "outer_folds": 2, "inner_folds": 2, "families": "linear", "jobs": 1}
    for name, trained, new, point in (("a", as_text, as_book, 1), ("b", as_book, as_text, 0.01)):
        automl.search(trained(SIZES), target="y", name=name, tracking_uri=store, **options)
        scores = [
            automl.evaluate(name, rows(SIZES + 0.125), tracking_uri=store).score.value
            for rows in (trained, new)
        ]
        assert scores[1] == pytest.approx(scores[0], abs=1e-6)
        assert scores[1] < point
