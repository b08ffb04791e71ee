"""Training views for the locator: every framing from the whole field to a tight crop, some without any disc."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from glaucoma_fusion.anatomy.crops import Square, brightness, cut, standardise
from glaucoma_fusion.anatomy.learning import scenes
from glaucoma_fusion.anatomy.learning.cameras import Random, degrade, log_uniform, recolour, smooth_noise
from glaucoma_fusion.anatomy.locator import EVERYWHERE, SIZE, STRIDE, TYPICAL_DIAMETER, Disc
from glaucoma_fusion.system.backend import ops

Y, X = np.indices((SIZE, SIZE), np.float32) + np.float32(0.5)
CELL_Y, CELL_X = (np.indices((SIZE // STRIDE,) * 2, np.float32) + np.float32(0.5)) * STRIDE


@dataclass(frozen=True, eq=False)
class View:
    pixels: np.ndarray  # standardised
    disc: Disc | None
    side: int  # 1 for a right eye, -1 for a left, 0 if unknown


def draw_view(rng: Random, scene: scenes.Scene) -> View:
    square = _framing(rng, scene.disc)
    x, y = square.from_picture(np.array([scene.disc.x, scene.disc.y]), SIZE).tolist()
    diameter = scene.disc.diameter * SIZE / square.side
    image = cut(scene.pixels, square, SIZE).astype(np.float32) / 255
    lit = (brightness(image) > 0.03) & _aperture(rng, x, y, diameter)
    shows = min(x, y) > 0 and max(x, y) < SIZE
    if shows and diameter < SIZE / 3 and rng.random() < 0.14:
        image, shows = _without_disc(rng, image, lit, Disc(x, y, diameter)), False
    image = recolour(rng, _with_glare(rng, image), 1.0) * lit[..., None]
    if rng.random() < 0.03:
        image[~lit] = 1
    pixels = standardise(degrade(rng, image, 0.7), EVERYWHERE)

    side = {"right": 1, "left": -1, None: 0}[scene.eye]
    if rng.random() < 0.5:
        pixels, x, side = pixels[:, ::-1], SIZE - x, -side
    if rng.random() < 0.5:
        pixels, y = pixels[::-1], SIZE - y
    if rng.random() < 0.1:
        pixels, x, y, side = pixels.transpose(1, 0, 2), y, x, 0
    return View(pixels, Disc(x, y, diameter) if shows else None, side)


def _framing(rng: Random, disc: Disc) -> Square:
    choice = rng.random()
    if choice < 0.5:  # the whole field; a narrow one is shrunk until its disc is as small as in a wide one
        side = scenes.SIZE * log_uniform(rng, 0.9, max(1.2, min(disc.diameter / scenes.SIZE / 0.1, 2)))
        x, y = scenes.SIZE / 2 + rng.uniform(-0.5, 0.5, 2) * max(side - scenes.SIZE, 0.08 * side)
        return Square(x, y, side)
    side = disc.diameter / log_uniform(rng, 0.2, 1.0)
    if choice < 0.54:  # a crop of any other place
        x, y = rng.uniform(0.25, 0.75, 2) * scenes.SIZE
        return Square(x, y, side)
    x, y = (disc.x, disc.y) + rng.normal(0, 0.18, 2) * (side - 0.8 * disc.diameter)
    return Square(x, y, side)


def _aperture(rng: Random, x: float, y: float, diameter: float) -> np.ndarray:
    """Another edge of the picture, which leaves the disc in sight."""
    choice = rng.random()
    if choice < 0.25:
        radius = max(rng.uniform(0.4, 0.55) * SIZE, 0.7 * diameter)
        turn, away = rng.uniform(0, 2 * np.pi), rng.uniform(0, radius - 0.3 * diameter)
        return np.hypot(X - x - away * np.cos(turn), Y - y - away * np.sin(turn)) < radius
    if choice < 0.45:
        axis, place = (Y, y) if rng.random() < 0.7 else (X, x)
        return np.abs(axis - SIZE / 2) < max(rng.uniform(0.33, 0.5) * SIZE, abs(place - SIZE / 2) + diameter / 2)
    return EVERYWHERE > 0


def _without_disc(rng: Random, image: np.ndarray, lit: np.ndarray, disc: Disc) -> np.ndarray:
    """Fill the disc with the colour around it, and mostly blur the rest as a dense cataract would."""
    hole = np.clip(3.5 - 2.5 * np.hypot(X - disc.x, Y - disc.y) / disc.diameter, 0, 1)[..., None]
    known = (lit[..., None] * (1 - hole)).astype(np.float32)

    def blurred(sigma: float) -> np.ndarray:
        window = (int(3 * sigma) | 1,) * 2
        return cv2.blur(image * known, window) / (cv2.blur(known, window)[..., None] + 1e-3)

    around = blurred(1.2 * disc.diameter)
    image = image * (1 - hole) + around * hole
    if rng.random() < 0.7:
        image = around + rng.uniform(0, 0.6) * (blurred(rng.uniform(1, 5)) - around) * (1 - hole)
    return np.maximum(image, 0)


def _with_glare(rng: Random, image: np.ndarray) -> np.ndarray:
    """Bright things that are no disc: reflections, flare, exudates and scars."""
    for _ in range(rng.poisson(0.7)):
        x, y = rng.uniform(0, SIZE, 2).tolist()
        radius = log_uniform(rng, 2, 30)
        distance = np.hypot(X - x, (Y - y) * log_uniform(rng, 0.6, 1.6)) / radius
        if rng.random() < 0.4:
            distance = distance + 0.35 * smooth_noise(rng, SIZE, 24)
        patch = np.clip((1 - distance) * log_uniform(rng, 0.7, 3 if radius > 12 else 6), 0, 1)
        tint = np.array([1, rng.uniform(0.7, 1), rng.uniform(0.3, 1)], np.float32) * rng.uniform(0.1, 0.7)
        image = image + patch[..., None] * tint * image[::8, ::8].max()
    return image


def target_of(view: View) -> np.ndarray:
    """(cells, cells, 3): a bump on the disc's centre, its log size, and the eye's side."""
    target = np.zeros((*CELL_X.shape, 3), np.float32)
    if disc := view.disc:
        width = 3 + 0.08 * disc.diameter
        target[..., 0] = np.exp(-((CELL_X - disc.x) ** 2 + (CELL_Y - disc.y) ** 2) / (2 * width**2))
        target[..., 1:] = np.log(disc.diameter / TYPICAL_DIAMETER), view.side
    return target


def locator_loss(target: Any, output: Any) -> Any:
    bump, log_size, side = ops.unstack(target, axis=-1)
    centre, guessed_size, guessed_side = ops.unstack(output, axis=-1)
    # Weighting by the error keeps the thousand easy cells from drowning the few that look like a disc.
    focus = 0.02 + ops.abs(bump - ops.sigmoid(centre))
    place = focus * ops.binary_crossentropy(bump, centre, from_logits=True)
    size = bump * ops.abs(guessed_size - log_size)
    eye = bump * ops.abs(side) * ops.softplus(-side * guessed_side)
    return ops.sum(2 * place + size + 0.4 * eye, (1, 2)) / (ops.sum(bump, (1, 2)) + 6)
