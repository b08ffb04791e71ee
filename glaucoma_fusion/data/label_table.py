"""A table of photographs, one a row, as samples."""

import os
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from unicodedata import normalize

from glaucoma_fusion.data.files import Finder, image_name
from glaucoma_fusion.data.samples import Eye, Sample, Sex
from glaucoma_fusion.data.tables import MISSING, Row, read_table
from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.system.wording import bullets, counted, some

COLUMNS = ("image", "label", "patient", "eye", "age", "sex", "split", "disc_mask", "cup_mask")
ALIASES = {
    **dict.fromkeys(("images", "file", "filename", "path", "filepath", "image path", "image name", "photo"), "image"),
    **dict.fromkeys(("labels", "class", "diagnosis"), "label"),
    **dict.fromkeys(("patient id", "patient no", "patient number", "subject", "subject id"), "patient"),
    **dict.fromkeys(("laterality", "side"), "eye"),
    **dict.fromkeys(("patient age", "age years"), "age"),
    **dict.fromkeys(("gender", "patient sex"), "sex"),
}
EYES: dict[str, Eye] = {
    **dict.fromkeys(("left", "l", "os", "le", "left eye"), "left"),
    **dict.fromkeys(("right", "r", "od", "re", "right eye"), "right"),
}
SEXES: dict[str, Sex] = {
    **dict.fromkeys(("female", "f", "woman", "w"), "female"),
    **dict.fromkeys(("male", "m", "man"), "male"),
}
UNKNOWN = MISSING | {"unknown", "none"}
OLDEST = 130


def split_of(name: str) -> str | None:
    """train, val or test for the usual spellings of those, otherwise None."""
    match = re.fullmatch(r"(train|val|test)(ing|id|idation)?([ _-]?(set|data|images))?", name.casefold())
    return match[1] if match else None


def age_of(text: str) -> float | None:
    match = re.fullmatch(r"(\d+(?:[.,]\d+)?(?:e\+?\d+)?)\s*(y|yrs?|years?)?", normalize("NFKC", text).casefold())
    age = float(match[1].replace(",", ".")) if match else None
    return age if age is not None and age <= OLDEST else None


def read_inputs(path: Path) -> list[Sample]:
    """One sample for each row. A file that is not found keeps its place, to be reported when it is read."""
    table = read_table(path, COLUMNS[:1], COLUMNS[1:], ALIASES)
    finder = Finder(path.parent)
    return [_sample(row, finder)[0] for row in table.rows]


def read_labelled(path: Path) -> tuple[list[Sample], list[str]]:
    """Samples that all have a label and a file, and notes. Every faulty row is named in one error."""
    table = read_table(path, COLUMNS[:2], COLUMNS[2:], ALIASES)
    finder = Finder(path.parent)
    kept: dict[Path, tuple[Row, Sample]] = {}
    faults, repeats = [], []
    for row in table.rows:
        sample, problems = _sample(row, finder)
        if sample.label is None and row["image"]:
            problems.append(f"{row['image']} has no label")
        first_row, first = kept.setdefault(Path(os.path.abspath(sample.path)), (row, sample))  # noqa: PTH100
        if first is not sample and not problems:
            repeats.append(sample.image)
            differing = [name for name in COLUMNS[1:] if _cell(first, name) != _cell(sample, name)]
            if differing:
                problems.append(f"{row['image']} is also on line {first_row.line}, with another {differing[0]}")
        faults += [f"line {row.line}: {problem}" for problem in problems]
    if faults:
        raise GfuseError(f"{path} has {counted(len(faults), 'fault')}. Mend or remove these rows:{bullets(faults)}")
    notes = [f"Named more than once in {path.name}, and used once: {some(repeats)}."] if repeats else []
    for column in ("eye", "age", "sex"):
        odd = [row[column] for row, sample in kept.values() if getattr(sample, column) is None and _known(row[column])]
        if odd:
            notes.append(f"The {column} of {counted(len(odd), 'row')} is taken as unknown: {some(dict.fromkeys(odd))}.")
    samples, merged = _same_patients([sample for _, sample in kept.values()])
    return samples, notes + merged


def _cell(sample: Sample, column: str) -> str:
    return str(getattr(sample, column)).casefold()


def _known(text: str) -> str | None:
    return None if text.casefold() in UNKNOWN else text


def _sample(row: Row, finder: Finder) -> tuple[Sample, list[str]]:
    problems = [] if row["image"] else ["no image is named"]
    paths = {}
    for column in ("image", "disc_mask", "cup_mask"):
        written = row[column]
        if written if column == "image" else _known(written):
            found = finder.find(written) or (finder.search(written) if column == "image" else [])
            if len(found) > 1:
                problems.append(f"{written} may mean {some(_name(finder.folder, each) for each in found)}")
            elif not found:
                problems.append(f"{written} was not found")
            paths[column] = found[0] if len(found) == 1 else finder.folder / written.replace("\\", "/")
    if "cup_mask" in paths and "disc_mask" not in paths:
        problems.append("a cup mask needs a disc mask")
    sample = Sample(
        image=_name(finder.folder, paths["image"]) if "image" in paths else f"(line {row.line})",
        path=paths.get("image", finder.folder),
        label=None if row["label"].casefold() in MISSING else row["label"],
        patient=_known(row["patient"]),
        eye=EYES.get(row["eye"].casefold()),
        age=age_of(row["age"]),
        sex=SEXES.get(row["sex"].casefold()),
        split=split_of(row["split"]) or _known(row["split"]),
        disc_mask=paths.get("disc_mask"),
        cup_mask=paths.get("cup_mask"),
    )
    return sample, problems


def _name(folder: Path, path: Path) -> str:
    """Relative to the table, unless the table gives an absolute path to somewhere else."""
    for base in (folder, folder.absolute()):
        if path.is_relative_to(base):
            return image_name(path.relative_to(base).as_posix())
    return image_name(path.as_posix())


def _same_patients(samples: list[Sample]) -> tuple[list[Sample], list[str]]:
    """Join ids that a spreadsheet or a typist may have made from one, since splitting a patient leaks."""

    def key(patient: str) -> str:
        return re.sub(r"^0*(\d+?)([.,]0+)?$", r"\1", " ".join(patient.casefold().split()))

    spellings: dict[str, set[str]] = defaultdict(set)
    for sample in samples:
        if sample.patient:
            spellings[key(sample.patient)].add(sample.patient)
    joined = [" = ".join(sorted(group)) for group in spellings.values() if len(group) > 1]
    if not joined:
        return samples, []
    samples = [replace(each, patient=min(spellings[key(each.patient)])) if each.patient else each for each in samples]
    return samples, [f"Patient ids that differ only in zeros or letter case are taken as one patient: {some(joined)}."]
