"""The lit field of view within a photograph."""

from dataclasses import dataclass

import cv2
import numpy as np

from glaucoma_fusion.anatomy.crops import Square, brightness, percentiles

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
    small, step = subsample(pixels)
    hull = _largest_hull(lit_mask(small))
    if hull is None:
        return Field(0, 0, width, height, round=False)
    x, y, w, h = cv2.boundingRect(hull)
    is_round = cv2.contourArea(hull) < ROUND_BELOW * (w - 1) * (h - 1)
    return Field(x * step, y * step, min((x + w) * step, width), min((y + h) * step, height), is_round)


def distances_to_edge(pixels: np.ndarray, points: np.ndarray) -> np.ndarray:
    """How many pixels each (x, y) point lies inside both the field and the picture; negative outside."""
    height, width = pixels.shape[:2]
    small, step = subsample(pixels)
    hull = _largest_hull(lit_mask(small))
    in_picture = np.minimum(points, (width, height) - points).min(axis=1)
    if hull is None:
        return in_picture
    # The hull joins the outermost lit samples, and the true edge lies about half a step beyond them.
    in_field = [cv2.pointPolygonTest(hull, point, True) + 0.5 for point in ((points - 0.5) / step).tolist()]
    return np.minimum(in_picture, np.array(in_field) * step)


def is_one_circle(pixels: np.ndarray) -> bool:
    """Whether the field is one aperture's circle, perhaps with its top and bottom cut off."""
    hull = _largest_hull(lit_mask(subsample(pixels)[0]))
    if hull is None:
        return False
    breadth, length = sorted(cv2.boundingRect(hull)[2:])
    return 2 * cv2.minEnclosingCircle(hull)[1] < 1.04 * length and length < 1.55 * breadth


def lit_area(pixels: np.ndarray) -> int:
    """About how many pixels are lit."""
    small, step = subsample(pixels)
    return int(lit_mask(small).sum()) * step**2


def subsample(pixels: np.ndarray) -> tuple[np.ndarray, int]:
    """Every n-th pixel, for a picture of 192 to 383 px, and that n."""
    step = max(max(pixels.shape[:2]) // THUMBNAIL, 1)
    return pixels[::step, ::step], step


def lit_mask(pixels: np.ndarray) -> np.ndarray:
    """A 0/1 mask of what is brighter than the surround, which need not be black."""
    value = cv2.medianBlur(brightness(pixels), 5)
    darkest, brightest = percentiles(value, (1, 95))
    surround = darkest if darkest < 0.25 * brightest else 0
    return (value > int(surround + max(0.06 * brightest, 4))).astype(np.uint8)


def _largest_hull(mask: np.ndarray) -> np.ndarray | None:
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.convexHull(max(contours, key=cv2.contourArea)) if contours else None
