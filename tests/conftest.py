import gc
import os
import pickle
import shutil
import signal
import subprocess
import sys
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

import automl
from automl.data.table import ReadOptions, load_table
from automl.execution.fit_cache import InlineExecutor
from automl.execution.fitting import run_job
from automl.execution.jobs import Config, EvaluationRequest, Job
from automl.execution.processes import ENVIRONMENT
from automl.families.catalog import FAMILIES
from automl.model_selection.splitters import Rows
from automl.runtime.storage.unpickling import SavedFolder
from automl.serving.module_copies import is_portable
from automl.serving.records import RECORDS_FILE, write_model
from automl.supervised.finished import FinishedSearch
from automl.supervised.search import make_plan
from automl.supervised.settings import SearchSettings
from automl.tracking import store as stores
from automl.tuning.nested import run_nested

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")
optuna.logging.set_verbosity(optuna.logging.ERROR)
os.environ.pop("MLFLOW_TRACKING_URI", None)
# Many tests fit in this process, so it is set up as a worker is.
os.environ.update(ENVIRONMENT)
threadpool_limits(1)
gc.set_threshold(50_000)  # as in the command


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks all the imported libraries


@pytest.fixture(scope="session", autouse=True)
def real_empty_store(tmp_path_factory):
    """Makes new stores copies of the first, since MLflow takes a second to build its tables.

    Gives the function that it replaces.
    """
    real = stores._empty_store

    @cache
    def blank():
        file = tmp_path_factory.mktemp("first") / "mlflow.db"
        file.write_bytes(real(file.parent / "mlruns"))
        stores.settle(file, file.parent / "mlruns")
        return file.read_bytes()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stores, "_empty_store", lambda artifacts: blank())
        yield real


def make_customers(task="binary", rows=240, seed=0):
    """A table whose target `y` follows the column `signal` first, and then `plan`."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "noise": rng.normal(size=rows),
            "signal": rng.normal(size=rows),
            "plan": rng.choice(["basic", "plus", "max"], rows),
            "age [years]": np.where(rng.random(rows) < 0.1, np.nan, rng.integers(18, 80, rows)),
            "member": rng.random(rows) < 0.5,
        }
    )
    score = 2 * frame["signal"] + 0.8 * (frame["plan"] == "max") + 0.6 * rng.normal(size=rows)
    targets = {
        "binary": np.where(score > 0.8, "yes", "no"),
        "multiclass": np.array(["low", "middle", "high"])[np.digitize(score, [-0.8, 1.2])],
        "regression": 100 + 10 * score,
    }
    return frame.assign(y=targets[task])


@pytest.fixture(scope="session")
def customers():
    return make_customers


@pytest.fixture(scope="session")
def planned():
    """Builds the plan of a search of a frame's column `y`, and returns it with the table."""

    def build(frame, reading=None, **options):
        table = load_table(frame, ReadOptions(target="y", **(reading or {})))
        return make_plan(table, SearchSettings(ReadOptions(), **options)), table

    return build


@pytest.fixture(scope="session")
def member_of(planned):
    """Fits one configuration on a frame, and returns a function from frames to its predictions."""

    def fit(frame, family, **params):
        plan, table = planned(frame, families=(family,), trials=1)
        request = EvaluationRequest(Rows.of(np.arange(len(frame))), None, rounds=40)
        [outcome] = run_job(
            plan.data, Job(Config.of(FAMILIES[family], params), (request,), 0, np.inf)
        )
        return lambda rows: outcome.member.predict(table.schema.read(rows))[:, -1]

    return fit


@pytest.fixture(scope="session")
def run():
    """Runs a plan in this process, without MLflow."""

    def run_inline(plan, **changes):
        plan = replace(plan, **changes)
        return run_nested(plan, InlineExecutor(plan.work), lambda objective, trial: None)

    return run_inline


@pytest.fixture(scope="session")
def finished(planned, run):
    """Searches a frame's column `y` in this process, without MLflow. Gives a `FinishedSearch`."""

    def search(frame, reading=None, **options):
        plan, table = planned(frame, reading, **options)
        return FinishedSearch.of(table, plan, run(plan))

    return search


@pytest.fixture(scope="session")
def saved_copy(tmp_path_factory):
    """Saves any part of a model and loads it back. It fails if a library's object was pickled."""

    class Strict(pickle.Unpickler):
        def persistent_load(self, name):
            assert not name.endswith(".pkl.zst")
            return self.source.load(name)

        def find_class(self, module, name):
            assert is_portable(module) or module in sys.stdlib_module_names
            return super().find_class(module, name)

    def save_and_load(part):
        source = SavedFolder(tmp_path_factory.mktemp("saved"), "automl", "automl", sys.version)
        write_model(part, source.folder)
        with pa.input_stream(source.folder / RECORDS_FILE, compression="zstd") as stream:
            unpickler = Strict(stream)
            unpickler.source = source
            return unpickler.load()

    return save_and_load


@pytest.fixture(scope="module")
def fits_in_this_process():
    """Saves a module's searches the start of their workers."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            "automl.execution.workers.Workers", lambda work, _: nullcontext(InlineExecutor(work))
        )
        yield


@pytest.fixture(scope="session")
def automl_command():
    """Runs `automl` in a folder, as a user would."""

    def run_command(*arguments, cwd):
        command = [sys.executable, "-m", "automl", *map(str, arguments)]
        return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)

    return run_command


@dataclass(frozen=True)
class Searched:
    folder: Path  # holds mlflow.db, mlruns/ and the file
    tracking_uri: str
    file: Path
    frame: pd.DataFrame
    result: object
    name: str = "customers"
    target: str = "y"


@pytest.fixture(scope="session")
def searched(tmp_path_factory):
    """One finished binary search, for tests that only read its store."""
    folder = tmp_path_factory.mktemp("searched")
    frame, file = make_customers(), folder / "customers.csv"
    frame.to_csv(file, index=False)
    uri = f"sqlite:///{folder / 'mlflow.db'}"
    result = automl.search(
        file,
        "y",
        trials=7,
        families="linear,lightgbm,knn,extra_trees",
        outer_folds=3,
        tracking_uri=uri,
    )
    return Searched(folder, uri, file, frame, result)


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def cut_off(browser):
    """Lists a page's plots and tables that are hidden, or wider than their box, at 390 px."""
    script = """elements => elements.filter(each => {
        const width = each.getBoundingClientRect().width;
        return width == 0 || width > each.parentElement.clientWidth + 1;
    }).map(each => each.outerHTML.slice(0, 200))"""

    def look(html):
        page = browser.new_page(viewport={"width": 390, "height": 800})
        page.set_content(html)
        assert page.locator("figure svg").count() > 0
        return page.locator("svg, table").evaluate_all(script)

    return look


@pytest.fixture
def ctrl_c_works():
    """A process that a shell starts in the background ignores SIGINT, as do its children."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture(scope="module")
def endpoint():
    """The address of a local server that stands in for S3."""
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


@pytest.fixture
def local_aws(endpoint, monkeypatch, tmp_path):
    """Points AWS's clients at the local server alone, and away from any real account."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    files = ["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"]
    variables = {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_EC2_METADATA_DISABLED": "true",
        **dict.fromkeys(["AWS_REGION", "AWS_DEFAULT_REGION"], "us-east-1"),
        **dict.fromkeys(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"], "test"),
        **dict.fromkeys(files, str(tmp_path / "none")),
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
