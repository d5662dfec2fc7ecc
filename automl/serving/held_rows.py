"""Finds what a registered model holds of its training rows."""

import io
from contextlib import suppress

import cloudpickle
from sklearn.kernel_approximation import Nystroem

from automl.families.catalog import FAMILIES
from automl.runtime.errors import AutoMLError
from automl.runtime.features import Kind
from automl.runtime.names import listing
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


def describe_held_rows(model: LoadedModel) -> str:
    """Say what a reader of the model's files could learn about its training rows."""
    if keepers := rows_kept_by(model):
        text = (
            f"It holds training rows, kept by {' and '.join(keepers)}. They are "
            "encoded but recoverable, so share it only with those who may see the data."
        )
    elif "fewest_rows_per_level" not in model.metadata and model.target.name is not None:
        text = (
            "It was made by automl 0.1.0, so it may give back the target of a row with a level or "
            "a word of its own, and a forest in it holds every row's weight. Search again before "
            "you share it with those who may not see the data."
        )
    else:
        text = (
            "It holds no training rows. It does hold column names, labels, quantiles, extremes and "
            "split points, and each level or word of two rows or more (names too, if a column has "
            "them) with what the target is like for it. A tree's leaf may rest "
            "on one row, so whoever knows a row's other columns may learn its target."
        )
    if columns := _columns_with_rare_levels(model):
        text += (
            " An earlier release made it, so it names even the levels of one row, in "
            f"{listing(columns)}. A new search stores none of those."
        )
    return text


def _columns_with_rare_levels(model: LoadedModel) -> list[str]:
    """Name the columns in which a model of the first format may keep a level of one row."""
    if model.metadata["automl_format"] > 1:
        return []
    return [
        str(column.name)
        for position, column in enumerate(model.schema.columns)
        if column.kind == Kind.CATEGORY and model.profile.tally.unseen[position]
    ]


def _holds_rows(predictor: object, rows: int) -> bool:
    """Tell whether a predictor refers to a known keeper of rows, or to a matrix of that length."""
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
