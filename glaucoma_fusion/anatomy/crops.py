"""Cutting and standardising the inputs of the anatomy networks.

Coordinates are continuous: pixel (0, 0) covers 0..1 on both axes, so they scale with the picture.
"""

from dataclasses import dataclass

import cv2
import numpy as np

UNLIT = 0.15  # a pixel darker than this share of the typical brightness is surround or padding


@dataclass(frozen=True)
class Square:
    x: float  # centre
    y: float
    side: float

    def to_picture(self, points: np.ndarray, size: int) -> np.ndarray:
        """Where (x, y) points of this square, cut at `size` pixels, lie in the picture."""
        return (points / size - 0.5) * self.side + (self.x, self.y)

    def from_picture(self, points: np.ndarray, size: int) -> np.ndarray:
        return ((points - (self.x, self.y)) / self.side + 0.5) * size


def cut(pixels: np.ndarray, square: Square, size: int) -> np.ndarray:
    """Resample `square` to `size` pixels a side without aliasing. What lies outside the picture is black."""
    height, width = pixels.shape[:2]
    step = square.side / size
    reach = square.side / 2 + 2 * max(step, 1)
    left, right = max(int(square.x - reach), 0), min(int(square.x + reach) + 1, width)
    top, bottom = max(int(square.y - reach), 0), min(int(square.y + reach) + 1, height)
    if left >= right or top >= bottom:
        return np.zeros((size, size, *pixels.shape[2:]), pixels.dtype)
    region = pixels[top:bottom, left:right]
    if step > 1.5:
        # Shrinking only part of the way leaves the last interpolation enough pixels to stay sharp.
        shape = max(round((right - left) * 1.4 / step), 1), max(round((bottom - top) * 1.4 / step), 1)
        region = cv2.resize(region, shape, interpolation=cv2.INTER_AREA)
    zoom = np.array([region.shape[1] / (right - left), region.shape[0] / (bottom - top)])
    first = (square.to_picture(np.array([0.5, 0.5]), size) - (left, top)) * zoom - 0.5
    matrix = np.array([[step * zoom[0], 0, first[0]], [0, step * zoom[1], first[1]]])
    return cv2.warpAffine(region, matrix, (size, size), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)


def brightness(pixels: np.ndarray) -> np.ndarray:
    return np.maximum(np.maximum(pixels[..., 0], pixels[..., 1]), pixels[..., 2])


def percentiles(levels: np.ndarray, percents: tuple[float, ...]) -> np.ndarray:
    """As `np.percentile` of a uint8 picture, from its histogram, which is many times faster."""
    below = np.cumsum(cv2.calcHist([levels], [0], None, [256], [0, 256]).ravel(), dtype=np.int64)
    places = np.array(percents) / 100 * (levels.size - 1)
    lower, upper = (np.searchsorted(below, rank, side="right") for rank in (np.floor(places), np.ceil(places)))
    return lower + (upper - lower) * (places - np.floor(places))


def lit_pixels(crop: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """A 0/1 mask without the black surround and its blurred edge, judged by the brightness under `reference`."""
    value = brightness(crop)
    typical = cv2.mean(value, reference & (value > 8))[0]
    return cv2.erode((value > UNLIT * typical).astype(np.uint8), np.ones((3, 3), np.uint8))


def central_circle(size: int, radius: float) -> np.ndarray:
    """A 0/1 mask; `radius` is a share of the side."""
    axis = (np.arange(size) + 0.5) / size - 0.5
    return (axis[:, None] ** 2 + axis**2 <= radius**2).astype(np.uint8)


def standardise(crop: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Take out a camera's exposure and tint: floats with about the mean and spread of 0..255 photographs.

    Only lit pixels under `reference` count and unlit ones become the mean, so framing changes little.
    """
    lit = lit_pixels(crop, reference)
    mean, spread = (column.ravel() for column in cv2.meanStdDev(crop, mask=lit & reference))
    # A burnt-out or nearly black channel holds mostly noise, which its own spread would blow up.
    spread = 0.75 * spread + 0.25 * spread.mean() + 0.5
    gain = 50 / spread
    centred = cv2.transform(crop.astype(np.float32), np.column_stack([np.diag(gain), -gain * mean]))
    return np.clip(centred * lit[..., None], -250, 250) + np.float32(120)
