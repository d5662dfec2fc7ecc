"""A JSON array, Feather, Stata, SPSS and SAS."""

import datetime as dt
import gzip
import io
import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from click.testing import CliRunner

import automl
from automl import AutoMLError
from automl.cli.main import main
from automl.data import limits
from automl.data.format_samples import FormatSamples
from automl.data.sources import as_source
from automl.data.streams import TextOptions
from automl.data.table import ReadOptions, load_table, open_table

CHURN = ReadOptions(target="churn")
WRITERS = {
    "json": lambda frame, path: frame.to_json(path, orient="records", indent=2),
    "json.gz": lambda frame, path: frame.to_json(path, orient="records"),
    "feather": lambda frame, path: frame.to_feather(path),
    "dta": pyreadstat.write_dta,
    "dta.gz": lambda frame, path: frame.to_stata(path, write_index=False, version=118),
    "sav": pyreadstat.write_sav,
    "zsav": lambda frame, path: pyreadstat.write_sav(frame, path, compress=True),
    "sas7bdat": pyreadstat.write_sas7bdat,
    "xpt": pyreadstat.write_xport,
}
LABELS = {
    "sex": {1: "male", 2: "female"},
    "mood": {1: "low", 2: "middling", 3: "high"},
    "agree": {1: "not at all", 7: "fully"},
    "vote": {0: "stayed home", 1: "voted"},
}


def cells(path):
    raw = as_source(path).read(())
    return {name: raw.cells(at).to_pylist() for at, name in enumerate(raw.names)}


@pytest.fixture
def survey():
    row = np.arange(84)
    columns = {"sex": np.where(row == 5, 9, row % 2 + 1), "mood": row % 3 + 1, "agree": row % 7 + 1}
    return pd.DataFrame({"id": row + 1000, **columns, "vote": (row % 7 + row % 4 > 4)}, dtype=float)


@pytest.mark.parametrize("suffix", WRITERS)
def test_each_format_gives_the_same_table(suffix, clean, tmp_path):
    WRITERS[suffix](clean, path := tmp_path / f"t.{suffix}")
    table = load_table(path, CHURN)
    assert (table.name, table.digest) == ("t", load_table(clean, CHURN).digest)
    assert sum(map(len, as_source(path).chunks(()))) == len(clean)


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_damaged_file_is_named(suffix, clean, tmp_path):
    WRITERS[suffix](clean, path := tmp_path / f"t.{suffix}")
    whole = path.read_bytes()
    for content in (b"", whole[: len(whole) // 3], clean.to_csv().encode()):
        path.write_bytes(content)
        with pytest.raises(AutoMLError, match=f"t.{suffix}"):
            load_table(path, CHURN)


@pytest.mark.parametrize("suffix", ["json", "feather", "sav", "xpt"])
def test_the_limit_on_rows_holds(suffix, clean, tmp_path, monkeypatch):
    WRITERS[suffix](clean, path := tmp_path / f"t.{suffix}")
    monkeypatch.setattr(limits, "MAX_ROWS", 30)
    with pytest.raises(AutoMLError, match="limits are 30 rows"):
        load_table(path, CHURN)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_json_array_may_be_one_long_line(encoding, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", 1_000)
    rows = [{"code": "007", "id": 2**60 + 1, "city": "Köln"}] * 4_000 + [{"id": None}]
    (tmp_path / "t.json").write_text("\n " + json.dumps(rows, ensure_ascii=False), encoding)
    assert [column[-2:] for column in cells(tmp_path / "t.json").values()] == [
        *(["007", None], [2**60 + 1, None], ["Köln", None])
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [("[]", "is empty"), ('[{"a": 1}, [2]]', "item 2 is not an"), ('[{"a": 1},\n]', "line ")],
)
def test_a_json_array_holds_objects(text, expected, tmp_path):
    (tmp_path / "t.json.gz").write_bytes(gzip.compress(text.encode()))
    with pytest.raises(AutoMLError, match=expected):
        cells(tmp_path / "t.json.gz")


def test_the_text_of_polars_can_be_predicted_in_chunks(tmp_path):
    frame = pl.DataFrame({"a": ["1,234"], "tags": [["red"]], "note": ["x"], "raw": [b"x"]})
    frame.write_ipc(path := tmp_path / "t.arrow")
    (chunk,) = as_source(path).chunks(())
    assert len(FormatSamples({0: ["1,5"]}).below(chunk)) == 2


def test_an_old_file_s_encoding_can_be_named(tmp_path):
    pd.DataFrame({"city": ["Plzeò"]}).to_stata(path := tmp_path / "t.dta", version=114)
    raw = open_table(path, (), TextOptions("latin2"))
    assert raw.to_frame().city.tolist() == ["Plzeň"]


def test_feather_keeps_an_order_and_a_named_index(clean, tmp_path):
    size = pd.Categorical(["S", "M", "L", "M"] * 10, ["S", "M", "L"], ordered=True)
    frame = clean.assign(size=size).rename_axis("rank")
    frame.to_feather(tmp_path / "t.feather", chunksize=7)
    assert load_table(tmp_path / "t.feather", CHURN).schema == load_table(frame, CHURN).schema


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_labels_make_categories_unless_few_values_have_one(suffix, survey, tmp_path):
    WRITERS[suffix](survey, path := tmp_path / f"t.{suffix}", variable_value_labels=LABELS)
    table = load_table(path, ReadOptions(target="vote"))
    sex, mood, _ = table.schema.columns
    assert (sex.levels, mood.levels) == (("9", "female", "male"), ("high", "low", "middling"))
    assert table.features.values[:7, 2].tolist() == [1, 2, 3, 4, 5, 6, 7]
    assert set(table.target.classes) == {"stayed home", "voted"}
    assert "Only some values of 'agree' have labels" in table.notes[0]


@pytest.mark.parametrize(
    ("chosen", "positive"), [(None, "voted"), (0, "stayed home"), ("stayed home", "stayed home")]
)
def test_the_positive_class_goes_by_its_code(chosen, positive, survey, tmp_path):
    most_voted = survey.assign(vote=(survey.id % 5 > 0).astype(int))
    WRITERS["dta"](most_voted, path := tmp_path / "t.dta", variable_value_labels=LABELS)
    assert (
        load_table(path, ReadOptions(target="vote", positive=chosen)).target.classes[1] == positive
    )


def test_a_regression_learns_the_codes_of_a_labelled_target(survey, tmp_path):
    WRITERS["sav"](survey, path := tmp_path / "t.sav", variable_value_labels=LABELS)
    table = load_table(path, ReadOptions(target="mood", task="regression"))
    assert table.y.tolist() == survey.mood.tolist()


@pytest.mark.parametrize("categorical", [(), ("agree",)])
def test_new_rows_are_read_as_learned_whatever_their_share_of_labels(categorical, survey, tmp_path):
    WRITERS["sav"](survey, path := tmp_path / "t.sav", variable_value_labels=LABELS)
    table = load_table(path, ReadOptions(target="vote", categorical=categorical))
    for rows in ([0, 6], [5, 6]):  # only the scale's ends, and as many stray codes as sexes
        WRITERS["sav"](survey.iloc[rows], path, variable_value_labels=LABELS)
        features = table.schema.read(open_table(path, table.schema.names).to_frame())
        np.testing.assert_array_equal(features.values, table.features.values[rows])


def test_parts_of_a_folder_agree_on_their_labels(survey, tmp_path):
    for at, rows in enumerate((survey[:5], survey[5:7], survey[7:])):
        WRITERS["sav"](rows, tmp_path / f"{at}.sav", variable_value_labels=LABELS)
    WRITERS["sav"](survey, tmp_path / ".all.sav", variable_value_labels=LABELS)
    assert cells(tmp_path) == cells(tmp_path / ".all.sav")


def test_spss_declares_orders_and_missing_values(tmp_path):
    frame = pd.DataFrame({"n": [1, 98, 99, -1], "size": [3, 1, 9, 2], "s": ["a", "b", "x", "c"]})
    pyreadstat.write_sav(
        frame,
        path := tmp_path / "t.sav",
        missing_ranges={"n": [{"lo": 98, "hi": 99}, -1], "size": [9], "s": ["x"]},
        variable_value_labels={
            "n": {99: "refused"},
            "size": {1: "small", 2: "medium", 3: "large", 9: "refused"},
            "s": {"a": "other", "b": "other"},
        },
        variable_measure={"size": "ordinal"},
    )
    assert cells(path) == {
        "n": [1, None, None, None],
        "size": ["large", "small", None, "medium"],
        "s": ["other (a)", "other (b)", None, "c"],
    }
    assert as_source(path).read(()).orders["size"][:3] == ("small", "medium", "large")


def test_stata_s_lettered_missing_values_are_gaps(tmp_path):
    pyreadstat.write_dta(
        pd.DataFrame({"x": [1, "a", 2]}),
        path := tmp_path / "t.dta",
        missing_user_values={"x": ["a"]},
        variable_value_labels={"x": {1: "one", 2: "two", "a": "refused"}},
    )
    assert cells(path) == {"x": ["one", None, "two"]}


APRIL, HOURS = dt.datetime(2024, 4, 1), dt.timedelta(hours=30)
DAYS_SINCE_1960 = (APRIL - dt.datetime(1960, 1, 1)).days
SECONDS_SINCE_1582 = (APRIL - dt.datetime(1582, 10, 14)).total_seconds()


@pytest.mark.parametrize(
    ("suffix", "stored"),
    [
        (
            "dta",
            {
                **dict.fromkeys(["%td", "%tdDD/NN/CCYY"], (DAYS_SINCE_1960, APRIL)),
                **{"%tc": (DAYS_SINCE_1960 * 86_400_000, APRIL), "%tcHH:MM": (108e6, HOURS)},
                **{"%tm": (771, APRIL), "%tq": (257, APRIL), "%ty": (2024, 2024)},
            },
        ),
        (
            "sav",
            {
                **dict.fromkeys(["EDATE10", "DATETIME20", "QYR8"], (SECONDS_SINCE_1582, APRIL)),
                **{"TIME8": (108_000, HOURS), "DOLLAR8.2": (1.5, 1.5)},
            },
        ),
        (
            "sas7bdat",
            {
                **dict.fromkeys(["DATE9.", "MONYY7.", "YYMMDD10."], (DAYS_SINCE_1960, APRIL)),
                **{"DATETIME20.": (DAYS_SINCE_1960 * 86_400, APRIL), "TIME8.": (108_000, HOURS)},
                **{"BEST12.": (1.5, 1.5), "DATEGRP.": (3, 3)},
            },
        ),
    ],
)
def test_dates_and_durations_follow_their_display_format(suffix, stored, tmp_path):
    formats = {f"x{at}": display for at, display in enumerate(stored)}
    frame = pd.DataFrame({name: [stored[display][0], None] for name, display in formats.items()})
    WRITERS[suffix](frame, path := tmp_path / f"t.{suffix}", variable_format=formats)
    assert list(cells(path).values()) == [[shown, None] for _, shown in stored.values()]


@pytest.mark.parametrize("catalog", ["t.sas7bcat", "formats.sas7bcat"])
def test_sas_labels_come_from_the_catalog_beside_the_file(catalog, tmp_path, monkeypatch):
    frame, path = pd.DataFrame({"sex": [1, 2]}), tmp_path / "t.sas7bdat"
    pyreadstat.write_sas7bdat(frame, path, variable_format={"sex": "SEXF8."})
    assert cells(path) == {"sex": [1, 2]}
    # Only SAS itself writes a catalog.
    about = SimpleNamespace(value_labels={"SEXF": {1.0: "male", 2.0: "female"}})
    monkeypatch.setattr(pyreadstat, "read_sas7bcat", lambda stream: (None, about))
    (tmp_path / catalog).write_bytes(b"\0")
    assert cells(path) == cells(tmp_path) == {"sex": ["male", "female"]}


def test_a_model_predicts_the_file_that_it_learned_from(
    survey, tmp_path, monkeypatch, fits_in_this_process
):
    monkeypatch.chdir(tmp_path)
    WRITERS["sav"](survey, "t.sav", variable_value_labels=LABELS)
    WRITERS["sav"](survey[6:7], "one.sav", variable_value_labels=LABELS)
    automl.search("t.sav", "vote", trials=1, families="linear", outer_folds=2, jobs=1)
    done, one = (
        CliRunner().invoke(main, ["predict", "t", path, "--keep", "id"])
        for path in ("t.sav", "one.sav")
    )
    predicted = pd.read_csv(io.StringIO(done.stdout))
    assert (predicted.prediction == survey.vote.map(LABELS["vote"])).mean() > 0.7
    assert one.stdout.splitlines()[1].startswith("1006,voted,")
