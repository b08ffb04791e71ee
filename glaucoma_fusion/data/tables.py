"""The one reader of CSV and XLSX tables, as spreadsheets and people save them."""

import csv
import io
import math
import re
import shlex
import unicodedata
import warnings
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from glaucoma_fusion.data.in_memory import TableInMemory
from glaucoma_fusion.errors import GfuseError, UsageError
from glaucoma_fusion.system.spreadsheet import unescape

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods")
MAX_TABLE_BYTES = 200_000_000  # for a workbook, once unpacked
TITLE_ROWS = 50  # how far down the header may stand
DELIMITERS = ",;\t|"
END = "\0"  # put after the last line: if it turns up inside a cell, a quote was left open
IMAGE_FILE = re.compile(r"\.(jpe?g|png|tiff?|bmp|dcm)$", re.IGNORECASE)
MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "-", "–", "—", "?"}

Grid = list[tuple[int, list[str]]]  # line number, cells


class NoHeader(GfuseError):
    """No row of the table has the required columns."""


class NoSuchColumn(UsageError):
    """--column names a column that the table lacks."""

    def __init__(self, message: str, role: str) -> None:
        super().__init__(message)
        self.role = role


@dataclass(frozen=True)
class Row:
    line: int  # as an editor or a spreadsheet counts
    cells: Mapping[str, str]

    def __getitem__(self, column: str) -> str:
        """The cell's text without surrounding space; empty if the table has no such column."""
        return self.cells.get(column, "")


@dataclass(frozen=True)
class Table:
    path: Path
    columns: tuple[str, ...]
    rows: tuple[Row, ...]
    headers: Mapping[str, str]  # each column's name as the file has it

    def where(self, row: Row) -> str:
        return f"{self.path}, line {row.line}"

    def number(self, row: Row, column: str) -> float | None:
        """The cell as a finite number, with a decimal point or comma or as a percentage; None if it is blank."""
        text = unicodedata.normalize("NFKC", row[column])
        if text.casefold() in MISSING:
            return None
        try:
            value = float(text.removesuffix("%").replace(",", ".").replace("−", "-"))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise GfuseError(f"{self.where(row)}: {column} is {text!r}, which is not a number")
        return value / 100 if text.endswith("%") else value


def read_table(
    path: Path,
    required: Sequence[str] = ("image",),
    optional: Sequence[str] = (),
    aliases: Mapping[str, str] | None = None,
    *,
    fallbacks: Mapping[str, str] | None = None,
    chosen: Mapping[str, str] | None = None,
) -> Table:
    """Read the rows under the first header that has the `required` columns. Titles and empty rows are passed over.

    `required` and `optional` names match in any letter case and spacing, and `aliases` maps other names to them.
    `fallbacks` are aliases that count only where no column has the role. `chosen` is --column, and overrules all.
    Other columns keep their names as written, except that the prefix of `P Normal` or `P_Normal` becomes `p_`.
    """
    exact = {_key(name): name for name in (*required, *optional)}
    others = {_key(alias): name for alias, name in (aliases or {}).items()}
    spare = {_key(alias): name for alias, name in (fallbacks or {}).items()}
    chosen = chosen or {}
    found = []
    first_rows = []
    for sheet, grid in _grids(path):
        first_rows += [cells for _, cells in grid[:TITLE_ROWS]]
        for position, (_, cells) in enumerate(grid[:TITLE_ROWS]):
            header = _column_names(cells, exact, others, spare, chosen)
            if {*required, *chosen} <= set(header):
                found.append((sheet, header, grid[position:]))
                break
    if not found:
        raise _no_header(path, first_rows, required, chosen, advise=aliases is not None and fallbacks is not None)
    sheets = list(dict.fromkeys(sheet for sheet, _, _ in found))
    if len(sheets) > 1:
        raise GfuseError(f"{path}: the sheets {', '.join(map(repr, sheets))} each hold a table. Keep one of them")
    _, header, grid = max(found, key=lambda candidate: len(candidate[1]))
    return _table(path, header, grid)


def header_test(path: Path) -> Callable[[str], bool]:
    """Tells whether a name stands in the table's first rows. The file is read once, however often it is asked."""
    keys = {_key(cell) for _, grid in _grids(path) for _, cells in grid[:TITLE_ROWS] for cell in cells}
    return lambda name: _key(name) in keys


def _key(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def _column_names(
    cells: list[str],
    exact: Mapping[str, str],
    others: Mapping[str, str],
    spare: Mapping[str, str],
    chosen: Mapping[str, str],
) -> list[str]:
    names = [exact.get(_key(cell), re.sub(r"^[pP][ _]", "p_", cell)) for cell in cells]
    names = [others[_key(name)] if others.get(_key(name), name) not in names else name for name in names]
    keys = [_key(cell) for cell in cells]
    for key, role in spare.items():
        if role not in names and key in keys:
            names[keys.index(key)] = role
    names = [f"{cell} (not used)" if name in chosen else name for cell, name in zip(cells, names, strict=True)]
    for role, name in chosen.items():
        if name in cells or _key(name) in filter(None, keys):
            names[cells.index(name) if name in cells else keys.index(_key(name))] = role
    return names


def _no_header(
    path: Path, rows: list[list[str]], required: Sequence[str], chosen: Mapping[str, str], advise: bool
) -> GfuseError:
    widest = max(rows, key=len, default=[])
    if not widest:
        return NoHeader(f"{path}: no header row with the columns {', '.join(required)}. The table is empty")
    listed = ", ".join([repr(cell[:40]) for cell in widest if cell][:20])
    seen = {_key(cell) for cells in rows for cell in cells}
    for role, name in chosen.items():
        if _key(name) not in seen:
            return NoSuchColumn(f"--column {role}={name}: {path} has no such column. Found {listed}", role)
    message = f"{path}: no header row with the columns {', '.join(required)}. Found {listed}"
    if advise:
        below = [cells for cells in rows[rows.index(widest) + 1 :] if len(cells) == len(widest)]
        files = [name for name, *cells in zip(widest, *below, strict=True) if any(map(IMAGE_FILE.search, cells))]
        message += ". Name the images' column with --column " + shlex.quote(f"image={[*files, 'NAME'][0]}")
    return NoHeader(message)


def _table(path: Path, header: list[str], grid: Grid) -> Table:
    columns = [name for name in header if name]
    repeated = sorted({name for name in columns if columns.count(name) > 1})
    if repeated:
        rivals = [cell for cell, name in zip(grid[0][1], header, strict=True) if name == repeated[0]]
        option = (
            f", or choose with --column {shlex.quote(f'{repeated[0]}={rivals[0]}')}" if len(set(rivals)) > 1 else ""
        )
        raise GfuseError(
            f"{path}: more than one column stands for {', '.join(map(repr, repeated))}. Keep one of each{option}"
        )
    if END in grid[-1][1][-1]:
        raise GfuseError(f"{path}: a quote is opened and never closed, in the row that starts {grid[-1][1][0][:40]!r}")
    rows = []
    for line, cells in grid[1:]:
        if any(cells[len(header) :]):
            raise GfuseError(
                f"{path}, line {line}: more cells than the header has. Put quotes round a cell with a comma"
            )
        named = {name: unescape(cell) for name, cell in zip(header, cells, strict=False) if name}
        if any(named.values()) and cells != grid[0][1]:  # tables pasted together repeat the header
            rows.append(Row(line, named))
    headers = {name: unescape(cell) for name, cell in zip(header, grid[0][1], strict=True) if name}
    return Table(path, tuple(columns), tuple(rows), headers)


def _grids(path: Path) -> Iterator[tuple[str, Grid]]:
    """Each way to read the file as a grid: one per visible sheet, or one per delimiter that its first lines use."""
    if isinstance(path, TableInMemory):
        yield "", [(line, [_clean(value) for value in row]) for line, row in enumerate(path.content, 1)]
        return
    if not path.is_file():
        raise GfuseError(f"{path}: no such table")
    if path.suffix.lower() in (".xls", ".ods"):
        raise GfuseError(f"{path}: save this table as XLSX or CSV")
    _hold_to_limit(path, path.stat().st_size)
    if zipfile.is_zipfile(path) or path.suffix.lower() in (".xlsx", ".xlsm"):
        yield from _sheets(path)
        return
    if path.stat().st_size == 0:
        return
    try:
        text = path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise GfuseError(f"{path} is not UTF-8 text. Save it as CSV UTF-8 or as XLSX") from error
    if END in text:
        raise GfuseError(f"{path} is not a text table. Save it as CSV UTF-8 or as XLSX")
    head = "".join(islice(io.StringIO(text, newline=""), TITLE_ROWS))
    for delimiter in [","] + [other for other in DELIMITERS[1:] if other in head]:
        reader = csv.reader(io.StringIO(f"{text}\n{END}", newline=""), delimiter=delimiter, skipinitialspace=True)
        try:
            grid = [(reader.line_num, [_clean(cell) for cell in cells]) for cells in reader]
        except csv.Error as error:
            raise GfuseError(f"{path}, line {reader.line_num}: {error}. Is a quote left open?") from error
        yield "", [(line, cells) for line, cells in grid if any(cells) and cells != [END]]


def _sheets(path: Path) -> list[tuple[str, Grid]]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            _hold_to_limit(path, sum(member.file_size for member in archive.infolist()))
        with path.open("rb") as stream, warnings.catch_warnings(action="ignore"):  # about styles and extensions
            grids = []
            for sheet in openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets:
                if sheet.sheet_state == "visible":
                    sheet.reset_dimensions()  # some programs record a wrong extent
                    rows = [[_clean(value) for value in values] for values in sheet.iter_rows(values_only=True)]
                    grids.append((sheet.title, [(line, cells) for line, cells in enumerate(rows, 1) if any(cells)]))
            return grids
    except (GfuseError, PermissionError):
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
        raise GfuseError(f"{path} is damaged, locked with a password or no XLSX workbook") from error


def _hold_to_limit(path: Path, size: int) -> None:
    if size > MAX_TABLE_BYTES:
        raise GfuseError(f"{path} is over the limit of {MAX_TABLE_BYTES // 10**6} MB for a table")


def _clean(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = "" if value is None else str(value)
    return unicodedata.normalize("NFC", text).strip().strip("\ufeff\u200b\x1a").strip()
