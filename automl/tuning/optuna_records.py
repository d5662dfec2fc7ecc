"""Optuna's own record of a study: kept quiet while it runs, and written out afterwards."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import optuna
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock


@contextmanager
def quiet_optuna() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)


def as_journal(record: optuna.Study) -> bytes:
    """Return the study in Optuna's journal format, which `optuna.load_study` reads."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "optuna.log")
        storage = optuna.storages.JournalStorage(
            JournalFileBackend(str(path), JournalFileOpenLock(str(path)))
        )
        copy = optuna.create_study(
            storage=storage, study_name=record.study_name, direction=record.direction
        )
        copy.add_trials(record.trials)
        return path.read_bytes()
