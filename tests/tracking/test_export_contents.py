"""What an export holds of its training table, and how its server answers."""

import io
import json
import os
import re
import subprocess
import sys
import zipfile
from contextlib import ExitStack, chdir
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from click.testing import CliRunner
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import automl
from automl.cli.main import main

QUICK = {"trials": 1, "outer_folds": 2, "jobs": 1}
ZSTD = b"\x28\xb5\x2f\xfd"
# In the image are only the requirements, so the server may import none of these.
ABSENT = ["automl", "optuna", "keras", "jax", "loky", "openpyxl", "python_calamine", "arff"]


def invoices():
    """Return a German table. Each cell that holds "qzx" is in one row only."""
    rng = np.random.default_rng(0)
    letters = np.array(list("abcdefghijklmnop"))
    once = [f"qzx{''.join(rng.choice(letters, 8))}" for _ in range(40)]
    regulars = ["".join(rng.choice(letters, 7)) for _ in range(20)]
    amount, branch = rng.integers(1001, 9999, 200), rng.choice(["007", "7", "012"], 200)
    frame = pd.DataFrame(
        {
            "amount": [f"{value // 1000}.{value % 1000:03},50" for value in amount],
            "branch": [*branch[:-1], "qzxbranch"],
            "client": once + regulars * 8,
            "city": ["PARIS", "qzxcity", *["Paris", "Rome"] * 99],
            "code": ["1.0", *["1", "01", "x"] * 66, "x"],
            "note": [
                f"paid by {name} on day {row} ok" for row, name in enumerate(once + [""] * 160)
            ],
            "tags": [["new", name] for name in once] + [["old"]] * 160,
        }
    )
    return frame.assign(y=amount + 5000 * (branch == "007") + rng.normal(0, 20, 200))


def export(name, store, folder, *options):
    return CliRunner().invoke(
        main, ["export", name, str(folder), "--tracking-uri", store, *options]
    )


def unpacked(content):
    """Return the bytes with all that is compressed in them, and without the zeros of UTF-32."""
    if content.startswith(ZSTD):
        return unpacked(pa.input_stream(pa.py_buffer(content), compression="zstd").read())
    if zipfile.is_zipfile(stream := io.BytesIO(content)):
        with zipfile.ZipFile(stream) as archive:
            return b"".join(unpacked(archive.read(name)) for name in archive.namelist())
    return content.replace(b"\0", b"")


def bytes_under(folder):
    return b"".join(unpacked(file.read_bytes()) for file in folder.rglob("*") if file.is_file())


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("invoices")
    store = f"sqlite:///{folder}/mlflow.db"
    with chdir(folder):
        options = {"name": "bills", "families": "linear", "tracking_uri": store}
        automl.search(invoices(), "y", categorical=["branch", "client", "code"], **options, **QUICK)
    assert export("bills", store, folder / "model").exit_code == 0
    return store, folder / "model"


def test_no_level_word_or_tag_of_one_row_is_stored(project):
    store, exported = project
    stored = bytes_under(exported) + b"".join(
        bytes_under(file.parent) for file in exported.parent.glob("mlruns/**/MLmodel")
    )
    assert invoices()["client"].iloc[-1].encode() in stored
    assert b"qzx" not in stored
    assert export("bills", store, exported.with_name("again")).stdout.count("'client'") == 0


def test_a_row_with_a_level_of_its_own_is_still_known_as_a_training_row(project):
    fresh = invoices()[-30:].assign(amount=[f"5.{row:03},25" for row in range(30)])
    fresh = fresh.assign(note=[f"sent {row}" for row in range(30)], city="Oslo", branch="012")
    alone = automl.evaluate("bills", fresh, tracking_uri=project[0])
    mixed = automl.evaluate("bills", pd.concat([invoices()[:40], fresh]), tracking_uri=project[0])
    assert mixed.score.value == pytest.approx(alone.score.value)


def test_a_clustering_stores_no_level_of_one_row(project, tmp_path):
    store, table = project[0], invoices()[["amount", "client", "city"]]
    automl.cluster(table, name="kinds", families="kmeans", trials=1, jobs=1, tracking_uri=store)
    assert export("kinds", store, tmp_path / "kinds").exit_code == 0
    stored = bytes_under(tmp_path / "kinds")
    assert b"Rome" in stored
    assert b"qzx" not in stored


@pytest.mark.parametrize(
    ("estimator", "status"), [(make_pipeline(StandardScaler(), SVR()), 1), (Ridge(), 0)]
)
def test_rows_are_found_in_a_family_that_did_not_declare_them(estimator, status, project, tmp_path):
    store, name = project[0], f"own{status}"
    family = automl.make_family("mine", estimator)
    table = invoices()[["amount", "y"]]
    automl.search(table, "y", name=name, families=[family], tracking_uri=store, **QUICK)
    assert export(name, store, tmp_path / "model").exit_code == status


@pytest.fixture(scope="module")
def ask_both(project, tmp_path_factory):
    """Sends a request to `automl serve`, and to the Dockerfile's command, run here on loopback."""
    store, exported = project
    here = {"python": sys.executable, "/model": str(exported), "0.0.0.0": "127.0.0.1", "8080": "0"}
    words = json.loads((exported / "Dockerfile").read_text().partition("\nCMD ")[2])
    bare = tmp_path_factory.mktemp("bare")
    (bare / "sitecustomize.py").write_text(
        f"import sys; sys.modules.update(dict.fromkeys({ABSENT}))"
    )
    ours = [
        sys.executable,
        "-m",
        "automl",
        "serve",
        "bills",
        "--port",
        "0",
        "--tracking-uri",
        store,
    ]
    theirs = [here.get(word, word) for word in words]
    in_image = {"PYTHONPATH": str(bare), "PYTHONDONTWRITEBYTECODE": "1"}

    def ask(address, body, kind):
        request = Request(address, body, {"Content-Type": kind})
        try:
            reply = build_opener(ProxyHandler({})).open(request, timeout=120)
        except HTTPError as error:
            reply = error
        with reply:
            return reply.status, json.load(reply)

    with ExitStack() as stack:
        servers = []
        for command, variables in ((ours, {}), (theirs, in_image)):
            options = {"stdout": subprocess.PIPE, "text": True, "env": os.environ | variables}
            servers.append(stack.enter_context(subprocess.Popen(command, cwd=bare, **options)))
            stack.callback(servers[-1].terminate)
        addresses = [server.stdout.readline().split()[-1] for server in servers]
        yield lambda body, kind: [ask(address, body, kind) for address in addresses]


ROWS = invoices()[-2:].assign(amount=["1.234", "2.500"], branch=["007", "7"]).drop(columns="y")
RECORDS = ROWS.to_dict("records")


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("text/csv", ROWS.to_csv(index=False).encode()),
        ("text/csv", ROWS.to_csv(index=False, sep=";").encode("utf-16")),
        ("application/json", json.dumps({"dataframe_records": RECORDS}).encode()),
        ("application/json", json.dumps({"inputs": RECORDS, "params": {"interval": 0.9}}).encode()),
        ("application/vnd.apache.parquet", ROWS.to_parquet()),
    ],
    ids=["csv", "utf-16", "json", "interval", "parquet"],
)
def test_the_images_server_reads_cells_as_training_did(kind, body, ask_both):
    ours, theirs = ask_both(body, kind)
    assert theirs == ours
    predicted = [row["prediction"] for row in theirs[1]["predictions"]]
    assert predicted == pytest.approx([1234 + 5000, 2500], abs=600)


@pytest.mark.parametrize(
    ("status", "kind", "body"),
    [
        (400, "text/csv", ROWS.assign(amount="a lot").to_csv(index=False)),
        (400, "application/json", json.dumps({"inputs": RECORDS, "params": {"intervall": 0.9}})),
        (415, "text/html", "<p>"),
    ],
    ids=["cell", "param", "type"],
)
def test_the_images_server_refuses_alike(status, kind, body, ask_both):
    ours, theirs = ask_both(body.encode(), kind)
    assert theirs == ours
    assert theirs[0] == status


def test_the_image_installs_what_its_server_imports(project):
    pins = (project[1] / "requirements-server.txt").read_text()
    pins += (project[1] / "requirements.txt").read_text()
    sources = "".join(map(Path.read_text, (project[1] / "automl_server").rglob("*.py")))
    imported = set(re.findall(r"(?m)^(?:from|import) (\w+)", sources)) - sys.stdlib_module_names
    indirect = {"alembic", "cloudpickle", "joblib", "sklearn", "sqlalchemy", "threadpoolctl"}
    assert imported - indirect - set(re.findall(r"(?m)^(\w+)==", pins)) == {"automl_server"}
