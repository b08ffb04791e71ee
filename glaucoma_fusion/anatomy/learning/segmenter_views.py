"""Training views of a disc: other cups, other discs, atrophy around them, other framing and cameras."""

from functools import cache

import cv2
import numpy as np

from glaucoma_fusion.anatomy.crops import brightness
from glaucoma_fusion.anatomy.learning.cameras import Random, degrade, log_uniform, recolour, smooth_noise
from glaucoma_fusion.anatomy.learning.scenes import Scene
from glaucoma_fusion.anatomy.segmenter import SIZE, SPAN, standardise_view

View = tuple[np.ndarray, np.ndarray]  # a standardised crop, and its disc and cup masks at half its size


def draw_view(rng: Random, scene: Scene, strength: float = 1.0) -> View:
    """For a U-Net that has few masks to learn from. `strength` scales the change of anatomy and camera."""
    u, v = _placement(rng, SIZE)
    # Most of Drishti-GS's cups are large, so shrinking is drawn more often than growing.
    image, masks = _resampled(scene, *(_recupped(rng, u, v, 0.95) if rng.random() < 0.65 else (u, v)))
    lit = (brightness(image) > 0.02) & _frame(rng, np.hypot(u, v), 0.22)
    if rng.random() < 0.45 * strength:
        image, masks = _with_shallower_cup(rng, image, masks)
    if rng.random() < 0.5 * strength:
        image = _with_brighter_rim(rng, image, masks)
    if rng.random() < 0.35 * strength:
        image = _with_atrophy(rng, image, masks[..., 0])
    return _photographed(rng, image, masks, lit, strength)


def draw_outline_view(rng: Random, scene: Scene, size: int) -> View:
    """For the fundus network's outlines. The cup may change, so the eye's diagnosis no longer holds."""
    u, v = _placement(rng, size)
    image, masks = _resampled(scene, *(_recupped(rng, u, v, 0.6) if rng.random() < 0.5 else (u, v)))
    lit = (brightness(image) > 0.02) & _frame(rng, np.hypot(u, v), 0.22)
    if rng.random() < 0.25:
        image = _with_atrophy(rng, image, masks[..., 0])
    return _photographed(rng, image, masks, lit, 1.0)


def draw_diagnosis_view(rng: Random, scene: Scene, size: int) -> View:
    """The eye as it is, the right way up, through another camera.

    Tight framing is drawn often, since in published sets of crops the margin alone tells the class.
    """
    u, v = _placement(rng, size, upright=True)
    image, masks = _resampled(scene, u, v)
    return _photographed(rng, image, masks, (brightness(image) > 0.02) & _frame(rng, np.hypot(u, v), 0.35), 1.0)


@cache
def _grid(size: int) -> tuple[np.ndarray, np.ndarray]:
    """The x and y of each pixel of a view, in disc radii from its centre."""
    y, x = ((np.indices((size, size)) + 0.5) / size - 0.5).astype(np.float32) * np.float32(2 * SPAN)
    return x, y


def _resampled(scene: Scene, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    assert scene.masks is not None
    radius = scene.disc.diameter / 2
    x, y = x * radius + (scene.disc.x - 0.5), y * radius + (scene.disc.y - 0.5)
    image, masks = (cv2.remap(each, x, y, cv2.INTER_LINEAR) / np.float32(255) for each in (scene.pixels, scene.masks))
    return image, masks


def _photographed(rng: Random, image: np.ndarray, masks: np.ndarray, lit: np.ndarray, strength: float) -> View:
    if rng.random() < 0.9:
        image = recolour(rng, image, strength)
    if rng.random() < 0.05:  # through a cataract
        image = cv2.GaussianBlur(image, (0, 0), rng.uniform(1.5, 2.8))
    if rng.random() < 0.75:  # a crop's edge is sharp; the aperture's is blurred with the picture
        pixels = degrade(rng, image, strength) * lit[..., None]
    else:
        pixels = degrade(rng, image * lit[..., None], strength)
    return standardise_view(pixels), cv2.resize(masks, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def _placement(rng: Random, size: int, upright: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """For each pixel of the view, its place relative to the disc's centre, in disc radii."""
    x, y = _grid(size)
    slack = 2.2 if rng.random() < 0.3 and not upright else 1  # a first crop rests on the locator's rough guess
    zoom = np.exp(np.clip(rng.normal(0, 0.085 * slack), -0.3, 0.45))
    turn = rng.uniform(-np.pi, np.pi) if rng.random() < 0.1 and not upright else rng.normal(0, 0.25)
    tilt = np.exp(rng.normal(0, 0.05))
    rotation = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    flips = rng.choice((-1, 1), 2)
    (a, b), (c, d) = (zoom * np.diag([tilt * flips[0], (1 if upright else flips[1]) / tilt]) @ rotation).tolist()
    dx, dy = rng.normal(0, 0.07 * slack, 2).tolist()
    return a * x + b * y + dx, c * x + d * y + dy


def _recupped(rng: Random, u: np.ndarray, v: np.ndarray, most: float) -> tuple[np.ndarray, np.ndarray]:
    """Move the disc's inside along its radii, more on some sides than others, and leave its edge in place.

    `most` is the strongest shrinking of the cup.
    """
    angle = np.arctan2(v, u)
    first, second = rng.uniform(0, 2 * np.pi, 2).tolist()
    shrink = rng.uniform(-0.45, most) + rng.normal(0, 0.17) * np.cos(angle - first)
    shrink += rng.normal(0, 0.13) * np.cos(2 * angle - second)
    inside = np.maximum(1 - (u**2 + v**2) / 1.2, 0)
    factor = 1 + np.clip(shrink, -0.55, 1.0) * inside**2
    return u * factor, v * factor


def _frame(rng: Random, radius: np.ndarray, tight_share: float) -> np.ndarray:
    """What a tight crop, or the edge of the field, leaves of the view."""
    x, y = _grid(len(radius))
    choice = rng.random()
    if choice < tight_share:
        near = radius < rng.uniform(0.92, 1.5)
        left, right, top, bottom = rng.uniform(-0.03, 0.15, 4)
        columns, rows = x[near], y[near]
        across = (columns.min() - left < x) & (columns.max() + right > x)
        return across & (rows.min() - top < y) & (rows.max() + bottom > y)
    if choice < tight_share + 0.06:
        turn = rng.uniform(0, 2 * np.pi)
        return np.hypot(x - 6 * np.cos(turn), y - 6 * np.sin(turn)) < 6 + rng.uniform(0.85, 1.6)
    return radius >= 0


def _with_shallower_cup(rng: Random, image: np.ndarray, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the cup some of the rim's colour. A large cup stays, told by its vessels; a small one all but vanishes.

    Many healthy discs are evenly pink, and Drishti-GS has none of those: unless taught, a network calls them all cup.
    """
    disc, cup = masks[..., 0], masks[..., 1]
    ratio = np.sqrt(cup.sum() / max(disc.sum(), 1))
    ground = cv2.GaussianBlur(cv2.morphologyEx(image, cv2.MORPH_CLOSE, np.ones((9, 9), np.uint8)), (0, 0), 1.2) + 0.01
    rim = np.array(cv2.mean(ground, (disc - cup > 0.5).astype(np.uint8))[:3], np.float32) + 0.005
    small = ratio < 0.58
    fade = rng.uniform(0.4, 1) if small else rng.uniform(0.2, 0.6)
    inside = cv2.GaussianBlur(cv2.erode(disc, np.ones((5, 5), np.uint8)), (0, 0), 1.5)
    image = image * np.exp(fade * inside[..., None] * np.log(rim / ground))
    if small and cup.any():
        moments = cv2.moments(cup)
        middle = moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]
        shrink = cv2.getRotationMatrix2D(middle, 0, 1 - 0.5 * fade**3)
        masks = np.dstack([disc, cv2.warpAffine(cup, shrink, cup.shape)])
    return image, masks


def _with_brighter_rim(rng: Random, image: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """A rim that stands out from the retina, and is paler on one side as a healthy temporal rim is, is still rim."""
    disc, x = masks[..., 0], _grid(len(image))[0]
    green = image[..., 1] * disc
    temporal = 1.0 if (green * x).sum() / max(green.sum(), 1e-6) > (disc * x).sum() / max(disc.sum(), 1) else -1.0
    lift = rng.uniform(-0.08, 0.35) + rng.uniform(0, 0.25) * np.tanh(2 * temporal * x)
    colour = np.array([rng.uniform(0.3, 1), 1, rng.uniform(1, 1.4)], np.float32)
    return image * np.exp((lift * cv2.GaussianBlur(disc, (0, 0), rng.uniform(0.7, 2.5)))[..., None] * colour)


def _with_atrophy(rng: Random, image: np.ndarray, disc: np.ndarray) -> np.ndarray:
    """A pale, mottled crescent or halo beside the disc, often with a pigmented border. Vessels still cross it."""
    x, y = _grid(len(image))
    distance = cv2.distanceTransform((disc < 0.5).astype(np.uint8), cv2.DIST_L2, 3) * (2 * SPAN / len(image))
    heading = rng.normal(0, 0.6) + np.pi * int(rng.integers(2))
    facing = np.maximum(np.cos(np.arctan2(y, x) - heading) * 0.7 + 0.3, 0)
    width = rng.uniform(0.1, 0.65) * facing + rng.uniform(-0.06, 0.14) + 0.035 * smooth_noise(rng, len(image), 12)
    zone = np.clip((width - distance) / rng.uniform(0.03, 0.12), 0, 1) * (1 - disc)
    mottle = 1 + rng.uniform(0.1, 0.45) * smooth_noise(rng, len(image), int(rng.integers(10, 36)))
    colour = np.array(cv2.mean(image, (disc > 0.5).astype(np.uint8))[:3]) + 0.01
    around = np.array(cv2.mean(image, ((distance > 0.05) & (distance < 0.5)).astype(np.uint8))[:3]) + 0.01
    paler = log_uniform(rng, 1, 1.35) ** np.array([-0.3, 0.6, 1.2])
    gain = (np.log(np.clip(colour / around, 0.8, 2.5)) * rng.uniform(0, 0.9) + np.log(paler)).astype(np.float32)
    change = (zone * mottle)[..., None] * gain
    if rng.random() < 0.6:
        border = (
            np.exp(-(((distance - width) / 0.05) ** 2)) * (1 - disc) * np.maximum(smooth_noise(rng, len(image), 9), 0)
        )
        change -= (rng.uniform(0.1, 0.45) * border)[..., None]
    return image * np.exp(change)
