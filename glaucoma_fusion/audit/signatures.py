"""An eye's signature: the vessels around its disc, in a form that outlasts turning, mirroring, cropping and exposure.

It lists keypoints, the places where vessels fork, cross or bend, each with a 32-bit hash of its surroundings.

Signatures are stored in runs and beside shipped weights, so what this file computes must never change. It depends on
the photograph and on the shipped locator alone.
"""

import base64
import hashlib
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from glaucoma_fusion.anatomy import locator
from glaucoma_fusion.anatomy.crops import Square, central_circle, cut, lit_pixels, standardise
from glaucoma_fusion.anatomy.field import find_field
from glaucoma_fusion.anatomy.weights import SHIPPED, load_network, locator_file

DIAMETER = 56  # px of the disc in the crop
SIDE = 140  # px of the crop
CENTRE = (SIDE - 1) / 2
KEYPOINTS = 96
PATCH_RADIUS = 9  # px around a keypoint that its hash describes

# Each keypoint's (x, y) in the crop, or (0, 0) if it is unused, and its hash.
LAYOUT = np.dtype([("places", "u1", (KEYPOINTS, 2)), ("hashes", "<u4", KEYPOINTS)])
# Mirroring a patch inverts the bits that come from antisymmetric filters.
MIRRORED_BITS = np.uint32(0xFFFF0000)


@dataclass(frozen=True)
class Signature:
    data: bytes = bytes(LAYOUT.itemsize)  # one LAYOUT. The default matches nothing

    def to_text(self) -> str:
        return base64.b64encode(self.data).decode()

    @classmethod
    def from_text(cls, text: str) -> "Signature":
        data = base64.b64decode(text, validate=True)
        if len(data) != LAYOUT.itemsize:
            raise ValueError(f"{text[:20]!r} is not a signature")
        return cls(data)


def signature(pixels: np.ndarray) -> Signature:
    """Of uint8 RGB pixels, a whole field or a crop around the disc."""
    return describe(cut(pixels, _find_disc(pixels).square(SIDE / DIAMETER), SIDE))


def describe(crop: np.ndarray) -> Signature:
    """Of a crop of SIDE pixels, in whose centre lies a disc of DIAMETER pixels."""
    lit = cv2.erode(lit_pixels(crop, central_circle(SIDE, 0.3)), np.ones((3, 3), np.uint8))
    vessels = _vessel_map(crop, lit.astype(np.float32))
    places = _keypoints(vessels, lit)
    record = np.zeros((), LAYOUT)
    record["places"][: len(places)] = places
    record["hashes"][: len(places)] = _hashes(vessels, places)
    return Signature(record.tobytes())


@cache
def _locator() -> locator.Network:
    return load_network(locator_file(SHIPPED))


def _find_disc(pixels: np.ndarray) -> locator.Disc:
    """The locator's best guess. It looks again from close by, so that the picture's framing matters little."""

    def look(square: Square) -> locator.Disc:
        view = standardise(cut(pixels, square, locator.SIZE), locator.EVERYWHERE)
        return next(locator.read_maps(_locator()(view[None])[0], square)).disc

    field = find_field(pixels).square
    disc = look(field)
    for _ in range(2):
        last, disc = disc, look(disc.square(float(np.clip(field.side / disc.diameter, 2, 2.5))))
        if (
            np.hypot(disc.x - last.x, disc.y - last.y) / last.diameter + abs(np.log(disc.diameter / last.diameter))
            < 0.15
        ):
            break
    return disc


def _vessel_map(crop: np.ndarray, lit: np.ndarray) -> np.ndarray:
    """float32 (SIDE, SIDE): how much darker than its surroundings each lit pixel is, at even contrast."""

    def blur(values: np.ndarray, sigma: float) -> np.ndarray:
        return cv2.GaussianBlur(values * lit, (0, 0), sigma) / np.maximum(cv2.GaussianBlur(lit, (0, 0), sigma), 1e-3)

    light = np.log(crop[..., 1] + np.float32(10))
    darkness = (blur(light, 2.6) - blur(light, 1.1)) * lit
    contrast = np.sqrt(blur(darkness**2, 6))
    return darkness / (contrast + 0.5 * cv2.mean(contrast, lit.astype(np.uint8))[0] + 0.001)


def _sample(vessels: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The values at a 2-D array of x + iy."""
    return cv2.remap(vessels, points.real.astype(np.float32), points.imag.astype(np.float32), cv2.INTER_LINEAR)


def _keypoints(vessels: np.ndarray, lit: np.ndarray) -> np.ndarray:
    """(x, y) of the strongest corners. Those near the disc go first, since every crop shows them."""
    axis = (np.arange(SIDE, dtype=np.float32) - CENTRE) / DIAMETER
    radius = np.hypot(axis[:, None], axis)
    corners = cv2.cornerMinEigenVal(vessels, 3)
    corners = cv2.GaussianBlur(corners, (0, 0), 0.8) / (1 + (radius / 0.8) ** 4)
    allowed = (cv2.erode(lit, np.ones((5, 5), np.uint8)) > 0) & (radius > 0.1) & (radius < 1.12)
    rows, columns = np.nonzero((corners == cv2.dilate(corners, np.ones((3, 3), np.uint8))) & (corners > 1e-4) & allowed)
    return np.column_stack([columns, rows])[np.argsort(-corners[rows, columns], kind="stable")[:KEYPOINTS]]


def _hashes(vessels: np.ndarray, places: np.ndarray) -> np.ndarray:
    """32 bits for the patch around each place, which is turned to face away from the disc's centre."""
    if not len(places):
        return np.zeros(0, np.uint32)
    points = places @ np.array([[1], [1j]])
    outward = np.exp(1j * np.angle(points - CENTRE * (1 + 1j)))
    offsets, filters = _patch_filters()
    patches = _sample(cv2.GaussianBlur(vessels, (0, 0), 1.0), points + outward * offsets)
    return np.packbits(patches @ filters > 0, axis=1, bitorder="little").view("<u4")[:, 0]


@cache
def _patch_filters() -> tuple[np.ndarray, np.ndarray]:
    """A patch's points as x + iy, and (points, 32) weights: 16 filters symmetric about the x axis, 16 antisymmetric.

    The weights come from a hash function, since stored signatures outlive NumPy's generators.
    """
    grid = (np.arange(-8, 9, 2) + 1j * np.arange(1, 9, 2)[:, None]).ravel()
    half = grid[np.abs(grid) <= PATCH_RADIUS]
    stream = hashlib.shake_128(b"gfuse signature").digest(len(half) * 32)
    weights = np.frombuffer(stream, np.uint8).reshape(len(half), 2, 16) - 127.5
    even, odd = weights[:, 0] - weights[:, 0].mean(axis=0), weights[:, 1]
    return np.concatenate([half, half.conj()]), np.block([[even, odd], [even, -odd]]).astype(np.float32)
