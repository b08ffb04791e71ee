"""Whether a photograph can be graded: the status and the flags that every command gives it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from glaucoma_fusion.anatomy import layout, outlines
from glaucoma_fusion.anatomy.analysis import Anatomy, analyse, anatomy_of_masks
from glaucoma_fusion.anatomy.crops import Square
from glaucoma_fusion.anatomy.field import distances_to_edge, is_one_circle, lit_area
from glaucoma_fusion.anatomy.fundus_detector import Detection, detect_fundus
from glaucoma_fusion.anatomy.locator import Disc, locate
from glaucoma_fusion.anatomy.model_files import load_weights
from glaucoma_fusion.anatomy.orientation import SIDEWAYS, UPSIDE_DOWN, orientation_flags
from glaucoma_fusion.anatomy.quality import BLURRED, DARK, OVEREXPOSED, SWAPPED, quality_flags
from glaucoma_fusion.anatomy.statuses import (
    CUT_DISC,
    DISC_TOO_BRIGHT,
    DISC_TOO_DARK,
    DISC_TOO_HAZY,
    NO_DISC,
    NOT_FUNDUS,
    OK,
    SCREENSHOT,
    SEVERAL_EYES,
    TOO_HAZY_TO_TELL,
)
from glaucoma_fusion.data.images import Photo
from glaucoma_fusion.data.masks import read_masks
from glaucoma_fusion.data.samples import Eye, Sample
from glaucoma_fusion.errors import GfuseError

Masks = tuple[np.ndarray, np.ndarray]  # boolean disc and cup, at the original's size

AT_EDGE = 0.03  # disc diameters from the edge
CUT_FROM = 0.19  # share of the outline in one run at the edge: 0.11 if the disc touches it, 0.25 if a tenth is lost
LIKELY_DISC = 0.5  # the locator's score from which half a picture is worth outlining
LIKE_DISCS = 1.7  # the most that the diameters of a pair's discs differ by
SURE_DISC = 0.6  # the score from which a blur may be a disc behind haze
CLEAR_VESSELS = 0.03  # `vessel_contrast`; a reflection has less
SHARP_VESSELS, SURE_OUTLINE, SURE_LIKENESS = 0.1, 0.95, 3.0  # from which a disc outweighs the detector's distance
DISC_HIDDEN_BY = {DARK: DISC_TOO_DARK, OVEREXPOSED: DISC_TOO_BRIGHT, BLURRED: DISC_TOO_HAZY}  # the first cause counts


@dataclass(frozen=True, eq=False)
class Grading:
    status: str  # one of `statuses`
    anatomy: Anatomy  # without a disc where the status says that it cannot be measured
    flags: tuple[str, ...] = ()
    is_fundus: bool = True


def grade(photo: Photo, eye: Eye | None = None, *, masks: Masks | None = None, weights: Path | None = None) -> Grading:
    """Outline the photograph and check it. With `masks`, no model is loaded and faults are only flagged."""
    flags, eye = quality_flags(photo), eye or photo.eye
    if masks:
        anatomy = anatomy_of_masks(photo, *masks, eye)
        cut = (CUT_DISC,) if disc_is_cut(photo.pixels, anatomy) else ()
        return Grading(OK, anatomy, (*flags, *cut, *orientation_flags(photo.pixels, anatomy, eye)))
    anatomy = analyse(photo, eye, weights=weights)
    without_disc = Anatomy(anatomy.field, anatomy.kind, eye)
    if _shows_several_eyes(photo.pixels, anatomy, weights):
        return Grading(SEVERAL_EYES, without_disc)
    if SWAPPED in flags and _fundus_disc(photo.pixels[..., ::-1], weights):
        return Grading(SWAPPED, anatomy, flags, is_fundus=False)
    if not _is_fundus(detect_fundus(photo), anatomy):
        return Grading(_why_not_fundus(photo.pixels, flags, weights), anatomy, is_fundus=False)
    if anatomy.disc is None:
        if not anatomy.field.round and _holds_a_photograph(photo.pixels, weights):
            return Grading(SCREENSHOT, anatomy, is_fundus=False)
        return Grading(next((DISC_HIDDEN_BY[f] for f in DISC_HIDDEN_BY if f in flags), NO_DISC), anatomy, flags)
    if disc_is_cut(photo.pixels, anatomy):
        return Grading(CUT_DISC, without_disc, flags)
    return Grading(OK, anatomy, (*flags, *orientation_flags(photo.pixels, anatomy, eye)))


def given_masks(sample: Sample, photo: Photo) -> Masks | None:
    """The sample's corrected outlines or else its masks, if any. Raises GfuseError if they cannot be used."""
    if sample.outlines:
        size = photo.width, photo.height
        disc, cup = (outlines.filled(np.array(each), size) for each in (sample.outlines.disc, sample.outlines.cup))
        if not disc.any():
            raise GfuseError("the corrected outline of the disc encloses no part of the photograph")
        return disc, cup & disc
    if sample.disc_mask:
        return read_masks(sample.disc_mask, sample.cup_mask, (photo.width, photo.height))
    if sample.cup_mask:
        raise GfuseError("a cup mask without a disc mask")
    return None


def is_turned(flags: tuple[str, ...]) -> bool:
    """Whether the flags say that the photograph is not upright."""
    return not {SIDEWAYS, UPSIDE_DOWN}.isdisjoint(flags)


def disc_is_cut(pixels: np.ndarray, anatomy: Anatomy) -> bool:
    """Whether a long stretch of the outline runs along or beyond an edge. A tight crop only touches it, at points."""
    assert anatomy.disc and anatomy.disc_outline is not None
    centre = np.array([anatomy.disc.x, anatomy.disc.y])
    points = outlines.from_radii(centre, outlines.radii(anatomy.disc_outline, centre))
    clear = np.flatnonzero(distances_to_edge(pixels, points) >= AT_EDGE * anatomy.disc.diameter)
    longest_run = np.diff(clear, append=clear[0] + len(points)).max() - 1 if len(clear) else len(points)
    return bool(longest_run >= CUT_FROM * len(points))


def _is_fundus(detection: Detection, anatomy: Anatomy) -> bool:
    """A sharp disc overrules the detector where a picture is merely unusual: a narrow strip, a very dark retina."""
    is_sharp = (anatomy.vessel_contrast or 0) >= SHARP_VESSELS and (anatomy.disc_confidence or 0) >= SURE_OUTLINE
    return detection.is_fundus or (is_sharp and detection.likeness >= SURE_LIKENESS)


def _shows_several_eyes(pixels: np.ndarray, anatomy: Anatomy, weights: Path | None) -> bool:
    """Two fields that each pass for a fundus photograph, or two halves that each hold a disc."""
    for find_panels in (layout.lit_panels,) if anatomy.field.round else (layout.lit_panels, layout.red_panels):
        panels = find_panels(pixels)
        if len(panels) > 1 and sum(detect_fundus(_as_photo(pixels[box])).is_fundus for box in panels) > 1:
            return True
    pairs = [] if is_one_circle(pixels) else layout.halves(anatomy.field, anatomy.disc)
    return any(_hold_like_discs(pixels[first], pixels[second], weights) for first, second in pairs)


def _hold_like_discs(first: np.ndarray, second: np.ndarray, weights: Path | None) -> bool:
    if any(_disc_score(half, weights) < LIKELY_DISC for half in (first, second)):
        return False
    if not any(detect_fundus(_as_photo(half)).is_fundus for half in (first, second)):  # it may refuse a narrow half
        return False
    one, other = _clear_disc(first, weights), _clear_disc(second, weights)
    return bool(one and other and 1 / LIKE_DISCS < one.diameter / other.diameter < LIKE_DISCS)


def _why_not_fundus(pixels: np.ndarray, flags: tuple[str, ...], weights: Path | None) -> str:
    if _holds_a_photograph(pixels, weights):
        return SCREENSHOT
    return TOO_HAZY_TO_TELL if flags == (BLURRED,) and _disc_score(pixels, weights) >= SURE_DISC else NOT_FUNDUS


def _holds_a_photograph(pixels: np.ndarray, weights: Path | None) -> bool:
    """Whether a part of the picture, cut out, is a fundus photograph with a disc."""
    if is_one_circle(pixels):
        return False
    parts = (pixels[box] for box in (*layout.red_panels(pixels), *layout.lit_panels(pixels)))
    framed = (part for part in parts if lit_area(part) < 0.9 * lit_area(pixels))  # by more than a dark surround
    return any(_fundus_disc(part, weights) for part in framed)


def _disc_score(pixels: np.ndarray, weights: Path | None) -> float:
    height, width = pixels.shape[:2]
    whole = Square(width / 2, height / 2, max(height, width))
    return next(locate(load_weights(weights).locator, pixels, whole)).score


def _fundus_disc(pixels: np.ndarray, weights: Path | None) -> Disc | None:
    """The clear disc, if this is a fundus photograph."""
    return _clear_disc(pixels, weights) if detect_fundus(_as_photo(pixels)).is_fundus else None


def _clear_disc(pixels: np.ndarray, weights: Path | None) -> Disc | None:
    """The disc, if all of it shows, with vessels on it."""
    part = _as_photo(pixels)
    anatomy = analyse(part, weights=weights)
    is_clear = (anatomy.vessel_contrast or 0) >= CLEAR_VESSELS
    return anatomy.disc if is_clear and not disc_is_cut(part.pixels, anatomy) else None


def _as_photo(pixels: np.ndarray) -> Photo:
    return Photo(np.ascontiguousarray(pixels), pixels.shape[1], pixels.shape[0])
