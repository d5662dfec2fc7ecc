"""What was decided in reading a table reaches a Python caller and the JSON."""

import automl


def test_a_search_returns_the_notes_of_reading(customers, tmp_path):
    frame = customers(rows=60).assign(y=["stayed", "left"] * 29 + ["Stayed", None])
    result = automl.search(
        frame,
        "y",
        trials=1,
        families="linear",
        outer_folds=1,
        jobs=1,
        tracking_uri=f"sqlite:///{tmp_path / 'mlflow.db'}",
    )
    merged = "In the target, counted 'Stayed' as 'stayed'. To keep spellings apart, pass the column"
    set_aside = "Set aside 1 row with no target."
    assert result.notes == [f"{merged} to `categorical`.", set_aside]
    assert result.to_dict()["notes"] == [f"{merged} to --categorical.", set_aside]
