"""A result's tables as files for a paper: CSV with every digit, and LaTeX as the page shows them."""

import re
from collections.abc import Iterator

from glaucoma_fusion.report import text_tables
from glaucoma_fusion.report.text_tables import Json, TextTable
from glaucoma_fusion.system.spreadsheet import csv_text
from glaucoma_fusion.system.wording import printable

NAMES = ("members", "patients", "baseline", "rules", "fusion", "classes", "confusion", "folds", "source", "sex", "age")
TABLE_FILES = tuple(f"tables/{name}.{suffix}" for name in NAMES for suffix in ("csv", "tex"))
LATEX = {
    **{letter: rf"\{letter}" for letter in "&%$#_{}"},
    **{letter: f"{{{letter}}}" for letter in "[]*"},  # at the start of a row, they would be options of the rule or \\
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "\n": " ",
}


def table_texts(metrics: Json) -> dict[str, str]:
    """The text of each of TABLE_FILES that this result has."""
    texts: dict[str, str] = {}
    for name, table in _tables(metrics):
        if table:
            texts |= {f"tables/{name}.csv": as_csv(table), f"tables/{name}.tex": as_latex(table)}
    return texts


def _tables(metrics: Json) -> Iterator[tuple[str, TextTable | None]]:
    yield "members", text_tables.members_table(metrics)
    yield "patients", text_tables.patients_table(metrics)
    yield "baseline", text_tables.baseline_table(metrics)
    yield "rules", text_tables.rules_table(metrics)
    yield "fusion", text_tables.fusion_table(metrics)
    yield "classes", text_tables.classes_table(metrics)
    yield "confusion", text_tables.confusion_table(text_tables.CONFUSION_CORNER, metrics["fusion"], metrics["classes"])
    yield "folds", text_tables.folds_table(metrics)
    for kind, parts in metrics["subgroups"].items():
        yield kind, text_tables.parts_table(kind.capitalize(), parts)


def as_csv(table: TextTable) -> str:
    """Shares lie between 0 and 1. The ends of an interval get a column each."""
    header, rows = [table.header[0]], [[line.name] for line in table.rows]
    for column, title in enumerate(table.header[1:]):
        cells = [line.cells[column] for line in table.rows]
        title, bounded = title.removesuffix(text_tables.WITH_INTERVAL), any(cell.bounds for cell in cells)
        header += [title, f"{title} low", f"{title} high"] if bounded else [title]
        for row, cell in zip(rows, cells, strict=True):
            numbers = [cell.value, *(cell.bounds or (None, None))] if bounded else [cell.value]
            row.extend("" if number is None else repr(number) for number in numbers)
    return csv_text(header, rows)


def as_latex(table: TextTable) -> str:
    """A booktabs `tabular`. With several columns, intervals stand below their estimates, so that it fits a page."""
    below = len(table.header) > 3
    rows = []
    for line in table.rows:
        texts = [line.name, *(cell.text if below else str(cell) for cell in line.cells)]
        rows.append([rf"\textbf{{{escape(text)}}}" if line.marked else escape(text) for text in texts])
        if below and any(cell.interval for cell in line.cells):
            rows.append(["", *(cell.interval and rf"{{\scriptsize {escape(cell.interval)}}}" for cell in line.cells)])
    header, *body = (" & ".join(row) + r" \\" for row in [list(map(escape, table.header)), *rows])
    begin = rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}"
    lines = [begin, r"\toprule", header, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"]
    return "\n".join([r"% Needs \usepackage{booktabs}", *lines, ""])


def escape(text: str) -> str:
    """Text that LaTeX prints as it is."""
    escaped = printable(text).translate(str.maketrans(LATEX))
    return re.sub(r"-(?=-)", "-{}", escaped).replace("–", "--")  # TeX joins two hyphens to a dash
