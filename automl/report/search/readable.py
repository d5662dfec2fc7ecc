"""Artifacts for people to read: a fitted model written out, and checks of the residuals."""

from automl.data.table import Table
from automl.data.writing import csv_text
from automl.families.family import Family
from automl.model_selection.predictions import LabelledPredictions
from automl.report.residual_checks import normal_quantile_svg, residuals_against_fitted_svg
from automl.report.search.figures import with_row_count
from automl.runtime.member import Member
from automl.tuning.finished import FinishedSearch

FOLDER = "readable"


def member_files(table: Table, family: Family, member: Member) -> dict[str, str]:
    """A member that was fitted on all rows of `table`, as the text of each file by its path."""
    pages = family.readable(member, table) if family.readable else {}
    return {
        f"{FOLDER}/{family.name}_{name}": page if isinstance(page, str) else csv_text(page)
        for name, page in pages.items()
    }


def residual_files(search: FinishedSearch) -> dict[str, str]:
    """For regression, from predictions of rows that the predicting model had not seen."""
    if search.table.target.classes:
        return {}
    labelled = LabelledPredictions.pooled(search.outer_folds)
    where = with_row_count("outer folds", [fold.rows.index for fold in search.nested.fold_results])
    return {
        f"{FOLDER}/residuals_against_fitted.svg": residuals_against_fitted_svg(
            labelled.predictions, labelled.y, f"Residuals against fitted values, {where}"
        ),
        f"{FOLDER}/normal_quantiles.svg": normal_quantile_svg(
            labelled.predictions, labelled.y, f"Normal quantiles of the residuals, {where}"
        ),
    }
