"""The one message for a model that cannot be used with the installed libraries."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path

from ..errors import AutoMLError

MAX_CAUSE_LENGTH = 200  # XGBoost's errors go on with a native stack trace


@contextmanager
def refusing(folder: Path) -> Iterator[None]:
    """Turn whatever loading the model in `folder` raises into a message with its remedy."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # libraries fail on another version's files in any way
        cause = str(error).partition("\n")[0][:MAX_CAUSE_LENGTH].rstrip(". ")
        if not isinstance(error, AutoMLError | ImportError):
            cause = f"{type(error).__name__}: {cause}"
        remedy = "Search again to make a new one."
        if changes := changed_libraries(folder):
            remedy = (
                f"It was saved with {', '.join(changes)}. Install the versions in its "
                "requirements.txt, or search again."
            )
        raise AutoMLError(f"The model cannot be used: {cause}. {remedy}") from error


def installed_version(name: str) -> str | None:
    """Return the version of a distribution, counting xgboost and xgboost-cpu as one."""
    base = name.removesuffix("-cpu")
    builds = (metadata.distributions(name=build) for build in (name, base, f"{base}-cpu"))
    return next((found.version for build in builds for found in build), None)


def pinned_versions(folder: Path) -> dict[str, str]:
    file = folder / "requirements.txt"
    pins = (line.partition("==") for line in (file.read_text() if file.exists() else "").split())
    return {name: version for name, _, version in pins if version}


def changed_libraries(folder: Path) -> list[str]:
    """Describe each pinned library of which another version is installed."""
    return [
        f"{name} {version} ({installed or 'none'} is installed)"
        for name, version in pinned_versions(folder).items()
        if (installed := installed_version(name)) != version
    ]
