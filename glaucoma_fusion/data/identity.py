"""Who is in this photograph? The one place that decides a sample's patient, eye and date.

Each comes from the first of these that gives it: --name-pattern, the table, the DICOM header, the names of the file
and its folders. Where names can be read in two ways, the coarser grouping is taken and an example is shown.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from glaucoma_fusion.data.dicom_header import read_dicom_header
from glaucoma_fusion.data.file_names import MOST_PHOTOGRAPHS, Reading, folder_patient, read_names
from glaucoma_fusion.data.files import image_name
from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.data.values import age_of, dates_of, eye_of, known, patient_key, sex_of, split_of
from glaucoma_fusion.errors import UsageError
from glaucoma_fusion.system.wording import counted, some

OVERRULE = "If that is wrong, give --name-pattern or a table with a patient column."
NEAREST_FOLDERS = 3  # how far above OD.jpg its patient's folder may be


def identify(
    samples: Sequence[Sample], name_pattern: str | None = None, *, guess: bool = True, tell_all: bool = True
) -> tuple[list[Sample], list[str]]:
    """The samples of one source with patient, eye, date, age and sex filled in, and notes on how.

    Without `guess`, names are read only by `name_pattern`. Without `tell_all`, only doubtful readings get a note.
    """
    found, notes = _from_dicom(samples)
    if name_pattern:
        found, said = _from_pattern(found, name_pattern)
        notes += said
    if guess:
        found, said = _from_names(found, tell_all)
        notes += said
    return found, notes


def match_name(pattern: str, image: str) -> dict[str, str] | None:
    """The pattern's named groups, looked for in the file's name and then in its path, first without the extension."""
    path = PurePosixPath(image)
    texts = (path.stem, path.name, image.removesuffix(path.suffix), image)
    match = next(filter(None, (re.search(pattern, text) for text in texts)), None)
    return match and {role: text for role, text in match.groupdict().items() if text}


def join_spellings(samples: Sequence[Sample]) -> tuple[list[Sample], list[str]]:
    """Give ids that a spreadsheet or typist may have made from one, such as 007 and 7, one spelling in all sources."""
    spellings: dict[str, dict[str, str]] = defaultdict(dict)  # for each spelling, an image: a note must show no id
    sources = defaultdict(set)
    for sample in samples:
        if sample.patient:
            spellings[patient_key(sample.patient)].setdefault(sample.patient, sample.image)
            sources[patient_key(sample.patient)].add(sample.source)
    notes = []
    if joined := [each for each in spellings.values() if len(each) > 1]:
        notes.append(
            "Ids that differ only in zeros, punctuation or letter case are taken as one patient's, for "
            f"{counted(len(joined), 'patient')}, such as the one of {some(joined[0].values(), 2)}."
        )
    if shared := sum(len(each) > 1 for each in sources.values()):
        notes.append(f"Found in more than one source: {counted(shared, 'patient id')}. Each is taken as one patient.")
    return [replace(s, patient=min(spellings[patient_key(s.patient)])) if s.patient else s for s in samples], notes


def _filled(sample: Sample, values: Mapping[str, Any]) -> Sample:
    """The sample with those of `values` that it lacks."""
    new = {name: value for name, value in values.items() if value is not None and getattr(sample, name) is None}
    return replace(sample, **new) if new else sample


def _from_dicom(samples: Sequence[Sample]) -> tuple[list[Sample], list[str]]:
    headers = [read_dicom_header(sample.path) for sample in samples]
    recorded = [
        (header.patient, sample.patient) for header, sample in zip(headers, samples, strict=True) if header.patient
    ]
    listed: dict[str, set[str]] = defaultdict(set)  # the table's ids for each DICOM id
    for in_header, in_table in recorded:
        listed[in_header].update([in_table] if in_table else [])
    notes = []
    if len(listed) == 1 and (len(recorded) > MOST_PHOTOGRAPHS or len(next(iter(listed.values()))) > 2):
        notes.append(f"All {len(recorded):,} DICOM patient ids are the same, so they are taken as unknown.")
        headers, listed = [replace(header, patient=None) for header in headers], {}
    same: dict[str, set[str]] = {}
    for ids in listed.values():
        group = ids.union(*(same.get(each, ()) for each in ids))
        same |= dict.fromkeys(group, group)
    if joined := sum(len(group) > 1 for group in same.values()):
        notes.append(f"{joined:,} of the table's patients share a DICOM patient id with another, and are joined.")
    found = []
    for sample, header in zip(samples, headers, strict=True):
        patient = sample.patient or min(listed.get(header.patient or "") or (), default=None)
        if patient in same:
            sample = replace(sample, patient=min(same[patient or ""]), patient_from="table")
        found.append(_filled(sample, vars(header) | {"patient_from": header.patient and "DICOM"}))
    return found, notes


def _from_pattern(samples: Sequence[Sample], pattern: str) -> tuple[list[Sample], list[str]]:
    matches = [match_name(pattern, sample.image) for sample in samples]
    missed = [sample.image for sample, match in zip(samples, matches, strict=True) if match is None]
    if len(missed) == len(samples):
        raise UsageError(f"--name-pattern fits none of the images, such as {some(missed[:3])}")
    dates = dates_of(match.get("date", "") for match in matches if match)
    readers: dict[str, Callable[[str], object]]
    readers = {"eye": eye_of, "date": dates.get, "age": age_of, "sex": sex_of, "split": split_of}
    found, odd = [], []
    for sample, match in zip(samples, matches, strict=True):
        values: dict[str, Any] = {}
        for role, text in (match or {}).items():
            value = readers.get(role, known)(text)
            if value is None:
                odd.append(f"{role} {text}")
            else:
                values[role] = value
        found.append(
            replace(sample, **values, patient_from="name pattern" if "patient" in values else sample.patient_from)
        )
    notes = [f"--name-pattern does not fit {counted(len(missed), 'image')}: {some(missed, 3)}."] if missed else []
    return found, notes + ([f"Not understood in --name-pattern's groups: {some(dict.fromkeys(odd))}."] if odd else [])


def _from_names(samples: Sequence[Sample], tell_all: bool) -> tuple[list[Sample], list[str]]:
    labels = {sample.label for sample in samples if sample.label}
    readings = read_names([PurePosixPath(sample.image) for sample in samples], labels)
    readings = [_with_folder_above(sample, reading) for sample, reading in zip(samples, readings, strict=True)]
    # Some anonymisers give every file an id of its own, which says nothing about the other eye.
    recorded = [sample.patient for sample in samples if sample.patient_from == "DICOM"]
    one_per_file = len(set(recorded)) == len(recorded)
    given: dict[str, Sample] = {}  # for a patient in the names, the first sample whose patient is known otherwise
    for sample, reading in zip(samples, readings, strict=True):
        if sample.patient and reading.patient:
            given.setdefault(patient_key(reading.patient), sample)
    found, guessed = [], []
    for sample, reading in zip(samples, readings, strict=True):
        loose_id = sample.patient_from == "DICOM" and one_per_file and reading.sure
        if reading.patient and (not sample.patient or loose_id):
            fellow = given.get(patient_key(reading.patient), reading)
            if fellow.patient != sample.patient:
                guessed.append((sample.image, reading))
                sample = replace(sample, patient=fellow.patient, patient_from=reading.patient_from)
        found.append(_filled(sample, {"eye": reading.eye, "date": reading.date}))
    notes = []
    for origin in ("file names", "folders"):
        taken = [(image, reading) for image, reading in guessed if reading.patient_from == origin]
        doubtful = [(image, reading) for image, reading in taken if not reading.sure]
        if doubtful or (taken and tell_all):
            image, reading = (doubtful or taken)[0]
            notes.append(
                f"The patients of {counted(len(taken), 'image')} are taken from {origin}: "
                f"{some([image])} is of patient {some([reading.patient])}. {OVERRULE}"
            )
    if labels:
        nested = [s.image for s in found if not s.patient and _is_below_class(PurePosixPath(s.image), s.label)]
        if nested:
            notes.append(
                f"Folders inside a class folder, as in {some(nested[:1])}, are not taken as patients. {OVERRULE}"
            )
    return found, notes


def _is_below_class(image: PurePosixPath, label: str | None) -> bool:
    folders = image.parts[:-1]
    return label in folders and any(map(folder_patient, folders[folders.index(label) + 1 :]))


def _with_folder_above(sample: Sample, reading: Reading) -> Reading:
    """OD.jpg names no patient. Where a patient's own folder is the source, that folder does."""
    if reading.patient or not reading.eye or sample.label:
        return reading
    folders = sample.path.absolute().parts[:-1][::-1][:NEAREST_FOLDERS]
    patient = next(filter(None, (folder_patient(image_name(name)) for name in folders)), None)
    return replace(reading, patient=patient, patient_from=(patient and "folders") or None, sure=False)
