"""The two things in a photograph that a copy has too, however it was turned or cropped: the disc and the aperture."""

from functools import cache

import cv2
import numpy as np

from glaucoma_fusion.anatomy import locator
from glaucoma_fusion.anatomy.crops import UNLIT, Square, brightness, cut, standardise
from glaucoma_fusion.anatomy.field import THUMBNAIL, find_field
from glaucoma_fusion.anatomy.weights import SHIPPED, load_network, locator_file

CLOSE_UP = 2.2  # disc diameters in the locator's second look
FAR = 3  # disc diameters in a picture, from which a second look is taken
APERTURE_TOLERANCE = 0.012  # share of the radius
APERTURE_ARC = 0.1  # share of the field's edge that must lie on one circle


def find_disc(pixels: np.ndarray) -> locator.Disc:
    """The shipped locator's best guess, even if it is a poor one."""
    field = find_field(pixels).square
    disc = _look(pixels, field)
    return _look(pixels, disc.square(CLOSE_UP)) if field.side > FAR * disc.diameter else disc


def find_aperture(pixels: np.ndarray) -> Square | None:
    """The square around the camera's round field, if enough of its edge shows."""
    step = max(max(pixels.shape[:2]) // THUMBNAIL, 1)
    value = cv2.medianBlur(brightness(pixels[::step, ::step]), 3)
    lit = (value > UNLIT * np.percentile(value[::4, ::4], 90)).astype(np.uint8)
    contours, _ = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    if not contours:
        return None
    contour = max(contours, key=len)[:, 0]
    outline = contour[:: len(contour) // 200 + 1]
    edge = outline[((outline > 0) & (outline < np.array(lit.shape[::-1]) - 1)).all(axis=1)] @ np.array([1, 1j])
    fewest = max(APERTURE_ARC * len(outline), 12)
    if len(edge) < fewest:
        return None
    # Circles through three points of the edge, near each other and far apart, since a crop leaves only some arcs.
    starts, gaps = np.meshgrid(np.arange(0, len(edge), 3), len(edge) // np.array([3, 5, 8, 14]))
    a, b, c = (edge[(starts + k * gaps).ravel() % len(edge)] for k in range(3))
    with np.errstate(divide="ignore", invalid="ignore"):  # three points in a line give no circle
        ratio = (c - a) / (b - a)
        centres = a + (b - a) * (ratio - np.abs(ratio) ** 2) / (2j * ratio.imag)
        radii = np.abs(centres - a)[:, None]
        outside = (np.abs(edge - centres[:, None]) / radii - 1) / APERTURE_TOLERANCE
    # A straight edge lies on any very large circle, and nothing lit lies outside the true one.
    on_circle = (np.abs(outside) < 1) & (radii < 0.75 * max(lit.shape))
    arc = edge[on_circle[(on_circle.sum(axis=1) - (outside > 2).sum(axis=1)).argmax()]]
    if len(arc) < fewest:
        return None
    design = np.column_stack([2 * arc.real, 2 * arc.imag, np.ones(len(arc))])
    x, y, rest = np.linalg.lstsq(design, np.abs(arc) ** 2)[0].tolist()
    return Square(x * step + 0.5, y * step + 0.5, 2 * step * (rest + x**2 + y**2) ** 0.5)


@cache
def _network() -> locator.Network:
    return load_network(locator_file(SHIPPED))


def _look(pixels: np.ndarray, square: Square) -> locator.Disc:
    """A second pass, over the view mirrored in a diagonal, makes the answer depend less on the picture's angle."""
    view = standardise(cut(pixels, square, locator.SIZE), locator.EVERYWHERE)
    plain, mirrored = _network()(np.stack([view, _across_diagonal(view)]))
    return next(locator.read_maps((plain + _across_diagonal(mirrored)) / 2, square)).disc


def _across_diagonal(picture: np.ndarray) -> np.ndarray:
    return cv2.flip(cv2.transpose(picture), -1)
