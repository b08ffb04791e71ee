"""Each image's vertical CDR, kept in a result folder so that fusing it again gives the same baseline."""

from collections.abc import Mapping
from pathlib import Path

from glaucoma_fusion.data.tables import read_table
from glaucoma_fusion.system.spreadsheet import csv_text
from glaucoma_fusion.system.storage import write_text

CDR_FILE = "cdr.csv"
COLUMNS = ("image", "cdr_vertical")


def write_cdr(folder: Path, cdr: Mapping[str, float]) -> None:
    write_text(folder / CDR_FILE, csv_text(COLUMNS, ((image, float(value)) for image, value in cdr.items())))


def read_cdr(folder: Path) -> dict[str, float]:
    if not (folder / CDR_FILE).is_file():
        return {}
    table = read_table(folder / CDR_FILE, COLUMNS)
    values = {row["image"]: table.number(row, "cdr_vertical") for row in table.rows}
    return {image: value for image, value in values.items() if value is not None}
