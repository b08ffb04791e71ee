"""Heat laid over a photograph."""

import cv2
import numpy as np
from PIL import Image

OPACITY = 0.75
OPAQUE_FROM = 0.5  # of the peak; below it the colour fades, and leaves the photograph as it is where there is no heat


def colours(heat: np.ndarray) -> np.ndarray:
    """RGBA in viridis, whose lightness rises all the way, so that it reads with any colour vision."""
    rgb = cv2.applyColorMap(np.rint(heat * 255).astype(np.uint8), cv2.COLORMAP_VIRIDIS)[..., ::-1]
    alpha = 255 * OPACITY * np.minimum(heat / OPAQUE_FROM, 1)
    return np.dstack([rgb, np.rint(alpha).astype(np.uint8)])


def overlaid(pixels: np.ndarray, heat: np.ndarray) -> Image.Image:
    """`heat`, from 0 to 1, covers the same picture as `pixels`, at any resolution."""
    picture = Image.fromarray(pixels)
    layer = Image.fromarray(colours(heat)).resize(picture.size, Image.Resampling.BILINEAR)
    picture.paste(layer, mask=layer)
    return picture
