"""A folder with a sub-folder for each class, perhaps under train/, val/ and test/, as samples."""

from glaucoma_fusion.data.files import MASK_FOLDERS, Listing, image_name
from glaucoma_fusion.data.label_table import split_of
from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.data.tables import TABLE_SUFFIXES
from glaucoma_fusion.data.vocabulary import is_glaucoma, is_healthy
from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.system.wording import counted, some


def read_class_folders(listing: Listing) -> tuple[list[Sample], list[str]]:
    images = [image for image in listing.images if not any(part.lower() in MASK_FOLDERS for part in image.parts[:-1])]
    notes = []
    if len(images) < len(listing.images):
        masks = counted(len(listing.images) - len(images), "image")
        notes.append(f"Left out {masks} in folders of masks. To use masks, name them in a table.")
    depth = _wrappers([image.parts[:-1] for image in images])
    samples, loose, nested = [], [], set()
    for image in images:
        folders = list(image.parts[depth:-1])
        split = next((name for name in folders[:2] if split_of(name)), None)
        if split:
            folders.remove(split)
        if not folders:
            loose.append(image)
            continue
        if len(folders) > 1:
            nested.add(image.parent)
        label = image_name(folders[0]).strip()
        samples.append(Sample(image_name(image), listing.folder / image, label, split=split and split_of(split)))
    if loose:
        tables = [other for other in listing.others if other.suffix.lower() in TABLE_SUFFIXES]
        raise GfuseError(
            f"{listing.folder}: no class folder for {counted(len(loose), 'image')} ({some(loose, 3)}). "
            "Put each in a sub-folder named after its class, or give a table with the columns image and label"
            + (f", such as {some(listing.folder / table for table in tables[:2])}" if tables else "")
        )
    if nested:
        notes.append(
            f"Folders inside a class folder ({some(sorted(nested), 2)}) are not taken as classes or patients. "
            "If they are patients, give a table with a patient column."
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
