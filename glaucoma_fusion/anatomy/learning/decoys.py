"""Drawn pictures that are no fundus photographs. Half have a retina's colours, so that colour alone cannot tell."""

import string
from collections.abc import Callable

import cv2
import numpy as np

from glaucoma_fusion.anatomy.learning.cameras import Random, degrade, log_uniform, smooth_noise

SIDE = 160  # px
AXIS = np.linspace(-1, 1, SIDE, dtype=np.float32)

Palette = Callable[[], np.ndarray]  # gives a random RGB colour in 0..1


def draw_decoy(rng: Random) -> np.ndarray:
    """A uint8 RGB picture of a random kind."""
    kinds = (_texture, _texture, _scene, _scene, _scene, _scene, _scene, _leaves, _leaves, _writing, _sunset, _ramp)
    image = np.clip(kinds[rng.integers(len(kinds))](rng, _palette(rng)), 0, 1).astype(np.float32)
    if rng.random() < 0.15:
        image = np.repeat(image.mean(axis=2, keepdims=True), 3, axis=2)
    if rng.random() < 0.2:
        image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.5, 2.5))
    if rng.random() < 0.3:
        image = image * (1 - rng.uniform(0, 0.45) * (AXIS**2 + AXIS[:, None] ** 2))[..., None]
    # A smooth picture behind a round aperture is just what a dense cataract looks like.
    if rng.random() < 0.25 and np.abs(image - cv2.blur(image, (7, 7))).mean() > 0.025 * image.mean():
        image = image * (np.hypot(AXIS, AXIS[:, None]) < rng.uniform(0.8, 1.15))[..., None]
    pixels = degrade(rng, image, 0.7) if rng.random() < 0.7 else np.rint(image * 255).astype(np.uint8)
    pixels = pixels[: round(SIDE * rng.uniform(0.55, 1))] if rng.random() < 0.5 else pixels
    return np.ascontiguousarray(np.rot90(pixels, rng.choice((0, 0, 1, 2, 3))))


def _palette(rng: Random) -> Palette:
    warm = rng.random() < 0.5
    base = np.cumprod(rng.uniform((0.6, 0.3, 0.2), (1, 0.85, 0.9))) if warm else rng.uniform(0.1, 1, 3)
    variety = rng.uniform(0.02, 0.12 if warm else 0.4)
    return lambda: np.clip(base * rng.uniform(0.25, 1.35) + rng.normal(0, variety, 3), 0, 1).astype(np.float32)


def _blend(weight: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first + np.clip(weight, 0, 1).astype(np.float32)[..., None] * (second - first)


def _slope(rng: Random) -> np.ndarray:
    angle = rng.uniform(0, 2 * np.pi) if rng.random() < 0.6 else rng.integers(4) * np.pi / 2
    return AXIS * float(np.cos(angle)) + AXIS[:, None] * float(np.sin(angle))


def _clouds(rng: Random) -> np.ndarray:
    decay = rng.uniform(0, 1.2)
    noise = np.sum([smooth_noise(rng, SIDE, cells) * cells**-decay for cells in (3, 7, 16, 40, 100)], axis=0)
    return noise / noise.std()


def _ramp(rng: Random, colour: Palette) -> np.ndarray:
    """Flat, or a straight or round gradient."""
    radial = np.hypot(AXIS - rng.normal(0, 0.3), AXIS[:, None] - rng.normal(0, 0.3)) / rng.uniform(0.8, 1.8)
    weight = (0 * radial, 0.5 + 0.4 * _slope(rng), radial)[rng.integers(3)]
    return _blend(weight, colour(), colour())


def _texture(rng: Random, colour: Palette) -> np.ndarray:
    """Noise, clouds, fur, stripes or spots."""
    kind = rng.integers(6)
    if kind == 0:
        grain = rng.standard_normal((SIDE, SIDE, rng.choice((1, 3))), np.float32)
        return colour() + grain * log_uniform(rng, 0.01, 0.4)
    pattern = _clouds(rng)
    if kind == 1:
        hairs = cv2.blur(smooth_noise(rng, SIDE, int(rng.integers(40, SIDE))), (1, int(rng.integers(6, 30))))
        xs, ys = [SIDE * (0.5 + 0.4 * _slope(rng) + 0.06 * smooth_noise(rng, SIDE, 4)) for _ in range(2)]
        pattern = 0.6 * pattern + cv2.remap(hairs / hairs.std(), xs, ys, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)
    elif kind == 2:
        pattern = np.sin(_slope(rng) * log_uniform(rng, 6, 60) + rng.uniform(0, 3) * smooth_noise(rng, SIDE, 4))
        pattern = pattern * (np.sin(_slope(rng) * log_uniform(rng, 6, 60)) if rng.random() < 0.3 else 1)
    elif kind == 3:
        pattern = smooth_noise(rng, SIDE, int(rng.integers(8, 70))) + 0.5 * pattern - rng.uniform(0, 1.5)
    return _blend(0.5 + pattern * log_uniform(rng, 0.15, 2), colour(), colour())


def _shape(rng: Random, radius: float) -> np.ndarray:
    """The 0/1 mask of an ellipse, a box or a polygon."""
    mask = np.zeros((SIDE, SIDE), np.uint8)
    x, y = (int(place) for place in rng.integers(0, SIDE, 2))
    width, height = (int(side) + 1 for side in radius * rng.uniform((0.25, 0.7), 1.2))
    kind = rng.random()
    if kind < 0.5:
        cv2.ellipse(mask, (x, y), (width, height), rng.uniform(0, 180), 0, 360, (1,), -1 if kind < 0.42 else 3)
    elif kind < 0.7:
        cv2.rectangle(mask, (x - width, y - height), (x + width, y + height), (1,), -1)
    else:
        cv2.fillPoly(mask, [(rng.normal(0, radius, (rng.integers(3, 7), 2)) + np.array([x, y])).astype(np.int32)], (1,))
    return mask


def _scene(rng: Random, colour: Palette) -> np.ndarray:
    """Shaded and textured things in front of each other."""
    fills = [(_ramp if rng.random() < 0.45 else _texture)(rng, colour) for _ in range(3)]
    image = fills[0]
    softness = log_uniform(rng, 0.4, 3)
    for radius in sorted((log_uniform(rng, 4, 60) for _ in range(rng.integers(4, 20))), reverse=True):
        mask = cv2.GaussianBlur(_shape(rng, radius).astype(np.float32), (0, 0), softness)
        image = _blend(mask, image, fills[rng.integers(3)] * rng.uniform(0.1, 1.5))
    xs, ys = [SIDE * (0.5 + 0.5 * axis + 0.015 * smooth_noise(rng, SIDE, 6)) for axis in np.meshgrid(AXIS, AXIS)]
    return cv2.remap(image, xs, ys, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT) if rng.random() < 0.5 else image


def _leaves(rng: Random, colour: Palette) -> np.ndarray:
    """Overlapping shapes of all sizes, which have the statistics of everyday photographs."""
    image, largest = _ramp(rng, colour), rng.uniform(8, 70)
    for radius in sorted((log_uniform(rng, 2, largest) for _ in range(int(log_uniform(rng, 8, 120)))), reverse=True):
        image[_shape(rng, radius) > 0] = colour()
    return image * (1 + rng.uniform(0, 0.2) * _clouds(rng))[..., None]


def _writing(rng: Random, colour: Palette) -> np.ndarray:
    """A page or a screen: lines of text, and sometimes a plotted curve."""
    paper = (np.ones(3), np.full(3, 0.1), colour())[rng.integers(3)]
    page = np.full((3 * SIDE, 3 * SIDE, 3), paper * 255, np.uint8)
    ink, scale = (255 if paper.mean() < 0.5 else 0,) * 3, log_uniform(rng, 0.25, 1.5)
    for y in range(20, int(len(page) * rng.uniform(0.3, 1)), int(38 * scale)):
        words = "".join(rng.choice(list(string.ascii_letters + " " * 10), int(rng.uniform(8, 30) / scale)))
        cv2.putText(page, words, (10, y), cv2.FONT_HERSHEY_SIMPLEX, scale, ink, 1 + int(scale))
    if rng.random() < 0.3:
        cv2.polylines(page, [rng.integers(0, len(page), (8, 2), np.int32)], False, (colour() * 255).tolist(), 3)
    return cv2.resize(page, (SIDE, SIDE), interpolation=cv2.INTER_AREA) / np.float32(255)


def _sunset(rng: Random, colour: Palette) -> np.ndarray:
    """A bright disc with a glow, but no vessels."""
    streaks = cv2.blur(_clouds(rng), (int(rng.integers(5, 60)), 1))
    sky = _blend(0.5 + 0.5 * AXIS[:, None] + rng.uniform(0, 0.4) * streaks, colour(), colour())
    away = np.hypot(AXIS - rng.normal(0, 0.3), AXIS[:, None] - rng.normal(0, 0.3)) / rng.uniform(0.06, 0.45)
    sky = _blend(0.6 * np.exp(-away / 2) + np.clip((1 - away) * 8, 0, 1), sky, rng.uniform((1, 0.8, 0.4), 1))
    land = AXIS[:, None] > rng.uniform(0.1, 1.2) + rng.uniform(0, 0.1) * _clouds(rng)[0]
    return _blend(land, sky, _texture(rng, colour) * rng.uniform(0.05, 0.8))
