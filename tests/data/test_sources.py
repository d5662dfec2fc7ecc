"""A user's own `Source` goes wherever a file or a frame does."""

import threading
from dataclasses import dataclass, field

import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import automl
from automl.data.raw_table import RawTable
from automl.data.sources import Source
from automl.workflows.predict import predict_chunks

PASSWORD = "open-sesame-4711"
BRIEF = {"trials": 1, "jobs": 1}
RIVAL = make_pipeline(make_column_transformer(("passthrough", ["signal"])), LogisticRegression())


@dataclass
class Warehouse(Source):
    """It holds a secret, which its `repr` shows, and a connection that cannot be pickled."""

    rows: pd.DataFrame
    password: str = PASSWORD
    connection: object = field(default_factory=threading.Lock)

    name, location, target = "orders", "warehouse://ann@shop/orders", "y"

    def read(self, wanted):
        return RawTable.from_frame(self.rows)


class Paged(Warehouse):
    def chunks(self, wanted):
        for start in range(0, len(self.rows), 100):
            yield RawTable.from_frame(self.rows[start : start + 100])


class Unordered(Warehouse):
    def read(self, wanted):
        self.rows = self.rows[::-1]
        return super().read(wanted)


@pytest.fixture
def store(tmp_path, fits_in_this_process):
    return {"tracking_uri": f"sqlite:///{tmp_path}/mlflow.db"}


def test_it_is_searched_tested_on_evaluated_and_compared(customers, store, tmp_path):
    train, new = customers(), customers(seed=1)
    options = {"families": "linear", "outer_folds": 2, "competitors": {"rival": RIVAL}}
    options |= BRIEF | store
    found = automl.search(Warehouse(train), test=Warehouse(new), **options)
    expected = automl.search(train, "y", test=new, name="framed", **options)
    assert found.name == "orders"
    assert found.test == expected.test
    assert found.competitors == expected.competitors

    evaluations = [automl.evaluate("orders", data, **store) for data in (Warehouse(new), new)]
    assert evaluations[0].score == evaluations[1].score
    assert automl.compare("orders", "framed", Warehouse(new), **store).rows == len(new)

    logged = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert f"data: {Warehouse.location}".encode() in logged
    assert PASSWORD.encode() not in logged


def test_it_is_clustered_without_its_target(customers, store):
    result = automl.cluster(Warehouse(customers()), families="kmeans", **BRIEF, **store)
    assert result.name == "orders"
    assert "y" not in automl.load("orders", **store).columns


@pytest.mark.parametrize(
    ("kind", "rows", "chunks"), [(Warehouse, 240, 1), (Paged, 240, 3), (Paged, 0, 1)]
)
def test_it_is_predicted_whole_or_in_chunks(searched, kind, rows, chunks):
    model, frame = automl.load(searched.name, searched.tracking_uri), searched.frame[:rows]
    parts = list(predict_chunks(model, kind(frame)))
    assert len(parts) == chunks
    pd.testing.assert_frame_equal(pd.concat(parts, ignore_index=True), model.predict(frame))


def test_an_option_for_text_files_is_refused(customers, store):
    with pytest.raises(automl.AutoMLError, match="delimiter") as raised:
        automl.search(Warehouse(customers()), delimiter=";", **BRIEF, **store)
    assert PASSWORD not in str(raised.value)


def test_competitors_are_refused_rows_that_come_in_another_order(customers, store):
    with pytest.raises(automl.AutoMLError, match="same order"):
        automl.search(Unordered(customers()), competitors={"rival": RIVAL}, **BRIEF, **store)


def test_a_delimiter_for_the_training_file_does_not_refuse_a_parquet_test_file(
    customers, tmp_path, fits_in_this_process
):
    customers().to_csv(tmp_path / "train.csv", sep=";", index=False)
    customers(seed=1).to_parquet(tmp_path / "test.parquet")
    options = {"trials": 1, "families": "linear", "tracking_uri": f"sqlite:///{tmp_path}/m.db"}
    result = automl.search(
        tmp_path / "train.csv", "y", delimiter=";", test=tmp_path / "test.parquet", **options
    )
    assert result.test.rows == len(customers(seed=1))
