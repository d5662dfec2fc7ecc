import datetime as dt
import io
import json

import openpyxl
import pandas as pd
import pytest
from python_calamine import CalamineWorkbook

from automl.data import writing
from automl.data.writing import check_destination, could_run, write_csv, write_file
from automl.runtime.errors import AutoMLError

FORMULAS = ["=1+1", " =A1", "@SUM(A1)", "+cmd|x", "-2+3", "\t=1", "=ann", "＝1+1", "+ve\n=1"]
REFERENCES = ["-A17", "+xfd9", "@A1", "+$A$1", "+A:A", "+1:1", "-R1C1", "+RC", "+Data!A1", "+Ａ１"]
NUMBERS = ["-1.5", "-1,5", "+44", "-1e-5", "007", "+44 20 7946 0958", "@12"]
WORDS = ["-", "<=50K", "NA", "a=b", "+ve", "-ve", "@ann", "@ann_lee84", "-é", "@राम"]


@pytest.mark.parametrize("text", FORMULAS + REFERENCES)
def test_formulas_become_text(text):
    assert could_run(text)


@pytest.mark.parametrize("text", NUMBERS + WORDS)
def test_ordinary_values_stay_as_they_are(text):
    assert not could_run(text)


TEXTS = [*FORMULAS, *NUMBERS, "#N/A", "a\r\nb", "\x1b[0m", "_x0041_", " padded ", "🙂"]


def test_a_workbook_types_text_as_text(tmp_path):
    write_file(
        [pd.DataFrame({"=a": TEXTS[:4]}), pd.DataFrame({"=a": TEXTS[4:]})], tmp_path / "t.xlsx"
    )
    workbook = CalamineWorkbook.from_path(tmp_path / "t.xlsx")
    rows = workbook.get_sheet_by_index(0, load_merged_cells=False).to_python()
    assert rows == [[text] for text in ["=a", *TEXTS]]
    assert {cell.data_type for cell in openpyxl.load_workbook(tmp_path / "t.xlsx").active["A"]} == {
        "s"
    }


def test_typed_values_are_exact(tmp_path):
    frame = pd.DataFrame(
        {
            "id": pd.array([2**60 + 1, 7, None], "Int64"),
            "p": [0.1 + 0.2, float("inf"), float("nan")],
            "at": pd.to_datetime(["2024-01-31 12:30", "1850-01-01 00:00", None]),
            "zoned": pd.to_datetime(["2024-01-31 12:30+01:00", None, None]),
            "flag": [True, False, True],
        }
    )
    noon, zoned, old = "2024-01-31 12:30:00", "2024-01-31 12:30:00+01:00", "1850-01-01 00:00:00"
    for name in ("t.xlsx", "t.jsonl"):
        assert write_file([frame], tmp_path / name).rows == 3
    lines = (tmp_path / "t.jsonl").read_text().splitlines()
    assert [tuple(json.loads(line).values()) for line in lines] == [
        (2**60 + 1, 0.1 + 0.2, noon, zoned, True),
        (7, "inf", old, None, False),
        (None, None, None, None, True),
    ]
    assert list(openpyxl.load_workbook(tmp_path / "t.xlsx").active.values)[1:] == [
        (str(2**60 + 1), 0.1 + 0.2, dt.datetime.fromisoformat(noon), zoned, True),
        (7, "inf", old, None, False),
        (None, None, None, None, True),
    ]


@pytest.mark.parametrize("cells", [["x" * 32_768], ["x"] * 5])
def test_what_a_worksheet_cannot_hold_is_refused(cells, tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "MAX_ROWS", 5)
    with pytest.raises(AutoMLError, match="A worksheet holds"):
        write_file([pd.DataFrame({"a": cells})], tmp_path / "t.xlsx")
    assert not list(tmp_path.iterdir())


def test_headers_and_cells_are_both_guarded():
    stream = io.StringIO()
    write_csv(pd.DataFrame({"=a": ["=b", None], "n": [-1, 2]}), stream)
    assert stream.getvalue() == "'=a,n\n'=b,-1\n,2\n"


@pytest.mark.parametrize("link", ["symlink_to", "hardlink_to"])
def test_a_link_to_the_input_is_refused(link, tmp_path):
    source, output = tmp_path / "in.csv", tmp_path / "out.csv"
    source.touch()
    getattr(output, link)(source)
    with pytest.raises(AutoMLError, match="is the input file"):
        check_destination(output, source)


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.xlsx", "out.jsonl"])
@pytest.mark.parametrize(
    ("failure", "raised"),
    [(OSError(28, "No space left"), AutoMLError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failed_write_leaves_the_old_file(name, failure, raised, tmp_path):
    def chunks():
        yield pd.DataFrame({"a": range(10_000)})
        raise failure

    output = tmp_path / name
    output.write_text("old")
    with pytest.raises(raised):
        write_file(chunks(), output)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "old")]
