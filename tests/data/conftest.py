import numpy as np
import pandas as pd
import pytest

from automl.data.table import ReadOptions, load_table


@pytest.fixture
def clean():
    """Forty rows with a column of each common kind."""
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, 40), "D")
    return pd.DataFrame(
        {
            "amount": rng.uniform(-3000, 3000, 40).round(2),
            "visits": rng.integers(0, 9, 40),
            "city": rng.choice(["Köln", "São Paulo", "Washington, D.C."], 40),
            "member": rng.choice(["true", "false"], 40),
            "joined": days.strftime("%Y-%m-%d"),
            "churn": rng.choice(["no", "yes"], 40),
        }
    )


@pytest.fixture
def load_text(tmp_path):
    def load(text, name="table.csv", encoding="utf-8", target="churn", **options):
        path = tmp_path / name
        path.write_bytes(text.encode(encoding))
        return load_table(path, ReadOptions(target=target, **options))

    return load


@pytest.fixture
def load_column():
    """Load a table whose first column `x` repeats the given cells."""

    def load(cells, **options):
        x = pd.Series(list(cells) * -(-24 // len(cells)))
        frame = pd.DataFrame({"x": x, "other": x.index % 3, "y": x.index % 2})
        return load_table(frame, ReadOptions(target="y", **options))

    return load
