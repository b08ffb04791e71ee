"""Which signatures are of the same eye.

Keypoints are looked up by parts of their hashes, and each hit votes for a view and a turn. The views with most votes
are then registered: enough keypoints with like hashes must fall on each other under one shift, turn and zoom.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import cv2
import numpy as np

from glaucoma_fusion.audit.signatures import CENTRE, KEYPOINTS, MIRRORED_BITS, VIEW, Signature

# Each table is keyed by other bits of the hashes. Long waves come first, as their bits change least in a copy.
BIT_ORDERS = [np.argsort(np.arange(32) % 16 / 16 + np.arange(1, 33) * root**0.5 % 1) for root in (2, 3, 5, 7, 11, 13)]
FULLEST_BUCKET = 48  # keypoints that one look-up gives
VOTING_DISTANCE = 7  # differing bits of 32, for a vote
TURNS = 16  # bins of the votes
MIN_VOTES = 3
CANDIDATES = 3  # views in a row that may fail their registration before a query ends

PAIRING_DISTANCE = 10  # differing bits of 32, for a pair in the registration
MAX_OFFSET = 20  # px between paired keypoints once the turn is undone: the error of the landmarks
TOLERANCE = 1.7  # px between keypoints that fall on each other
# Keypoints that must fall on each other, around the disc and in the whole field.
MIN_SHARED = (26, 20)
# Behind a dense cataract the field shows dust on the lens, which lies alike in all upright pictures of that camera.
MIN_SHARED_UPRIGHT = (26, 34)
UPRIGHT = np.radians(2)


class SignatureIndex:
    def __init__(self, signatures: Iterable[Signature]) -> None:
        listed = list(signatures)
        self._indexes = [ViewIndex(listed, kind) for kind in range(len(MIN_SHARED))]

    def contains(self, query: Signature) -> bool:
        for index, view in zip(self._indexes, query.views, strict=False):
            if next(index.matches(view), None) is not None:
                return True
        return False

    def pairs(self) -> list[tuple[int, int]]:
        """Pairs of positions that link all photographs of an eye."""
        return sorted({pair for index in self._indexes for pair in index.pairs()})


class ViewIndex:
    """Of the signatures' first views, or of their second."""

    def __init__(self, signatures: Sequence[Signature], kind: int) -> None:
        parts = [each.data[kind * VIEW.itemsize : (kind + 1) * VIEW.itemsize] for each in signatures]
        self._owners = [position for position, part in enumerate(parts) if part]
        self._views, self._kind = np.frombuffer(b"".join(parts), VIEW), kind
        self._points, self._hashes = _points(self._views["places"].reshape(-1, 2)), self._views["hashes"].ravel()
        used = np.flatnonzero(self._views["places"][..., 0]).astype(np.int32)
        # Keys grow with the entries, so that a bucket stays about as full and a query as fast.
        self._width = int(np.clip(len(used).bit_length() - 2, 12, 22))
        self._masks = np.array([[(1 << order[: self._width]).sum()] for order in BIT_ORDERS], np.uint32)
        # A table at a time, which saves memory. A bucket's keypoints are _entries[_starts[key] : _starts[key + 1]].
        buckets = 2 << self._width
        self._entries = np.zeros(len(self._masks) * len(used), np.int32)
        self._starts = np.zeros(len(self._masks) * buckets + 1, np.int32)
        for table, keys in enumerate(self._buckets(self._hashes[used], mask) for mask in self._masks):
            self._entries[table * len(used) : (table + 1) * len(used)] = used[np.argsort(keys, kind="stable")]
            self._starts[1 + table * buckets : 1 + (table + 1) * buckets] = np.bincount(keys, minlength=buckets)
        np.cumsum(self._starts, out=self._starts)

    def pairs(self) -> Iterator[tuple[int, int]]:
        from scipy.cluster.hierarchy import DisjointSet

        joined = DisjointSet(range(len(self._views)))
        for row, view in enumerate(self._views):
            for other in self.matches(view, skip=partial(joined.connected, row)):
                joined.merge(row, other)
                yield self._owners[min(row, other)], self._owners[max(row, other)]

    def matches(self, view: np.void, skip: Callable[[int], bool] = lambda row: False) -> Iterator[int]:
        """The rows that show the same eye."""
        failures = 0
        for row, angle, mirrored in self._candidates(view, skip):
            shared, turn = register(view, self._views[row], angle, mirrored)
            if shared >= (MIN_SHARED_UPRIGHT if abs(np.sin(turn)) < UPRIGHT else MIN_SHARED)[self._kind]:
                failures = 0
                yield row
            elif (failures := failures + 1) == CANDIDATES:
                return

    def _buckets(self, hashes: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """Knuth's multiplier packs the bits that a mask keeps into one bit more than their count."""
        return (hashes & masks) * np.uint32(2654435761) >> 31 - self._width

    def _candidates(self, view: np.void, skip: Callable[[int], bool]) -> Iterator[tuple[int, float, bool]]:
        """Rows by their votes, each with the turn that takes `view` to it, and whether `view` is mirrored first."""
        points, hashes = map(np.concatenate, zip(_keypoints(view, False), _keypoints(view, True), strict=True))
        mine, theirs = self._hits(hashes)
        source, target = points[mine], self._points[theirs]
        voting = np.abs(np.abs(source) - np.abs(target)) <= 0.6 * MAX_OFFSET
        turns = (target * source.conj())[voting]
        owners = (theirs // KEYPOINTS * 2 + (mine >= len(points) // 2))[voting]
        bins = np.floor(np.angle(turns) / (2 * np.pi) * TURNS).astype(int)
        # A vote counts in two neighbouring bins, so that a turn on the edge between them is not split.
        ballots = owners * TURNS + (bins + np.array([[0], [1]])) % TURNS
        choices, votes = np.unique(ballots, return_counts=True)
        choices, votes = choices[votes >= MIN_VOTES], votes[votes >= MIN_VOTES]
        tried = set()
        for choice in choices[np.argsort(-votes, kind="stable")].tolist():
            row, mirrored = divmod(choice // TURNS, 2)
            if row not in tried and not skip(row):
                tried.add(row)
                yield row, float(np.angle(turns[(ballots == choice).any(axis=0)].sum())), bool(mirrored)

    def _hits(self, hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Positions in `hashes`, and those of like keypoints in the index."""
        tables = np.arange(len(self._masks))[:, None] * (2 << self._width)
        keys = (tables + self._buckets(hashes, self._masks)).ravel()
        starts = self._starts[keys]
        sizes = np.minimum(self._starts[keys + 1] - starts, FULLEST_BUCKET)
        mine = np.repeat(np.tile(np.arange(len(hashes)), len(self._masks)), sizes)
        theirs = self._entries[np.repeat(starts - np.cumsum(sizes) + sizes, sizes) + np.arange(len(mine))]
        alike = np.bitwise_count(hashes[mine] ^ self._hashes[theirs]) <= VOTING_DISTANCE
        # Sorting and dropping repeats is several times faster than np.unique, which hashes.
        hits = np.sort(theirs[alike].astype(np.int64) * 2 * KEYPOINTS + mine[alike])
        theirs, mine = np.divmod(hits[np.diff(hits, prepend=-1) > 0], 2 * KEYPOINTS)
        return mine, theirs


def register(first: np.void, second: np.void, angle: float, mirrored: bool) -> tuple[int, float]:
    """Lay `first`, perhaps mirrored and then turned by about `angle` radians, on `second`.

    Returns how many keypoints with like hashes fall on each other, and the exact turn.
    """
    (mine, my_hashes), (theirs, their_hashes) = _keypoints(first, mirrored), _keypoints(second, False)
    mine = mine * np.complex64(np.exp(1j * angle))
    a, b = np.nonzero(np.bitwise_count(my_hashes[:, None] ^ their_hashes) <= PAIRING_DISTANCE)
    near = np.abs(mine[a] - theirs[b]) <= MAX_OFFSET
    a, b = a[near], b[near]
    if len(a) < min(MIN_SHARED):
        return 0, angle
    source, target = (points.view(np.float32).reshape(-1, 2) for points in (mine[a], theirs[b]))
    matrix, inliers = cv2.estimateAffinePartial2D(source, target, None, cv2.RANSAC, TOLERANCE, maxIters=100)
    if matrix is None:
        return 0, angle
    kept = inliers.ravel() > 0
    shared = min(len(set(a[kept].tolist())), len(set(b[kept].tolist())))
    return shared, angle + float(np.arctan2(matrix[1, 0], matrix[0, 0]))


def _points(places: np.ndarray) -> np.ndarray:
    """complex64 x + iy, from the view's centre."""
    return (places.astype(np.float32) - np.float32(CENTRE)).view(np.complex64)[:, 0]


def _keypoints(view: np.void, mirrored: bool) -> tuple[np.ndarray, np.ndarray]:
    """The points and hashes of those in use."""
    count = np.count_nonzero(view["places"][:, 0])
    points, hashes = _points(view["places"][:count]), view["hashes"][:count]
    return (points.conj(), hashes ^ MIRRORED_BITS) if mirrored else (points, hashes)
