"""A fundus photograph as other cameras, eyes and archives would give it, for fitting the screen."""

from collections.abc import Iterator

import cv2
import numpy as np

from glaucoma_fusion.anatomy.crops import Square, brightness, central_circle, cut
from glaucoma_fusion.anatomy.field import Field, find_field
from glaucoma_fusion.anatomy.learning.cameras import Random, degrade, log_uniform, recolour, smooth_noise

SIDE = 176  # px of an altered photograph


def alterations(rng: Random, pixels: np.ndarray, count: int) -> Iterator[np.ndarray]:
    """The photograph in other framings, colours and qualities."""
    field = find_field(pixels)
    for _ in range(count):
        view = _close_up(rng, pixels, field) if rng.random() < 0.6 else None
        if view is None:
            view = cut(pixels, field.square, SIDE)
            if field.round and rng.random() < 0.4:
                view = view * central_circle(SIDE, rng.uniform(0.42, 0.53))[..., None]
            if field.round and rng.random() < 0.45:
                view = _cataract(rng, view)
        image = np.ascontiguousarray(np.rot90(view, int(rng.integers(4)))[:, :: rng.choice((-1, 1))]) / np.float32(255)
        lit = brightness(image)[..., None] > 0.04
        if rng.random() < 0.7:
            image = recolour(rng, image, rng.uniform(0.5, 1.3))
        tint = rng.random()
        if tint < 0.12:
            image = image[..., (1, 1, 1)] * (1 if tint < 0.09 else rng.uniform((0, 0.9, 0), (0.5, 1, 0.9)))
        elif tint < 0.27:
            image = image * np.exp(rng.normal((-0.15, 0, 0.1), 0.25))
        image = image * (log_uniform(rng, 0.2, 1.6) if rng.random() < 0.3 else 1) * lit
        yield framed(rng, degrade(rng, np.clip(image, 0, 1).astype(np.float32), 1), lit if field.round else None)


def _close_up(rng: Random, pixels: np.ndarray, field: Field) -> np.ndarray | None:
    """A crop round the brightest spot, mostly the disc, or the middle. None if it shows no vessels to know it by."""
    whole = field.square
    if field.round and rng.random() < 0.7:
        green = cut(pixels, whole, 64)[..., 1]
        peaks = cv2.blur(green, (5, 5)).astype(np.float32) - cv2.medianBlur(green, 21)
        spot, zoom = np.array(cv2.minMaxLoc(peaks, central_circle(64, 0.38))[3]), log_uniform(rng, 0.15, 0.65)
    else:
        spot, zoom = np.array([32, 32]), rng.uniform(0.55, 0.95)
    x, y = whole.to_picture(spot + rng.normal(0, 0.8, 2), 64)
    view = cut(pixels, Square(x, y, whole.side * zoom), SIDE)
    smooth = cv2.GaussianBlur(view[..., 1], (0, 0), 1.2)
    vessels = cv2.morphologyEx(smooth, cv2.MORPH_BLACKHAT, np.ones((17, 17), np.uint8))
    return view if np.percentile(vessels, 95) > 0.06 * smooth.mean() + 1 else None


def _cataract(rng: Random, view: np.ndarray) -> np.ndarray:
    """Light scattered in a cloudy lens: little or nothing is left but an uneven glow within a sharp aperture."""
    lit = np.repeat(brightness(view)[..., None] > 10, 3, axis=2).astype(np.float32)
    near, far = (
        cv2.blur(view * lit, (width, width)) / (cv2.blur(lit, (width, width)) + 1e-3)
        for width in (int(rng.integers(1, 8)), int(rng.integers(25, 120)))
    )
    veil = rng.uniform(0.5, 1)
    glow = far * np.exp(rng.normal((0, 0.1, 0.2), 0.12)) * np.exp(0.1 * smooth_noise(rng, SIDE, 4))[..., None]
    edge = ~central_circle(SIDE, rng.uniform(0.36, 0.47)).astype(bool) * rng.uniform(-0.3, 0.5)
    flare = 1 + cv2.GaussianBlur(edge, (0, 0), 6)[..., None]
    return np.clip(((1 - veil) * near + veil * glow) * flare * lit, 0, 255).astype(np.uint8)


def framed(rng: Random, pixels: np.ndarray, lit: np.ndarray | None) -> np.ndarray:
    """Now and then with a pale surround, a border, a name plate, or top and bottom cut off."""
    if rng.random() < 0.08:
        shade = int(rng.choice((255, 255, int(rng.integers(20, 255)))))
        pixels = np.where(lit, pixels, np.uint8(shade)) if lit is not None and rng.random() < 0.5 else pixels
        across, down = rng.integers(0, (SIDE // 3, SIDE // 8))
        pixels = np.pad(pixels, ((down, down), (across, across), (0, 0)), constant_values=shade)
    elif rng.random() < 0.25:
        trim = rng.integers(1, SIDE // 6)
        pixels = pixels[trim:-trim].copy()
    if rng.random() < 0.15:
        x, y = rng.choice((2, pixels.shape[1] - 45)), rng.choice((2, len(pixels) - 18))
        plate = pixels[y : y + 16, x : x + 43]
        plate[:] = plate if rng.random() < 0.5 else rng.integers(256)
        letters = np.zeros((48, 129), np.uint8)
        cv2.putText(letters, f"OD {rng.integers(10**4)}", (2, 34), cv2.FONT_HERSHEY_SIMPLEX, 0.9, (255,), 2)
        plate[:] = np.maximum(plate, cv2.resize(letters, (43, 16), interpolation=cv2.INTER_AREA)[..., None])
    return pixels
