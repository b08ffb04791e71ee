"""A first guess at the disc's place and size, and at the eye's side, from a small view of the whole picture."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from glaucoma_fusion.anatomy.crops import Square, cut, standardise

SIZE = 128  # px of the input
STRIDE = 4  # input px per cell of the output
TYPICAL_DIAMETER = 32  # input px; the network gives the logarithm of the ratio to this
MOST_CANDIDATES = 4
EVERYWHERE = np.ones((SIZE, SIZE), np.uint8)
OWN_PIXELS = Square(SIZE / 2, SIZE / 2, SIZE)

Network = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Disc:
    x: float  # centre
    y: float
    diameter: float  # of the circle with the disc's area

    def square(self, span: float) -> Square:
        """The square around the disc that is `span` diameters wide."""
        return Square(self.x, self.y, self.diameter * span)


@dataclass(frozen=True)
class DiscCandidate:
    disc: Disc
    score: float  # 0..1
    right_eye: float  # logit


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def locate(network: Network, pixels: np.ndarray, square: Square) -> Iterator[DiscCandidate]:
    """Disc-like places in `square`, the best first. A mirrored pass gives a mirrored picture the same answer."""
    view = standardise(cut(pixels, square, SIZE), EVERYWHERE)
    plain, mirrored = network(np.stack([view, view[:, ::-1]]))
    return read_maps((plain + mirrored[:, ::-1] * (1, 1, -1)) / 2, square)


def read_maps(maps: np.ndarray, square: Square = OWN_PIXELS) -> Iterator[DiscCandidate]:
    """The channels of `maps` are the centre's logit, the log size and the right eye's logit."""
    heat = sigmoid(maps[..., 0])
    smooth = cv2.GaussianBlur(heat, (3, 3), 0)
    rows, columns = np.meshgrid(*map(np.arange, heat.shape), indexing="ij")
    peaks = [tuple(peak) for peak in np.argwhere(smooth == cv2.dilate(smooth, np.ones((5, 5), np.uint8))).tolist()]
    for row, column in sorted(peaks, key=lambda peak: -smooth[peak])[:MOST_CANDIDATES]:
        reach = max(1.5, 0.3 * TYPICAL_DIAMETER * np.exp(maps[row, column, 1]) / STRIDE)
        near = np.hypot(rows - row, columns - column) <= reach
        at_peak = np.column_stack([columns[near], rows[near], maps[near]])
        weights = heat[near] ** 2 + 1e-12
        x, y, _, log_size, side = weights @ at_peak / weights.sum()
        x, y = square.to_picture((np.array([x, y]) + 0.5) * STRIDE, SIZE)
        diameter = TYPICAL_DIAMETER * np.exp(log_size) * square.side / SIZE
        yield DiscCandidate(Disc(float(x), float(y), float(diameter)), float(heat[row, column]), float(side))
