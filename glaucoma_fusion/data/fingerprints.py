"""Recognising a photograph again after it was resized, mirrored, turned by right angles or saved again.

This needs no disc. Copies at other angles and crops are found by `audit.signatures`.

All fundus photographs share their coarse shape, a lit circle with a bright disc, so that is filtered out. What is left,
mostly the vessel tree, is hashed by the signs of random projections: the share of bits in which two hashes differ
estimates the angle between the two pictures.
"""

import base64
import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from glaucoma_fusion.data.images import Photo

SIDE = 96
# Pairs of blurs, in pixels of SIDE: vessels, then shading. Behind a dense cataract the finest thing in sight is dust on
# the lens, which all eyes at that camera share; their shading tells them apart.
SCALES = ((0.8, 2.0), (2.5, 6.0))
FREQUENCIES = 40  # cosine terms kept along each axis
BITS = 256  # for each scale
SIZE = 2 * len(SCALES) * BITS // 8  # bytes
MAX_DISTANCE = 90  # differing bits over both scales, for a copy
BANDS = 128  # rounds of bucketing in FingerprintIndex.pairs

RADIUS = np.hypot(*np.meshgrid(*[np.linspace(-1, 1, SIDE, dtype=np.float32)] * 2))  # of each pixel, in half sides
INSIDE = (RADIUS < 0.93).astype(np.float32)
FADE = np.clip((0.9 - RADIUS) / 0.15, 0, 1)

# Each scale has one 64-bit word for each parity of (row, column) frequency. Mirroring negates the odd frequencies
# along one axis, so it inverts two of the words: these masks give the hashes of all four mirror images.
MIRRORS = np.array([[0, 0, 0, 0] * 2, [0, 1, 0, 1] * 2, [0, 0, 1, 1] * 2, [0, 1, 1, 0] * 2], "<u8") * np.uint64(
    2**64 - 1
)


@dataclass(frozen=True)
class Fingerprint:
    bits: bytes  # the hash of the picture, then of its transpose; all zero for a picture without detail

    def to_text(self) -> str:
        return base64.b64encode(self.bits).decode()

    @classmethod
    def from_text(cls, text: str) -> "Fingerprint":
        bits = base64.b64decode(text, validate=True)
        if len(bits) != SIZE:
            raise ValueError(f"{text!r} is not a fingerprint")
        return cls(bits)


def fingerprint(photo: Photo) -> Fingerprint:
    field = _lit_field(photo.pixels)
    if np.ptp(field) < 1:
        return Fingerprint(bytes(SIZE))
    spectra = [cv2.dct(_detail(field, *blurs))[:FREQUENCIES, :FREQUENCIES] for blurs in SCALES]
    signs = [
        _projections()[2 * row + column] @ (terms.T if transposed else terms)[row::2, column::2].ravel() > 0.01
        for transposed in (False, True)
        for terms in spectra
        for row in (0, 1)
        for column in (0, 1)
    ]
    return Fingerprint(np.packbits(signs).tobytes())


def _lit_field(pixels: np.ndarray) -> np.ndarray:
    """float32 (SIDE, SIDE): the brightness of the picture without its black border."""
    small = cv2.resize(pixels, (256, 256), interpolation=cv2.INTER_AREA)
    grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY).astype(np.float32)
    lit = grey > 0.15 * np.percentile(grey[::4, ::4], 90)
    rows, columns = np.flatnonzero(lit.mean(axis=1) > 0.15), np.flatnonzero(lit.mean(axis=0) > 0.15)
    if len(rows) and len(columns):
        grey = grey[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    return cv2.resize(grey, (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def _detail(field: np.ndarray, narrow: float, wide: float) -> np.ndarray:
    """What lies between two widths of blur, at even contrast, fading out before the field's edge."""

    def blur(values: np.ndarray, sigma: float) -> np.ndarray:
        return cv2.GaussianBlur(values * INSIDE, (0, 0), sigma) / _blurred_inside(sigma)

    detail = blur(field, narrow) - blur(field, wide)
    contrast = np.sqrt(blur(detail**2, 2 * wide)) + 0.3  # the floor keeps the noise of flat parts down
    return detail / contrast * FADE


@cache
def _blurred_inside(sigma: float) -> np.ndarray:
    return np.maximum(cv2.GaussianBlur(INSIDE, (0, 0), sigma), 1e-6)


@cache
def _projections() -> np.ndarray:
    """±1, (4 parities, 64, terms). From a hash function, since stored fingerprints outlive NumPy's generators."""
    terms = (FREQUENCIES // 2) ** 2
    stream = hashlib.shake_128(b"gfuse fingerprint").digest(BITS * terms // 8)
    return np.unpackbits(np.frombuffer(stream, np.uint8)).reshape(4, BITS // 4, terms).astype(np.float32) * 2 - 1


def _words(fingerprints: Iterable[Fingerprint]) -> np.ndarray:
    """uint64 (n, 2, 8): upright and transposed."""
    return np.frombuffer(b"".join(each.bits for each in fingerprints), "<u8").reshape(-1, 2, 8)


def _distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("...i->...", np.bitwise_count(first ^ second), dtype=np.int16)


class FingerprintIndex:
    def __init__(self, fingerprints: Iterable[Fingerprint]) -> None:
        self._words = _words(fingerprints)
        self._detailed = self._words.any(axis=(1, 2))

    def distances(self, query: Fingerprint) -> np.ndarray:
        """Differing bits to each entry, under the best of the eight turns and mirrorings of `query`."""
        views = (_words([query])[0, :, None] ^ MIRRORS).reshape(8, 1, 8)
        return np.where(self._detailed & any(query.bits), _distance(views, self._words[:, 0]).min(axis=0), 2 * BITS)

    def find(self, query: Fingerprint) -> int | None:
        """The position of the closest copy of `query`, if there is one."""
        distances = self.distances(query)
        return int(distances.argmin()) if len(distances) and distances.min() <= MAX_DISTANCE else None

    def pairs(self) -> list[tuple[int, int]]:
        """Pairs of positions that link all copies, in time that grows about linearly with the entries.

        Each round sorts the hashes into buckets by a few of their bits, and compares only within buckets.
        """
        positions = np.flatnonzero(self._detailed)
        words, first, inverse = np.unique(
            self._words[positions].reshape(-1, 16), axis=0, return_index=True, return_inverse=True
        )
        owners = positions[first]
        found = {(int(a), int(b)) for a, b in zip(owners[inverse.ravel()], positions, strict=True) if a != b}
        count = len(words)
        views = words.reshape(count, 2, 8).transpose(1, 0, 2).reshape(2 * count, 8)  # upright ones first
        fine = np.vstack([views, MIRRORS])[:, :4].copy()  # shading is too alike between eyes to spread the buckets
        planes = np.ascontiguousarray(np.unpackbits(fine.view(np.uint8), axis=1).T)
        # Fewer bits make fuller buckets and fewer misses, which only a very large set cannot afford.
        width = max(count.bit_length() + (1 if count > 50_000 else -2), 1)
        generator = np.random.default_rng(0)
        for _ in range(BANDS):
            keys = np.zeros(planes.shape[1], np.int32)
            for bit in generator.choice(BITS, width, replace=False):
                keys = keys << 1 | planes[bit]
            order = np.argsort(keys[:count])
            sizes = np.bincount(keys[:count], minlength=2**width)
            ends = np.cumsum(sizes)
            for mirror, mirror_key in zip(MIRRORS, keys[-4:], strict=True):
                buckets = keys[:-4] ^ mirror_key
                hits = sizes[buckets]
                queries = np.repeat(np.arange(2 * count), hits)
                entries = order[np.repeat(ends[buckets] - np.cumsum(hits), hits) + np.arange(len(queries))]
                close = _distance(views.take(queries, axis=0) ^ mirror, views.take(entries, axis=0)) <= MAX_DISTANCE
                a, b = owners[queries[close] % count], owners[entries[close]]
                found.update(zip(np.minimum(a, b)[a != b].tolist(), np.maximum(a, b)[a != b].tolist(), strict=True))
        return sorted(found)
