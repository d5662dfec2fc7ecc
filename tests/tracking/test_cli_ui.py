import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import urlopen

import psutil
import pytest
from click.testing import CliRunner

from automl.cli.main import main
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
