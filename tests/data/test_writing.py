import io

import pandas as pd
import pytest

from automl.data.writing import as_plain_text, check_destination, write_csv, write_file
from automl.runtime.errors import AutoMLError


@pytest.mark.parametrize("text", ["=1+1", " =A1", "@SUM(A1)", "+cmd|x", "-2+3", "\t=1"])
def test_formulas_become_text(text):
    assert as_plain_text(text) == "'" + text


@pytest.mark.parametrize("text", ["-1.5", "-1,5", "+44", "-1e-5", "-", "<=50K", "007", "NA", "a=b"])
def test_ordinary_values_stay_as_they_are(text):
    assert as_plain_text(text) == text


def test_headers_and_cells_are_both_guarded():
    stream = io.StringIO()
    write_csv(pd.DataFrame({"=a": ["=b", None], "n": [-1, 2]}), stream)
    assert stream.getvalue() == "'=a,n\n'=b,-1\n,2\n"


@pytest.mark.parametrize("link", ["symlink_to", "hardlink_to"])
def test_a_link_to_the_input_is_refused(link, tmp_path):
    source, output = tmp_path / "in.csv", tmp_path / "out.csv"
    source.touch()
    getattr(output, link)(source)
    with pytest.raises(AutoMLError, match="is the input file"):
        check_destination(output, source)


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
@pytest.mark.parametrize(
    ("failure", "raised"),
    [(OSError(28, "No space left"), AutoMLError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failed_write_leaves_the_old_file(name, failure, raised, tmp_path):
    def chunks():
        yield pd.DataFrame({"a": range(10_000)})
        raise failure

    output = tmp_path / name
    output.write_text("old")
    with pytest.raises(raised):
        write_file(chunks(), output)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "old")]
