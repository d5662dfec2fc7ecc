"""`extend` goes on from a finished search's trials, on its folds, to a new version."""

from contextlib import nullcontext

import pytest

import automl
from automl.execution.fit_cache import InlineExecutor
from automl.workflows.problem import Progress


class Interrupting(Progress):
    def trial_ended(self, objective, trial):
        if objective.name == "final":
            raise KeyboardInterrupt


@pytest.fixture
def search(customers, tmp_path, monkeypatch):
    """Fits in this process, and notes in `search.jobs` what the latest call has fitted."""

    class Noting(InlineExecutor):
        def submit(self, job):
            run.jobs.append(job)
            super().submit(job)

    def run(frame=None, **options):
        run.jobs = []
        frame = customers(rows=120) if frame is None else frame
        return automl.search(frame, "y", **{"families": "linear,knn"} | options)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        "automl.execution.workers.Workers", lambda work, _: nullcontext(Noting(work))
    )
    return run


def tried(study):
    return [(trial.params, trial.value) for trial in study.trials if trial.params]


def inner_fits(jobs):
    return {
        (job.config, request) for job in jobs for request in job.requests if request.rounds is None
    }


def test_each_study_goes_on_from_its_own_trials(search, customers, monkeypatch):
    first = search(trials=2, outer_folds=3)
    fitted = inner_fits(search.jobs)

    with pytest.raises(automl.AutoMLError, match="differs in the data"):
        search(customers(rows=120, seed=1), trials=2, extend=True)
    with pytest.raises(automl.AutoMLError, match="differs in `outer_folds`"):
        search(trials=2, outer_folds=4, extend=True)
    with pytest.raises(automl.AutoMLError, match="log the 8 earlier trials again"):
        search(budget=1, extend=True)
    with pytest.raises(KeyboardInterrupt):
        search(trials=2, extend=True, progress=Interrupting())
    assert inner_fits(search.jobs) and not inner_fits(search.jobs) & fitted

    second = search(trials=2, extend=True)  # which resumes the interrupted extension
    assert (second.version, second.stopped) == (2, "trials")
    assert second.run_id != first.run_id
    assert second.predictions[["row", "fold"]].equals(first.predictions[["row", "fold"]])
    for name, study in second.studies.items():
        assert len(tried(study)) == 4
        assert tried(study)[:2] == tried(first.studies[name])

    monkeypatch.setattr("automl.tuning.settings.Resources.max_trials", 1)
    third = search(budget="10m", extend=True)
    for name, study in third.studies.items():
        assert tried(study)[:-1] == tried(second.studies[name])


def test_with_nothing_to_extend_no_store_is_made(search, tmp_path):
    with pytest.raises(automl.AutoMLError, match="no finished search for 'y'"):
        search(trials=1, extend=True)
    assert not list(tmp_path.iterdir())
