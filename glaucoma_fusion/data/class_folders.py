"""A folder with a sub-folder for each class, perhaps under train/, val/ and test/, as samples."""

from collections import defaultdict
from pathlib import PurePosixPath

from glaucoma_fusion.data.files import Listing, image_name, in_mask_folder
from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.data.tables import TABLE_SUFFIXES
from glaucoma_fusion.data.values import split_of
from glaucoma_fusion.data.vocabulary import is_glaucoma, is_healthy, is_known_class
from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.system.wording import counted, some

MASKS_TRIED = 3  # of each folder
FOLDERS_TRIED = 50  # more folders than this are patients', not kinds of picture


class NoClassFolder(GfuseError):
    """Some images lie outside every class folder."""


def photographs_of(listing: Listing) -> tuple[list[PurePosixPath], list[str]]:
    """The images outside folders of masks, which are told by their names or their first few images, and a note."""
    from glaucoma_fusion.data.masks import looks_like_mask

    by_name = defaultdict(list)
    for image in listing.images:
        if not is_known_class(image.parent.name):
            by_name[image.parent.name].append(listing.folder / image)
    tried = sorted(filter(None, by_name), key=lambda name: -len(by_name[name]))[:FOLDERS_TRIED]
    masks = {name for name in tried if all(map(looks_like_mask, by_name[name][:MASKS_TRIED]))}
    images = [image for image in listing.images if not in_mask_folder(image) and image.parent.name not in masks]
    left_out = counted(len(listing.images) - len(images), "image")
    note = f"Left out {left_out} in folders of masks. To use masks, name them in a table."
    return images, [note] if len(images) < len(listing.images) else []


def read_class_folders(listing: Listing) -> tuple[list[Sample], list[str]]:
    images, notes = photographs_of(listing)
    depth = _wrappers([image.parts[:-1] for image in images])
    samples, loose = [], []
    for image in images:
        folders = list(image.parts[depth:-1])
        split = next((name for name in folders[:2] if split_of(name)), None)
        if split:
            folders.remove(split)
        if not folders:
            loose.append(image)
            continue
        label = image_name(folders[0]).strip()
        samples.append(Sample(image_name(image), listing.folder / image, label, split=split and split_of(split)))
    if loose:
        tables = [other for other in listing.others if other.suffix.lower() in TABLE_SUFFIXES]
        raise NoClassFolder(
            f"{listing.folder}: no class folder for {counted(len(loose), 'image')} ({some(loose, 3)}). "
            "Put each in a sub-folder named after its class, read the class from its name with "
            "--name-pattern '(?P<label>...)', or give a table with the columns image and label"
            + (f", such as {some(listing.folder / table for table in tables[:2])}" if tables else "")
        )
    strays = [other for other in listing.others if len(other.parts) > depth + 1]
    if strays:
        notes.append(f"Passed over {counted(len(strays), 'file')} of other kinds: {some(strays, 3)}.")
    return samples, notes


def _wrappers(folders: list[tuple[str, ...]]) -> int:
    """How many levels, as an archive adds them, stand above the classes and splits."""

    def meaningful(name: str) -> bool:
        return is_healthy(name) or is_glaucoma(name) or split_of(name) is not None

    depth = 0
    while folders and all(len(parts) > depth + 1 and parts[depth] == folders[0][depth] for parts in folders):
        name = folders[0][depth]
        if split_of(name) or (meaningful(name) and not any(map(meaningful, {parts[depth + 1] for parts in folders}))):
            break
        depth += 1
    return depth
