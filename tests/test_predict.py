"""`automl predict`, from a registered model and a file to the output."""

import io
import subprocess
import sys

import pandas as pd
import pytest
from click.testing import CliRunner

import automl
from automl.cli.predict import command
from automl.data import limits
from automl.runtime.errors import AutoMLError


@pytest.fixture
def predict(searched):
    def run(data, *options):
        arguments = [searched.name, data, "--tracking-uri", searched.tracking_uri, *options]
        return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False).stdout

    return run


@pytest.fixture
def saved(tmp_path):
    def save(frame, **options):
        frame.to_csv(tmp_path / "new.csv", index=False, **options)
        return tmp_path / "new.csv"

    return save


def test_the_command_agrees_with_python(searched, automl_command):
    done = automl_command("predict", searched.name, searched.file, cwd=searched.folder)
    assert done.returncode == 0, done.stderr
    expected = automl.load(searched.name, tracking_uri=searched.tracking_uri).predict(
        searched.frame
    )
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(done.stdout)), expected)


def test_another_spelling_of_the_file_gives_the_same_output(searched, predict, saved):
    respelled = searched.frame.iloc[:, ::-1].rename(columns=str.upper).assign(extra="x")
    assert predict(saved(respelled, sep=";", decimal=",")) == predict(searched.file)


def test_kept_cells_are_copied_but_formulas_stay_text(searched, predict, saved):
    frame = searched.frame[:5].assign(id=["007", "NA", "", "-1.50", "=1+1"], plan="unseen")
    lines = predict(saved(frame), "--keep", "id").splitlines()
    assert lines[0] == "id,prediction,probability_no,probability_yes"
    assert [line.split(",")[0] for line in lines[1:]] == ["007", "NA", "", "-1.50", "'=1+1"]


def test_a_file_without_rows_gives_a_header(searched, predict, saved):
    assert predict(saved(searched.frame[:0])) == "prediction,probability_no,probability_yes\n"


def test_parquet_output_keeps_types(searched, predict, tmp_path):
    ids = pd.array([2**60 + 1, None], "Int64")
    searched.frame[:2].assign(id=ids).to_parquet(tmp_path / "new.parquet")
    output = tmp_path / "out.parquet"
    assert predict(tmp_path / "new.parquet", "--keep", "id", "--output", output) == ""
    assert pd.read_parquet(output)["id"].tolist() == ids.tolist()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda f: f.drop(columns="signal"), [], "needs: 'signal'"),
        (lambda f: f.assign(signal="strong"), [], "'signal' holds 'strong'"),
        (lambda f: f.assign(prediction=1), ["--keep", "prediction"], "cannot copy 'prediction'"),
        (lambda f: f, ["--keep", "plans"], "Did you mean 'plan'"),
        (lambda f: f, ["--interval", "0.9"], "for regression"),
    ],
)
def test_a_mistake_writes_nothing(change, options, message, searched, predict, saved, tmp_path):
    data = saved(change(searched.frame))
    with pytest.raises(AutoMLError, match=message):
        predict(data, "--output", tmp_path / "out.csv", *options)
    assert list(tmp_path.iterdir()) == [data]


@pytest.mark.parametrize("options", [[], ["--explain"]])
def test_chunks_change_no_answer(options, searched, predict, saved, monkeypatch, tmp_path):
    data = saved(searched.frame[:5])
    whole = pd.read_csv(io.StringIO(predict(data, "--keep", "noise", *options)))
    assert ("reason_1" in whole) == bool(options)
    monkeypatch.setattr(limits, "CHUNK_ROWS", 2)
    predict(data, "--keep", "noise", "--output", tmp_path / "out.parquet", *options)
    chunked = pd.read_parquet(tmp_path / "out.parquet").to_csv(index=False)
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(chunked)), whole, rtol=1e-9)


def test_a_mistake_in_the_last_chunk_prints_nothing(searched, saved, monkeypatch):
    monkeypatch.setattr(limits, "CHUNK_ROWS", 7)
    data = saved(searched.frame[:20].assign(signal=["1"] * 19 + ["strong"]))
    failed = CliRunner().invoke(
        command, [searched.name, str(data), "--tracking-uri", searched.tracking_uri]
    )
    assert (failed.stdout, type(failed.exception)) == ("", AutoMLError)


FILLS_ITS_DISK = """
import resource, pandas
from automl.cli.printing import print_whole
resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))
print_whole([pandas.DataFrame({"a": range(10_000)})])
"""


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_standard_output_is_taken_back_from_a_full_disk(unbuffered, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", unbuffered)
    earlier = b"earlier\n" * 5_000
    (tmp_path / "log").write_bytes(earlier)
    with (tmp_path / "log").open("ab") as log:
        command = [sys.executable, "-B", "-c", FILLS_ITS_DISK]
        failed = subprocess.run(command, stdout=log, stderr=subprocess.PIPE, text=True, check=False)
    assert "Cannot write to standard output: File too large" in failed.stderr
    assert (tmp_path / "log").read_bytes() == earlier


def test_the_input_is_never_overwritten(searched, predict, saved):
    data = saved(searched.frame)
    with pytest.raises(AutoMLError, match="is the input file"):
        predict(data, "--output", data)
