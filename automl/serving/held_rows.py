"""Finds what a registered model holds of its training rows."""

import io
from contextlib import suppress

import cloudpickle
from sklearn.kernel_approximation import Nystroem

from automl.families.catalog import FAMILIES
from automl.runtime.errors import AutoMLError
from automl.runtime.features import Kind
from automl.serving.loading import LoadedModel

IMPUTER = "the filling of gaps"  # as a keeper of rows
# The attributes in which scikit-learn's estimators keep rows.
_ROW_ATTRIBUTES = frozenset({"support_vectors_", "_fit_X", "X_fit_", "X_train_", "X_"})


def rows_kept_by(model: LoadedModel) -> list[str]:
    """Name the parts that hold rows. A user's family may hold them without having said so."""
    parts = set(model.metadata["rows_kept_by"])
    with suppress(AutoMLError):  # some kinds have no members, and release 0.1.0 listed none
        own = [member for member in model.members if member.family not in FAMILIES]
        parts |= {
            member.family
            for member in own
            if _holds_rows(member.predictor, model.profile.tally.rows)
        }
    return sorted(parts)


def keeps_single_rows(model: LoadedModel) -> bool:
    """Tell whether release 0.1.0 made it, which kept rows' targets and weights in any predictor."""
    return "fewest_rows_per_level" not in model.metadata and model.target.name is not None


def columns_with_rare_levels(model: LoadedModel) -> list[str]:
    """Name the columns in which a model of the first format may keep a level of one row."""
    if model.metadata["automl_format"] > 1:
        return []
    return [
        str(column.name)
        for position, column in enumerate(model.schema.columns)
        if column.kind == Kind.CATEGORY and model.profile.tally.unseen[position]
    ]


def _holds_rows(predictor: object, rows: int) -> bool:
    """Look through all that it refers to, for a known keeper or a matrix as long as the table."""
    found = False

    class Search(cloudpickle.Pickler):
        def persistent_id(self, part: object) -> None:
            nonlocal found
            shape = getattr(part, "shape", None)
            found = (
                found
                or isinstance(part, Nystroem)
                or not _ROW_ATTRIBUTES.isdisjoint(getattr(part, "__dict__", ()))
                or (isinstance(shape, tuple) and len(shape) > 1 and shape[0] == rows)
            )

    Search(io.BytesIO()).dump(predictor)
    return found
