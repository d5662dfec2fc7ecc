"""What `automl predict` writes, and what it refuses to write over."""

import sqlite3
from contextlib import closing

import pandas as pd
import pytest
from click.testing import CliRunner

from automl.cli.main import main
from automl.data import limits

IDS = ["+ve", "-ve", "@ann", "+44 20 7946 0958", "-A17", "=1+1"]


@pytest.fixture
def predict(searched, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "CHUNK_ROWS", 5)
    searched.frame[:6].assign(id=IDS).to_csv(tmp_path / "new.csv", index=False)

    def run(*options, exit_code=0):
        arguments = [searched.name, tmp_path / "new.csv", "--keep", "id", *options]
        done = CliRunner().invoke(
            main, ["predict", *map(str, arguments), "--tracking-uri", searched.tracking_uri]
        )
        assert done.exit_code == exit_code, done.output
        return done

    return run


def test_csv_guards_only_what_could_run_and_counts_it(predict):
    done = predict()
    ids = [line.split(",")[0] for line in done.stdout.splitlines()[1:]]
    assert ids == [*IDS[:4], "'-A17", "'=1+1"]
    assert "apostrophe before 2 cells" in done.stderr


def test_workbooks_and_json_lines_equal_parquet(predict, tmp_path):
    for name in ("out.parquet", "out.xlsx", "out.jsonl"):
        assert "apostrophe" not in predict("--output", tmp_path / name).stderr
    expected = pd.read_parquet(tmp_path / "out.parquet").to_dict("list")
    assert expected["id"] == IDS
    assert pd.read_excel(tmp_path / "out.xlsx", engine="calamine").to_dict("list") == expected
    lines = pd.read_json(tmp_path / "out.jsonl", lines=True, precise_float=True)
    assert lines.to_dict("list") == expected


@pytest.mark.parametrize("name", ["shop.db", "shop", "shop.csv"])
def test_a_database_is_never_written_over(predict, tmp_path, name):
    with closing(sqlite3.connect(tmp_path / name)) as shop:
        shop.execute("CREATE TABLE orders (id)")
    before = (tmp_path / name).read_bytes()
    assert "--output" in predict("--output", tmp_path / name, exit_code=1).stderr
    assert (tmp_path / name).read_bytes() == before


@pytest.mark.parametrize("name", ["scores.pdf", "scores.json", "scores.csv.gz", ".env"])
def test_a_name_of_no_format_that_is_written_is_refused(predict, tmp_path, name):
    assert ".parquet" in predict("--output", tmp_path / name, exit_code=1).stderr
    assert not (tmp_path / name).exists()


@pytest.mark.parametrize("name", ["scores", "scores.txt", "scores.v2.CSV"])
def test_plain_names_are_csv_and_replace_earlier_text(predict, tmp_path, name):
    (tmp_path / name).write_text("id,prediction", encoding="utf-16")
    predict("--output", tmp_path / name)
    assert pd.read_csv(tmp_path / name)["id"][:4].tolist() == IDS[:4]
