"""SQLite's WAL mode is used only on a disk of this machine."""

import sqlite3
from contextlib import closing
from types import SimpleNamespace

import psutil
import pytest

from automl import AutoMLError
from automl.tracking.runs import start_search
from automl.tracking.store import open_store
from automl.tuning.checkpoint_file import CheckpointFile


@pytest.fixture
def mount(monkeypatch):
    """Makes it seem that a file system of some kind is mounted at a path, below a local root."""
    mounts = [SimpleNamespace(mountpoint="/", fstype="ext4", opts="rw")]
    monkeypatch.setattr(psutil, "disk_partitions", lambda **_: mounts)
    return lambda path, kind, opts="rw": mounts.append(
        SimpleNamespace(mountpoint=str(path), fstype=kind, opts=opts)
    )


def is_wal(file):
    return file.read_bytes()[18] == 2  # the version for writing, in SQLite's header


@pytest.mark.parametrize(
    ("kind", "opts", "expected"),
    [
        ("xfs", "rw", True),
        ("NTFS", "rw,fixed", True),
        ("NTFS", "rw,remote", False),
        *((kind, "rw", False) for kind in ("nfs4", "virtiofs", "fakeowner", "fuse.sshfs", "new")),
    ],
)
def test_only_a_known_local_disk_gets_a_log(store, mount, tmp_path, kind, opts, expected):
    mount(tmp_path, kind, opts)
    mount(str(tmp_path)[:-1], "ext4" if not expected else "nfs")  # only a prefix of the name
    CheckpointFile(tmp_path / "fits", timeout=0).close()
    assert is_wal(tmp_path / "fits") == expected
    with start_search(store, "churn", params={}, tags={}):
        assert is_wal(store.file) == expected


def test_a_shared_store_leaves_wal_mode_or_is_refused(store, mount, tmp_path):
    copy = tmp_path / "shared" / "mlflow.db"
    copy.parent.mkdir()
    copy.write_bytes(store.file.read_bytes())
    mount(copy.parent, "nfs")
    with closing(sqlite3.connect(copy, isolation_level=None)) as other:
        other.executescript("PRAGMA journal_mode = wal; UPDATE experiments SET name = 'latest'")
        with pytest.raises(AutoMLError, match="WAL mode"):
            open_store(f"sqlite:///{copy}", create=False)
    assert is_wal(copy)
    assert open_store(f"sqlite:///{copy}", create=False).client.get_experiment("0").name == "latest"
    assert not is_wal(copy)
