"""Copies of a photograph, as augmented data sets hold them."""

import cv2
import numpy as np


def altered(pixels, generator, keep_in_sight=None):
    """At any angle, mirrored or not, cropped, shifted, resized, exposed otherwise and saved as JPEG, all at once.

    The disc `keep_in_sight` stays in the picture if some of twenty draws allow it.
    """
    height, width = pixels.shape[:2]
    for _ in range(20):
        zoom, share = generator.uniform(0.6, 1.1), generator.uniform(0.8, 1)
        size = (np.array([width, height]) * zoom * share).astype(int)
        matrix = cv2.getRotationMatrix2D((width / 2, height / 2), generator.uniform(0, 360), zoom)
        matrix[:, 2] += size * generator.uniform(0.45, 0.55, 2) - (width / 2, height / 2)
        if keep_in_sight is None:
            break
        centre = matrix @ (keep_in_sight.x, keep_in_sight.y, 1)
        if min(*centre, *(size - centre)) > 0.45 * zoom * keep_in_sight.diameter:
            break
    copy = cv2.warpAffine(pixels, matrix, size.tolist())
    levels = 255 * np.linspace(0, 1, 256) ** generator.uniform(0.8, 1.25) * generator.uniform(0.7, 1.3)
    copy = levels.clip(0, 255).astype(np.uint8)[copy[:, :: generator.choice([1, -1]), ::-1]]
    _, data = cv2.imencode(".jpg", copy, [cv2.IMWRITE_JPEG_QUALITY, 80])
    return cv2.imdecode(data, cv2.IMREAD_COLOR_RGB)
