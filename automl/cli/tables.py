"""Tables for a terminal."""

from collections.abc import Sequence

from automl.text import printable


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """Columns that are never wrapped or cut, so that grep finds a whole row."""
    from rich.cells import cell_len, set_cell_size

    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(set_cell_size, row, widths)).rstrip() for row in cells)
