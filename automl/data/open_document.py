"""The merged cells and percentages of an .ods worksheet, which Calamine does not give."""

import zipfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, iterparse

from automl.data.streams import open_bytes

Range = tuple[tuple[int, int], tuple[int, int]]  # the row and column of its first and last cell

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"


def read_layout(path: Path, title: str) -> tuple[list[Range], list[int]]:
    """Return the cells merged down a column, and the columns of mostly percentages."""
    merged, votes = list[Range](), Counter[int]()
    for row, column, cell in _cells(path, title):
        if (height := _count(cell, "rows-spanned")) > 1:
            merged.append(((row, column), (row + height - 1, column)))
        if vote := {"percentage": 1, "float": -1}.get(cell.get(_VALUE_TYPE, "")):
            for at in range(column, column + _count(cell, "columns-repeated")):
                votes[at] += vote
    return merged, [at for at, lead in votes.items() if lead > 0]


def _cells(path: Path, title: str) -> Iterator[tuple[int, int, Element]]:
    """Each cell of the worksheet with its row and column. A run of equal cells comes once."""
    with open_bytes(path) as stream, zipfile.ZipFile(stream) as archive:
        is_wanted, row = False, 0
        for event, element in iterparse(archive.open("content.xml"), ("start", "end")):
            if event == "start" and element.tag == f"{_TABLE}table":
                is_wanted = element.get(f"{_TABLE}name") == title
            elif event == "end" and element.tag == f"{_TABLE}table-row":
                if is_wanted:
                    column = 0
                    for cell in element:
                        yield row, column, cell
                        column += _count(cell, "columns-repeated")
                    row += _count(element, "rows-repeated")
                element.clear()


def _count(element: Element, what: str) -> int:
    return int(element.get(f"{_TABLE}number-{what}", 1))
