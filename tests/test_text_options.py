"""`--encoding` and `--delimiter` overrule detection, in every command that reads a table."""

import json
import shutil

import pandas as pd
import pytest
from click.testing import CliRunner

import automl
from automl.cli.main import main
from automl.workflows.problem import Progress

# Neither is among those that are detected.
GIVEN = {"encoding": "cp850", "delimiter": "~"}
FLAGS = ["--encoding", "cp850", "--delimiter", "~"]


def command(*words):
    done = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


@pytest.fixture
def file(customers, tmp_path):
    frame = customers().assign(town="Köln").rename(columns={"town": "größe"})
    frame.to_csv(tmp_path / "dos.csv", index=False, sep="~", encoding="cp850")
    return tmp_path / "dos.csv"


def test_a_search_takes_them_from_its_config_and_repeats_them(customers, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = customers(rows=60).replace({"y": {"yes": "Köln", "no": "Besançon"}})
    frame.to_csv("dos.csv", index=False, sep="~", encoding="cp850")
    (tmp_path / "dos.yaml").write_text("data: dos.csv\ntarget: y\nencoding: cp850\ndelimiter: '~'")
    small = ["--trials", 1, "--outer-folds", 1, "--families", "linear", "--jobs", 1]
    command("search", "--config", "dos.yaml", *small)
    assert set(automl.load("dos").predict(frame)["prediction"]) == {"Köln", "Besançon"}
    (logged,) = tmp_path.glob("mlruns/**/config.yaml")
    assert "encoding: cp850\ndelimiter: '~'" in logged.read_text()


def test_predict_takes_them(searched, file):
    store = ["--tracking-uri", searched.tracking_uri]
    header, *rows = command("predict", searched.name, searched.file, *store).splitlines()
    printed = command("predict", searched.name, file, "--keep", "größe", *FLAGS, *store)
    assert printed.splitlines() == [f"größe,{header}", *(f"Köln,{row}" for row in rows)]


def test_evaluate_takes_them(searched, file, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(searched.folder, tmp_path / "copy"))
    printed = command("evaluate", searched.name, file, *FLAGS, "--json")
    assert json.loads(printed)["rows"] == len(searched.frame)


def test_cluster_takes_them(file, tmp_path):
    class Planned(Exception):
        pass

    class Watcher(Progress):
        def planned(self, search, started):
            raise Planned(search)

    with pytest.raises(Planned) as planned:
        automl.cluster(
            file, jobs=1, tracking_uri=f"sqlite:///{tmp_path}/m.db", progress=Watcher(), **GIVEN
        )
    (plan,) = planned.value.args
    assert plan.table.readings[-1].name == "größe"
    assert GIVEN.items() <= plan.options().items()


@pytest.mark.parametrize("delimiter", ["tab", "\\t", "\t"])
def test_a_tab_can_be_typed_and_a_byte_order_mark_is_no_part_of_a_name(
    delimiter, searched, tmp_path
):
    searched.frame[:1].to_csv(tmp_path / "t.txt", index=False, sep="\t", encoding="utf-8-sig")
    flags = ["--encoding", "utf-8", "--delimiter", delimiter, "--keep", "noise"]
    store = ["--tracking-uri", searched.tracking_uri]
    assert command("predict", searched.name, tmp_path / "t.txt", *flags, *store).startswith(
        "noise,"
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"encoding": "klingon"}, "encoding='klingon' is not known"),
        ({"encoding": "hex"}, "encoding='hex' is not known"),
        ({"encoding": "utf-8"}, "Cannot decode .*dos.csv.*`encoding`"),
        ({"delimiter": "~~"}, "one character"),
        ({"delimiter": '"'}, "other than a quote"),
    ],
)
def test_a_wrong_value_gets_a_message(options, message, file):
    with pytest.raises(automl.AutoMLError, match=message):
        automl.search(file, "y", **options)


@pytest.mark.parametrize("option", GIVEN)
def test_they_are_refused_where_they_would_do_nothing(option, tmp_path):
    frame = pd.DataFrame({"y": [1]})
    frame.to_parquet(tmp_path / "t.parquet")
    for data in (frame, tmp_path / "t.parquet", "example:iris"):
        with pytest.raises(automl.AutoMLError, match=f"`{option}` is for"):
            automl.search(data, "y", **{option: GIVEN[option]})
