"""An eye's signature: its vessels, in a form that outlasts turning, mirroring, cropping, resizing and exposure.

It lists keypoints, the places where vessels fork, cross or bend, each with a 32-bit hash of its surroundings. They are
taken from two views: around the disc, and of the whole field, which still serves when the disc is hidden.

Signatures are stored in runs and beside shipped weights, so what this file and landmarks.py compute must not change.
"""

import base64
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from glaucoma_fusion.anatomy.crops import central_circle, cut, lit_pixels
from glaucoma_fusion.audit.landmarks import find_landmarks

SIDE = 140  # px of a view
CENTRE = (SIDE - 1) / 2
DISC_SPAN = 2.5  # disc diameters in the view of the disc
FIELD_SIDE = 100  # px of the field in its view: coarse, since haze leaves no fine detail
KEYPOINTS = 64  # in each view
PATCH_RADIUS = 11  # px around a keypoint that its hash describes

# Each keypoint's (x, y) in the view, or (0, 0) if it is unused, and its hash.
VIEW = np.dtype([("places", "u1", (KEYPOINTS, 2)), ("hashes", "<u4", KEYPOINTS)])
# Mirroring a patch inverts the bits that come from antisymmetric filters.
MIRRORED_BITS = np.uint32(0xFFFF0000)


@dataclass(frozen=True)
class Signature:
    data: bytes = b""  # the VIEW of the disc, then that of the field if the aperture shows. Empty matches nothing

    @property
    def views(self) -> np.ndarray:
        return np.frombuffer(self.data, VIEW)

    def to_text(self) -> str:
        return base64.b64encode(self.data).decode()

    @classmethod
    def from_text(cls, text: str) -> "Signature":
        data = base64.b64decode(text, validate=True)
        if len(data) not in (0, VIEW.itemsize, 2 * VIEW.itemsize):
            raise ValueError(f"{text[:20]!r} is not a signature")
        return cls(data)


def signature(pixels: np.ndarray) -> Signature:
    """Of uint8 RGB pixels: a whole field, or a crop around the disc."""
    disc, aperture = find_landmarks(pixels)
    # Keypoints near the disc go first, since every crop shows them.
    data = _describe(cut(pixels, disc.square(DISC_SPAN), SIDE), reach=0.32)
    if aperture:
        # Grey has less noise than green, and the aperture's own rim says nothing of the eye.
        grey = cv2.cvtColor(cut(pixels, aperture, FIELD_SIDE), cv2.COLOR_RGB2GRAY) * central_circle(FIELD_SIDE, 0.48)
        data += _describe(cv2.cvtColor(np.pad(grey, (SIDE - FIELD_SIDE) // 2), cv2.COLOR_GRAY2RGB), reach=0.42)
    return Signature(data)


def _describe(view: np.ndarray, reach: float) -> bytes:
    """One VIEW. Corners count half at `reach` from the centre, which is a share of the side."""
    lit = cv2.erode(lit_pixels(view, central_circle(SIDE, 0.3)), np.ones((3, 3), np.uint8))
    vessels = _vessel_map(view, lit)
    places = _keypoints(vessels, lit, reach)
    record = np.zeros((), VIEW)
    if len(places):
        record["places"][: len(places)] = places
        record["hashes"][: len(places)] = _hashes(vessels, places)
    return record.tobytes()


def _vessel_map(view: np.ndarray, lit: np.ndarray) -> np.ndarray:
    """float32 (SIDE, SIDE): how much darker than its surroundings each lit pixel is, at even contrast."""
    weight = lit.astype(np.float32)

    def blur(values: np.ndarray, sigma: float) -> np.ndarray:
        total = cv2.GaussianBlur(weight, (0, 0), sigma)
        return cv2.GaussianBlur(values * weight, (0, 0), sigma) / np.maximum(total, 1e-3)

    light = np.log(view[..., 1] + np.float32(10))
    darkness = (blur(light, 4) - blur(light, 1.6)) * weight
    contrast = np.sqrt(np.maximum(cv2.blur(darkness**2, (19, 19)), 0) / np.maximum(cv2.blur(weight, (19, 19)), 1e-3))
    return darkness / (contrast + 0.5 * cv2.mean(contrast, lit)[0] + 0.001)  # the floor keeps flat parts' noise down


def _keypoints(vessels: np.ndarray, lit: np.ndarray, reach: float) -> np.ndarray:
    """(x, y) of the strongest corners, away from any edge."""
    axis = (np.arange(SIDE, dtype=np.float32) - CENTRE) / SIDE
    radius = np.sqrt(axis[:, None] ** 2 + axis**2)
    corners = cv2.GaussianBlur(cv2.cornerMinEigenVal(vessels, 3), (0, 0), 0.8) / (1 + np.square((radius / reach) ** 2))
    allowed = (cv2.erode(lit, np.ones((5, 5), np.uint8)) > 0) & (radius > 0.04) & (radius < 0.44)
    peaks = (corners == cv2.dilate(corners, np.ones((3, 3), np.uint8))) & (corners > 1e-4)
    rows, columns = np.nonzero(peaks & allowed)
    return np.column_stack([columns, rows])[np.argsort(-corners[rows, columns], kind="stable")[:KEYPOINTS]]


def _hashes(vessels: np.ndarray, places: np.ndarray) -> np.ndarray:
    """32 bits for the patch around each place, which is turned to face away from the view's centre."""
    offsets, filters = _patch_filters()
    points = places @ np.array([[1], [1j]])
    grid = points + offsets * np.exp(1j * np.angle(points - CENTRE * (1 + 1j)))
    x, y = grid.real.astype(np.float32), grid.imag.astype(np.float32)
    patches = cv2.remap(cv2.GaussianBlur(vessels, (0, 0), 1), x, y, cv2.INTER_LINEAR)
    return np.packbits(patches @ filters > 0, axis=1, bitorder="little").view("<u4")[:, 0]


@cache
def _patch_filters() -> tuple[np.ndarray, np.ndarray]:
    """A round patch's points as x + iy, and (points, 32) orthogonal cosine waves, the longest first.

    16 waves are symmetric about the x axis, and 16 antisymmetric.
    """
    grid = (np.arange(-8, 9, 2) + 1j * np.arange(-7, 8, 2)[:, None]).ravel()
    points = grid[np.abs(grid) <= 9] / 9
    x, y = np.pi * (points.real + 1) / 2, np.pi * (points.imag + 1) / 2
    frequencies = sorted(np.ndindex(9, 9), key=lambda pair: pair[0] ** 2 + pair[1] ** 2)
    even, odd = ([(u, v) for u, v in frequencies if v % 2 == parity] for parity in (0, 1))
    waves = np.column_stack([np.cos(u * x) * np.cos(v * y) for u, v in (*even[:17], *odd[:16])])
    basis, triangle = np.linalg.qr(waves)
    # LAPACK may give a column either sign. The first wave is the patch's mean, which says little.
    return points * PATCH_RADIUS, (basis * np.sign(np.diag(triangle)))[:, 1:].astype(np.float32)
