import csv

import numpy as np
import pytest
from PIL import Image

from glaucoma_fusion.data.phantom import draw_eye

HEALTHY, CUPPED = 0.12, 0.68  # area CDRs
MARKUP = "</script><img src=x onerror=alert(1)>"
ROWS = (  # image, area CDR, patient, eye, date, ward
    ("a.png", HEALTHY, "healthy", "right", "2026-01-05", "007"),
    ("b.png", HEALTHY, "healthy", "left", "2026-01-05", "007"),
    ("c.png", HEALTHY, "cupped", "right", "2026-01-05", "=1+1"),
    ("d.png", HEALTHY, "cupped", "left", "2024-01-05", "=1+1"),
    ("e.png", CUPPED, "cupped", "left", "2026-01-05", "1.50"),
    ("f.png", HEALTHY, MARKUP, "right", "", MARKUP),
    ("missing.png", None, MARKUP, "left", "", ""),
    ("g_left.png", HEALTHY, "", "", "", ""),
)


@pytest.fixture(scope="session")
def clinic(tmp_path_factory):
    """A table of synthetic photographs. They are larger than the pixels that gfuse works on, and not square."""
    folder = tmp_path_factory.mktemp("clinic")
    with (folder / "visits.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["image", "patient", "eye", "date", "ward", "decision"])
        for seed, (image, area_cdr, patient, eye, date, ward) in enumerate(ROWS):
            table.writerow([image, patient, eye, date, ward, "theirs"])
            if area_cdr:
                pixels = draw_eye(seed, area_cdr=area_cdr, size=400, eye=eye or "left").pixels
                wide = Image.fromarray(np.pad(pixels, ((0, 0), (40, 40), (0, 0)))).resize((1440, 1200))
                wide.save(folder / image, compress_level=1)
    return folder / "visits.csv"


@pytest.fixture(scope="session")
def triaged(clinic, quick_run, gfuse, tmp_path_factory):
    """Shared, so tests must not change it."""
    out = tmp_path_factory.mktemp("triage") / "out"
    gfuse("triage", clinic, "--out", out, "--run", quick_run, status=1)
    return out


@pytest.fixture(scope="session")
def rows_by():
    def read(path, column):
        with path.open(newline="", encoding="utf-8") as file:
            return {row[column]: row for row in csv.DictReader(file)}

    return read
