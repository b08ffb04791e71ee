"""Random changes of a square crop that leave its diagnosis as it is."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

STRONG_SHIFT = 10 / 224, 70 / 224  # of the side: the published 10 to 70 px, on an input of 224


@dataclass(frozen=True)
class Move:
    """Drawn apart from its use, so that threads can apply moves in any order."""

    degrees: float
    scale: float
    shift: np.ndarray  # of the side
    flips: tuple[int, ...] = ()  # axes

    def __call__(self, crop: np.ndarray) -> np.ndarray:
        side = len(crop)
        centre = (side - 1) / 2
        matrix = cv2.getRotationMatrix2D((centre, centre), self.degrees, self.scale)
        matrix[:, 2] = matrix[:, 2] + self.shift * side
        moved = cv2.warpAffine(crop, matrix, (side, side), flags=cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
        for axis in self.flips:
            moved = cv2.flip(moved, axis)
        return moved


def near_move(generator: np.random.Generator, upside_down: bool, degrees: float = 15) -> Move:
    """Scale, shift, rotate and mirror."""
    return Move(
        generator.uniform(-degrees, degrees),
        generator.uniform(0.9, 1.1),
        generator.uniform(-0.04, 0.04, 2),
        tuple(axis for axis in ((0, 1) if upside_down else (1,)) if generator.random() < 0.5),
    )


def far_move(generator: np.random.Generator) -> Move:
    """Enlarge by up to two, rotate by up to a right angle, and shift along both axes."""
    shift = generator.uniform(*STRONG_SHIFT, 2) * generator.choice((-1, 1), 2)
    return Move(generator.uniform(-90, 90), generator.uniform(1, 2), shift)


def change_camera(crop: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """Another camera's resolution, tint, tone curve and grain."""
    side = len(crop)
    small = round(side * np.exp(generator.uniform(np.log(0.25), 0)))
    pixels = cv2.resize(crop, (small, small), interpolation=cv2.INTER_AREA) / np.float32(255)
    pixels = pixels ** np.exp(generator.normal(0, 0.2) + generator.normal(0, 0.12, 3)).astype(np.float32)
    pixels = pixels * np.exp(generator.normal(0, 0.1, 3)).astype(np.float32)
    pixels += generator.standard_normal(pixels.shape, np.float32) * generator.uniform(0, 0.012)
    return (cv2.resize(pixels, (side, side), interpolation=cv2.INTER_CUBIC).clip(0, 1) * 255).round().astype(np.uint8)


AUGMENTATIONS: dict[str, Callable[[np.random.Generator], Move] | None] = {
    "none": None,
    "mild": partial(near_move, upside_down=True, degrees=30),
    "strong": far_move,
}
