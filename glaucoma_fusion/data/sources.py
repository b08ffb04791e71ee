"""From the DATA and INPUT arguments of a command to samples."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from glaucoma_fusion.data.class_folders import NoClassFolder, photographs_of, read_class_folders
from glaucoma_fusion.data.corrections import apply_corrections, is_corrections_file
from glaucoma_fusion.data.data_source import DataSource, as_sources
from glaucoma_fusion.data.data_source import Paths as Paths
from glaucoma_fusion.data.files import Listing, image_name, list_folder
from glaucoma_fusion.data.identity import identify, join_spellings
from glaucoma_fusion.data.in_memory import PictureInMemory, TableInMemory
from glaucoma_fusion.data.label_table import read_inputs, read_labelled
from glaucoma_fusion.data.manifests import owner_of_sheet, published_inputs, read_published, recognise
from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.data.tables import TABLE_SUFFIXES, NoSuchColumn
from glaucoma_fusion.data.vocabulary import is_known_class, without_sorting_letters
from glaucoma_fusion.errors import GfuseError, UsageError
from glaucoma_fusion.system.progress import note
from glaucoma_fusion.system.wording import counted, some

OWN_TABLES = ("labels.csv", "labels.xlsx")
OWN_SPLIT_NOTE = (
    "The data has its own split. By default all images are pooled and cross-validated; "
    "with `--split published`, test is scored (val, if there is no test) and the rest is trained on."
)

T = TypeVar("T")
Found = tuple[list[Sample], list[str]]  # samples, and notes on how they were read


def load_data(paths: Paths) -> tuple[list[Sample], list[str]]:
    """The labelled samples of all sources, and what the user must be told about how they were read."""
    sources = as_sources(paths)
    if len({os.path.realpath(source) for source in sources}) < len(sources):
        raise UsageError("the same DATA is given twice")
    if any(source.corrections for source in sources):
        raise UsageError("--corrections is for triage, measure, explain, predict and anatomy train")
    samples, notes = [], []
    names = _source_names([Path(source) for source in sources])
    for source, name, (found, said) in zip(sources, names, _read_each(sources, _read_data), strict=True):
        if not found:
            raise GfuseError(f"{source} holds no labelled images")
        if bare := without_sorting_letters({sample.label for sample in found if sample.label}):
            found = [replace(sample, label=bare.get(sample.label or "")) for sample in found]
            said.append(f"The first letters of {some(sorted(bare))} only sort them, and are left off.")
        joined = len(sources) > 1
        samples += [_in_source(sample, name, joined) for sample in found]
        notes += [f"{name}: {each}" if joined else each for each in said]
    samples, said = join_spellings(samples)
    notes += said
    if any(sample.split for sample in samples):
        notes.append(OWN_SPLIT_NOTE)
    return samples, notes


def load_inputs(paths: Paths, tell: Callable[[str], object] = note) -> list[Sample]:
    """A sample for each input, in order. A missing or unreadable file stays, to be reported when it is read.

    `tell` hears what was passed over, and any doubtful reading of a name.
    """
    given = as_sources(paths)
    sources = [each for each in given if not is_corrections_file(each)]
    collections = [each for each in sources if os.path.isdir(each) or _is_table(Path(each))]  # noqa: PTH112
    names = _source_names([Path(each) for each in collections])
    read = dict(zip(collections, zip(names, _read_each(collections, _read_inputs), strict=True), strict=True))
    singles, notes = _single_files([each for each in sources if each not in read])
    taken = {sample.image for sample in singles.values()}
    samples = []
    for source in sources:
        if source not in read:
            samples.append(singles[source])
            continue
        name, (found, said) = read[source]
        if not found:
            raise GfuseError(" ".join([f"{source} holds no images.", *said]))
        prefixed = len(read) > 1 or any(sample.image in taken for sample in found)
        samples += [_in_source(sample, name, prefixed) for sample in found]
        notes += [f"{name}: {each}" if prefixed else each for each in said]
    samples, said = join_spellings(samples)
    samples, on_corrections = apply_corrections(samples, given)
    if not samples:
        raise GfuseError(f"{some(given)} holds no corrected outlines. Give the photographs as INPUT.")
    for each in notes + said + on_corrections:
        tell(each)
    return samples


def _read_each(sources: Sequence[DataSource], read: Callable[[DataSource], T]) -> list[T]:
    """Among several sources, a --column holds for those that have the column. At least one must."""
    lacking: list[str] = []

    def read_one(source: DataSource) -> T:
        try:
            return read(source)
        except NoSuchColumn as error:
            lacking.append(error.role)
            if lacking.count(error.role) == sum(error.role in each.columns for each in sources):
                raise
            columns = {role: name for role, name in source.columns.items() if role != error.role}
            try:
                return read_one(replace(source, columns=columns))
            except GfuseError as later:
                raise UsageError(f"{error}. Without that option: {later}") from later

    return list(map(read_one, sources))


def _single_files(sources: Sequence[DataSource]) -> tuple[dict[DataSource, Sample], list[str]]:
    """Files that are given one by one are identified together, as those of a folder are."""
    samples = {each: Sample(each.file.name, each.file) for each in sources if isinstance(each.path, PictureInMemory)}
    files, notes = [source for source in sources if source not in samples], []
    for pattern in dict.fromkeys(source.name_pattern for source in files):
        alike = [source for source in files if source.name_pattern == pattern]
        bare = [Sample(image_name(Path(source).as_posix()), Path(source)) for source in alike]
        found, said = identify(bare, pattern, tell_all=False)
        samples.update(zip(alike, found, strict=True))
        notes += said
    return samples, notes


def _is_table(path: Path) -> bool:
    return path.suffix.lower() in TABLE_SUFFIXES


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
    return replace(sample, source=source, image=f"{source}/{sample.image.lstrip('/')}")


def _identified(found: Found, source: DataSource, *, guess: bool = True, tell_all: bool = True) -> Found:
    if not found[0]:
        return found
    samples, notes = identify(found[0], source.name_pattern, guess=guess, tell_all=tell_all)
    return samples, found[1] + notes


def _read_data(source: DataSource) -> Found:
    path = source.file
    if isinstance(path, PictureInMemory):
        raise UsageError("a picture has no label. Give a DataFrame with the columns image and label")
    if isinstance(path, TableInMemory):
        return _identified(read_labelled(path, source), source)
    if not path.exists():
        raise GfuseError(f"{path} does not exist")
    if not path.is_dir():
        if not _is_table(path):
            raise UsageError(f"{path}: DATA must be a folder, or a CSV or XLSX table")
        if not source.columns and (owner := owner_of_sheet(path, Path(source.images or path.parent))):
            return _identified(read_published(*owner), source, guess=False)
        return _identified(read_labelled(path, source), source)
    listing = list_folder(path)
    table = _own_table(listing, source)
    if table is None and (manifest := recognise(listing)):
        samples, notes = read_published(manifest, listing)
        return _identified((samples, notes + listing.notes()), source, guess=False)
    samples, notes = _through_table(table, listing, source) if table else _from_folders(listing, source)
    return _identified((samples, notes + listing.notes()), source)


def _from_folders(listing: Listing, source: DataSource) -> Found:
    """Class folders, or the folder's one table where its sub-folders are no classes."""
    if inner := [listing.folder / other.parent for other in listing.others if other.name.lower() in OWN_TABLES]:
        raise GfuseError(f"{listing.folder} holds data sets with their own tables. Give each as DATA: {some(inner)}")
    if "(?P<label>" in (source.name_pattern or ""):
        images, notes = photographs_of(listing)
        return [Sample(image_name(image), listing.folder / image) for image in images], notes
    tables = _top_tables(listing)
    try:
        samples, notes = read_class_folders(listing)
    except NoClassFolder:
        if len(tables) != 1 or not _names_images(tables[0], source):
            raise
        return _through_table(tables[0], listing, source)
    labels = {sample.label or "" for sample in samples}
    classes = len(labels) > 1 and (any(map(is_known_class, labels)) or without_sorting_letters(labels))
    naming = [table for table in tables if _names_images(table, source)]
    if len(naming) == 1 and not classes:
        return _through_table(naming[0], listing, source)
    if naming:
        notes.append(f"The classes are read from folders. To use {some(naming, 2)}, give that as DATA.")
    return samples, notes


def _through_table(table: Path, listing: Listing, source: DataSource) -> Found:
    samples, notes = read_labelled(table, source)
    if table.name.lower() not in OWN_TABLES:
        notes.insert(0, f"Read through the table {some([table.name])}.")
    if spare := [sample.image for sample in _unlisted(listing, samples)]:
        notes.append(f"Left out {counted(len(spare), 'image')} that {table.name} does not name: {some(spare, 3)}.")
    return samples, notes


def _names_images(table: Path, source: DataSource) -> bool:
    try:
        return any(os.path.isfile(sample.path) for sample in read_inputs(table, source))  # noqa: PTH113
    except GfuseError:
        return False


def _top_tables(listing: Listing) -> list[Path]:
    suffixes = (".csv", ".tsv", ".xlsx")
    return [
        listing.folder / each for each in listing.others if len(each.parts) == 1 and each.suffix.lower() in suffixes
    ]


def _own_table(listing: Listing, source: DataSource) -> Path | None:
    """labels.csv or labels.xlsx. With --column or --images, the folder's only table will do."""
    tables = [table for table in _top_tables(listing) if table.name.lower() in OWN_TABLES]
    if source.columns or source.images:
        tables = tables or _top_tables(listing)
    if source.columns and not tables:
        raise NoSuchColumn(f"--column is about a table, but {listing.folder} holds none", next(iter(source.columns)))
    if len(tables) > 1:
        raise UsageError(f"{listing.folder} holds several tables of labels. Give the one to use: {some(tables)}")
    return tables[0] if tables else None


def _unlisted(listing: Listing, samples: Sequence[Sample]) -> list[Sample]:
    """The folder's images that are neither a photograph nor a mask of `samples`."""
    paths = (path for each in samples for path in (each.path, each.disc_mask, each.cup_mask) if path)
    named = {os.path.abspath(path) for path in paths}  # noqa: PTH100
    found = (Sample(image_name(image), listing.folder / image) for image in listing.images)
    return [sample for sample in found if os.path.abspath(sample.path) not in named]  # noqa: PTH100


def _read_inputs(source: DataSource) -> Found:
    path = source.file
    if isinstance(path, TableInMemory):
        return _identified((read_inputs(path, source), []), source, tell_all=False)
    if not path.is_dir():
        if (
            not source.columns
            and path.is_file()
            and (owner := owner_of_sheet(path, Path(source.images or path.parent)))
        ):
            return _identified((published_inputs(*owner), []), source, guess=False)
        return _identified((read_inputs(path, source), []), source, tell_all=False)
    listing = list_folder(path)
    table = _own_table(listing, source)
    notes, manifest = listing.notes(), None if table else recognise(listing)
    if table:
        samples = read_inputs(table, source)
        samples += _unlisted(listing, samples)
    elif manifest:
        samples = published_inputs(manifest, listing)
    else:
        samples = [Sample(image_name(image), path / image) for image in listing.images]
    if manifest and (masks := len(listing.images) - len(samples)):
        notes.append(f"Passed over {counted(masks, 'image')} of {manifest.title} that are masks or copies.")
    if others := [other for other in listing.others if path / other != table]:
        notes.append(f"Passed over {counted(len(others), 'file')} of other kinds: {some(others, 3)}.")
    return _identified((samples, notes), source, guess=manifest is None, tell_all=False)
