"""Artifacts for people to read: a fitted model written out, and checks of the residuals."""

import io

import pandas as pd

from automl.data.table import Table
from automl.data.writing import write_csv
from automl.families.family import Family
from automl.model_selection.predictions import LabelledPredictions
from automl.report.residual_checks import normal_quantile_svg, residuals_against_fitted_svg
from automl.report.search.figures import with_row_count
from automl.runtime.member import Member
from automl.tuning.nested import NestedResult

FOLDER = "readable"


def member_files(table: Table, family: Family, member: Member) -> dict[str, str]:
    """A member that was fitted on all rows of `table`, as the text of each file by its path."""
    pages = family.readable(member, table) if family.readable else {}
    return {f"{FOLDER}/{family.name}_{name}": _text(page) for name, page in pages.items()}


def residual_files(nested: NestedResult) -> dict[str, str]:
    """For regression, from predictions of rows that the predicting model had not seen."""
    answers = LabelledPredictions.pooled(
        [fold_result.answers for fold_result in nested.fold_results]
    )
    if answers.classes > 1:
        return {}
    where = with_row_count(
        "outer folds", [fold_result.rows.index for fold_result in nested.fold_results]
    )
    return {
        f"{FOLDER}/residuals_against_fitted.svg": residuals_against_fitted_svg(
            answers.predictions, answers.y, f"Residuals against fitted values, {where}"
        ),
        f"{FOLDER}/normal_quantiles.svg": normal_quantile_svg(
            answers.predictions, answers.y, f"Normal quantiles of the residuals, {where}"
        ),
    }


def _text(page: pd.DataFrame | str) -> str:
    if isinstance(page, str):
        return page
    text = io.StringIO()
    write_csv(page, text)
    return text.getvalue()
