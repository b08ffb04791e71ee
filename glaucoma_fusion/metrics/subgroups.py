"""Each image's source, sex and age, kept in a run so that fusing it again gives the same subgroups."""

from bisect import bisect
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import cast

from glaucoma_fusion.data.samples import Sample, Sex
from glaucoma_fusion.data.tables import read_table
from glaucoma_fusion.system.spreadsheet import csv_text
from glaucoma_fusion.system.storage import write_text

DETAILS_FILE = "details.csv"
AGE_EDGES = (50, 60, 70)
AGE_BANDS = ("0–49", "50–59", "60–69", "70+")


def subgroups(images: Sequence[str], details: Mapping[str, Sample]) -> dict[str, list[str | None]]:
    """Each image's source, sex and age band, or None where unknown. A single source is no subgroup."""
    samples = [details.get(image) for image in images]
    keys: dict[str, list[str | None]] = {
        "source": [sample.source or None if sample else None for sample in samples],
        "sex": [sample.sex if sample else None for sample in samples],
        "age": [AGE_BANDS[bisect(AGE_EDGES, s.age)] if s and s.age is not None else None for s in samples],
    }
    if len(set(keys["source"])) < 2:
        del keys["source"]
    return {kind: values for kind, values in keys.items() if any(values)}


def write_details(folder: Path, samples: Sequence[Sample]) -> None:
    rows = ((sample.image, sample.source, sample.sex, sample.age) for sample in samples)
    write_text(folder / DETAILS_FILE, csv_text(("image", "source", "sex", "age"), rows))


def read_details(folder: Path) -> list[Sample]:
    if not (folder / DETAILS_FILE).is_file():
        return []
    table = read_table(folder / DETAILS_FILE, ("image", "source", "sex", "age"))
    return [
        Sample(
            row["image"],
            Path(row["image"]),
            source=row["source"],
            sex=cast(Sex | None, row["sex"] or None),
            age=table.number(row, "age"),
        )
        for row in table.rows
    ]
