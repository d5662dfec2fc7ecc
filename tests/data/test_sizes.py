"""Files that unpack to far more than they seem, and tables that memory cannot hold."""

import bz2
import gzip
import io
import lzma
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import automl
from automl.cli.main import main
from automl.data import limits
from automl.data.sources import as_source

MEGABYTE = 1_000_000
HEAD = b"noise,signal,plan,age [years],member,y\n" + b"1,2,max,30,true,no\n" * 100
# A megabyte to repeat, and the limit that this passes first.
FILLINGS = {
    "one line": (b"x" * MEGABYTE, "32,000,000 bytes"),
    "long cells": ((b"1,2," + b"x" * 99_983 + b",30,true,no\n") * 10, "250,000,000 bytes"),
    "newlines": (b"\n" * MEGABYTE, "5,000,000 bytes"),
}


@pytest.fixture
def refusal(searched, tmp_path):
    def run(command, path):
        words = ["--target", "y"] if command == "search" else [searched.name]
        done = CliRunner().invoke(
            main, [command, *words, str(path), "--tracking-uri", searched.tracking_uri]
        )
        assert (done.exit_code, done.stdout) == (1, "")
        return done.stderr

    return run


@pytest.mark.parametrize("command", ["search", "evaluate", "predict"])
@pytest.mark.parametrize("filling", FILLINGS)
def test_eight_gigabytes_of_gzip_are_refused(filling, command, refusal, tmp_path):
    megabyte, limit = FILLINGS[filling]
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(HEAD) + gzip.compress(megabyte) * 8_000)
    assert limit in refusal(command, tmp_path / "t.csv.gz")


def zipped(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("table", FILLINGS["long cells"][0] * 3)


def long_cells_in_parquet(path):
    cells = pa.DictionaryArray.from_arrays(np.zeros(3_000, np.int8), ["x" * 1_000])
    pq.write_table(pa.table({"y": cells}), path, store_schema=path.suffix == ".pq")


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("t.csv.bz2", lambda path: path.write_bytes(bz2.compress(b"x" * MEGABYTE) * 3)),
        ("t.jsonl.xz", lambda path: path.write_bytes(lzma.compress(HEAD * 500, preset=0) * 3)),
        ("t.arff.gz", lambda path: path.write_bytes(gzip.compress(HEAD * 500) * 3)),
        ("t.xls.gz", lambda path: path.write_bytes(gzip.compress(HEAD * 500) * 3)),
        ("t.zip", zipped),
        ("t.xlsx", zipped),
        ("t.ods", zipped),
        ("t.parquet", long_cells_in_parquet),
        ("t.pq", long_cells_in_parquet),
    ],
)
def test_every_container_has_the_limit(name, write, refusal, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FREELY_UNPACKED_BYTES", 2 * MEGABYTE)
    write(tmp_path / name)
    for command in ("search", "predict"):
        assert "unpacks to more than 2,000,000 bytes" in refusal(command, tmp_path / name)


def workbook_of_one_shared_text(path, text, rows):
    """Excel stores a text once, and each cell that holds it gives its number."""
    book = openpyxl.Workbook()
    book.save(plain := io.BytesIO())
    sheet = "".join(f'<row><c t="s"><v>{min(row, 1)}</v></c></row>' for row in range(rows + 1))
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
        parts = {name: old.read(name) for name in old.namelist()}
        parts["xl/worksheets/sheet1.xml"] = f"<worksheet><sheetData>{sheet}</sheetData></worksheet>"
        parts["xl/sharedStrings.xml"] = f"<sst><si><t>y</t></si><si><t>{text}</t></si></sst>"
        for name, part in parts.items():
            new.writestr(name, part)
    return path


def test_a_workbook_s_shared_text_counts_once_for_each_cell(refusal, tmp_path):
    small = workbook_of_one_shared_text(tmp_path / "small.xlsx", "x" * 30_000, rows=20)
    assert as_source(small).read(["y"]).columns[0].to_pylist() == ["x" * 30_000] * 20
    large = workbook_of_one_shared_text(tmp_path / "large.xlsx", "x" * 30_000, rows=10_000)
    for command in ("search", "predict"):
        assert "unpacks to more than 250,000,000 bytes" in refusal(command, large)


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz"])
def test_only_a_table_that_is_held_whole_has_a_largest_size(
    name, searched, refusal, tmp_path, monkeypatch
):
    monkeypatch.setattr(limits, "FREELY_UNPACKED_BYTES", 1_000)
    monkeypatch.setattr(limits, "MAX_TABLE_BYTES", 10_000)
    searched.frame.to_csv(tmp_path / name, index=False)
    assert "the limit is 10,000 bytes" in refusal("search", tmp_path / name)
    words = ["predict", searched.name, str(tmp_path / name), "--tracking-uri"]
    predicted = CliRunner().invoke(main, [*words, searched.tracking_uri])
    assert len(predicted.stdout.splitlines()) == len(searched.frame) + 1


def test_a_worksheet_of_empty_lines_below_a_table_is_within_the_limit(tmp_path):
    (tmp_path / "t.csv").write_bytes(HEAD + b"\r\n" * 2**20)
    assert len(as_source(tmp_path / "t.csv").read(["y"])) == 100


def test_a_zip_with_a_password_gets_a_message(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("t.csv", HEAD)
        archive.infolist()[0].flag_bits |= 1
    with pytest.raises(automl.AutoMLError, match=r"password.*Unpack it"):
        automl.search(tmp_path / "t.zip", "y")


SHORT_OF_MEMORY = """
import resource, sys, psutil, pyarrow.parquet, automl
from automl.data.table import ReadOptions, load_table
limit = psutil.Process().memory_info().vms + 40_000_000
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
for path in sys.argv[1:]:
    try:
        load_table(path, ReadOptions(target="y"))
    except automl.AutoMLError as error:
        print(str(error).replace(f"{limit:,}", "so many"))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces ulimit -v")
def test_too_little_memory_is_named_as_the_cause(tmp_path):
    (tmp_path / "t.csv.gz").write_bytes(
        gzip.compress(HEAD) + gzip.compress(FILLINGS["long cells"][0]) * 60
    )
    pq.write_table(
        pa.table({"y": np.zeros(4_000_000), "x": np.zeros(4_000_000)}), tmp_path / "t.pq"
    )
    command = [sys.executable, "-c", SHORT_OF_MEMORY, "t.csv.gz", "t.pq"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.stdout.count("`ulimit -v` allows this process so many bytes") == 2, done.stderr
