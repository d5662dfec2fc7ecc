"""The tag automl.data_sha256 tells whether two runs saw the same data, across releases too."""

import numpy as np
import pandas as pd
import pytest

from automl.data.table import ReadOptions, load_table


@pytest.mark.parametrize(
    ("target", "released"),
    [
        (["no", "yes"], "952c0fb2ef53c841"),
        ([3, 1, 2], "c95f4a606bb8f543"),
        (np.arange(60) / 7, "1c7cc6234fbee46e"),
    ],
)
def test_a_table_has_the_hash_that_the_first_release_gave_it(target, released):
    frame = pd.DataFrame(
        {"x": np.arange(60) % 7, "c": list("aab") * 20, "y": np.resize(target, 60)}
    )
    assert load_table(frame, ReadOptions(target="y")).digest.startswith(released)
