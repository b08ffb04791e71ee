"""Reading every file of some DATA, and auditing it."""

from collections.abc import Sequence
from dataclasses import replace

from glaucoma_fusion.audit.auditing import Audit, audit
from glaucoma_fusion.audit.facts import ImageFacts, inspect
from glaucoma_fusion.data.images import read_photo
from glaucoma_fusion.data.labels import as_labelled
from glaucoma_fusion.data.masks import read_masks
from glaucoma_fusion.data.samples import Dataset, Sample
from glaucoma_fusion.data.sources import Paths, load_data
from glaucoma_fusion.errors import GfuseError, UnreadableImage
from glaucoma_fusion.system.progress import track
from glaucoma_fusion.system.threads import in_threads


def check_data(data: Paths, classes: Sequence[str] | None = None, healthy: str | None = None) -> Audit:
    """Audit DATA. Files that cannot be used, masks included, are listed under `unreadable` and not counted."""
    samples, notes = load_data(data)
    dataset = as_labelled([replace(sample, label=sample.label or "unlabelled") for sample in samples], classes, healthy)
    results = list(track(in_threads(_examine, dataset.samples), "Reading images", len(dataset.samples)))
    pairs = list(zip(dataset.samples, results, strict=True))
    readable = tuple(sample for sample, result in pairs if isinstance(result, ImageFacts))
    facts = [result for result in results if isinstance(result, ImageFacts)]
    report = audit(Dataset(readable, dataset.classes, (*notes, *dataset.notes)), facts)
    return replace(report, unreadable={sample.image: result for sample, result in pairs if isinstance(result, str)})


def _examine(sample: Sample) -> ImageFacts | str:
    try:
        photo = read_photo(sample.path)
    except UnreadableImage as error:
        return error.reason
    if sample.disc_mask:
        try:
            read_masks(sample.disc_mask, sample.cup_mask, (photo.width, photo.height))
        except GfuseError as error:
            return str(error)
    return inspect(photo)
