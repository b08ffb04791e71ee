"""Writing CSV in which a name such as =SUM(A1) stays text when a spreadsheet opens it."""

import csv
import io
import re
from collections.abc import Iterable
from typing import TextIO

FORMULA = re.compile(r"'*\s*[=+\-@]")  # apostrophes too, so that a name which starts with one survives unescaping
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def escape(cell: object) -> object:
    if isinstance(cell, str) and FORMULA.match(cell) and not NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell


def unescape(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


class CsvWriter:
    """Like the standard library's writer, with formulas defused. None is written as an empty cell."""

    def __init__(self, stream: TextIO) -> None:
        self._plain = csv.writer(stream, lineterminator="\n")
        self._quoted = csv.writer(stream, lineterminator="\n", quoting=csv.QUOTE_ALL)

    def writerow(self, row: Iterable[object]) -> None:
        cells = [escape(cell) for cell in row]
        # A spreadsheet set to split at semicolons or tabs would start a new cell there, and csv leaves "\r" bare.
        splits = any(isinstance(cell, str) and re.search(r"\r|[;\t]\s*[=+\-@]", cell) for cell in cells)
        (self._quoted if splits else self._plain).writerow(cells)

    def writerows(self, rows: Iterable[Iterable[object]]) -> None:
        for row in rows:
            self.writerow(row)


def csv_writer(stream: TextIO) -> CsvWriter:
    return CsvWriter(stream)


def csv_text(header: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    stream = io.StringIO()
    csv_writer(stream).writerows([header, *rows])
    return stream.getvalue()
