"""Published sets. Each is one file in data_manifests/, and is recognised by its layout."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath

from glaucoma_fusion.data.files import Listing, image_name, loose
from glaucoma_fusion.data.label_table import SEXES, age_of, split_of
from glaucoma_fusion.data.samples import Eye, Sample
from glaucoma_fusion.data.tables import read_table
from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.system.wording import bullets, counted, some


@dataclass(frozen=True)
class Sheet:
    """The column names of a sheet with one row for both eyes of a patient."""

    patient: str
    age: str
    sex: str
    left: Sequence[str]  # the image's column, the keywords' column
    right: Sequence[str]


@dataclass(frozen=True)
class Manifest:
    name: str
    title: str
    about: str
    credit: str
    terms: str
    images: Sequence[str]  # patterns with the groups label, split and id; the first that matches any file is used
    labels: Mapping[str, str]  # from the label group's text, or a sheet's keyword, to the class
    count: int | None = None
    ignore: str | None = None  # pattern of the set's images that are no photographs
    disc_mask: str | None = None  # file name without extension, with {id}
    cup_mask: str | None = None
    sheet: Sheet | None = None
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
        sheet = fields.pop("sheet", None)
        manifests.append(Manifest(name=path.stem, sheet=sheet and Sheet(**sheet), **fields))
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
        if next(fitting, False) and all(fitting) and (manifest.sheet is None or _find_sheet(manifest.sheet, listing)):
            return manifest
    return None


def read_published(manifest: Manifest, listing: Listing) -> tuple[list[Sample], list[str]]:
    samples, notes = (
        _from_sheet(manifest, manifest.sheet, listing) if manifest.sheet else _from_names(manifest, listing)
    )
    size = f" ({len(samples):,} of its {manifest.count:,} images)" if manifest.count not in (None, len(samples)) else ""
    return samples, [f"Read in the layout of {manifest.title}{size}. Credit: {manifest.credit}.", *notes]


def _from_names(manifest: Manifest, listing: Listing) -> tuple[list[Sample], list[str]]:
    photographs = [image for image in listing.images if is_photograph(manifest, image)]
    pattern = next(each for each in manifest.images if any(_match(each, image) for image in photographs))
    by_stem = {loose(image.stem): listing.folder / image for image in listing.images}
    samples, spare = [], []
    for image in photographs:
        match = _match(pattern, image)
        if match is None:
            spare.append(image)
            continue
        groups = match.groupdict()
        disc, cup = (
            by_stem.get(loose((name or "").format(**groups))) for name in (manifest.disc_mask, manifest.cup_mask)
        )
        label = None if groups["label"] is None else manifest.labels[groups["label"].lower()]
        split = split_of(groups.get("split") or "")
        samples.append(
            Sample(image_name(image), listing.folder / image, label, split=split, disc_mask=disc, cup_mask=cup)
        )
    note = f"Left out {counted(len(spare), 'image')} that the set holds a second time, such as {some(spare[:1])}."
    return samples, [note] if spare else []


def _is_sheet(sheet: Sheet, path: Path) -> bool:
    try:
        read_table(path, (sheet.patient, *sheet.left, *sheet.right))
    except GfuseError:
        return False  # some other table
    return True


def _find_sheet(sheet: Sheet, listing: Listing) -> Path | None:
    tables = (listing.folder / other for other in listing.others if other.suffix.lower() in (".xlsx", ".csv"))
    return next((table for table in tables if _is_sheet(sheet, table)), None)


def owner_of_sheet(path: Path) -> Manifest | None:
    """The set whose own sheet this table is."""
    return next((each for each in list_sets() if each.sheet and _is_sheet(each.sheet, path)), None)


def _from_sheet(manifest: Manifest, sheet: Sheet, listing: Listing) -> tuple[list[Sample], list[str]]:
    path = _find_sheet(sheet, listing)
    assert path is not None  # or the set would not have been recognised
    table = read_table(path, (sheet.patient, *sheet.left, *sheet.right), (sheet.age, sheet.sex))
    files = {loose(image.name): image for image in reversed(listing.images)}
    eyes: dict[Eye, Sequence[str]] = {"left": sheet.left, "right": sheet.right}
    samples, missing = {}, []
    for row in table.rows:
        for eye, (file_column, keyword_column) in eyes.items():
            keywords = {word.strip().casefold() for word in re.split("[,，]", row[keyword_column]) if word.strip()}
            label = manifest.labels.get(keywords.pop()) if len(keywords) == 1 else None
            image = files.get(loose(row[file_column]))
            if label and image:
                age, sex = age_of(row[sheet.age]), SEXES.get(row[sheet.sex].casefold())
                name, patient = image_name(image), row[sheet.patient]
                samples[image] = Sample(name, listing.folder / image, label, patient=patient, eye=eye, age=age, sex=sex)
            elif label:
                missing.append(f"line {row.line}: {row[file_column]}")
    if missing:
        raise GfuseError(
            f"{path} names {counted(len(missing), 'image')} not found under {listing.folder}:{bullets(missing)}"
        )
    spare = len(listing.images) - len(samples)
    note = f"Left out {counted(spare, 'image')} whose keywords are not just one of: {some(manifest.labels)}."
    return list(samples.values()), [note] if spare else []
