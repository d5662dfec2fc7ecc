"""What `automl predict` writes for text that starts as a formula would."""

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

    def run(*options):
        arguments = [searched.name, tmp_path / "new.csv", "--keep", "id", *options]
        done = CliRunner().invoke(
            main, ["predict", *map(str, arguments), "--tracking-uri", searched.tracking_uri]
        )
        assert done.exit_code == 0, done.output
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
