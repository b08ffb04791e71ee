"""Where photographs may lie within a picture that holds more than one, or other things as well."""

import cv2
import numpy as np

from glaucoma_fusion.anatomy.field import Field, lit_mask, subsample
from glaucoma_fusion.anatomy.locator import Disc

Box = tuple[slice, slice]  # rows, columns

SMALLEST_PANEL = 0.1  # of the picture's shorter side
SIMILAR_FROM = 0.5  # width of a panel over that of the widest; a name plate or a thumbnail is narrower
ACROSS_MIDLINE = 0.35  # disc diameters; a disc whose centre is nearer to a line lies on both sides of it


def lit_panels(pixels: np.ndarray) -> list[Box]:
    """The large regions that stand out from a dark surround."""
    small, step = subsample(pixels)
    return _panels(lit_mask(small), step)


def red_panels(pixels: np.ndarray) -> list[Box]:
    """The large red or orange regions, as on a white page or among a viewer's grey controls."""
    small, step = subsample(pixels)
    red, green, blue = cv2.split(np.ascontiguousarray(small))
    is_red = (red > blue * np.float32(1.1) + 6) & (red >= green)
    return _panels(cv2.medianBlur(is_red.astype(np.uint8), 5), step)


def halves(field: Field, disc: Disc | None) -> list[tuple[Box, Box]]:
    """The ways to part a field into a pair that has no gap. In each, the half without `disc` comes first."""
    width, height = field.right - field.left, field.bottom - field.top
    rows, columns, middle = slice(field.top, field.bottom), slice(field.left, field.right), field.square
    x, y = round(middle.x), round(middle.y)
    pairs = []
    for length, breadth, pair, offset in (
        (width, height, ((rows, slice(field.left, x)), (rows, slice(x, field.right))), disc.x - x if disc else 0),
        (height, width, ((slice(field.top, y), columns), (slice(y, field.bottom), columns)), disc.y - y if disc else 0),
    ):
        if length < max(0.9 * breadth, 32):
            continue
        if disc is None:
            pairs.append(pair)
        elif abs(offset) >= ACROSS_MIDLINE * disc.diameter:
            pairs.append(pair if offset > 0 else (pair[1], pair[0]))
    return pairs


def _panels(mask: np.ndarray, step: int) -> list[Box]:
    """The boxes of a mask's wide parts. Two fields that touch are parted at their waist."""
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    solid = cv2.drawContours(np.zeros_like(mask), contours, -1, (1,), cv2.FILLED)
    depth = cv2.distanceTransform(np.pad(solid, 1), cv2.DIST_L2, 3)[1:-1, 1:-1]
    if 2 * depth.max() < max(SMALLEST_PANEL * min(mask.shape), 8):
        return []
    margin = int(SIMILAR_FROM * depth.max())
    cores, _ = cv2.findContours((depth > margin).astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return [
        (
            slice(max(y - margin, 0) * step, (y + height + margin) * step),
            slice(max(x - margin, 0) * step, (x + width + margin) * step),
        )
        for x, y, width, height in map(cv2.boundingRect, cores)
    ]
