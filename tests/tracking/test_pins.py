"""xgboost and xgboost-cpu share their files, so the metadata of one may outlive its code."""

from importlib import metadata
from pathlib import Path

import pytest
import xgboost

from automl.execution.versions import installed_versions

RUNNING = xgboost.__version__


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """Puts a distribution's metadata first on the path, as if it had been installed."""

    def install(name, version):
        folder = tmp_path / "site" / f"{name.replace('-', '_')}-{version}.dist-info"
        folder.mkdir(parents=True)
        (folder / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
        monkeypatch.syspath_prepend(folder.parent)

    return install


def requirements():
    return next(Path("mlruns").rglob("requirements.txt"))


@pytest.mark.parametrize(("stale", "ran"), [("xgboost", "xgboost-cpu"), ("xgboost-cpu", "xgboost")])
def test_the_version_that_ran_is_pinned(stale, ran, installed, store, register):
    installed(stale, "1.7.6")
    installed(ran, RUNNING)
    assert metadata.version(stale) == "1.7.6"
    register(store, libraries=["xgboost"])
    pins = requirements().read_text().split()
    assert [pin for pin in pins if "xgboost" in pin] == [f"{ran}=={RUNNING}"]
    assert {k: v for k, v in installed_versions().items() if "xgboost" in k} == {ran: RUNNING}
