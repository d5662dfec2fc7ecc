"""How much memory this process may use: the machine's, its container's, and that under `ulimit`."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import psutil

# With less than this left under a `ulimit`, a BLAS buffer or a new thread's stack may not fit, and
# libraries then fail in any way at all, or wait for ever.
MIN_SPARE_BYTES = 48_000_000

PROCESS = Path("/proc/self")
CGROUPS = Path("/sys/fs/cgroup")

# By the controller that /proc/self/cgroup names, which is none in version 2: the files with the
# limit and the usage, and the line of memory.stat that counts cached files, which give way.
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}
# By the flag of `ulimit`: the resource, and the line of /proc/self/status that it limits.
_ULIMITS = {"-v": ("RLIMIT_AS", "VmPeak"), "-d": ("RLIMIT_DATA", "VmData")}


@dataclass(frozen=True)
class _Cgroup:
    limit: int
    used: int


def available_bytes() -> int:
    """Return what new processes could take, within the limit of any container or batch job."""
    in_cgroups = (max(cgroup.limit - cgroup.used, 0) for cgroup in _cgroups())
    return int(min([psutil.virtual_memory().available, *in_cgroups]))


def ulimits() -> dict[str, int]:
    """Return the bytes that `ulimit` allows this process, by flag. Only Linux enforces them."""
    limits = {
        flag: psutil.Process().rlimit(getattr(psutil, resource))[0]
        for flag, (resource, _) in _ULIMITS.items()
        if hasattr(psutil, resource)
    }
    return {flag: limit for flag, limit in limits.items() if limit != psutil.RLIM_INFINITY}


def has_reached_ulimit() -> bool:
    """Tell whether this process is so close to a `ulimit` that it cannot be relied on."""
    try:
        return any(
            1024 * _entry(PROCESS / "status", _ULIMITS[flag][1]) > limit - MIN_SPARE_BYTES
            for flag, limit in ulimits().items()
        )
    except MemoryError:
        return True


def describe_limit() -> str:
    for flag, limit in ulimits().items():
        return f"`ulimit {flag}` allows this process {limit:,} bytes"
    total = psutil.virtual_memory().total
    limit = min((cgroup.limit for cgroup in _cgroups()), default=total)
    return f"this {'container' if limit < total else 'machine'} has {min(limit, total):,} bytes"


def _cgroups() -> Iterator[_Cgroup]:
    """Yield the process's control group and those above it, since each one's limit applies."""
    with suppress(OSError):
        for line in (PROCESS / "cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            path = PurePosixPath(name.lstrip("/"))
            for controller in _CGROUP_FILES.keys() & controllers.split(","):
                limit, usage, cached = _CGROUP_FILES[controller]
                # A container may be told the host's path, and see only its own group, at the top.
                for folder in (CGROUPS / controllers / part for part in (path, *path.parents)):
                    with suppress(OSError, ValueError):  # no limit is spelled "max"
                        allowed = int((folder / limit).read_text())
                        used = _entry(folder / usage) - _entry(folder / "memory.stat", cached)
                        yield _Cgroup(allowed, used)


def _entry(file: Path, name: str = "") -> int:
    """Return the number after `name` on a line of one of the kernel's files, or else zero."""
    with suppress(OSError):
        if found := re.search(rf"(?m)^{name}:?\s*(\d+)", file.read_text(errors="replace")):
            return int(found[1])
    return 0
