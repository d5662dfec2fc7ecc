import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import urlopen

import pandas as pd
import psutil
import pytest
from click.testing import CliRunner

import automl
from automl.cli.main import main
from automl.tracking.environment import environment
from automl.tracking.runs import start_search
from automl.tracking.store import open_store


@contextmanager
def started(*arguments):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-m", *arguments], **pipes) as process:
        try:
            yield process
        finally:
            process.terminate()


def test_ui_serves_a_moved_folders_latest_search_on_loopback_from_one_process(
    blank_database, tmp_path, monkeypatch, ctrl_c_works
):
    (tmp_path / "old").mkdir()
    store = open_store(f"sqlite:///{shutil.copy(blank_database, tmp_path / 'old')}", create=True)
    for name in ("earlier", "latest"):
        with start_search(store, name, params={}, tags={}) as log:
            log.log_results(metrics={}, fold_metrics={}, tags={}, files={"roc.svg": "<svg/>"})
    monkeypatch.chdir((tmp_path / "old").rename(tmp_path / "new"))

    with started("automl", "ui", "--port", "0") as ui:
        link = urlsplit(ui.stdout.readline().split()[-1])
        assert link.fragment.startswith(f"/experiments/{log.experiment_id}/runs?")
        plot = f"http://{link.netloc}/get-artifact?run_uuid={log.run_id}&path=roc.svg"
        assert urlopen(plot, timeout=60).read() == b"<svg/>"
        with pytest.raises(HTTPError, match="404"):
            urlopen(f"http://{link.netloc}/ajax-api/3.0/mlflow/assistant/config", timeout=60)
        process = psutil.Process(ui.pid)
        assert {connection.laddr.ip for connection in process.net_connections()} == {"127.0.0.1"}
        assert process.children() == []
        ui.send_signal(signal.SIGINT)
        assert ui.communicate(timeout=60) == ("", "Press Ctrl-C to stop.\n")
        assert ui.returncode == 0


def test_a_busy_port(store):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        failed = CliRunner().invoke(main, ["ui", "--port", str(port)])
    assert failed.exit_code == 1
    assert f"Cannot listen on port {port}" in failed.stderr


def test_a_tracking_server_takes_runs_and_models_quietly(store, register, capfd):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address = f"http://127.0.0.1:{port}"
    with (
        environment(MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false"),
        started("mlflow", "server", "--workers", "1", "--port", str(port)) as server,
    ):
        assert any("Uvicorn running" in line for line in server.stderr)
        remote = open_store(address, create=True)
        with start_search(remote, "houses", params={}, tags={}) as log:
            log.close_study("final", metrics={"m": 1}, params={}, files={"study.log": "text"})
        register(remote)
        answers = automl.load("houses", address).predict(pd.DataFrame({"x": [4]}))
        link = CliRunner().invoke(main, ["ui", "--tracking-uri", address]).stdout

    assert answers["prediction"].tolist() == [4]
    assert f"{address}/#/experiments/{log.experiment_id}/runs" in link
    assert [file.read_text() for file in store.file.parent.glob("mlartifacts/**/*.log")] == ["text"]
    assert capfd.readouterr() == ("", "")
