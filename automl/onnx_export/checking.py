"""Compares an ONNX file with its model, on made-up rows with gaps and unknown levels."""

from typing import Any

import numpy as np
import onnxruntime

from automl.onnx_export.graph import Untraceable
from automl.onnx_export.inputs import known_spellings, read_cells
from automl.runtime.features import Kind
from automl.runtime.task import Array

ROWS = 500
TOLERANCE = 1e-4  # of a probability, or of the standard deviation of a number's predictions
ROUNDING = 1e-6  # a share of an answer itself, for a model whose answers are all alike
UNKNOWN = "\N{REPLACEMENT CHARACTER} unknown"
# The chance of each kind of cell: one of the column's quantiles, a value between two of them,
# a gap, and a far value or an unknown level.
CHANCES = (0.55, 0.3, 0.1, 0.05)


def open_session(content: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])


def check_agreement(content: bytes, model: Any, quantiles: Array) -> float:
    """Return the largest difference, or refuse one beyond `TOLERANCE`.

    `quantiles` has some typical values of each feature, as a `TrainingProfile` does.
    """
    schema, task, threshold = model.schema, model.target.task, model.blend.threshold
    inputs, values = made_up_rows(schema, quantiles)
    session = open_session(content)
    names = [output.name for output in session.get_outputs()]
    found = dict(zip(names, session.run(None, inputs), strict=True))
    expected = task.columns(model.outputs(schema.stack(values, ROWS)), threshold)
    is_wrong, largest = np.zeros(ROWS, bool), 0.0
    if task.classes:  # a row at the threshold may fall on either side, so its own answers decide
        own = np.column_stack([found[name] for name in task.output_names])
        labels = task.labels(task.decide(own, threshold))
        is_wrong |= found["prediction"] != labels.astype(found["prediction"].dtype)
        del expected["prediction"]
    for name, column in expected.items():
        spread = max(column.std(), ROUNDING / TOLERANCE * np.abs(column).max()) or 1.0
        differences = np.abs(found[name] - column) / (1.0 if task.classes else spread)
        is_wrong |= ~(differences <= TOLERANCE)
        largest = max(largest, float(differences.max()))
    if is_wrong.any():
        raise Untraceable(f"ONNX gives other answers for {is_wrong.sum()} of {ROWS} made-up rows")
    return largest


def made_up_rows(schema: Any, quantiles: Array) -> tuple[dict[str, Array], list[Array]]:
    """Return the file's inputs, and the values that the model reads from the same cells."""
    rng, inputs, values = np.random.default_rng(0), {}, []
    for column, typical in zip(schema.columns, quantiles.T, strict=True):
        kinds = rng.choice(len(CHANCES), ROWS, p=CHANCES)
        usual, other = rng.choice(typical, (2, ROWS))
        if column.kind == Kind.CATEGORY:
            levels = np.array([*column.levels, UNKNOWN], object)
            common = levels[np.nan_to_num(usual, nan=-1).astype(int)]
            spellings = rng.choice(np.array(known_spellings(column)[0], object), ROWS)
            cells = np.choose(kinds, [common, spellings, "", UNKNOWN]).astype(object)
            cells[::7] = " " + cells[::7] + "  "
            read = read_cells(column, cells.tolist())
        else:
            if column.kind == Kind.BOOLEAN:
                other = usual = np.where(kinds, rng.integers(2, size=ROWS), usual)
            shares = rng.random(ROWS)
            between, far = usual + shares * (other - usual), usual + (other - usual) / shares**2
            cells = np.choose(kinds, [usual, between, np.nan, far])
            if schema.has_exposure and column is schema.columns[-1]:
                cells = np.where(kinds < 2, cells, 0.0)
            elif sentinels := getattr(column, "sentinels", ()):
                cells[: len(sentinels)] = sentinels
            read = column.clean(cells) if hasattr(column, "clean") else cells
        inputs[str(column.name)] = cells
        values.append(read)
    return inputs, values
