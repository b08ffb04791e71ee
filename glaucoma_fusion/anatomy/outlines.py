"""Closed outlines as arrays of (x, y) points, and their geometry."""

import cv2
import numpy as np

RAYS = 72
ANGLES = np.arange(RAYS) * 2 * np.pi / RAYS  # from the picture's right, clockwise: a quarter turn points down
DIRECTIONS = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])


def area(outline: np.ndarray) -> float:
    return float(cv2.contourArea(outline.astype(np.float32)))


def centre(outline: np.ndarray) -> np.ndarray:
    moments = cv2.moments(outline.astype(np.float32))
    return np.array([moments["m10"], moments["m01"]]) / moments["m00"] if moments["m00"] else outline.mean(axis=0)


def extent(outline: np.ndarray) -> np.ndarray:
    """Width and height."""
    return np.ptp(outline, axis=0)


def from_radii(origin: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    return origin + lengths[:, None] * DIRECTIONS


def radii(outline: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """How far each ray from `origin` runs until it last leaves the outline; 0 where it never meets it."""

    def cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]

    start = outline - origin
    edge = np.roll(start, -1, axis=0) - start
    rays = DIRECTIONS[:, None]
    with np.errstate(divide="ignore", invalid="ignore"):
        along_ray, along_edge = cross(start, edge) / cross(rays, edge), cross(start, rays) / cross(rays, edge)
    return np.where((np.abs(along_edge - 0.5) <= 0.5 + 1e-6) & (along_ray > 0), along_ray, 0).max(axis=1)


def smoothed(lengths: np.ndarray, harmonics: int) -> np.ndarray:
    """Radii without the waves that repeat more than `harmonics` times a turn."""
    return np.maximum(np.fft.irfft(np.fft.rfft(lengths)[: harmonics + 1], RAYS), 0)


def along_rays(plane: np.ndarray, origin: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """The polar transform: values of `plane` at `distances` (steps, or rays × steps) on each ray; 0 outside it."""
    points = (origin - 0.5 + distances[..., None] * DIRECTIONS[:, None]).astype(np.float32)
    return cv2.remap(plane, points[..., 0], points[..., 1], cv2.INTER_LINEAR)


def filled(outline: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The pixels whose centres lie inside, as a mask of (width, height). OpenCV's fill would add half a pixel."""
    width, height = size
    mask = np.zeros((height, width), bool)
    top, bottom = np.clip([np.floor(outline[:, 1].min()), np.ceil(outline[:, 1].max())], 0, height).astype(int)
    (x0, y0), (x1, y1) = outline.T, np.roll(outline, -1, axis=0).T
    y = np.arange(top, bottom) + 0.5
    row, edge = np.nonzero((y0 <= y[:, None]) != (y1 <= y[:, None]))
    x = x0[edge] + (y[row] - y0[edge]) / (y1 - y0)[edge] * (x1 - x0)[edge]
    crossings = np.zeros((bottom - top, width + 1), np.uint8)
    np.add.at(crossings, (row, np.clip(np.ceil(x - 0.5), 0, width).astype(int)), 1)
    mask[top:bottom] = np.cumsum(crossings[:, :-1], axis=1, dtype=np.uint8) & 1
    return mask


def traced(mask: np.ndarray) -> np.ndarray:
    """The outline through both ends of every row of a mask that is not empty."""
    rows = np.flatnonzero(mask.any(axis=1))
    first, last = mask[rows].argmax(axis=1), mask.shape[1] - mask[rows, ::-1].argmax(axis=1)
    first, last = np.pad(first, 1, "edge"), np.pad(last, 1, "edge")
    middle = np.concatenate([rows[:1], rows + 0.5, rows[-1:] + 1])
    return np.concatenate([np.column_stack([last, middle]), np.column_stack([first, middle])[::-1]])
