"""What is known about each photograph before its pixels are read."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

Eye = Literal["left", "right"]
Sex = Literal["female", "male"]
Task = Literal["labels", "binary", "stages"]
PatientFrom = Literal["table", "name pattern", "DICOM", "file names", "folders"]
Cells = tuple[tuple[str, str], ...]  # (column, text) pairs
Points = tuple[tuple[float, float], ...]  # (x, y) in the upright original, whose first pixel covers 0..1


@dataclass(frozen=True)
class DrawnOutlines:
    disc: Points
    cup: Points


@dataclass(frozen=True)
class Sample:
    image: str  # unique name in every output: the path relative to DATA, with "/", prefixed when sources are joined
    path: Path
    label: str | None = None
    source: str = ""
    patient: str | None = None  # the plain id, the same in every source; never a person's name from a DICOM header
    eye: Eye | None = None
    age: float | None = None
    sex: Sex | None = None
    split: str | None = None
    disc_mask: Path | None = None
    cup_mask: Path | None = None
    date: str | None = None  # of the photograph, as YYYY-MM-DD
    extra: Cells = ()  # the table's columns that have no role in gfuse, in the table's order
    written: Cells = ()  # (role, the table's own text) for label, patient, eye, date, age and sex
    patient_from: PatientFrom | None = None
    outlines: DrawnOutlines | None = None  # a reader's correction; it goes before the masks

    @property
    def has_outlines(self) -> bool:
        """Whether disc and cup are given, as masks or as corrected outlines."""
        return bool(self.outlines or self.disc_mask)

    def without_masks(self) -> "Sample":
        """A reader's correction stays."""
        return replace(self, disc_mask=None, cup_mask=None)

    def without_outlines(self) -> "Sample":
        return replace(self, disc_mask=None, cup_mask=None, outlines=None)


@dataclass(frozen=True)
class Dataset:
    samples: tuple[Sample, ...]  # every label is one of `classes`
    classes: tuple[str, ...]  # by severity, the healthy class first
    notes: tuple[str, ...] = ()  # what the user must be told about how the labels were read
