"""Whether a picture is a fundus photograph at all, from its textures as the front of a ResNet18 sees them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from threading import Lock

import cv2
import numpy as np

from glaucoma_fusion.anatomy.crops import brightness, cut
from glaucoma_fusion.anatomy.field import find_field
from glaucoma_fusion.anatomy.runtime import AnatomyNetwork
from glaucoma_fusion.data.images import Photo

SIZE = 112  # px of the network's input
WEIGHTS = Path(__file__).with_name("screen_weights")
TRUNK_FILE, HEAD_FILE = "trunk.onnx", "judge.npz"
DISTANCE_COST = 2.0  # logits per unit of distance: the head alone is sure of things unlike anything it saw
PASS_MARK = -3.5  # below zero, since refusing an eye is worse than passing an odd picture

_loading = Lock()  # or each thread would load, and compile, a trunk of its own


@dataclass(frozen=True)
class Detection:
    is_fundus: bool
    likeness: float  # logit of fundus photograph against decoy
    distance: float  # from the fundus photographs of the fit; about 1 for a typical one


@dataclass(frozen=True, eq=False)
class FundusDetector:
    """A head with one hidden layer, and a Gaussian of the fundus photographs, on standardised features."""

    mean: np.ndarray  # (features,), as is the next
    spread: np.ndarray
    hidden: np.ndarray  # (features + 1, units); the last row is the bias, in `output` too
    output: np.ndarray  # (units + 1,)
    axes: np.ndarray  # (features, k) principal axes
    variances: np.ndarray  # (k + 1,) along each axis, then along every other direction

    def __call__(self, features: np.ndarray) -> Detection:
        z = (features - self.mean) / self.spread
        likeness = float(np.maximum(z @ self.hidden[:-1] + self.hidden[-1], 0) @ self.output[:-1] + self.output[-1])
        squares = (z @ self.axes) ** 2
        distance = float(np.sum(np.append(squares, z @ z - squares.sum()) / self.variances) / len(z))
        return Detection(likeness - DISTANCE_COST * distance > PASS_MARK, likeness, distance)


def detect_fundus(photo: Photo) -> Detection:
    with _loading:
        trunk, detector = _shipped()
    return detector(describe(trunk, photo.pixels))


@cache
def _shipped() -> tuple[AnatomyNetwork, FundusDetector]:
    with np.load(WEIGHTS / HEAD_FILE) as arrays:
        detector = FundusDetector(**{name: array.astype(np.float32) for name, array in arrays.items()})
    return AnatomyNetwork(WEIGHTS / TRUNK_FILE), detector


def thumbnail(pixels: np.ndarray) -> np.ndarray:
    """The lit field at one exposure and contrast, with some of its colour left: floats from 0 to 255."""
    pixels = _without_margins(pixels)
    small = cut(pixels, find_field(pixels).square, SIZE)
    value = brightness(small)
    # Not `lit_mask`: the shipped head was fitted on this rule.
    lit = (value > max(0.12 * np.percentile(value, 90), 3)).astype(np.uint8)
    inner = cv2.erode(lit, np.ones((5, 5), np.uint8))
    mean, spread = (column.ravel() for column in cv2.meanStdDev(small, mask=inner))
    level = mean.max() + 1
    gain = 36 / (spread.mean() + 0.04 * level + 0.5)
    return (np.clip((small - mean) * gain + 80 + 70 * mean / level, 0, 255) * lit[..., None]).astype(np.float32)


def _without_margins(pixels: np.ndarray) -> np.ndarray:
    """Drop the outer rows and columns that are of one shade, such as the white round a figure."""
    step = max(max(pixels.shape) // (2 * SIZE), 1)
    value = brightness(pixels[::step, ::step])
    rows, columns = (np.flatnonzero(np.ptp(value, axis=axis) > 6) * step for axis in (1, 0))
    if min(len(rows), len(columns)) < min(value.shape) / 4:
        return pixels
    return pixels[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]


def describe(trunk: Callable[[np.ndarray], list[np.ndarray]], pixels: np.ndarray) -> np.ndarray:
    """How strongly and how evenly each of the trunk's filters responds."""
    shallow, deep = (maps[0] for maps in trunk(thumbnail(pixels)[None]))
    margin = len(deep) // 4
    middle = deep[margin:-margin, margin:-margin]
    pooled = [statistic(maps, axis=(0, 1)) for maps in (shallow, deep) for statistic in (np.mean, np.std)]
    return np.sqrt(np.concatenate([*pooled, middle.mean(axis=(0, 1))]))
