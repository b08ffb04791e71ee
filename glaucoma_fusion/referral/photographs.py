"""What triage keeps of a photograph once its pixels are gone: its answer, side, outlines and quality."""

import math
from dataclasses import dataclass

import numpy as np

from glaucoma_fusion.anatomy import outlines
from glaucoma_fusion.anatomy.analysis import Anatomy
from glaucoma_fusion.anatomy.crops import Square, central_circle, cut
from glaucoma_fusion.anatomy.grading import is_turned
from glaucoma_fusion.anatomy.orientation import OTHER_EYE
from glaucoma_fusion.anatomy.outline_doubt import DOUBTFUL_OUTLINE
from glaucoma_fusion.anatomy.quality import BLURRED, DARK, OVEREXPOSED
from glaucoma_fusion.anatomy.statuses import NO_DISC, OK
from glaucoma_fusion.data.images import Photo, read_file
from glaucoma_fusion.data.samples import Eye, Sample
from glaucoma_fusion.inference.prediction import Answer
from glaucoma_fusion.preprocessing.cases import Case
from glaucoma_fusion.referral.reference import load_reference

QUALITIES = GOOD, FAIR, POOR, UNGRADABLE = "good", "fair", "poor", "ungradable"
FAINT_VESSELS, BURNT_DISC = "faint vessels on the disc", "overexposed disc"
OBSCURING = (BLURRED, DARK, OVEREXPOSED, BURNT_DISC)
MOST_BURNT = 0.6  # share of the disc; in a good photograph the cup may burn out, but not the rim
DISC_SPAN = 1.9  # disc diameters across an enlarged picture


@dataclass(frozen=True, eq=False)
class Drawing:
    """In pixels of the upright original."""

    disc: np.ndarray  # (points, 2)
    cup: np.ndarray
    square: Square  # what the enlarged pictures show


@dataclass(frozen=True, eq=False)
class Photograph:
    number: int  # its place among the inputs, which names its pictures
    sample: Sample
    answer: Answer
    digest: str  # of the file, or of its name if it cannot be read
    eye: Eye | None
    quality: str = UNGRADABLE
    fault: str | None = None  # why it is ungradable
    defects: tuple[str, ...] = ()  # what makes it poor
    weaknesses: tuple[str, ...] = ()  # what makes it fair
    is_diseased: bool = False
    side_is_inferred: bool = False  # from the picture alone
    vessel_contrast: float = 0.0
    size: tuple[int, int] | None = None  # width and height; None if it cannot be read
    bytes: int = 0  # the file's length
    drawing: Drawing | None = None

    @property
    def warnings(self) -> tuple[str, ...]:
        """The flags on the answer, as against those on the photograph's quality."""
        said = (*self.defects, *self.weaknesses, "uncertain")  # the probability beside its threshold says the last
        return tuple(flag for flag in self.answer.flags if flag not in said)

    @property
    def cdr(self) -> float | None:
        return None if self.fault else self.answer.cdr_vertical

    @property
    def outlined_by(self) -> str | None:
        """The outlines are "measured" by the model, "given" as masks, or "corrected" by a reader."""
        return "corrected" if self.sample.outlines and self.answer.outlines else self.answer.outlines


def two_decimals(ratio: float) -> float:
    """Halves go up, as on the page. Differences are taken after this, so that the numbers shown add up."""
    return math.floor(ratio * 100 + 0.5) / 100


def summarise(number: int, case: Case, answer: Answer, healthy_class: str) -> Photograph:
    sample, photo, anatomy, findings = case.sample, case.photo, case.anatomy, case.findings
    if not (photo and anatomy and findings):
        return Photograph(number, sample, answer, f"unread: {sample.image}", sample.eye, fault=answer.status)
    is_diseased = answer.prediction not in (None, healthy_class)
    has_disc = anatomy.disc is not None and (findings.is_fundus or answer.prediction is not None)
    defects = [flag for flag in findings.flags if flag != OTHER_EYE]
    weaknesses = [DOUBTFUL_OUTLINE] if DOUBTFUL_OUTLINE in answer.flags else []
    if not has_disc:
        defects.insert(0, NO_DISC if findings.status == OK else findings.status)
    else:
        defects += [BURNT_DISC] if _burnt_share(photo, anatomy) > MOST_BURNT else []
        weaknesses += [FAINT_VESSELS] if (anatomy.vessel_contrast or 0) < load_reference().low_vessel_contrast else []
    fault = None
    if answer.prediction is None:
        fault = answer.status
    elif not is_diseased and not has_disc:  # a whole-field member answers without a disc, but cannot clear it
        fault = defects[0]
    elif not is_diseased and weaknesses:
        fault = next((f"{each} ({weaknesses[0]})" for each in defects if each in OBSCURING), None)
    stated = sample.eye or photo.eye
    eye = stated or (anatomy.eye if has_disc and not is_turned(answer.flags) else None)
    return Photograph(
        number,
        sample,
        answer,
        photo.digest,
        eye,
        quality=UNGRADABLE if fault else POOR if defects else FAIR if weaknesses or photo.grey else GOOD,
        fault=fault,
        defects=tuple(defects),
        weaknesses=tuple(weaknesses),
        is_diseased=is_diseased,
        side_is_inferred=eye != stated,
        vessel_contrast=anatomy.vessel_contrast or 0.0,
        size=(photo.width, photo.height),
        bytes=len(read_file(sample.path)),
        drawing=_drawing(case) if has_disc else None,
    )


def _burnt_share(photo: Photo, anatomy: Anatomy) -> float:
    """Of the disc, in green: red alone burns out in many good photographs."""
    assert anatomy.disc
    green = cut(photo.pixels, anatomy.disc.square(1), 48)[..., 1]
    return float(np.mean(green[central_circle(48, 0.5) > 0] > 240))


def _drawing(case: Case) -> Drawing:
    photo, anatomy, corrected = case.photo, case.anatomy, case.sample.outlines
    assert photo and anatomy and anatomy.disc and anatomy.disc_outline is not None and anatomy.cup_outline is not None
    square = Square(
        *(photo.scale * each for each in (anatomy.disc.x, anatomy.disc.y, anatomy.disc.diameter * DISC_SPAN))
    )
    if corrected:
        return Drawing(np.array(corrected.disc), np.array(corrected.cup), square)
    disc, cup = (_on_rays(each * photo.scale) for each in (anatomy.disc_outline, anatomy.cup_outline))
    return Drawing(disc, cup, square)


def _on_rays(outline: np.ndarray) -> np.ndarray:
    """The outline as evenly spread points, which the page's handles need."""
    middle = outlines.centre(outline)
    return outlines.from_radii(middle, outlines.radii(outline, middle))
