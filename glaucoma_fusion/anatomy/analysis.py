"""From a photograph to its field, its disc and the outlines of disc and cup."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

from glaucoma_fusion.anatomy import outlines
from glaucoma_fusion.anatomy.crops import cut
from glaucoma_fusion.anatomy.field import Field, find_field
from glaucoma_fusion.anatomy.locator import Disc, DiscCandidate
from glaucoma_fusion.anatomy.model_files import SEGMENTERS_FOLDER, load_weights
from glaucoma_fusion.anatomy.search import search, search_with_second_opinion
from glaucoma_fusion.anatomy.segmenter import Diagnosis, Segmentation, segment
from glaucoma_fusion.anatomy.staging import CupToDisc, cdr_of_masks
from glaucoma_fusion.anatomy.vessels import vessel_contrast
from glaucoma_fusion.data.images import Photo
from glaucoma_fusion.data.samples import Eye

Kind = Literal["field", "crop"]

CROP_FROM = 0.3  # disc diameter over the field's; about 0.13 at 45° and 0.2 at 30°
SURE_SIDE = 3.0  # logit
OFF_CENTRE = 0.15  # of the field's width: the disc lies this far aside only when the macula is in the middle
VESSEL_SIZE, VESSEL_SPAN = 112, 1.6  # px and disc diameters of the crop in which vessel contrast is measured


@dataclass(frozen=True, eq=False)
class Anatomy:
    """Coordinates are continuous pixels of `photo.pixels`: times `photo.scale`, they are the original's.

    Where no disc shows, `disc` and all that follows it are None.
    """

    field: Field
    kind: Kind
    eye: Eye | None
    disc: Disc | None = None
    disc_outline: np.ndarray | None = None  # (points, 2): x, y
    cup_outline: np.ndarray | None = None
    cdr: CupToDisc | None = None
    soft_cdr: float | None = None  # square root of the expected area ratio; None for given masks, as the confidences
    vessel_contrast: float | None = None  # on the disc: about 0.3 when it is sharp, under 0.06 in heavy haze
    disc_confidence: float | None = None  # 0..1: the Dice that the segmenters expect of their own outline
    cup_confidence: float | None = None
    segmenters: tuple[str, ...] = ()
    apparent_eye: Eye | None = None  # the side that the picture alone suggests
    diagnosis: Diagnosis | None = None  # if the fundus network drew the outlines
    given: bool = False  # whether the outlines come from masks or a correction


def analyse(
    photo: Photo, eye: Eye | None = None, *, segmenters: Sequence[str] | None = None, weights: Path | None = None
) -> Anatomy:
    """Find and outline the disc and the cup. Safe to call from several threads.

    `eye` overrides the side that the file or the picture gives. `weights` is a folder from `gfuse anatomy train`. Of a
    folder of U-Net segmenters the mean is taken, without those that learned from this photograph or a copy of it;
    `segmenters` names them instead.
    """
    loaded = load_weights(weights)
    chosen = () if loaded.fundus else loaded.choose(photo, segmenters)
    field = find_field(photo.pixels)
    eye = eye or photo.eye
    if loaded.fundus:
        find = search_with_second_opinion(loaded.locator, loaded.fundus.outline, _by_u_net, photo.pixels, field)
    else:
        find = search(loaded.locator, partial(segment, [each.network for each in chosen]), photo.pixels, field)
    if find is None:
        return Anatomy(field, "field" if field.round else "crop", eye)
    found = find.outlines
    return Anatomy(
        field,
        _kind(field, found.disc),
        eye or _side_by_look(find.candidate),
        found.disc,
        found.disc_outline,
        found.cup_outline,
        _ratios(found),
        found.soft_cdr,
        find.vessel_contrast,
        found.disc_confidence,
        found.cup_confidence,
        tuple(each.name for each in chosen),
        apparent_eye=_side_by_look(find.candidate),
        diagnosis=found.diagnosis,
    )


def anatomy_of_masks(photo: Photo, disc: np.ndarray, cup: np.ndarray, eye: Eye | None = None) -> Anatomy:
    """The same from boolean masks at the original's size. Loads no model."""
    ratios = cdr_of_masks(disc, cup)
    field = find_field(photo.pixels)
    disc_outline = outlines.traced(disc) / photo.scale
    x, y = outlines.centre(disc_outline)
    found = Disc(float(x), float(y), 2 * float(np.sqrt(np.count_nonzero(disc) / np.pi)) / photo.scale)
    cup_outline = outlines.traced(cup & disc) / photo.scale if ratios.area else np.full((3, 2), (x, y))
    apparent_eye = _side_by_place(field, found)
    contrast = vessel_contrast(cut(photo.pixels, found.square(VESSEL_SPAN), VESSEL_SIZE), VESSEL_SIZE / VESSEL_SPAN)
    return Anatomy(
        field,
        _kind(field, found),
        eye or photo.eye or apparent_eye,
        found,
        disc_outline,
        cup_outline,
        ratios,
        vessel_contrast=contrast,
        apparent_eye=apparent_eye,
        given=True,
    )


def masks_of(photo: Photo, anatomy: Anatomy) -> tuple[np.ndarray, np.ndarray]:
    """Boolean disc and cup at the original's size; empty where no disc shows."""
    if anatomy.disc_outline is None or anatomy.cup_outline is None:
        return np.zeros((photo.height, photo.width), bool), np.zeros((photo.height, photo.width), bool)
    size = photo.width, photo.height
    disc, cup = (outlines.filled(each * photo.scale, size) for each in (anatomy.disc_outline, anatomy.cup_outline))
    return disc, cup & disc


def _by_u_net(pixels: np.ndarray, guess: Disc) -> Segmentation | None:
    return segment([load_weights(SEGMENTERS_FOLDER).segmenters[0].network], pixels, guess)


def _kind(field: Field, disc: Disc) -> Kind:
    return "crop" if disc.diameter >= CROP_FROM * field.square.side else "field"


def _side_by_look(candidate: DiscCandidate) -> Eye | None:
    if abs(candidate.right_eye) < SURE_SIDE:
        return None
    return "right" if candidate.right_eye > 0 else "left"


def _side_by_place(field: Field, disc: Disc) -> Eye | None:
    aside = (disc.x - field.square.x) / field.square.side
    if not field.round or _kind(field, disc) == "crop" or abs(aside) < OFF_CENTRE:
        return None
    return "right" if aside > 0 else "left"


def _ratios(found: Segmentation) -> CupToDisc:
    horizontal, vertical = np.minimum(outlines.extent(found.cup_outline) / outlines.extent(found.disc_outline), 1)
    area = min(outlines.area(found.cup_outline) / outlines.area(found.disc_outline), 1)
    return CupToDisc(float(vertical), float(horizontal), area)
