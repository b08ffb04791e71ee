"""The one path from a photograph to a network's input, for training, prediction and explanation alike."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

import cv2
import numpy as np

from glaucoma_fusion.anatomy import crops, fundus_model, segmenter
from glaucoma_fusion.anatomy.statuses import CUT_DISC, DISC_FAULTS, NO_DISC, OK, SEVERAL_EYES
from glaucoma_fusion.networks.resizing import resize

if TYPE_CHECKING:
    from glaucoma_fusion.anatomy.analysis import Anatomy

View = Literal["disc", "field", "nerve"]  # the last is the fundus network's own crop of the disc
VIEWS = get_args(View)

CROP_SIDE = 300  # pixels; each network shrinks this to its own input
DISC_SCALE = 1.5  # side of a disc crop, in disc diameters
EVEN_MEAN, EVEN_CONTRAST, EVEN_FLOOR = (150, 110, 85), 42, 3  # in levels of 0 to 255
KIND_NAMES = {"field": "whole-field photograph", "crop": "disc crop"}


@dataclass(frozen=True)
class Frame:
    """A square in pixels of `Photo.pixels`, by its top left corner. It may overhang the picture."""

    x: float
    y: float
    side: float


def cut(pixels: np.ndarray, frame: Frame, border: int = cv2.BORDER_REFLECT) -> np.ndarray:
    """Whole pixels, with a mirrored border. Saved members learned from this resampling, not `crops.cut`'s."""
    left, top, side = round(frame.x), round(frame.y), max(round(frame.side), 2)
    height, width = pixels.shape[:2]
    inside = pixels[max(top, 0) : top + side, max(left, 0) : left + side]
    above, below, before, after = (max(over, 0) for over in (-top, top + side - height, -left, left + side - width))
    return resize(cv2.copyMakeBorder(inside, above, below, before, after, border), CROP_SIDE)


def even_colour(crop: np.ndarray) -> np.ndarray:
    """Give every crop the same mean colour and contrast, which tell more of the camera than of the eye."""
    mean, deviation = (value.ravel() for value in cv2.meanStdDev(crop))
    levels = (np.arange(256)[:, None] - mean) / (deviation + EVEN_FLOOR) * EVEN_CONTRAST + EVEN_MEAN
    return cv2.LUT(crop, levels.clip(0, 255).round().astype(np.uint8)[None])


@dataclass(frozen=True, eq=False)
class Findings:
    """What anatomy makes of a photograph, small enough to keep for every training image."""

    is_fundus: bool
    kind: str  # "field" or "crop"
    frames: dict[View, Frame]  # without "disc" where none can be measured
    measurements: dict[str, float | None]
    status: str = OK  # from `grade`, as are the flags
    flags: list[str] = field(default_factory=list)
    fundus_features: np.ndarray | None = None  # if the fundus network drew the outlines


@dataclass(frozen=True)
class Framing:
    """How a run shows photographs to its members. It is saved with the run."""

    scale: float = DISC_SCALE
    even_colour: bool = True
    screened: bool = True  # False if the training pictures were themselves not taken for fundus photographs
    kinds: tuple[str, ...] = ("field", "crop")  # those that the whole-field members learned from
    anatomy: Path | None = None  # the folder of the anatomy model; None for the default one

    def frames(self, anatomy: Anatomy) -> dict[View, Frame]:
        square, disc = anatomy.field.square, anatomy.disc
        frames: dict[View, Frame] = {"field": _around(square.x, square.y, square.side)}
        if disc:
            frames["disc"] = _around(disc.x, disc.y, disc.diameter * self.scale)
            seen = anatomy.diagnosis.square if anatomy.diagnosis else disc.square(segmenter.SPAN)
            frames["nerve"] = _around(seen.x, seen.y, seen.side)
        return frames

    def crop(self, pixels: np.ndarray, frame: Frame, view: View) -> np.ndarray:
        if view == "nerve":
            square = crops.Square(frame.x + frame.side / 2, frame.y + frame.side / 2, frame.side)
            return crops.cut(pixels, square, fundus_model.SIZE)
        if view == "field":  # its colour and haze are signs of disease, as of cataract
            return cut(pixels, frame, cv2.BORDER_CONSTANT)
        return cut(pixels, frame)

    def finish(self, crop: np.ndarray, view: View) -> np.ndarray:
        """The last step, which in training comes after augmentation."""
        return even_colour(crop) if self.even_colour and view == "disc" else crop

    def refusal(self, findings: Findings, view: View) -> str | None:
        """Why members of this view must abstain, if they must."""
        if findings.status == SEVERAL_EYES or (self.screened and not findings.is_fundus):
            return findings.status
        if view not in findings.frames:
            return findings.status if findings.status in DISC_FAULTS else NO_DISC
        # Without a disc it is no disc crop, even if its field is not round.
        has_disc = "disc" in findings.frames or findings.status == CUT_DISC
        kinds = {findings.kind} if has_disc else {findings.kind, "field"}
        if view == "field" and kinds.isdisjoint(self.kinds):
            return f"a {KIND_NAMES[findings.kind]}, but the model learned from {KIND_NAMES[self.kinds[0]]}s"
        return None


def _around(x: float, y: float, side: float) -> Frame:
    return Frame(float(x - side / 2), float(y - side / 2), float(side))
