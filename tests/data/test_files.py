"""A table gives the same result however it was saved."""

import numpy as np
import pandas as pd
import pytest

from automl.data import limits, streams
from automl.data.sources import as_source
from automl.data.streams import detect_encoding
from automl.data.table import ReadOptions, load_table
from automl.runtime.errors import AutoMLError

CHURN = ReadOptions(target="churn")


def csv(frame, **options):
    return frame.to_csv(index=False, lineterminator="\n", **options)


def respell(frame, pattern):
    return frame.assign(joined=pd.to_datetime(frame.joined).dt.strftime(pattern))


VARIANTS = {
    "plain": csv,
    "tabs": lambda f: csv(f, sep="\t"),
    "bars": lambda f: csv(f, sep="|"),
    "decimal commas": lambda f: csv(f, sep=";", decimal=","),
    "quoted decimal commas": lambda f: csv(f, decimal=","),
    "byte-order mark": lambda f: "\ufeff" + csv(f),
    "windows line ends": lambda f: csv(f).replace("\n", "\r\n"),
    "old mac line ends": lambda f: csv(f).replace("\n", "\r"),
    "title": lambda f: "Churn\n\nExported,2024-05-01\n" + csv(f),
    "padded title": lambda f: "Churn report,,,,,\n,,,,,\n" + csv(f),
    "separator hint": lambda f: "sep=;\n" + csv(f, sep=";"),
    "empty rows": lambda f: csv(f).replace("\n", "\n\n  \n,,,,,\n", 3),
    "empty columns": lambda f: csv(f).replace("\n", ",,\n"),
    "closing delimiter below the header": lambda f: (
        csv(f).replace("\n", ",\n").replace(",\n", "\n", 1)
    ),
    "spaces": lambda f: csv(f, sep=";").replace(";", " ; "),
    "space before quotes": lambda f: csv(f, sep="|", quoting=1).replace("|", ", "),
    "joined files": lambda f: csv(f[:25]) + csv(f[25:]),
    "totals": lambda f: csv(f) + f"Total,{f.visits.sum()},,,,\n",
    "upper-case booleans": lambda f: csv(f.assign(member=f.member.str.upper())),
    "thousands": lambda f: csv(f.assign(amount=f.amount.map("{:,.2f}".format))),
    "day first": lambda f: csv(respell(f, "%d/%m/%Y")),
    "month first": lambda f: csv(respell(f, "%m/%d/%y")),
    "month names": lambda f: csv(respell(f, "%b %d, %Y")),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_text_variants_read_like_the_frame(variant, clean, load_text):
    assert load_text(VARIANTS[variant](clean)).digest == load_table(clean, CHURN).digest


def test_a_control_character_does_not_turn_utf8_into_a_code_page():
    text = "a,=x\x1b[31m\n" + "1,2\n" * 50 + "é,3\n"
    assert detect_encoding([text.encode()]) == "utf-8"


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings(encoding, clean, load_text):
    table = load_text(csv(clean), encoding=encoding)
    assert table.digest == load_table(clean, CHURN).digest
    assert len(table.notes) == (encoding == "cp1252")  # A code page is only ever a guess.


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("t.csv.gz", lambda f, path: f.to_csv(path, index=False)),
        ("t.csv.zip", lambda f, path: f.to_csv(path, index=False)),
        ("t.tsv.xz", lambda f, path: f.to_csv(path, index=False, sep="\t")),
        ("t.parquet", lambda f, path: f.set_axis(f.index.to_numpy() ** 2).to_parquet(path)),
        ("t.jsonl", lambda f, path: f.to_json(path, orient="records", lines=True)),
        ("t.xlsx", lambda f, path: f.to_excel(path, index=False, startrow=2, startcol=1)),
    ],
)
def test_formats_read_like_the_frame(name, write, clean, tmp_path):
    write(clean, tmp_path / name)
    table = load_table(tmp_path / name, CHURN)
    assert (table.name, table.digest) == ("t", load_table(clean, CHURN).digest)
    np.testing.assert_array_equal(table.schema.read(table.sample).values, table.features.values)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_accents_may_first_appear_deep_in_a_file(encoding, tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "_ENCODING_BYTES", 1_000)
    monkeypatch.setattr(streams, "_BLOCK_BYTES", 100)
    (tmp_path / "t.csv").write_text("age,city\n" + "31,Paris\n" * 200 + "22,Köln\n", encoding)
    raw = as_source(tmp_path / "t.csv").read(["city"])
    assert (raw.to_frame().city.iloc[-1], bool(raw.notes)) == ("Köln", encoding != "utf-8")


def test_the_worksheet_with_the_target_is_read(clean, tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"Read me": ["Exported in May"]}).to_excel(book, sheet_name="Notes")
        dated = clean.assign(joined=pd.to_datetime(clean.joined))
        dated.to_excel(book, sheet_name="Data", index=False)
    table = load_table(tmp_path / "t.xlsx", CHURN)
    assert table.digest == load_table(clean, CHURN).digest
    assert table.notes == ("Read the worksheet 'Data'.",)


def test_arff_keeps_its_declared_kinds(load_text):
    header = (
        "@relation t\n@attribute 'an age' integer\n@attribute zone {1,2}\n"
        '@attribute seen date "yyyy-MM-dd"\n@attribute churn {a,b}\n@data\n?,1,2024-01-01,a\n'
    )
    rows = [f"{n}.5,{n % 2 + 1},2024-02-{n + 1:02},{'aab'[n % 3]}\n" for n in range(20)]
    table = load_text(header + "".join(rows), name="t.arff")
    assert table.features.kinds.tolist() == ["number", "category", "date"]
    np.testing.assert_array_equal(table.features.values[:3, 0], [np.nan, 0.5, 1.5])


def test_the_target_is_found_in_another_case(clean, load_text):
    assert load_text(csv(clean.rename(columns=str.upper))).target.name == "CHURN"


def test_only_a_row_of_empty_cells_inside_the_table_counts_as_a_row(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n1,2\n\n,\n3,4\n,\n")
    assert as_source(tmp_path / "t.csv").read(["a"]).to_frame().a.tolist() == ["1", "", "3"]


def test_repeated_names_are_numbered(clean, load_text):
    table = load_text(csv(clean).replace("visits", "amount", 1))
    assert table.schema.names[:2] == ("amount", "amount.1")


def test_years_can_name_columns(load_text):
    rows = "".join(f"{n % 5},{n % 7},{n * 1.5}\n" for n in range(20))
    assert load_text("2019,2020,2021\n" + rows, target="2021").schema.names == ("2019", "2020")


@pytest.mark.parametrize(
    ("name", "task"),
    [
        ("iris", "multiclass"),
        ("wine", "multiclass"),
        ("digits", "multiclass"),
        ("breast_cancer", "binary"),
        ("diabetes", "regression"),
    ],
)
def test_examples_know_their_target_and_raise_no_warning(name, task):
    table = load_table(f"example:{name}", ReadOptions())
    assert (table.name, table.target.task.name, table.warnings) == (name, task, ())


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda f: "", "is empty"),
        (lambda f: csv(f[:0]), "0 usable rows"),
        (lambda f: csv(f[:11]), "11 usable rows"),
        (lambda f: csv(f.drop(columns="joined"), header=False), "no header"),
        (lambda f: csv(f) + "1,2,3\n", "line 42 has 3 cells"),
        (lambda f: csv(f) + '1,2,"open\n', "line 42.*quote"),
        (lambda f: csv(f.rename(columns={"churn": "churned"})), "Did you mean 'churned'"),
        (lambda f: csv(f.assign(churn="no")), "'no' in every row"),
        (lambda f: csv(f[["churn"]].assign(same=1)), "No column is left"),
    ],
)
def test_bad_text_gets_a_message(write, message, clean, load_text):
    with pytest.raises(AutoMLError, match=message):
        load_text(write(clean))


@pytest.mark.parametrize("suffix", ["csv.gz", "csv.xz", "zip", "parquet", "xlsx", "jsonl", "arff"])
def test_a_file_in_the_wrong_format_gets_a_message(suffix, clean, load_text):
    with pytest.raises(AutoMLError, match=f"t.{suffix}"):
        load_text(csv(clean), name=f"t.{suffix}")


def test_a_missing_file_suggests_its_neighbour(tmp_path):
    (tmp_path / "churn.csv").touch()
    with pytest.raises(AutoMLError, match=r"Did you mean .*churn\.csv"):
        load_table(tmp_path / "chrun.csv", CHURN)


@pytest.mark.parametrize(
    ("limit", "value"), [("MAX_ROWS", 39), ("MAX_COLUMNS", 5), ("MAX_CELLS", 99)]
)
def test_size_limits(limit, value, clean, load_text, monkeypatch):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(AutoMLError, match="limit"):
        load_text(csv(clean))


def test_cell_length_limit(clean, load_text):
    clean.loc[3, "city"] = "x" * (limits.MAX_CELL_LENGTH + 1)
    for load in (lambda: load_table(clean, CHURN), lambda: load_text(csv(clean))):
        with pytest.raises(AutoMLError, match="131,072"):
            load()
