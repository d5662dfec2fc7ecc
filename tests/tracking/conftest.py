import shutil
from operator import attrgetter
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from automl.runtime.blend import Blend, Calibration
from automl.runtime.columns import NumberColumn
from automl.runtime.conformal import Residuals
from automl.runtime.model import Model
from automl.runtime.schema import Schema
from automl.runtime.target import Target
from automl.runtime.task import Task
from automl.tracking import registering
from automl.tracking.gate_record import Gate
from automl.tracking.runs import start_search
from automl.tracking.saved_model import Package
from automl.tracking.store import open_store


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def blank_database(tmp_path_factory):
    return open_store(f"sqlite:///{tmp_path_factory.mktemp('blank')}/mlflow.db", create=True).file


@pytest.fixture
def store(blank_database, tmp_path):
    """The default store of the test's folder, copied since making one takes a second."""
    shutil.copy(blank_database, tmp_path)
    return open_store(None, create=False)


@pytest.fixture
def package():
    """A regression model that answers with its one column, give or take 2."""

    def package(column="x", target="price", member=None, **options):
        model = Model(
            Schema((NumberColumn(column),)),
            Target(target, Task.REGRESSION),
            (member or SimpleNamespace(predict=attrgetter("values")),),
            Blend((1.0,), (Calibration(),)),
            Residuals(np.full(11, 2.0), rows=100),
        )
        return Package(model, pd.DataFrame({column: [1.5, 31337.25]}), **options)

    return package


@pytest.fixture
def register(package):
    """Registers such a model, which never passes the gate."""

    def register(store, name="houses", *, tags=None, **options):
        with start_search(store, name, params={}, tags={}) as log:
            return registering.register(
                store,
                name,
                package(**options),
                run_id=log.run_id,
                tags=tags or {},
                judge=lambda champion: Gate(False, "No."),
            )

    return register
