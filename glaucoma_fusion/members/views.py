"""The one path from a photograph to a network's input, for training, prediction and explanation alike."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import cv2
import numpy as np

if TYPE_CHECKING:
    from glaucoma_fusion.anatomy.analysis import Anatomy

View = Literal["disc", "field"]

CROP_SIDE = 300  # pixels; each network shrinks this to its own input
DISC_SCALE = 1.5  # side of a disc crop, in disc diameters


@dataclass(frozen=True)
class Frame:
    """A square in pixels of `Photo.pixels`, by its top left corner. It may overhang the picture."""

    x: float
    y: float
    side: float


def cut(pixels: np.ndarray, frame: Frame, border: int = cv2.BORDER_REFLECT) -> np.ndarray:
    left, top, side = round(frame.x), round(frame.y), max(round(frame.side), 2)
    height, width = pixels.shape[:2]
    inside = pixels[max(top, 0) : top + side, max(left, 0) : left + side]
    overhang = (max(over, 0) for over in (-top, top + side - height, -left, left + side - width))
    return resize(cv2.copyMakeBorder(inside, *overhang, border), CROP_SIDE)


def resize(square: np.ndarray, side: int) -> np.ndarray:
    return cv2.resize(square, (side, side), interpolation=cv2.INTER_AREA if len(square) > side else cv2.INTER_CUBIC)


def even_colour(crop: np.ndarray) -> np.ndarray:
    """Give every crop the same mean colour and contrast, which tell more of the camera than of the eye."""
    mean, deviation = (value.ravel() for value in cv2.meanStdDev(crop))
    levels = (np.arange(256)[:, None] - mean) / (deviation + 3) * 48 + (160, 112, 80)
    return cv2.LUT(crop, levels.clip(0, 255).round().astype(np.uint8)[None])
