"""From the DATA and INPUT arguments of a command to samples."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from glaucoma_fusion.data.class_folders import read_class_folders
from glaucoma_fusion.data.files import Listing, image_name, list_folder
from glaucoma_fusion.data.label_table import EYES, read_inputs, read_labelled
from glaucoma_fusion.data.manifests import is_photograph, owner_of_sheet, read_published, recognise
from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.data.tables import TABLE_SUFFIXES
from glaucoma_fusion.errors import GfuseError, UsageError
from glaucoma_fusion.system.wording import counted, some

OWN_TABLES = ("labels.csv", "labels.xlsx")
EYE_IN_NAME = re.compile(r"(.+)[ _-](left|right|od|os|l|r)", re.IGNORECASE)

Paths = Path | str | Sequence[Path | str]


def load_data(paths: Paths) -> tuple[list[Sample], list[str]]:
    """The labelled samples of all sources, and what the user must be told about how they were read."""
    sources = _as_paths(paths)
    if len({path.resolve() for path in sources}) < len(sources):
        raise UsageError("the same DATA is given twice")
    samples, notes = [], []
    for path, name in zip(sources, _source_names(sources), strict=True):
        found, said = _read_source(path)
        if not found:
            raise GfuseError(f"{path} holds no labelled images")
        found, guessed = _patients_from_names(found)
        joined = len(sources) > 1
        samples += [_in_source(sample, name, joined) for sample in found]
        notes += [f"{name}: {note}" if joined else note for note in said + guessed]
    if any(sample.split for sample in samples):
        notes.append(
            "The data has its own split. By default all images are pooled and cross-validated; "
            "with `--split published`, test is scored (val, if there is no test) and the rest is trained on."
        )
    return samples, notes


def load_inputs(paths: Paths) -> list[Sample]:
    """A sample for each input, in order. A missing or unreadable file stays, to be reported when it is read."""
    inputs = _as_paths(paths)
    collections = [path for path in inputs if path.is_dir() or path.suffix.lower() in TABLE_SUFFIXES]
    names = dict(zip(collections, _source_names(collections), strict=True))
    singles = {image_name(path.as_posix()) for path in inputs if path not in names}
    samples = []
    for path in inputs:
        if path not in names:
            samples.append(Sample(image_name(path.as_posix()), path))
            continue
        found = _folder_inputs(path) if path.is_dir() else read_inputs(path)
        if not found:
            raise GfuseError(f"{path} holds no images")
        prefixed = len(names) > 1 or any(sample.image in singles for sample in found)
        samples += [_in_source(sample, names[path], prefixed) for sample in found]
    return samples


def _as_paths(paths: Paths) -> list[Path]:
    found = [Path(paths)] if isinstance(paths, str | Path) else [Path(path) for path in paths]
    if not found:
        raise UsageError("no folder, table or image is given")
    return found


def _source_names(paths: Sequence[Path]) -> list[str]:
    """Each folder's or table's own name, with as many of its parents as tell it from the others."""
    places = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100, since a link keeps the name it was given
    short = [
        each if each.is_dir() else each.parent if each.stem.lower() == "labels" else each.with_suffix("")
        for each in places
    ]
    places = short if len(set(short)) == len(set(places)) else places

    def name(place: Path) -> str:
        depth = 1
        while any(other != place and other.parts[-depth:] == place.parts[-depth:] for other in places):
            depth += 1
        return image_name("-".join(place.parts[1:][-depth:]))

    return [name(place) for place in places]


def _in_source(sample: Sample, source: str, prefixed: bool) -> Sample:
    if not prefixed:
        return replace(sample, source=source)
    patient = sample.patient and f"{source}/{sample.patient}"
    return replace(sample, source=source, image=f"{source}/{sample.image.lstrip('/')}", patient=patient)


def _read_source(path: Path) -> tuple[list[Sample], list[str]]:
    if not path.exists():
        raise GfuseError(f"{path} does not exist")
    if not path.is_dir():
        if path.suffix.lower() not in TABLE_SUFFIXES:
            raise UsageError(f"{path}: DATA must be a folder, or a CSV or XLSX table")
        if manifest := owner_of_sheet(path):
            return read_published(manifest, replace(list_folder(path.parent), others=(PurePosixPath(path.name),)))
        return read_labelled(path)
    listing = list_folder(path)
    if table := _own_table(listing):
        samples, notes = read_labelled(table)
        if spare := [sample.image for sample in _unlisted(listing, samples)]:
            notes.append(f"Left out {counted(len(spare), 'image')} that {table.name} does not name: {some(spare, 3)}.")
        return samples, notes
    if manifest := recognise(listing):
        return read_published(manifest, listing)
    inner = [path / other.parent for other in listing.others if other.name.lower() in OWN_TABLES]
    if inner:
        raise GfuseError(f"{path} holds data sets with their own tables. Give each as DATA: {some(inner)}")
    return read_class_folders(listing)


def _own_table(listing: Listing) -> Path | None:
    tables = [listing.folder / other for other in listing.others if str(other).lower() in OWN_TABLES]
    if len(tables) > 1:
        raise UsageError(f"{listing.folder} holds two tables of labels. Give the one to use: {some(tables)}")
    return tables[0] if tables else None


def _unlisted(listing: Listing, samples: Sequence[Sample]) -> list[Sample]:
    """The folder's images that are neither a photograph nor a mask of `samples`."""
    paths = (path for each in samples for path in (each.path, each.disc_mask, each.cup_mask) if path)
    named = {os.path.abspath(path) for path in paths}  # noqa: PTH100
    found = (Sample(image_name(image), listing.folder / image) for image in listing.images)
    return [sample for sample in found if os.path.abspath(sample.path) not in named]  # noqa: PTH100


def _folder_inputs(folder: Path) -> list[Sample]:
    listing = list_folder(folder)
    if table := _own_table(listing):
        samples = read_inputs(table)
        return samples + _unlisted(listing, samples)
    manifest = recognise(listing)
    images = [image for image in listing.images if manifest is None or is_photograph(manifest, image)]
    return [Sample(image_name(image), folder / image) for image in images]


def _patients_from_names(samples: list[Sample]) -> tuple[list[Sample], list[str]]:
    """Where no patients are given, 12_left.jpg and 12_right.jpg are taken as one patient's: apart, they would leak."""
    matches = [EYE_IN_NAME.fullmatch(sample.path.stem) for sample in samples]
    if any(sample.patient for sample in samples) or not any(matches):
        return samples, []
    named = [
        replace(sample, patient=image_name(match[1]), eye=sample.eye or EYES[match[2].lower()]) if match else sample
        for sample, match in zip(samples, matches, strict=True)
    ]
    example = next(sample.image for sample in named if sample.patient)
    count = counted(sum(match is not None for match in matches), "image")
    return named, [f"The patient and eye of {count} are taken from file names such as {some([example])}."]
