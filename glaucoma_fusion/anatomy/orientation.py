"""Whether a photograph is upright. A turned eye looks like the other eye, so it is flagged and never turned back."""

import cv2
import numpy as np

from glaucoma_fusion.anatomy.analysis import Anatomy
from glaucoma_fusion.anatomy.crops import central_circle, cut, lit_pixels
from glaucoma_fusion.anatomy.field import Field, lit_mask, subsample
from glaucoma_fusion.anatomy.locator import Disc
from glaucoma_fusion.data.samples import Eye

SIDEWAYS = "seems to lie on its side"
UPSIDE_DOWN = "seems to be upside down"
OTHER_EYE = "looks like the other eye: mirrored, upside down or mislabelled"

SIZE = 96  # px of the crops around the disc
VESSEL_SPAN, FOVEA_SPAN = 2.6, 8.0  # disc diameters across them
SIDEWAYS_BELOW = -0.05  # of `vessel_verticality`
FOVEA_DISTANCE = (1.8, 3.6)  # disc diameters from the disc's centre
FOVEA_DEPTH, FOVEA_LEAD = 0.06, 0.015  # log brightness: below its surround, and below any other dark spot
UPSIDE_DOWN_ANGLES = (2, 30)  # degrees of the fovea above the disc; in an upright eye it lies about 8 below
MARKER_SLANT, MARKER_LENGTH = (20, 65), 0.025  # degrees from the horizontal; radii of the field
UPPER_RIGHT, LOWER_LEFT = (1, -1), (-1, 1)


def orientation_flags(pixels: np.ndarray, anatomy: Anatomy, stated_eye: Eye | None) -> tuple[str, ...]:
    """Why the side and the quadrants cannot be trusted, if they cannot."""
    if anatomy.disc is None:
        return ()
    if vessel_verticality(pixels, anatomy.disc) < SIDEWAYS_BELOW:
        return (SIDEWAYS,)
    if stated_eye and anatomy.apparent_eye == stated_eye:  # half a turn would make it look like the other eye
        return ()
    if (marker := marker_corner(pixels, anatomy.field)) in (UPPER_RIGHT, LOWER_LEFT):
        upside_down = marker == LOWER_LEFT
    else:
        elevation = fovea_elevation(pixels, anatomy.disc) if anatomy.kind == "field" else None
        upside_down = elevation is not None and UPSIDE_DOWN_ANGLES[0] < elevation < UPSIDE_DOWN_ANGLES[1]
    if upside_down:
        return (UPSIDE_DOWN,)
    return (OTHER_EYE,) if stated_eye and anatomy.apparent_eye else ()


def vessel_verticality(pixels: np.ndarray, disc: Disc) -> float:
    """From -1 to 1: how far the vessels lie above and below the disc's centre and run up and down, as its trunks do."""
    crop = cut(pixels, disc.square(VESSEL_SPAN), SIZE)
    lit = cv2.erode(lit_pixels(crop, central_circle(SIZE, 0.6 / VESSEL_SPAN)), np.ones((7, 7), np.uint8))
    green = cv2.GaussianBlur(np.log(crop[..., 1] + np.float32(20)), (0, 0), 1.1)
    xx, yy, xy = (cv2.Sobel(green, cv2.CV_32F, *order) for order in ((2, 0), (0, 2), (1, 1)))
    mean, half_gap = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)  # of the two curvatures
    ridges = np.maximum(mean + half_gap - np.abs(mean - half_gap), 0) ** 2 * lit
    x, y, radius = _coordinates(VESSEL_SPAN)
    place, direction = (y**2 - x**2) / radius**2, (xx - yy) / 2 / (half_gap + 1e-6)

    def average(values: np.ndarray, inner: float, outer: float) -> float:
        weights = ridges * ((radius >= inner) & (radius < outer))
        return float((weights * values).sum() / (weights.sum() + 1e-9))

    at_margin = average(place + direction, 0.35, 0.7)
    return (average(direction / 2, 0, 0.35) + at_margin + average(place + direction / 2, 0.7, 1.25)) / 4


def fovea_elevation(pixels: np.ndarray, disc: Disc) -> float | None:
    """Degrees by which the fovea lies above the disc's horizontal. None unless one dark spot stands out."""
    crop = cut(pixels, disc.square(FOVEA_SPAN), SIZE)
    lit = cv2.erode(lit_pixels(crop, central_circle(SIZE, 0.25)), np.ones((3, 3), np.uint8)).astype(np.float32)
    without_vessels = cv2.morphologyEx(crop[..., 1], cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    light = np.log(without_vessels + crop[..., 0] * np.float32(0.5) + 10) * lit
    wide, near = (cv2.GaussianBlur(light, (0, 0), s) / (cv2.GaussianBlur(lit, (0, 0), s) + 1e-6) for s in (7, 2))
    x, y, radius = _coordinates(FOVEA_SPAN)
    clear_of_edge = cv2.erode(lit, np.ones((13, 13), np.uint8)) > 0
    depth = wide - near
    is_peak = depth == cv2.dilate(depth, np.ones((3, 3), np.uint8))  # a shadow only deepens towards the edge
    depth *= is_peak & clear_of_edge & (radius > FOVEA_DISTANCE[0]) & (radius < FOVEA_DISTANCE[1])
    spot = np.unravel_index(depth.argmax(), depth.shape)
    runner_up = depth[np.hypot(x - x[spot], y - y[spot]) > 1].max()
    if depth[spot] < max(FOVEA_DEPTH, runner_up + FOVEA_LEAD):
        return None
    return float(np.degrees(np.arctan2(-y[spot], abs(x[spot]))))


def marker_corner(pixels: np.ndarray, field: Field) -> tuple[int, int] | None:
    """The signs of x and y of the corner where a tab sticks out of the field. Many cameras mark the upper right so."""
    small, step = subsample(pixels)
    contours, _ = cv2.findContours(lit_mask(small), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    if not (field.round and contours):
        return None
    edge = max(contours, key=cv2.contourArea)[:, 0] * step - (field.square.x, field.square.y)
    radius = np.hypot(*edge.T) / (field.square.side / 2)
    slant = np.degrees(np.arctan2(*np.abs(edge).T[::-1]))  # from the horizontal
    in_corner = (slant > MARKER_SLANT[0]) & (slant < MARKER_SLANT[1])
    corners = [(x, y) for x in (-1, 1) for y in (-1, 1)]
    reach = [radius[in_corner & (np.sign(edge) == corner).all(axis=1)].max(initial=0) for corner in corners]
    *others, longest = sorted(reach)
    if longest - others[-1] < MARKER_LENGTH or np.ptp(others) > MARKER_LENGTH:
        return None
    return corners[reach.index(longest)]


def _coordinates(span: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pixel's x, y and distance from the centre, in disc diameters."""
    y, x = (np.indices((SIZE, SIZE), np.float32) + 0.5 - SIZE / 2) * span / SIZE
    return x, y, np.hypot(x, y)
