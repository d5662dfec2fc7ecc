import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from operator import attrgetter
from types import SimpleNamespace

import alembic.command
import numpy as np
import pandas as pd
import pytest
import sqlalchemy
from mlflow.store.db.utils import _get_alembic_config
from mlflow.store.tracking.dbmodels.initial_models import Base as InitialBase

from automl.promotion import registering
from automl.promotion.version_tags import Gate
from automl.runtime.blend import Blend, Calibration
from automl.runtime.columns import NumberColumn
from automl.runtime.regression import Regression, Residuals
from automl.runtime.schema import Schema
from automl.runtime.task import Target
from automl.serving.saving import Package
from automl.supervised.model import Model
from automl.tracking.runs import start_search
from automl.tracking.store import open_store
from automl.tracking.writing import RunWriter, experiment_id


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

    def package(column="x", target="price", member=None, tags=None, **options):
        model = Model(
            Schema((NumberColumn(column),)),
            Target(target, Regression()),
            (member or SimpleNamespace(predict=attrgetter("values")),),
            Blend((1.0,), (Calibration(),)),
            Residuals(np.full(11, 2.0), rows=100),
        )
        sample, purpose = (
            pd.DataFrame({column: [1.5, 31337.25]}),
            f"It predicts {target!r}, a number.",
        )
        return Package(model, sample, "regression", target, purpose, tags or {}, **options)

    return package


@pytest.fixture
def register(package):
    """Registers such a model, which never passes the gate."""

    def register(store, name="houses", **options):
        with start_search(store, name, params={}, tags={}) as log:
            return registering.register(
                store,
                name,
                package(**options),
                run_id=log.run_id,
                judge=lambda champion: Gate(False, "No."),
            )

    return register


@pytest.fixture
def race(package):
    """Registers a champion, and then two winners: the second while the first is about to move the
    alias. Returns the version that each of the two faced."""

    def register(store, name):
        run = RunWriter.start(store, experiment_id(store, name), name, {}, 1).info.run_id
        return registering.register(
            store, name, package(), run_id=run, judge=lambda champion: Gate(True, "Yes.")
        )

    def before(method, action, store):
        def call(*arguments):
            action()
            return getattr(store.client, method)(*arguments)

        return replace(store, client=Overridden(store.client, **{method: call}))

    def race(store, name="raced"):
        register(store, name)
        second, gave_way = [], threading.Event()
        with ThreadPoolExecutor(1) as thread:

            def start_second():
                watched = before("delete_registered_model_tag", gave_way.set, store)
                second.append(thread.submit(register, watched, name))
                second[0].add_done_callback(lambda _: gave_way.set())
                assert gave_way.wait(120)

            first = register(before("set_registered_model_alias", start_second, store), name)
            return first.gate.rival, second[0].result().gate.rival

    return race


class Overridden(SimpleNamespace):
    def __init__(self, client, **methods):
        super().__init__(_client=client, **methods)

    def __getattr__(self, name):
        return getattr(self._client, name)


@pytest.fixture(scope="session")
def as_mlflow_2():
    """Gives an empty database the tables of MLflow 2, by MLflow's own migrations."""

    def create(uri):
        engine = sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool)
        InitialBase.metadata.create_all(engine)
        config = _get_alembic_config(uri)
        with engine.begin() as config.attributes["connection"]:
            alembic.command.upgrade(config, "0584bdc529eb")

    return create
