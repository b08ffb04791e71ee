"""Random changes that make one camera's pictures look like another's. Images are float32 RGB in 0..1."""

import cv2
import numpy as np

from glaucoma_fusion.anatomy.crops import brightness

Random = np.random.Generator


def log_uniform(rng: Random, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def smooth_noise(rng: Random, size: int, cells: int) -> np.ndarray:
    return cv2.resize(rng.standard_normal((cells, cells), np.float32), (size, size), interpolation=cv2.INTER_CUBIC)


def recolour(rng: Random, image: np.ndarray, strength: float) -> np.ndarray:
    """Other lighting, sensor response and exposure. Many cameras burn out the red channel on the disc."""
    size = len(image)
    image = image * np.exp(smooth_noise(rng, size, 3) * rng.uniform(0, 0.16 * strength))[..., None]
    mixing = np.eye(3) + np.abs(rng.normal(0, 0.12 * strength, (3, 3)))
    mixing[2, 1] += rng.uniform(0, 0.6) * (rng.random() < 0.4)
    image = cv2.transform(image, mixing)
    gamma = log_uniform(rng, 1.6**-strength, 1.7**strength) * np.exp(rng.normal(0, 0.12 * strength, 3))
    image = cv2.merge([cv2.pow(plane, float(power)) for plane, power in zip(cv2.split(image), gamma, strict=True)])
    peaks = np.percentile(image[::4, ::4].reshape(-1, 3), 98, axis=0) + 1e-3
    red = log_uniform(rng, 1.0, 1.9**strength) if rng.random() < 0.4 else rng.uniform(0.45, 1)
    green = min(red * rng.uniform(0.5, 1), 1.15)
    wanted = np.array([red, green, green * rng.uniform(0.3, 1)])
    image = cv2.transform(image, np.diag(wanted / peaks))
    if rng.random() < 0.4:  # a film-like shoulder instead of a hard clip
        image = np.tanh(1.2 * image)
    if rng.random() < 0.25:  # haze
        veil = rng.uniform(0, 0.5)
        image = image * (1 - veil) + (veil * wanted * rng.uniform(0.4, 0.9)).astype(np.float32)
    if rng.random() < 0.07:  # red-free, or saved as grey
        weights = (0, 1, 0) if rng.random() < 0.5 else (0.3, 0.59, 0.11)
        image = cv2.transform(np.minimum(image, 1), np.array([weights] * 3, float))
    return np.minimum(image, 1)


def degrade(rng: Random, image: np.ndarray, strength: float) -> np.ndarray:
    """Other focus, resolution, noise and compression. Returns uint8."""
    size = len(image)
    focus = rng.random()
    if focus < 0.35:
        image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.3, 0.3 + 1.3 * strength))
    elif focus < 0.55:
        image = image + rng.uniform(0.3, 1.5) * (image - cv2.GaussianBlur(image, (0, 0), rng.uniform(1, 4)))
    if rng.random() < 0.35:
        small = round(size * rng.uniform(1 - 0.62 * strength, 1))
        image = cv2.resize(image, (small, small), interpolation=cv2.INTER_AREA)
    if rng.random() < 0.4:
        noise = rng.standard_normal(image.shape, np.float32) * rng.uniform(0, 0.018 * strength)
        image = image + noise * (brightness(image) > 0.03)[..., None]
    pixels = np.clip(image * 255 + 0.5, 0, 255).astype(np.uint8)
    if rng.random() < 0.35:
        _, saved = cv2.imencode(".jpg", pixels[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(55, 96))])
        pixels = np.asarray(cv2.imdecode(saved, cv2.IMREAD_COLOR_RGB))
    return cv2.resize(pixels, (size, size), interpolation=cv2.INTER_LINEAR)
