"""Published sets. Each is one file in data_manifests/, and is recognised by its layout."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path, PurePosixPath

from glaucoma_fusion.data.files import Listing, image_name, list_folder, loose
from glaucoma_fusion.data.samples import Eye, Sample
from glaucoma_fusion.data.tables import Row, Table, header_test, read_table
from glaucoma_fusion.data.values import age_of, dates_of, eye_of, patient_of, sex_of, split_of
from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.system.wording import bullets, counted, some


@dataclass(frozen=True)
class Sheet:
    """The column names of a label sheet, by which it is found. A sheet with a row for both eyes is two of these."""

    image: str
    label: str
    patient: str = ""
    eye: str = ""
    date: str = ""
    age: str = ""
    sex: str = ""
    split: str = ""
    extra: Sequence[str] = ()  # further columns that it must have, and that are passed on
    side: Eye | None = None  # of every image in the image column

    def read(self, path: Path) -> Table | None:
        """The table, or None if it is some other one."""
        required = (self.image, self.label, self.patient, self.eye, self.split, *self.extra)
        try:
            return read_table(path, list(filter(None, required)), list(filter(None, (self.date, self.age, self.sex))))
        except GfuseError:
            return None


@dataclass(frozen=True)
class Manifest:
    name: str
    title: str
    about: str
    credit: str
    terms: str
    images: Sequence[
        str
    ]  # patterns with the groups label, split, patient, eye and id; the first to match a file is used
    labels: Mapping[str, str]  # from the label group's text, or a sheet's, in lower case, to the class
    splits: Mapping[str, str] = field(default_factory=dict)  # likewise, where the set has its own names for splits
    count: int | None = None
    ignore: str | None = None  # pattern of the set's images that are no photographs
    disc_mask: str | None = None  # among the ignored images: a name without extension, with {id}, perhaps in its folder
    cup_mask: str | None = None
    sheets: Sequence[Sheet] = ()
    needs_sheet: bool = False  # the file names alone could be anyone's, and give no label
    url: str | None = None  # of a zip archive
    md5: str | None = None
    obtain: str | None = None  # how to get a set that has no url


@cache
def list_sets() -> tuple[Manifest, ...]:
    """The published sets that gfuse can read as they unpack."""
    package = Path(__file__).parents[1]
    folder = package / "data_manifests"
    manifests = []
    for path in sorted((folder if folder.is_dir() else package.parent / "data_manifests").glob("*.toml")):
        fields = tomllib.loads(path.read_text(encoding="utf-8"))
        sheets = tuple(Sheet(**each) for each in fields.pop("sheets", ()))
        manifests.append(Manifest(name=path.stem, sheets=sheets, **fields))
    return tuple(manifests)


def _match(pattern: str | None, image: PurePosixPath) -> re.Match[str] | None:
    """Patterns describe the end of a path, without its extension, in any letter case."""
    return re.search(rf"(?:^|(?<=/))(?:{pattern})\.\w+$", str(image), re.IGNORECASE) if pattern else None


def is_photograph(manifest: Manifest, image: PurePosixPath) -> bool:
    return not _match(manifest.ignore, image)


def recognise(listing: Listing) -> Manifest | None:
    """The set whose layout accounts for every image. Anything less might be a user's own arrangement."""
    for manifest in list_sets():
        photographs = (image for image in listing.images if is_photograph(manifest, image))
        fitting = (any(_match(pattern, image) for pattern in manifest.images) for image in photographs)
        if next(fitting, False) and all(fitting) and (not manifest.needs_sheet or _sheets(manifest, listing)):
            return manifest
    return None


def read_published(manifest: Manifest, listing: Listing) -> tuple[list[Sample], list[str]]:
    """The set's samples for training, and notes."""
    samples, notes = _from_names(manifest, listing)
    samples, missing = _from_sheets(manifest, listing, samples)
    if missing and manifest.count is None:  # with a count, the note below tells that the set is not whole
        raise GfuseError(
            f"the sheet of {manifest.title} names {counted(len(missing), 'image')} not found under {listing.folder}. "
            f"Give the sheet as DATA, and the images' folder with --images DIR:{bullets(missing)}"
        )
    if manifest.needs_sheet and (spare := sum(sample.label is None for sample in samples)):
        notes.append(f"Left out {counted(spare, 'image')} whose label is not just one of: {some(manifest.labels)}.")
        samples = [sample for sample in samples if sample.label]
    size = f" ({len(samples):,} of its {manifest.count:,} images)" if manifest.count not in (None, len(samples)) else ""
    return samples, [f"Read in the layout of {manifest.title}{size}. Credit: {manifest.credit}.", *notes]


def published_inputs(manifest: Manifest, listing: Listing) -> list[Sample]:
    """Every photograph of the set, with all that is known about it."""
    samples = {each.path: each for each in _from_sheets(manifest, listing, _from_names(manifest, listing)[0])[0]}
    photographs = (image for image in listing.images if is_photograph(manifest, image))
    return [
        samples.get(listing.folder / each) or Sample(image_name(each), listing.folder / each) for each in photographs
    ]


def owner_of_sheet(path: Path, images: Path) -> tuple[Manifest, Listing] | None:
    """The set whose own sheet this table is, if its photographs are in `images`."""
    may_have = header_test(path)
    for manifest in list_sets():
        if any(may_have(sheet.image) and may_have(sheet.label) and sheet.read(path) for sheet in manifest.sheets):
            listing = replace(list_folder(images), others=(PurePosixPath(path.absolute().as_posix()),))
            if recognise(listing) == manifest or any(sheet.side for sheet in manifest.sheets):
                return manifest, listing
    return None


def _split(manifest: Manifest, text: str) -> str | None:
    return manifest.splits.get(text.casefold()) or split_of(text)


def _from_names(manifest: Manifest, listing: Listing) -> tuple[list[Sample], list[str]]:
    photographs = [image for image in listing.images if is_photograph(manifest, image)]
    pattern = next((each for each in manifest.images if any(_match(each, image) for image in photographs)), None)
    masks = {
        loose(name): listing.folder / image
        for image in listing.images
        if not is_photograph(manifest, image) and image.suffix.lower() not in (".jpg", ".jpeg")  # those illustrate
        for name in (image.stem, f"{image.parent.name}/{image.stem}")
    }
    samples, spare = [], []
    for image in photographs:
        match = _match(pattern, image)
        if match is None:
            spare.append(image)
            continue
        groups = match.groupdict()
        disc, cup = (
            masks.get(loose((name or "").format(**groups))) for name in (manifest.disc_mask, manifest.cup_mask)
        )
        samples.append(
            Sample(
                image_name(image),
                listing.folder / image,
                None if groups.get("label") is None else manifest.labels[groups["label"].lower()],
                patient=groups.get("patient"),
                eye=eye_of(groups.get("eye") or ""),
                split=_split(manifest, groups.get("split") or ""),
                disc_mask=disc,
                cup_mask=cup,
                patient_from="file names" if groups.get("patient") else None,
            )
        )
    note = f"Left out {counted(len(spare), 'image')} that the set holds a second time, such as {some(spare[:1])}."
    return samples, [note] if spare else []


def _sheets(manifest: Manifest, listing: Listing) -> list[tuple[Sheet, Table]]:
    paths = [listing.folder / other for other in listing.others if other.suffix.lower() in (".xlsx", ".csv")]
    found = ((sheet, next(filter(None, map(sheet.read, paths)), None)) for sheet in manifest.sheets)
    return [(sheet, table) for sheet, table in found if table]


def _from_sheets(manifest: Manifest, listing: Listing, samples: list[Sample]) -> tuple[list[Sample], list[str]]:
    """The samples with what the sheets say about them, and the labelled rows whose image is missing."""
    samples, missing = list(samples), []
    places = {loose(sample.path.stem): place for place, sample in reversed(list(enumerate(samples)))}
    for sheet, table in _sheets(manifest, listing):
        dates = dates_of(row[sheet.date] for row in table.rows)
        for row in table.rows:
            keywords = {word.strip().casefold() for word in re.split("[,，]", row[sheet.label]) if word.strip()}
            label = manifest.labels.get(keywords.pop()) if len(keywords) == 1 else None
            place = places.get(loose(PurePosixPath(row[sheet.image].strip("'")).stem))
            if place is not None:
                sample = _with_row(samples[place], sheet, row)
                split = _split(manifest, row[sheet.split]) or sample.split
                samples[place] = replace(
                    sample, label=label or sample.label, split=split, date=dates.get(row[sheet.date])
                )
            elif label:
                missing.append(f"line {row.line}: {row[sheet.image]}")
    return samples, missing


def _with_row(sample: Sample, sheet: Sheet, row: Row) -> Sample:
    patient = patient_of(row[sheet.patient].strip("'"))
    return replace(
        sample,
        patient=patient or sample.patient,
        patient_from="table" if patient else sample.patient_from,
        eye=sheet.side or eye_of(row[sheet.eye]) or sample.eye,
        age=age_of(row[sheet.age]),
        sex=sex_of(row[sheet.sex]),
        extra=tuple((name, row[name]) for name in sheet.extra),
    )
