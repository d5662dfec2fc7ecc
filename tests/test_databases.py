"""Every command reads from a database, and predictions go back to one: SQLite and PostgreSQL."""

import datetime as dt
import json
import logging
import runpy
import shlex
import shutil
import signal
import sqlite3
import threading
from contextlib import closing
from decimal import Decimal
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sqlalchemy
import yaml
from click.testing import CliRunner
from mlflow import MlflowClient
from sklearn.dummy import DummyClassifier

import automl
from automl import AutoMLError
from automl.cli.main import main
from automl.data import limits
from automl.data.destinations import destination_of
from automl.data.queries import source_for
from automl.data.table import ReadOptions, load_table

pytestmark = pytest.mark.usefixtures("fits_in_this_process")

SERVERS = runpy.run_path(str(Path(__file__).parent / "tracking" / "test_postgres.py"))
PASSWORD, postgres = SERVERS["PASSWORD"], SERVERS["postgres"]

SHOP = "sqlite:///shop.db"
ALL = "SELECT * FROM customers"
ENDLESS = "WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM n) SELECT x FROM n"
BRIEF = {"trials": 1, "families": "linear", "outer_folds": 2}


def command(*arguments, code=0):
    done = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == code, done.output
    return done.output


def sql(url, *statements):
    """Run the statements, and return the rows of the last."""
    engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
    with engine.begin() as connection:
        for statement in statements:
            result = connection.exec_driver_sql(
                statement, execution_options={"no_parameters": True}
            )
        return list(map(tuple, result)) if result.returns_rows else None


def load(url, frame, name="customers"):
    frame.to_sql(name, sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool), index=False)


def read(url, query):
    raw = source_for(url, query).read([])
    return pa.table(list(raw.columns), list(raw.names))


def write(url, name, *frames):
    destination = destination_of(url, name, source_for("example:iris", None))
    destination.check()
    return destination.write(frames).rows


def copy(source_url, query, url, name):
    """Pass a query's columns to a table, as `keep` does."""
    source = source_for(source_url, query)
    destination_of(url, name, source).write(chunk.to_frame() for chunk in source.chunks([]))


@pytest.fixture(scope="module")
def trained(customers, tmp_path_factory, fits_in_this_process):
    """A SQLite file of customers, and a store whose model `churn` learned from a query of it."""
    folder = tmp_path_factory.mktemp("shop")
    frame = customers(rows=120).assign(code=[f"{row:05}" for row in range(120)])
    url, store = f"sqlite:///{folder}/shop.db", f"sqlite:///{folder}/mlflow.db"
    load(url, frame)
    result = automl.search(
        url,
        "y",
        query=f"{ALL} WHERE code < '00090' ORDER BY random()",
        test_query=f"{ALL} WHERE code >= '00090'",
        competitors={"dummy": DummyClassifier()},  # which reads the rows a second time
        name="churn",
        drop="code",
        tracking_uri=store,
        **BRIEF,
    )
    return folder, frame, result


@pytest.fixture(autouse=True)
def desk(trained, tmp_path, monkeypatch):
    shutil.copy(trained[0] / "shop.db", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", trained[2].tracking_uri)
    monkeypatch.setattr(limits, "CHUNK_ROWS", 50)


def artifact(result, name):
    return Path(MlflowClient(result.tracking_uri).download_artifacts(result.run_id, name, "."))


def test_a_search_records_its_queries_and_its_config_repeats_it(trained):
    result = trained[2]
    assert (result.rows, result.test.rows) == (90, 30)
    config = yaml.safe_load(artifact(result, "config.yaml").read_text())
    assert config["data"] == config["test"] == f"sqlite:///{trained[0]}/shop.db"
    assert MlflowClient().get_run(result.run_id).data.params["query"] == config["query"]
    again = json.loads(
        command("search", "--config", "config.yaml", "--name", "again", "--json").splitlines()[-1]
    )
    assert (again["rows"], again["test"]["rows"]) == (90, 30)


def test_evaluate_compare_and_cluster_take_a_query(trained):
    frame = trained[1]
    assert automl.evaluate("churn", SHOP, query=ALL).score == automl.evaluate("churn", frame).score
    assert automl.compare("churn", "churn", SHOP, query=ALL).rows == 120
    Path("job.yaml").write_text(f"data: {SHOP}\nquery: |\n  {ALL}\n  LIMIT 100;  -- the first\n")
    assert json.loads(command("evaluate", "churn", "--config", "job.yaml", "--json"))["rows"] == 100
    assert "100 that both" in command("compare", "churn", "churn", "--config", "job.yaml")
    # A file on the command line overrules the query.
    frame[:7].astype({"member": int}).to_csv("few.csv", index=False)
    assert len(command("predict", "churn", "few.csv", "--config", "job.yaml").splitlines()) == 8
    found = automl.cluster(SHOP, query="SELECT noise, signal FROM customers", trials=1)
    assert len(found.labels) == 120


def test_a_forecast_goes_back_to_its_database():
    months = pd.date_range("2020-01-01", periods=36, freq="MS")
    load(SHOP, pd.DataFrame({"month": months, "units": 100 + 10 * (months.month == 12)}), "sales")
    options = {"query": "SELECT * FROM sales", "time": "month", "horizon": 2, "output": SHOP}
    options |= {"trials": 1, "metric": "mae"}
    with pytest.raises(AutoMLError, match="Will not replace the table 'sales'"):
        automl.forecast(SHOP, "units", output_table="sales", **options)
    result = automl.forecast(SHOP, "units", output_table="next", **options)
    assert f"the table 'next' of {SHOP}" in result.summary()
    written = pd.DataFrame(read(SHOP, "SELECT * FROM next").to_pydict())
    assert pd.to_datetime(written["month"]).tolist() == result.forecast["month"].tolist()
    assert written["prediction"].tolist() == result.forecast["prediction"].tolist()


def test_predictions_stay_with_their_rows_though_the_order_is_random(trained):
    frame = trained[1]
    expected = automl.load("churn").predict(frame)
    arguments = ["predict", "churn", SHOP, "--keep", "code", "-o", SHOP, "--output-table", "scores"]
    said = command(*arguments, "--query", f"{ALL} ORDER BY random()")
    assert f"Wrote 120 predictions to the table 'scores' of {SHOP}." in said
    written = pd.DataFrame(read(SHOP, "SELECT * FROM scores ORDER BY code").to_pydict())
    assert written.pop("code").tolist() == frame["code"].tolist()
    pd.testing.assert_frame_equal(written, expected)

    command(*arguments, "--query", f"{ALL} LIMIT 60", "--explain")
    assert sql(SHOP, "SELECT count(reason_1) FROM scores") == [(60,)]
    command(*arguments, "--query", f"{ALL} LIMIT 0")
    assert read(SHOP, "SELECT * FROM scores").shape == (0, 1 + expected.shape[1])


def test_a_query_runs_once():
    source = source_for(SHOP, "SELECT random() AS draw FROM customers")
    first, second = ([chunk.columns for chunk in source.chunks([])] for _ in range(2))
    assert len(first) == 3
    assert first == second
    assert source.read([]).columns[0][:50] == first[0][0]


def test_chunks_share_the_type_that_holds_every_value():
    def late(first, then):
        return f"CASE WHEN rowid <= 50 THEN {first} ELSE {then} END"

    columns = {
        (late("NULL", 2**62 + 1), pa.int64()): [None, 2**62 + 1],
        (late(1, 0.5), pa.float64()): [1, 0.5],
        (late(2**62 + 1, 0.5), pa.large_string()): [str(2**62 + 1), "0.5"],
        (late(7, "'007'"), pa.large_string()): ["7", "007"],
        ("iif(rowid = 1, 7, 'n/a')", pa.large_string()): ["7", "n/a"],
        ("NULL", pa.null()): [None, None],
    }
    for (expression, kind), ends in columns.items():
        source = source_for(SHOP, f"SELECT {expression} AS x FROM customers")
        chunks = [chunk.columns[0] for chunk in source.chunks([])]
        assert {chunk.type for chunk in chunks} == {kind}
        assert [chunks[0][0].as_py(), chunks[-1][-1].as_py()] == ends


def test_a_query_past_the_limit_is_refused_early_but_can_be_predicted(monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 60)
    with pytest.raises(AutoMLError, match="at least 100 rows"):
        read(SHOP, ENDLESS)
    assert sum(map(len, source_for(SHOP, ALL).chunks([]))) == 120


WRITING = [
    "DELETE FROM customers",
    "DELETE FROM customers RETURNING *",
    "WITH doomed AS (SELECT 1) DELETE FROM customers RETURNING *",
    "SELECT 1; COMMIT; DROP TABLE customers",
    r"SELECT 'C:\'; COMMIT; DROP TABLE customers; SELECT 'x'",
    "VACUUM INTO 'copy.db'",
    "",
]


def check_reading(url):
    """Queries reach the database as they are written, and none of them changes it."""
    for query in WRITING:
        with pytest.raises(AutoMLError):
            read(url, query)
    assert sql(url, "SELECT count(*) FROM customers") == [(120,)]
    query = """-- it's 100%; all
        SELECT '5% :name %s %(x)s ?;' AS "a:b%" FROM customers WHERE plan LIKE '%a%' LIMIT 1;"""
    assert read(url, query).to_pydict() == {"a:b%": ["5% :name %s %(x)s ?;"]}
    with pytest.raises(AutoMLError, match=r"Cannot run the query on .*nowhere"):
        read(url, "SELECT * FROM nowhere")
    with pytest.raises(AutoMLError, match=r"named 'plan'. Rename them with AS"):
        read(url, "SELECT plan, plan FROM customers")


def check_writing(url, schema):
    """Only automl's own tables are replaced, and a failure leaves them as they were."""
    one = pd.DataFrame({"id": [1], "score": [0.1]})
    two = pd.DataFrame({"id": [2, 3], "score": [0.2, np.nan]})
    sql(url, "CREATE VIEW seen AS SELECT 1 AS id")
    for name in ("customers", f"{schema}.customers", "seen"):
        with pytest.raises(AutoMLError, match="Will not replace"):
            write(url, name, one)
    with pytest.raises(AutoMLError, match="There is no schema 'absent'"):
        write(url, "absent.scores", one)

    write(url, "scores", one)
    sql(url, "CREATE UNIQUE INDEX by_id ON scores (id)", "CREATE VIEW best AS SELECT * FROM scores")
    assert write(url, f"{schema}.scores", two, one) == 3
    rows = [(1, 0.1), (2, 0.2), (3, None)]
    assert sql(url, "SELECT * FROM best ORDER BY id") == rows
    with pytest.raises(AutoMLError, match=r"(?i)Cannot write the table 'scores'.*unique"):
        write(url, "scores", one, one)
    sql(url, "DROP VIEW best")
    with pytest.raises(AutoMLError, match="Cannot write"):  # which comes after the DROP
        write(url, "scores", pd.DataFrame(np.ones((1, 2001))).add_prefix("x"))
    assert sql(url, "SELECT * FROM scores ORDER BY id") == rows

    sql(url, "ALTER TABLE scores RENAME TO january")
    write(url, "scores", one)
    sql(url, "ALTER TABLE scores ADD COLUMN called text")
    for name in ("january", "scores"):
        with pytest.raises(AutoMLError, match="Will not replace"):
            write(url, name, one)

    texts = ["", None, '"a",\n\\.', "=1+1", "\\N", "Köln"]
    odd = pd.DataFrame(dict.fromkeys(["select", 'a "b" %s :c', "Größe (m)", "x.y"], texts))
    for _ in range(2):
        write(url, f'{schema}."50% ""Off"".:x; --"', odd)
    written = read(url, 'SELECT * FROM "50% ""Off"".:x; --"')
    assert written.to_pydict() == dict.fromkeys(odd, texts)


def check_interrupting(url, endless):
    timer = threading.Timer(0.5, signal.pthread_kill, [threading.get_ident(), signal.SIGINT])
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        read(url, endless)


def test_sqlite_is_only_read(ctrl_c_works):
    before = Path("shop.db").read_bytes()
    check_reading(SHOP)
    check_interrupting(SHOP, f"SELECT count(*) FROM ({ENDLESS})")
    with pytest.raises(AutoMLError, match=r"There is no SQLite file shops.db"):
        read("sqlite:///shops.db", ALL)
    assert "is the input file" in command(
        "predict", "churn", SHOP, "--query", ALL, "--output", "shop.db", code=1
    )
    assert Path("shop.db").read_bytes() == before
    assert [file.name for file in Path().iterdir()] == ["shop.db"]


def test_sqlite_is_written_safely():
    check_writing(SHOP, "main")
    with pytest.raises(AutoMLError, match="Will not replace"):
        write(SHOP, "CUSTOMERS", pd.DataFrame({"id": [1]}))
    assert write("sqlite:///new.db", "scores", pd.DataFrame({"id": [1]})) == 1


def test_a_bad_row_leaves_last_months_table():
    arguments = ["predict", "churn", SHOP, "--output", SHOP, "--output-table", "scores", "--query"]
    command(*arguments, ALL)
    with closing(sqlite3.connect("shop.db")) as connection, connection:
        connection.execute("UPDATE customers SET member = 'perhaps' WHERE rowid = 110")
    before = Path("shop.db").read_bytes()
    assert "'perhaps'" in command(*arguments, ALL, code=1)
    assert Path("shop.db").read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (f"search {SHOP} --target y", "as in --query 'SELECT"),
        ("search shop.db --query 'SELECT 1'", "--query is for a database"),
        (f"search example:iris --test {SHOP}", "as in --test-query 'SELECT"),
        ("search example:iris --test-query 'SELECT 1'", "--test-query is for a database"),
        ("compare churn churn --query 'SELECT 1'", "--query is for a database"),
        ("cluster sqlite://shop.db --query 'SELECT 1'", "three slashes"),
        ("cluster sqlite:///note.txt --query 'SELECT * FROM a'", "not a database"),
        ("cluster postgrez://ann:hush@127.0.0.1/a --query 'SELECT 1'", "knows no database"),
        ("cluster 'postgresql:/ann:hush hush@127.0.0.1/a' --query 'SELECT 1'", "not valid"),
        ("cluster jdbc:postgresql://127.0.0.1/a?password=hush", "not valid"),
        ("cluster postgresql://ann:hush@127.0.0.1:port/a", "not valid"),
        ("cluster postgresql://127.0.0.1/a?password=hush", "is a database"),
        ("cluster firebird+none://ann:hush@127.0.0.1/a --query 'SELECT 1'", "knows no database"),
        ("evaluate postgresql://ann:hush@127.0.0.1/a example:iris", "ann@127.0.0.1"),
        ("predict churn example:iris -o postgresql://ann:hush@127.0.0.1/a", "--output-table"),
        ("predict churn example:iris -o a.csv --output-table a", "needs a database's URL"),
        (f"predict churn example:iris -o {SHOP} --output-table a.b.c", "reports.scores"),
        ("predict churn example:iris -o sqlite:///no/a.db --output-table a", "no folder no"),
    ],
)
def test_a_mistake_is_named_and_shows_no_password(arguments, words):
    Path("note.txt").write_text("Neither a database nor short enough to pass for an empty one." * 9)
    said = command(*shlex.split(arguments), code=1)
    assert words in said
    assert "hush" not in said


def test_a_url_out_of_place_shows_no_password():
    said = command("predict", "churn", "a.csv", "postgresql://ann:hush@127.0.0.1/a", code=2)
    assert "postgresql://ann@127.0.0.1/a" in said


def test_postgres_is_read_and_written_safely(postgres, trained, ctrl_c_works):
    url = postgres.uri(quote(PASSWORD, safe=""))
    load(url, trained[1])
    sql(url, "CREATE SEQUENCE counter")
    before = postgres.dump()
    check_reading(url)
    for query in (
        "SELECT nextval('counter')",  # which a rollback would not undo
        "SELECT * INTO other FROM customers",
        "WITH gone AS (DELETE FROM customers RETURNING *) SELECT * FROM gone",
    ):
        with pytest.raises(AutoMLError, match="Cannot run the query"):
            read(url, query)
    assert postgres.dump() == before
    assert read(url, "SELECT 1 # 3 AS xor -- the end").to_pydict() == {"xor": [2]}
    check_interrupting(url, "SELECT pg_sleep(1000)")

    check_writing(url, "public")
    sql(url, 'CREATE SCHEMA "Our reports"')
    write(url, "Our reports.customers", pd.DataFrame({"id": [1]}))
    assert sql(url, 'SELECT * FROM "Our reports".customers') == [(1,)]
    with pytest.raises(AutoMLError, match="63 bytes"):
        write(url, "long", pd.DataFrame({"é" * 32: [1]}))


TYPED = {
    "code": ("text", "'007'"),
    "big": ("bigint", "9007199254740993"),
    "price": ("numeric", "1234.50"),
    "exact": ("numeric", "-12345678901234567890123456789012345678.000000001"),
    "tiny": ("numeric", "0.00000001"),
    "ratio": ("double precision", "0.1"),
    "flag": ("boolean", "true"),
    "day": ("date", "'2024-02-29'"),
    "clock": ("time without time zone", "'23:59:59.5'"),
    "local": ("timestamp without time zone", "'2024-03-31 02:30:00.000001'"),
    "zoned": ("timestamp with time zone", "'2024-10-27 02:30:00+01'"),
    "key": ("uuid", "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'"),
    "wait": ("interval", "'2 days 3 hours'"),
    "blob": ("bytea", r"'\x00ff'"),
}


def test_types_survive_and_no_password_gets_out(postgres, trained, caplog):
    url, pasted = postgres.uri(quote(PASSWORD, safe="")), postgres.uri(PASSWORD)
    pasted = pasted.replace("+psycopg2", "")
    load(url, trained[1].drop(columns="code"))
    values = (f"CAST({value} AS {kind}) AS {name}" for name, (kind, value) in TYPED.items())
    sql(
        url,
        "ALTER ROLE ann SET TimeZone = 'Europe/Berlin'",
        f"CREATE TABLE typed AS SELECT * FROM customers LEFT JOIN (SELECT {', '.join(values)}) "
        "AS v ON signal > 1 ORDER BY signal",  # so the first chunk holds only gaps
    )
    query = "SELECT * FROM typed"
    assert read(url, query).schema.field("zoned").type == pa.timestamp("us", "Europe/Berlin")
    nested = """SELECT '{"a": [1, null]}'::jsonb AS o, ARRAY[0.5] AS v, 'NaN'::numeric AS n"""
    assert read(url, nested).to_pylist() == [{"o": '{"a": [1, null]}', "v": "[0.5]", "n": None}]

    commas = "SELECT 1.001 + n % 8 AS exact, (n % 7) || ',5' AS written, n % 2 AS y"
    source = source_for(url, f"{commas} FROM generate_series(0, 39) AS n")
    assert load_table(source, ReadOptions("y")).features.values[0].tolist() == [1.001, 0.5]

    for logger in (None, "sqlalchemy"):
        caplog.set_level(logging.DEBUG, logger)
    said = []
    for names in (list(TYPED)[:-2], list(TYPED)):  # written by COPY, and then by INSERT
        keep = [word for name in names for word in ("--keep", name)]
        output = ["--output", pasted, "--output-table", "scores"]
        said.append(command("predict", "churn", pasted, "--query", query, *keep, *output))
        select = f"SELECT {', '.join(f'{name}::text, pg_typeof({name})' for name in names)} FROM"
        assert sql(url, f"{select} scores") == sql(url, f"{select} typed")

    copy(url, query, SHOP, "typed")
    [row] = read(
        SHOP, "SELECT DISTINCT code, big, price, exact, zoned FROM typed WHERE flag"
    ).to_pylist()
    assert (row["code"], row["big"], row["price"]) == ("007", 2**53 + 1, 1234.5)
    assert Decimal(row["exact"]) == Decimal(TYPED["exact"][1])
    assert dt.datetime.fromisoformat(row["zoned"]) == dt.datetime(
        2024, 10, 27, 1, 30, tzinfo=dt.UTC
    )

    caplog.set_level(logging.WARNING, "sqlalchemy")  # or it logs all of MLflow's statements too
    store = f"sqlite:///{Path.cwd()}/runs/mlflow.db"
    Path("runs").mkdir()
    options = {"query": query, "tracking_uri": store}
    result = automl.search(pasted, "y", **options, **BRIEF)
    said += [result.summary(), automl.evaluate("y", pasted, **options).summary()]
    assert pasted.replace(f":{PASSWORD}", "") in artifact(result, "report.html").read_text()
    said.append(command("cluster", postgres.uri("hush0"), "--query", query, code=1))
    assert "password authentication failed" in said[-1]
    assert "hush" not in "".join([*said, caplog.text])
    assert not any(b"hush" in content for content in SERVERS["stored_bytes"](Path()))
