"""The lit field of view within a photograph."""

from dataclasses import dataclass

import cv2
import numpy as np

from glaucoma_fusion.anatomy.crops import Square, brightness

THUMBNAIL = 192  # px
ROUND_BELOW = 0.95  # share of its box that a field fills: 0.79 for a circle, about 0.9 with top and bottom cut off


@dataclass(frozen=True)
class Field:
    """The box around the field, in pixels; `right` and `bottom` lie just outside it."""

    left: int
    top: int
    right: int
    bottom: int
    round: bool  # whether the camera's aperture shows

    @property
    def square(self) -> Square:
        side = max(self.right - self.left, self.bottom - self.top)
        return Square((self.left + self.right) / 2, (self.top + self.bottom) / 2, side)


def find_field(pixels: np.ndarray) -> Field:
    """The largest lit region, so a name plate in a corner is left out. The whole picture if nothing is lit."""
    height, width = pixels.shape[:2]
    step = max(max(height, width) // THUMBNAIL, 1)
    value = cv2.medianBlur(brightness(pixels[::step, ::step]), 5)
    darkest, brightest = np.percentile(value, [1, 95])
    surround = darkest if darkest < 0.25 * brightest else 0
    lit = (value > surround + max(0.06 * brightest, 4)).astype(np.uint8)
    contours, _ = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        return Field(0, 0, width, height, round=False)
    hull = cv2.convexHull(max(contours, key=cv2.contourArea))
    x, y, w, h = cv2.boundingRect(hull)
    is_round = cv2.contourArea(hull) < ROUND_BELOW * (w - 1) * (h - 1)
    return Field(x * step, y * step, min((x + w) * step, width), min((y + h) * step, height), is_round)
