"""What MLflow's pages say of a search and of its version."""

import html
import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest
from mlflow import MlflowClient

import automl
from automl.promotion.description import describe_version
from automl.promotion.registering import promote
from automl.runtime.columns import NumberColumn
from automl.runtime.schema import Schema
from automl.text import number

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


@pytest.fixture(scope="module")
def client(searched):
    return MlflowClient(searched.tracking_uri, searched.tracking_uri)


def test_a_version_is_described_in_words(searched, client):
    text = html.unescape(client.get_model_version(searched.name, "1").description)
    assert text.startswith("Champion: the first version.\n\nIt predicts 'y', one of 'no', 'yes'.")
    assert f"answers 'yes' at a probability of {searched.result.threshold:.3g} or more" in text
    assert f"estimated at {number(searched.result.estimate.value)}" in text
    assert "| age [years] | number | `1.0` |" in text
    assert '| plan | category | `"example"` |' in text


def test_a_wide_tables_description_fits_the_registry(package):
    columns = tuple(NumberColumn(f"<b>|{at}" + "_" * 99) for at in range(500))
    wide = replace(package(), model=replace(package().model, schema=Schema(columns)))
    text = describe_version(wide)
    assert len(text) < 3_600
    assert "<" not in text
    assert f"lists the other {500 - text.count('| number |')}." in text


def test_the_standings_follow_the_alias_and_spare_a_users_words(store, register):
    def standings():
        versions = [store.client.get_model_version("houses", number) for number in "12"]
        runs = [store.client.get_run(version.run_id) for version in versions]
        firsts = [html.unescape(version.description).splitlines()[0] for version in versions]
        assert firsts == [run.data.tags["automl.standing"] for run in runs]
        firsts = [re.sub(r" [^.]*`automl promote`.", "", first) for first in firsts]
        return firsts, [run.info.run_name for run in runs]

    for estimate in ("2.5", "3"):
        register(store, tags={"automl.metric": "rmse", "automl.estimate": estimate})
    assert standings() == (
        ["Champion: the first version.", "Not in use: not compared. No."],
        ["2.500 champion, v1 (rmse)", "3.000 not in use, v2 (rmse)"],
    )
    first = store.client.update_model_version("houses", "1", "Signed off in May.")
    store.client.update_run(first.run_id, name="audited")
    promote(store, "houses", 2)
    assert standings() == (
        [
            "Former champion: since replaced.",
            "Champion: promoted by hand. The gate said, against version 1: No.",
        ],
        ["audited", "3.000 champion, v2 (rmse)"],
    )
    assert store.client.get_model_version("houses", "1").description.endswith("Signed off in May.")


def test_the_run_names_its_dataset(searched, client):
    run = client.get_run(searched.result.run_id)
    [dataset] = [used.dataset for used in run.inputs.dataset_inputs]
    assert dataset.name == "customers"
    assert run.data.tags["automl.data_sha256"][:32] == dataset.digest
    types = {spec["name"]: spec["type"] for spec in json.loads(dataset.schema)["mlflow_colspec"]}
    assert types.keys() == set(searched.frame)
    assert (types["signal"], types["plan"], types["member"]) == ("double", "string", "boolean")


def test_the_best_score_is_logged_against_time(searched, client):
    run = client.get_run(searched.result.run_id)
    trials = client.search_runs([run.info.experiment_id], "tags.`automl.state` = 'complete'")
    best = {}
    for trial in trials:
        study, score = trial.data.tags["automl.study"], trial.data.metrics["selection_roc_auc"]
        assert trial.info.run_name.startswith(number(score))
        best[study] = max(score, best.get(study, 0))
    ends = {"final_study": best.pop("final"), "outer_studies": sum(best.values()) / len(best)}
    for key, end in ends.items():
        history = client.get_metric_history(run.info.run_id, f"best_selection_roc_auc_{key}")
        values = [point.value for point in history]
        assert len(values) >= 2
        assert values == sorted(values)
        assert values[-1] == pytest.approx(end)
        assert all(
            point.step == (point.timestamp - run.info.start_time) // 1000 for point in history
        )


def test_a_clusterings_table_shows_a_score_that_it_has(store):
    result = automl.cluster("example:iris", trials=1, families="kmeans", jobs=1)
    run = store.client.get_run(result.run_id)
    view = store.client.get_experiment(run.info.experiment_id).tags[
        "mlflow.sharedViewState.searches"
    ]
    assert re.search(r"metrics\.`(\w+)`", view)[1] in run.data.metrics


@pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed")
def test_the_table_keeps_its_columns_after_back_and_reload(searched):
    playwright = pytest.importorskip("playwright.sync_api")
    command = [sys.executable, "-m", "automl", "ui", "--port", "0"]
    with (
        subprocess.Popen(command, cwd=searched.folder, stdout=subprocess.PIPE, text=True) as ui,
        playwright.sync_playwright() as driver,
    ):
        try:
            browser = driver.chromium.launch(executable_path=CHROMIUM)
            page = browser.new_page(viewport={"width": 1600, "height": 900})
            page.set_default_timeout(120_000)
            score = page.get_by_role("columnheader").filter(has_text="outer_roc_auc").first
            page.goto(ui.stdout.readline().split()[-1])
            score.wait_for()
            page.get_by_role("link", name="champion, v1").click()
            page.get_by_text("Ranking of the final study").wait_for()
            for leave in (page.go_back, page.reload):
                leave()
                score.wait_for()
                page.get_by_role("gridcell").filter(has_text="Champion: the first").first.wait_for()
        finally:
            ui.terminate()
