"""Which signatures are of the same eye.

Keypoints are looked up by parts of their hashes, and each hit votes for an entry and a turn. The entries with most
votes are then registered: enough keypoints with like hashes must fall on each other under one shift, turn and zoom.
"""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from glaucoma_fusion.audit.signatures import CENTRE, DIAMETER, KEYPOINTS, LAYOUT, MIRRORED_BITS, Signature

TABLES = 4  # each is keyed by other bits of the hashes
FULLEST_BUCKET = 64  # keypoints; what so many eyes share tells none of them apart
VOTING_DISTANCE = 4  # differing bits of 32, for a vote
TURNS = 16  # bins of the votes
MIN_VOTES = 3
CANDIDATES = 8  # registered for each query

PAIRING_DISTANCE = 8  # differing bits of 32, for a pair in the registration
MAX_OFFSET = 0.35 * DIAMETER  # px between paired keypoints once the turn is undone: the locator's error
TOLERANCE = 1.7  # px between keypoints that fall on each other
MIN_SHARED = 18  # keypoints that fall on each other, for the same eye


class SignatureIndex:
    def __init__(self, signatures: Iterable[Signature]) -> None:
        self._records = np.frombuffer(b"".join(each.data for each in signatures), LAYOUT)
        self._places, self._hashes = self._records["places"].reshape(-1, 2), self._records["hashes"].ravel()
        used = np.flatnonzero(self._places[:, 0]).astype(np.int32)
        # Keys grow with the entries, so that a bucket stays about as full and a query as fast.
        self._width = int(np.clip(len(used).bit_length(), 12, 24))
        self._tables = []
        for table in range(TABLES):
            keys = self._keys(self._hashes[used], table)
            starts = np.zeros(2**self._width + 1, np.int32)
            np.cumsum(np.bincount(keys, minlength=2**self._width), out=starts[1:])
            self._tables.append((starts, used[np.argsort(keys)]))

    def contains(self, query: Signature) -> bool:
        record = np.frombuffer(query.data, LAYOUT)[0]
        return any(
            shared_keypoints(record, self._records[row], angle, mirrored) >= MIN_SHARED
            for row, angle, mirrored in self._candidates(record)
        )

    def _keys(self, hashes: np.ndarray, table: int) -> np.ndarray:
        shift = table * 32 // TABLES
        return (hashes >> shift | hashes << (32 - shift) % 32) & 2**self._width - 1

    def _candidates(self, record: np.void) -> Iterator[tuple[int, float, bool]]:
        """The rows with most votes, each with the turn that takes `record` to it, and whether that is mirrored first."""
        views = [_keypoints(record, mirrored) for mirrored in (False, True)]
        points, hashes = (np.concatenate(parts) for parts in zip(*views, strict=True))
        hits = []
        for table, (starts, entries) in enumerate(self._tables):
            keys = self._keys(hashes, table)
            sizes = np.minimum(starts[keys + 1] - starts[keys], FULLEST_BUCKET)
            mine = np.repeat(np.arange(len(keys)), sizes)
            theirs = entries[np.repeat(starts[keys] - np.cumsum(sizes) + sizes, sizes) + np.arange(len(mine))]
            alike = np.bitwise_count(hashes[mine] ^ self._hashes[theirs]) <= VOTING_DISTANCE
            hits.append(theirs[alike].astype(np.int64) * 2 * KEYPOINTS + mine[alike])
        theirs, mine = np.divmod(np.unique(np.concatenate(hits)), 2 * KEYPOINTS)
        source, target = points[mine], _points(self._places[theirs])
        level = np.abs(np.abs(source) - np.abs(target)) <= 0.2 * DIAMETER
        turns = (target * source.conj())[level]
        owners = (theirs // KEYPOINTS * 2 + (mine >= len(points) // 2))[level]
        bins = np.floor(np.angle(turns) / (2 * np.pi) * TURNS).astype(int)
        # A vote counts in two neighbouring bins, so that a turn on the edge between them is not split.
        ballots = (owners * TURNS + (bins + np.array([[0], [1]])) % TURNS).ravel()
        choices, votes = np.unique(ballots, return_counts=True)
        rows: set[int] = set()
        for best in np.argsort(-votes, kind="stable"):
            owner = int(choices[best]) // TURNS
            if votes[best] < MIN_VOTES or len(rows) == CANDIDATES:
                return
            if owner // 2 not in rows:
                rows.add(owner // 2)
                yield owner // 2, float(np.angle(np.tile(turns, 2)[ballots == choices[best]].sum())), bool(owner % 2)


def shared_keypoints(first: np.void, second: np.void, angle: float, mirrored: bool) -> int:
    """How many keypoints with like hashes fall on each other. `first` is mirrored, then turned by about `angle`."""
    (mine, my_hashes), (theirs, their_hashes) = _keypoints(first, mirrored), _keypoints(second, False)
    mine = mine * np.complex64(np.exp(1j * angle))
    a, b = np.nonzero(np.bitwise_count(my_hashes[:, None] ^ their_hashes) <= PAIRING_DISTANCE)
    near = np.abs(mine[a] - theirs[b]) <= MAX_OFFSET
    a, b = a[near], b[near]
    if len(a) < 8:
        return 0
    source, target = (points.view(np.float32).reshape(-1, 2) for points in (mine[a], theirs[b]))
    _, inliers = cv2.estimateAffinePartial2D(
        source, target, ransacReprojThreshold=TOLERANCE, maxIters=100, refineIters=0
    )
    kept = inliers.ravel() > 0
    return min(len(set(a[kept].tolist())), len(set(b[kept].tolist())))


def _points(places: np.ndarray) -> np.ndarray:
    """complex64 x + iy, from the disc's centre."""
    return (places.astype(np.float32) - np.float32(CENTRE)).view(np.complex64)[:, 0]


def _keypoints(record: np.void, mirrored: bool) -> tuple[np.ndarray, np.ndarray]:
    """The points and hashes of those in use."""
    count = np.count_nonzero(record["places"][:, 0])
    points, hashes = _points(record["places"][:count]), record["hashes"][:count]
    return (points.conj(), hashes ^ MIRRORED_BITS) if mirrored else (points, hashes)
