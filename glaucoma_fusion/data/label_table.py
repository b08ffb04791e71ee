"""A table of photographs, one a row, as samples."""

import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from glaucoma_fusion.data.data_source import ROLES, DataSource
from glaucoma_fusion.data.files import Finder, image_name
from glaucoma_fusion.data.in_memory import PictureInMemory, TableInMemory, picture_in_memory
from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.data.tables import MISSING, NoHeader, Row, Table, read_table
from glaucoma_fusion.data.values import age_of, dates_of, eye_of, known, patient_key, patient_of, sex_of, split_of
from glaucoma_fusion.data.vocabulary import is_known_class
from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.system.wording import bullets, counted, some

ALIASES = {
    **dict.fromkeys(("images", "file", "filename", "path", "filepath", "image path", "image name", "photo"), "image"),
    **dict.fromkeys(("labels", "class", "diagnosis"), "label"),
    **dict.fromkeys(("patient id", "patient no", "patient number", "subject", "subject id"), "patient"),
    **dict.fromkeys(("laterality", "side"), "eye"),
    **dict.fromkeys(("patient age", "age years"), "age"),
    **dict.fromkeys(("gender", "patient sex"), "sex"),
}
# Names that take a role only if no column has it yet. The first of a role's names wins.
FALLBACKS = {
    **dict.fromkeys(("fundus", "img", "img name", "img path", "image file", "image id", "photograph"), "image"),
    **dict.fromkeys(("glaucoma", "glaucoma label", "label glaucoma 1", "is glaucoma", "gon", "final label"), "label"),
    **dict.fromkeys(("binary labels", "types"), "label"),
    **dict.fromkeys(("mrn", "pid", "pat id", "patient code", "participant", "participant id", "person id"), "patient"),
    **dict.fromkeys(("exam eye", "eye side"), "eye"),
    **dict.fromkeys(("exam date", "visit date", "study date", "acquisition date", "date of visit"), "date"),
    **dict.fromkeys(("fundus od seg", "od mask", "disk mask"), "disc_mask"),
    **dict.fromkeys(("fundus oc seg", "oc mask"), "cup_mask"),
}
WRITTEN = ("label", "patient", "eye", "date", "age", "sex", "split", "expert_cdr")
ID_COLUMN = re.compile(r"(?i:pa[tcz]ient|subject|person|case|record|(?<![a-z])(id|no|nr)(?![a-z]))|I[Dd]$")
MOST_CLASSES = 12  # in a column that is suggested as the label


def read_inputs(path: Path, source: DataSource) -> list[Sample]:
    """One sample for each row. A file that is not found keeps its place, to be reported when it is read."""
    return [sample for _, sample, _ in _samples(_read(path, source), source)]


def read_labelled(path: Path, source: DataSource) -> tuple[list[Sample], list[str]]:
    """Samples that all have a label and a file, and notes. Every faulty row is named in one error."""
    table = _read(path, source)
    needs_label = "(?P<label>" not in (source.name_pattern or "")
    if needs_label and "label" not in table.columns:
        raise GfuseError(f"{path} has no column named label. {_label_advice(table)}")
    kept: dict[Path, tuple[Row, Sample]] = {}
    faults, repeats = [], []
    for row, sample, problems in _samples(table, source):
        if needs_label and sample.label is None and row["image"]:
            problems.append(f"{row['image']} has no label")
        first_row, first = kept.setdefault(Path(os.path.abspath(sample.path)), (row, sample))  # noqa: PTH100
        if first is not sample and not problems:
            repeats.append(sample.image)
            differing = [name for name in ROLES[1:] if _cell(first, name) != _cell(sample, name)]
            if differing:
                problems.append(f"{row['image']} is also on line {first_row.line}, with another {differing[0]}")
        faults += [f"line {row.line}: {problem}" for problem in problems]
    if faults:
        lost = any(fault.endswith("was not found") or " may mean " in fault for fault in faults)
        advice = "Name the images' folder with --images DIR, or mend" if lost else "Mend"
        raise GfuseError(f"{path} has {counted(len(faults), 'fault')}. {advice} or remove these rows:{bullets(faults)}")
    notes = [f"Named more than once in {path.name}, and used once: {some(repeats)}."] if repeats else []
    for column in ("eye", "date", "age", "sex"):
        odd = [row[column] for row, sample in kept.values() if getattr(sample, column) is None and known(row[column])]
        if odd:
            notes.append(
                f"The {column} of {counted(len(odd), 'row')} is taken as unknown: {some(dict.fromkeys(odd))}."
                + (" Write dates as YYYY-MM-DD." if column == "date" else "")
            )
    return [sample for _, sample in kept.values()], notes + _column_notes(table, source)


def _read(path: Path, source: DataSource) -> Table:
    """A header with both an image and a label is looked for first, so that a title such as "Images" is not one."""
    try:
        return read_table(path, ROLES[:2], ROLES[2:], ALIASES, fallbacks=FALLBACKS, chosen=source.columns)
    except NoHeader:
        return read_table(path, ROLES[:1], ROLES[1:], ALIASES, fallbacks=FALLBACKS, chosen=source.columns)


def _others(table: Table) -> list[str]:
    return [name for name in table.columns if name not in ROLES]


def _option(role: str, table: Table, column: str) -> str:
    return f"--column {shlex.quote(f'{role}={table.headers[column]}')}"


def _label_advice(table: Table) -> str:
    values = {name: {row[name] for row in table.rows if known(row[name])} for name in _others(table)}
    most = min(MOST_CLASSES, max(3, len(table.rows) // 2))
    likely = [name for name, each in values.items() if 2 <= len(each) <= most]
    likely.sort(key=lambda name: -sum(map(is_known_class, values[name])) / len(values[name]))
    if not likely:
        return f"Name one with --column label=NAME. The columns are {some(table.headers.values(), 20)}"
    return "Add the option that fits:" + bullets(
        f"{_option('label', table, name)}   (it holds {some(sorted(values[name]))})" for name in likely[:5]
    )


def _column_notes(table: Table, source: DataSource) -> list[str]:
    notes = []
    label = table.headers.get("label", "label")
    if "label" not in source.columns and label.casefold() not in ("label", *ALIASES):
        notes.append(f"The labels are read from the column {some([label])}. --column label=NAME names another.")
    if "patient" not in table.columns:
        for name in filter(ID_COLUMN.search, _others(table)):
            ids = [row[name] for row in table.rows if known(row[name])]
            if 1 < len(set(ids)) < len(ids):
                option = some([_option("patient", table, name)])
                notes.append(f"Values repeat in the column {some([name])}. If they are patients, add {option}.")
    return notes


def _cell(sample: Sample, column: str) -> str:
    text = str(getattr(sample, column, dict(sample.written).get(column)))
    return patient_key(text) if column == "patient" else text.casefold()


def _samples(table: Table, source: DataSource) -> list[tuple[Row, Sample, list[str]]]:
    """Each row with its sample and its problems."""
    beside = Finder(table.path.parent)
    finders = [beside] if source.images is None else [Finder(Path(source.images), named_by_user=True), beside]
    dates = dates_of(row["date"] for row in table.rows)
    return [(row, *_sample(table, row, finders, dates)) for row in table.rows]


def _sample(table: Table, row: Row, finders: list[Finder], dates: Mapping[str, str]) -> tuple[Sample, list[str]]:
    problems = [] if row["image"] else ["no image is named"]
    paths: dict[str, Path] = {}
    folder = finders[0].folder
    for column in ("image", "disc_mask", "cup_mask"):
        written = row[column]
        if isinstance(table.path, TableInMemory) and written in table.path.pictures:
            paths[column] = picture_in_memory(table.path.pictures[written], written)
        elif written if column == "image" else known(written):
            if column == "image":
                found = finders[0].find(written) or finders[0].search(written)
            else:
                found = finders[-1].find(written) or finders[0].find(written)
                found = [each for each in found if each != paths.get("image")] or finders[-1].search(
                    written, masks=True
                )
            if len(found) > 1:
                problems.append(f"{written} may mean {some(_name(folder, each) for each in found)}")
            elif not found:
                problems.append(f"{written} was not found")
            paths[column] = found[0] if len(found) == 1 else folder / written.replace("\\", "/")
    if "cup_mask" in paths and "disc_mask" not in paths:
        problems.append("a cup mask needs a disc mask")
    sample = Sample(
        image=_name(folder, paths["image"]) if "image" in paths else f"(line {row.line})",
        path=paths.get("image", folder),
        label=None if row["label"].casefold() in MISSING else row["label"],
        patient=patient_of(row["patient"]),
        eye=eye_of(row["eye"]),
        age=age_of(row["age"]),
        sex=sex_of(row["sex"]),
        split=split_of(row["split"]) or known(row["split"]),
        disc_mask=paths.get("disc_mask"),
        cup_mask=paths.get("cup_mask"),
        date=dates.get(row["date"]),
        extra=tuple((table.headers[name], row[name]) for name in _others(table)),
        written=tuple((role, row[role]) for role in table.columns if role in WRITTEN),
        patient_from="table" if known(row["patient"]) else None,
    )
    return sample, problems


def _name(folder: Path, path: Path) -> str:
    """Relative to the images' folder, unless the table gives an absolute path to somewhere else."""
    if isinstance(path, PictureInMemory):
        return path.name
    for base in (folder, folder.absolute()):
        if path.is_relative_to(base):
            return image_name(path.relative_to(base).as_posix())
    return image_name(path.as_posix())
