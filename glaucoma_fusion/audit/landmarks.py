"""The two things in a photograph that a copy has too, however it was turned or cropped: the disc and the aperture."""

from functools import cache
from threading import Lock

import cv2
import numpy as np

from glaucoma_fusion.anatomy import locator
from glaucoma_fusion.anatomy.crops import Square, brightness, cut, standardise
from glaucoma_fusion.anatomy.model_files import SEGMENTERS_FOLDER, load_network, locator_file

THUMBNAIL = 192  # px, at least
CLOSE_UP = 2.2  # disc diameters in the locator's second look
FAR = 3  # disc diameters in a picture, from which a second look is taken
APERTURE_TOLERANCE = 0.012  # share of the radius
APERTURE_ARC = 0.1  # share of the field's edge that must lie on one circle

_loading = Lock()  # or each thread would load, and compile, a locator of its own


def find_landmarks(pixels: np.ndarray) -> tuple[locator.Disc, Square | None]:
    """The shipped locator's best guess at the disc, even if it is a poor one, and the aperture if it shows."""
    step = max(max(pixels.shape[:2]) // THUMBNAIL, 1)
    value = cv2.medianBlur(brightness(pixels[::step, ::step]), 3)
    levels = np.sort(value[::4, ::4], axis=None, kind="stable")
    darkest, bright = levels[[len(levels) // 100, len(levels) * 9 // 10]].tolist()
    surround = darkest if darkest < 0.25 * bright else 0
    lit = (value > surround + max(0.1 * bright, 4)).astype(np.uint8)
    contours, _ = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    contour = max(contours, key=cv2.contourArea, default=None)
    x, y, width, height = (0, 0, *lit.shape[::-1]) if contour is None else cv2.boundingRect(contour)
    field = Square((x + width / 2) * step, (y + height / 2) * step, max(width, height) * step)
    disc = _look(pixels, field)
    if field.side > FAR * disc.diameter:
        disc = _look(pixels, disc.square(CLOSE_UP))
    return disc, None if contour is None else _aperture(contour[:, 0], lit.shape, step)


def _aperture(contour: np.ndarray, shape: tuple[int, ...], step: int) -> Square | None:
    """The square around the camera's round field, from its outline in a thumbnail of every `step`-th pixel."""
    outline = contour[:: len(contour) // 200 + 1]
    edge = outline[((outline > 0) & (outline < np.array(shape[::-1]) - 1)).all(axis=1)] @ np.array([1, 1j])
    fewest = max(APERTURE_ARC * len(outline), 12)
    if len(edge) < fewest:
        return None
    # Circles through three points of the edge, near each other and far apart, since a crop leaves only some arcs.
    starts, gaps = np.meshgrid(np.arange(0, len(edge), 6), len(edge) // np.array([3, 5, 8, 14]))
    a, b, c = (edge[(starts + k * gaps).ravel() % len(edge)] for k in range(3))
    with np.errstate(divide="ignore", invalid="ignore"):  # three points in a line give no circle
        ratio = (c - a) / (b - a)
        centres = a + (b - a) * (ratio - np.abs(ratio) ** 2) / (2j * ratio.imag)
        radii = np.abs(centres - a)[:, None]
        outside = (np.abs(edge - centres[:, None]) / radii - 1) / APERTURE_TOLERANCE
    # A straight edge lies on any very large circle, and nothing lit lies outside the true one.
    on_circle = (np.abs(outside) < 1) & (radii < 0.75 * max(shape))
    arc = edge[on_circle[(on_circle.sum(axis=1) - (outside > 2).sum(axis=1)).argmax()]]
    if len(arc) < fewest:
        return None
    design = np.column_stack([2 * arc.real, 2 * arc.imag, np.ones(len(arc))])
    x, y, rest = np.linalg.lstsq(design, np.abs(arc) ** 2)[0].tolist()
    return Square(x * step + 0.5, y * step + 0.5, 2 * step * (rest + x**2 + y**2) ** 0.5)


@cache
def _network() -> locator.Network:
    return load_network(locator_file(SEGMENTERS_FOLDER))


def _look(pixels: np.ndarray, square: Square) -> locator.Disc:
    """A second pass, over the view mirrored in a diagonal, makes the answer depend less on the picture's angle."""
    view = standardise(cut(pixels, square, locator.SIZE), locator.EVERYWHERE)
    with _loading:
        network = _network()
    plain, mirrored = network(np.stack([view, _across_diagonal(view)]))
    return next(locator.read_maps((plain + _across_diagonal(mirrored)) / 2, square)).disc


def _across_diagonal(picture: np.ndarray) -> np.ndarray:
    return cv2.flip(cv2.transpose(picture), -1)
