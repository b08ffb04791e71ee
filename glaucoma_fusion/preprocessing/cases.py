"""A photograph, read and preprocessed, as the members meet it."""

from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from threading import Semaphore

import numpy as np

from glaucoma_fusion.anatomy.analysis import Anatomy
from glaucoma_fusion.anatomy.grading import given_masks, grade
from glaucoma_fusion.anatomy.measurements import Measurements, measure_photo
from glaucoma_fusion.data.images import Photo, read_photo
from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.errors import GfuseError, UnreadableImage
from glaucoma_fusion.preprocessing.views import Findings, Frame, Framing, View
from glaucoma_fusion.system.threads import cores

_decoding = Semaphore(cores())  # a GPU is fed by many more threads, and each would hold a whole original


@dataclass(frozen=True, eq=False)
class Case:
    sample: Sample
    photo: Photo | None = None  # None if the file or its given mask cannot be read
    anatomy: Anatomy | None = None
    measurements: Measurements | None = None
    findings: Findings | None = None
    frames: dict[View, Frame] = field(default_factory=dict)  # of the views that members may answer from
    crops: dict[View, np.ndarray] = field(default_factory=dict)
    refusal: str | None = None  # why a view is missing


def preprocess(
    sample: Sample, framing: Framing, views: Collection[View] = (), *, use_masks: bool = False, appearance: bool = True
) -> Case:
    """Read, grade, measure and crop a photograph.

    With `use_masks`, the sample's masks replace the model's outlines. Training and evaluation must leave it off: an
    expert's outline tells of the label, and new photographs come without one.
    """
    try:
        with _decoding:
            photo = read_photo(sample.path)
    except UnreadableImage as error:
        return Case(sample, refusal=error.reason)
    try:
        masks = given_masks(sample, photo) if use_masks else None
    except GfuseError as error:
        return Case(sample, refusal=str(error))
    grading = grade(photo, sample.eye, masks=masks, weights=framing.anatomy)
    anatomy = grading.anatomy
    measurements = measure_photo(photo, anatomy, appearance=appearance)
    findings = Findings(
        grading.is_fundus,
        anatomy.kind,
        framing.frames(anatomy),
        asdict(measurements),
        grading.status,
        list(grading.flags),
        anatomy.diagnosis.features if anatomy.diagnosis else None,
    )
    refusals = {view: framing.refusal(findings, view) for view in sorted(views)}
    frames = {view: findings.frames[view] for view, refusal in refusals.items() if not refusal}
    crops = {view: framing.finish(framing.crop(photo.pixels, frame, view), view) for view, frame in frames.items()}
    return Case(
        sample, photo, anatomy, measurements, findings, frames, crops, next(filter(None, refusals.values()), None)
    )
