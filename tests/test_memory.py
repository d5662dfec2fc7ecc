"""A container's memory limit counts, and a command ends cleanly at its `ulimit`."""

import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from automl.data import memory
from automl.execution import workers

GB = 10**9
VERSION_1 = {
    "memory.limit_in_bytes": 4 * GB,
    "memory.usage_in_bytes": 3 * GB,
    "memory.stat": f"inactive_file 0\ntotal_inactive_file {2 * GB}",
}
VERSION_2 = {
    "memory.max": 4 * GB,
    "memory.current": 3 * GB,
    "memory.stat": f"anon {GB}\ninactive_file {2 * GB}",
}


@pytest.mark.parametrize(
    ("membership", "groups", "expected"),
    [
        ("0::/", {"": VERSION_2}, 3),
        ("0::/jobs/7", {"jobs": VERSION_2, "jobs/7": {"memory.max": "max"}}, 3),
        ("0::/jobs/7", {"jobs/8": VERSION_2, "jobs/7": {"memory.max": "max"}}, 8),
        ("4:memory:/docker/7\n0::/", {"memory": VERSION_1}, 3),
        ("4:memory:/jobs/7", {"memory/jobs/7": VERSION_1}, 3),
        ("4:memory:/", {"memory": VERSION_1 | {"memory.limit_in_bytes": 2**63 - 4096}}, 8),
        ("0::/", {"": {"memory.max": GB, "memory.current": 2 * GB}}, 1),
    ],
)
def test_workers_fit_in_the_container(membership, groups, expected, tmp_path, monkeypatch):
    (tmp_path / "cgroup").write_text(membership)
    for group, files in groups.items():
        (tmp_path / group).mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (tmp_path / group / name).write_text(f"{content}\n")
    monkeypatch.setattr(memory, "PROCESS", tmp_path)
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=64 * GB))
    monkeypatch.setattr(workers, "cpu_count", lambda: 8)
    assert workers.count_workers(SimpleNamespace(values=np.zeros(9)), None, None) == expected


def run_limited(megabytes, *arguments, folder):
    command = ["sh", "-c", f'ulimit -v {megabytes}000 && exec "$@"', "sh", sys.executable]
    return subprocess.run(
        [*command, *arguments], cwd=folder, capture_output=True, text=True, check=False, timeout=240
    )


# A command that fills its memory in small steps, and then fails as libraries do.
FILLING = """
import contextlib, signal, threading, time
from automl.__main__ import run
from automl.cli import families, memory_guard

def fill():
    held = []
    with contextlib.suppress(MemoryError):
        while True:
            held.append(bytes(10_000_000))

def command(**options):
    {}

memory_guard.GRACE_SECONDS = 1
families.command.callback = command
run()
"""
ENDINGS = {
    "a strange error": "fill(); raise SystemError('returned NULL')",
    "waiting for a dead thread": "fill(); threading.Event().wait()",
    "stuck": "signal.signal(signal.SIGTERM, signal.SIG_IGN); fill(); time.sleep(600)",
}
only_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces ulimit -v")


@only_linux
@pytest.mark.parametrize("ending", ENDINGS)
def test_at_the_limit_a_command_ends_with_one_message(ending, tmp_path):
    done = run_limited(300, "-c", FILLING.format(ENDINGS[ending]), "families", folder=tmp_path)
    [line] = done.stderr.splitlines()
    assert done.returncode == 1
    assert "`ulimit -v` allows this process 307,200,000 bytes" in line


@only_linux
def test_a_small_search_fits_in_a_gigabyte_and_a_half(tmp_path):
    search = "search example:iris --jobs 1 --trials 1 --outer-folds 2 --repeats 1 --families lda"
    done = run_limited(1500, "-m", "automl", *search.split(), folder=tmp_path)
    assert done.returncode == 0, done.stderr
