"""A folder, a glob or a bucket gives the table that one file of the same rows would."""

import gzip
import json
import os
import tracemalloc
from pathlib import Path

import boto3
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from click.testing import CliRunner

import automl
from automl import AutoMLError
from automl.cli.main import main
from automl.data import limits
from automl.data.destinations import destination_of
from automl.data.sources import as_source
from automl.data.table import ReadOptions, load_table
from automl.data.writing import check_destination

CHURN = ReadOptions(target="churn")
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "csv.gz": lambda frame, path: frame.to_csv(path, index=False, sep=";", decimal=","),
    "parquet": lambda frame, path: frame.to_parquet(path, index=False),
    "feather": lambda frame, path: frame.reset_index(drop=True).to_feather(path),
    "arrow": lambda frame, path: pl.from_pandas(frame).write_ipc(path),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "json": lambda frame, path: frame.to_json(path, orient="records"),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(files):
    """Write each frame in the format of its path, and each text or bytes as it is."""
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, pd.DataFrame):
            WRITERS[Path(name).name.partition(".")[2]](content, name)
        elif isinstance(content, pa.Table):
            pq.write_table(content, name)
        else:
            Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


def cells(data, wanted=()):
    """Return the columns, which must be the same when read whole and in chunks."""
    source = as_source(data)
    raw, chunks = source.read(wanted), list(source.chunks(wanted))
    columns = {name: raw.cells(at).to_pylist() for at, name in enumerate(raw.names)}
    for at, (name, column) in enumerate(columns.items()):
        assert {(chunk.names[at], chunk.columns[at].type) for chunk in chunks} == {
            (name, raw.columns[at].type)
        }
        assert [cell for chunk in chunks for cell in chunk.cells(at).to_pylist()] == column
    assert chunks[-1].notes == raw.notes
    return columns


def refusal(data):
    """Return the message, which must be the same for the whole table and before any chunk."""
    messages = set()
    for read in (as_source(data).read, lambda wanted: next(as_source(data).chunks(wanted))):
        with pytest.raises(AutoMLError) as caught:
            read(())
        messages.add(str(caught.value))
    (message,) = messages
    return message


@pytest.mark.parametrize("suffix", WRITERS)
def test_parts_give_the_table_of_the_joined_file(suffix, clean, monkeypatch):
    monkeypatch.setattr(limits, "CHUNK_ROWS", 8)
    stores = np.repeat(["007", "010", "9", "12"], [1, 9, 10, 20])
    whole = clean.assign(store=stores)
    write({f"all.{suffix}": whole.iloc[np.argsort(stores.astype(int), kind="stable")]})
    for store, part in whole.groupby("store"):
        columns = clean.columns[::-1] if store == "12" else clean.columns
        write({f"sales/store={store}/part-0.{suffix}": part[columns]})
    write({"sales/_SUCCESS": "{}", "sales/store=9/.part-0.crc": b"\0", "sales/a.md5": "0"})
    write({f"sales/_temporary/0/part-1.{suffix}": clean, "sales/SHA256SUMS.txt": "0"})
    table = load_table("sales", CHURN)
    assert table.digest == load_table(f"all.{suffix}", CHURN).digest
    assert (table.name, table.notes) == (
        "sales",
        ("Read 4 files, and 'store' from their folders' names.",),
    )
    assert list(dict.fromkeys(cells(Path("sales"))["store"])) == ["007", "9", "010", "12"]


@pytest.mark.parametrize(
    ("location", "name", "rows"),
    [
        ("sales", "sales", "12345"),
        ("sales/", "sales", "12345"),
        ("sales/eu/*.csv", "eu", "123"),
        ("sales/*/part-?.csv", "sales", "124"),
        ("sales/u*", "u", "45"),
        ("sales/**/part-1*.csv", "sales", "1345"),
        ("*/eu/part-[2-9].csv", "eu", "2"),
        ("sales/*/_old/*.csv", "_old", "6"),
        ("copy [1]/*.csv", "copy", "78"),
        ("copy [1]/t[1].csv", "t[1]", "8"),
        ("~/sales/us/deep", "deep", "5"),
    ],
)
def test_a_glob_chooses_files_in_natural_order(location, name, rows, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    paths = ["eu/part-1", "eu/part-2", "eu/part-10", "us/Part/../part-1", "us/deep/part-1"]
    write({f"sales/{path}.csv": f"x\n{at}\n" for at, path in enumerate(paths, 1)})
    write({"sales/us/_old/a.csv": "x\n6\n", "copy [1]/t1.csv": "x\n7\n"})
    write({"copy [1]/t[1].csv": "x\n8\n", "sales/mlruns/1/predictions.csv": "y\n0\n"})
    found = "".join(cells(location)["x"])
    assert (as_source(location).name, "".join(sorted(found))) == (name, rows)
    assert "123" in found or not set("123") <= set(found)


def test_partition_values_are_decoded_and_typed():
    part = pa.table({"x": [1], "own": [True]})
    write({"t/year=2024/_n=1/big%20city=a%2Fb/own=true/0.parquet": part})
    write({"t/year=2025/_n=02/big%20city=__HIVE_DEFAULT_PARTITION__/own=true/0.parquet": part})
    assert cells("t") == {
        **{"x": [1, 1], "own": [True, True], "year": [2024, 2025]},
        **{"_n": ["1", "02"], "big city": ["a/b", None]},
    }
    assert cells("t/year=2025")["year"] == [2025]


def test_a_partition_may_be_the_target(clean):
    for churn, part in clean.groupby("churn"):
        write({f"t/churn={int(churn == 'yes')}/0.csv": part.drop(columns="churn")})
    assert load_table("t", CHURN).target.classes == (0, 1)


def test_only_the_first_part_has_its_header_guessed():
    odd = "name,age,size\nAnn,unknown,small\n" + "".join(f"B{n},{n},{n}\n" for n in range(9))
    write({"odd.csv": odd, "t/1.csv": "name,age,size\nCy,1,2\n", "t/2.csv": odd})
    assert "Ann" not in cells("odd.csv")["name"]
    assert cells("t")["name"][:2] == ["Cy", "Ann"]


def test_titles_units_and_totals_are_skipped_in_every_part():
    rows = "".join(f"shop {n};{n},5;{n}\n" for n in range(1, 9))
    head = "Sales;;\nshop;weight;price\n;kg;EUR\n"
    write({"t/1.csv": head + rows + "Total;40;36\n", "t/2.csv": head + "shop 9;9,5;9\n"})
    write({"t/3.csv": head, "t/4.csv": "", "t/README.md": "Sales"})
    assert cells("t", ["price"])["price"] == list("123456789")
    assert "'4.csv', 'README.md'" in as_source("t").read(["price"]).notes[1]


def test_parts_with_few_letters_share_an_encoding():
    cities = ["Příliš žluťoučký kůň úpěl ďábelské ódy u řeky v Českých Budějovicích"] * 20
    write({"t/1.csv": "\n".join(["city", *cities]).encode("cp1250")})
    write({"t/2.csv": "city\nPlzeň\n".encode("cp1250"), "t/3.csv": "city\nKöln\n"})
    assert cells("t")["city"][-3:] == [cities[0], "Plzeň", "Köln"]


def test_types_that_differ_harmlessly_are_joined():
    def levels(start):
        return pd.Categorical([f"level {n}" for n in range(start, start + 100)])

    first = pd.DataFrame({"n": 1, "note": np.nan, "code": levels(0), "plan": levels(0)})
    second = pd.DataFrame({"n": 1.5, "note": "a", "code": levels(100), "plan": "basic"})
    write({"t/1.parquet": first, "t/2.parquet": second, "t/3.parquet": second[:0]})
    found = cells("t")
    assert [column[99:101] for column in found.values()] == [
        *([1, 1.5], [None, "a"], ["level 99", "level 100"], ["level 99", "basic"])
    ]
    assert "code" in as_source("t").read(()).categorical


def test_json_parts_may_leave_keys_out_and_mix_types():
    write({"t/1.json": '{"a": 1}\n', "t/2.json": json.dumps([{"a": "x", "b": 2}])})
    assert cells("t") == {"a": ["1", "x"], "b": [None, 2]}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            {
                "1.csv": "a,c\n1,2\n",
                "2.csv": "a,b\n1,2\n",
                "3.csv": "a,b\n1,2\n",
                "4.csv": "a\n1\n",
            },
            "beside t/2.csv, t/1.csv lacks 'b' and adds 'c'. See also t/4.csv.",
        ),
        (
            {"1.parquet": pa.table({"a": [1]}), "2.parquet": pa.table({"a": ["x"]})},
            "'a' is int64 in t/1.parquet, and string in t/2.parquet.",
        ),
        ({"1.csv": "a\n1\n", "k=1/2.csv": "a\n1\n"}, "t/k=1/2.csv give 'k', and those of t/1.csv"),
        ({"1.csv": "a\n1\n", "2.parquet": "a"}, "several formats, such as '"),
        ({"1.parquet": pa.table({"a": [1]}), "2.parquet": "PAR1"}, "Cannot read t/2.parquet"),
        ({"1.csv": "a,b\n1,2\n", "2.csv": "a,b\n1,2\n3,4\n1,2,3\n"}, "t/2.csv, line 4"),
        ({"1.parquet": pa.table({"a": [1]}), "_delta_log/0.json": "{}"}, "t is a Delta Lake"),
        ({"_SUCCESS": ""}, "Found no file for t."),
    ],
)
def test_the_file_at_fault_is_named(files, expected):
    write({f"t/{name}": content for name, content in files.items()})
    assert expected in refusal("t").replace(os.sep, "/")


def test_parquet_parts_need_no_ending():
    write({"t/20240101_0001_abc": pa.table({"a": [1]}), "t/20240101_0002": pa.table({"a": [2]})})
    assert cells("t") == {"a": [1, 2]}


@pytest.mark.parametrize(("limit", "value"), [("MAX_ROWS", 79), ("MAX_TABLE_BYTES", 3_000)])
def test_the_limits_are_for_all_parts_together(limit, value, clean, monkeypatch):
    write({"t/1.csv": clean, "t/2.csv": clean})
    monkeypatch.setattr(limits, limit, value)
    monkeypatch.setattr(limits, "CHUNK_ROWS", 20)
    assert len(as_source("t/1.*").read(())) == 40
    assert sum(map(len, as_source("t").chunks(()))) == 80
    with pytest.raises(AutoMLError, match="limit"):
        as_source("t").read(())


@pytest.mark.parametrize("suffix", ["csv.gz", "parquet", "feather"])
def test_small_parts_cannot_unpack_to_more_than_one_file_may(suffix, monkeypatch):
    part = pd.DataFrame({"a": pd.Categorical(["x" * 1_000] * 6_000)})
    content = gzip.compress(part.to_csv(index=False).encode()) if suffix == "csv.gz" else part
    write({f"t/1.{suffix}": content, f"t/2.{suffix}": content})
    monkeypatch.setattr(limits, "FREELY_UNPACKED_BYTES", 10_000_000)
    assert len(cells("t/1.*")["a"]) == 6_000
    assert refusal("t").startswith("t unpacks to more than 10,000,000 bytes")


def test_memory_does_not_grow_with_the_parts(monkeypatch):
    monkeypatch.setattr(limits, "CHUNK_ROWS", 500)
    part = pd.DataFrame(np.random.default_rng(0).normal(size=(2_000, 10))).add_prefix("x")

    def peak(count):
        write({f"t/k={at}/0.parquet": part for at in range(count)})
        before = pa.total_allocated_bytes()
        tracemalloc.start()
        try:
            arrow = max(pa.total_allocated_bytes() for _ in as_source("t").chunks(()))
            return arrow - before + tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)  # imports
    assert peak(3) * 1.3 > peak(15)


@pytest.mark.parametrize(
    ("data", "refused", "allowed"),
    [
        ("t", ["t/a/1.csv", "t/new.parquet", "t/a/../new.csv", "alias/new.csv"], ["t/../new.csv"]),
        ("t", ["linked/new.csv", "elsewhere.csv"], ["new.csv"]),
        ("t/*/*.csv", ["t/a/new.csv", "alias/a/new.csv"], ["t/new.csv", "t/a/new.parquet"]),
        ("*.csv", ["new.csv"], ["new.parquet", "t/new.csv"]),
    ],
)
def test_no_output_lands_among_the_input(data, refused, allowed):
    write(dict.fromkeys(["t/a/1.csv", "linked/2.csv", "elsewhere.csv"], "x\n1\n"))
    Path("alias").symlink_to("t")
    Path("t/b").symlink_to("../linked")
    Path("t/a/3.csv").symlink_to("../../elsewhere.csv")
    for output in refused:
        with pytest.raises(AutoMLError, match="among the input files"):
            check_destination(Path(output), data)
    for output in allowed:
        check_destination(Path(output), data)


@pytest.fixture
def upload(endpoint, local_aws):
    """Points pyarrow at the local server alone, and copies a folder to a bucket of its name."""
    client = boto3.Session().client("s3", endpoint_url=endpoint)

    def copy(folder):
        client.create_bucket(Bucket=folder)
        for path in (path for path in Path(folder).rglob("*") if path.is_file()):
            key = path.relative_to(folder).as_posix()
            client.put_object(Bucket=folder, Key=key, Body=path.read_bytes())

    return copy


def test_a_bucket_reads_as_a_folder_does(upload, clean):
    suffixes = ["csv.gz", "parquet", "feather", "xlsx"]
    for suffix in suffixes:
        write({f"lake/{suffix}/k=007/a b.{suffix}": clean, f"lake/{suffix}/_SUCCESS": ""})
        write({f"lake/{suffix}/k=1/[1].{suffix}": clean[:5]})
    upload("lake")
    for path in [*suffixes, "parquet/", "p*/k=0*/*.parquet", "parquet/k=1/[1].parquet"]:
        assert cells(f"s3://lake/{path}") == cells(f"lake/{path}")
    assert as_source("s3://lake/csv.gz/k=1/sales.csv.gz").name == "sales"
    assert "Found no file for s3://lake/absent" in refusal("s3://lake/absent")
    assert "Found no file for s3://absent/t" in refusal("s3://absent/t")
    assert "several formats" in refusal("s3://lake")


def test_an_object_is_fetched_in_few_requests(upload, caplog):
    write({"large/t.csv": "a,b\n" + f"1,{'x' * 100}\n" * 5_000})
    upload("large")
    with caplog.at_level("INFO", "werkzeug"):
        assert len(as_source("s3://large/t.csv").read(["a", "b"])) == 5_000
    assert 0 < caplog.text.count("GET /large/t.csv") < 10


def test_a_login_in_the_url_is_refused_without_being_shown():
    with pytest.raises(AutoMLError, match="AWS_SECRET_ACCESS_KEY") as caught:
        as_source("s3://key:hunter/2@lake/t.csv")
    assert "hunter" not in str(caught.value)


@pytest.mark.parametrize("scheme", ["https", "s3a", "s3"])
def test_a_url_that_cannot_be_used_is_named_by_its_scheme_alone(scheme):
    url = f"{scheme}://key:hunter2@lake/t.csv"
    for use in (as_source, lambda url: destination_of(url, None, as_source("t.csv"))):
        with pytest.raises(AutoMLError, match=f"{scheme}://") as caught:
            use(url)
        assert "hunter" not in str(caught.value)


def test_a_stray_file_does_not_stand_in_for_parts_without_an_extension():
    write({"t/manifest.csv": "x\n1\n", "t/part-0": "x\n1\n2\n3\n"})
    with pytest.raises(AutoMLError, match="without an extension"):
        as_source("t").read([])


def test_a_test_file_inside_the_training_folder_is_refused():
    write(dict.fromkeys(["t/train.csv", "t/test.csv"], "x,y\n1,2\n"))
    with pytest.raises(AutoMLError, match="among the files of t"):
        automl.search("t", "y", test="t/test.csv")


def test_the_commands_take_a_bucket_a_folder_and_a_glob(upload, customers, fits_in_this_process):
    frame = customers("binary", 80).sort_values("plan", kind="stable").dropna(subset="plan")
    write(
        {
            f"shop/plan={plan}/0.parquet": part.drop(columns="plan")
            for plan, part in frame.groupby("plan")
        }
    )
    write({"all.parquet": frame})
    upload("shop")
    settings = {"target": "y", "trials": 1, "families": "linear", "outer-folds": 2, "jobs": 1}
    write({"search.yaml": yaml.safe_dump({"data": "s3://shop", **settings})})

    def run(*words):
        done = CliRunner().invoke(main, words)
        assert done.exit_code == 0, done.output
        return done.stdout

    run("search", "--config", "search.yaml")
    expected = run("predict", "shop", "all.parquet", "--keep", "plan")
    for data in ("s3://shop", "shop/*/*.parquet"):
        assert run("predict", "shop", data, "--keep", "plan") == expected
    assert automl.evaluate("shop", Path("shop")).rows == len(frame)
