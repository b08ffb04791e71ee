"""Vessels by morphology, and a picture with them painted out."""

import cv2
import numpy as np

from glaucoma_fusion.anatomy.crops import central_circle, lit_pixels

SMOOTHING = 4 / 380  # in disc diameters: the published σ of 4 px, at the scale of Drishti-GS
LINE = 0.17  # in disc diameters: longer than the widest vein is wide
FAINTEST = 6  # grey levels; Otsu's rule would split even a picture that has no vessels


def vessel_mask(green: np.ndarray, diameter: float) -> np.ndarray:
    """Dark lines of a uint8 channel in which the disc is `diameter` pixels wide."""
    smooth = cv2.GaussianBlur(green, (0, 0), SMOOTHING * diameter)
    length = max(int(LINE * diameter) | 1, 3)
    slant = np.eye(int(length / np.sqrt(2)) | 1, dtype=np.uint8)
    lines = (np.ones((1, length), np.uint8), slant, np.ones((length, 1), np.uint8), slant[::-1].copy())
    # Closing a picture is opening its negative. A line that lies across a vessel closes it.
    darkness = np.max([cv2.morphologyEx(smooth, cv2.MORPH_BLACKHAT, line) for line in lines], axis=0)
    level, _ = cv2.threshold(darkness, 0, 255, cv2.THRESH_OTSU)
    return darkness > max(level, FAINTEST)


def without_vessels(pixels: np.ndarray, diameter: float) -> np.ndarray:
    grown = cv2.dilate(vessel_mask(pixels[..., 1], diameter).astype(np.uint8), np.ones((3, 3), np.uint8))
    return cv2.inpaint(pixels, grown, 3, cv2.INPAINT_TELEA)


def vessel_contrast(crop: np.ndarray, diameter: float) -> float:
    """How much darker than their surroundings the clearest lines on and around a central disc are, as a share."""
    region = central_circle(len(crop), 0.65 * diameter / len(crop))
    lit = cv2.erode(lit_pixels(crop, region), np.ones((7, 7), np.uint8))
    light = cv2.GaussianBlur(np.log(crop[..., 1] + np.float32(25)), (0, 0), 0.016 * diameter)
    # The larger curvature is high across a dark line; taking off the smaller one ignores spots and much of the noise.
    xx, yy, xy = (cv2.Sobel(light, cv2.CV_32F, *order) / 4 for order in ((2, 0), (0, 2), (1, 1)))
    mean, half_gap = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
    ridges = (mean + half_gap - np.abs(mean - half_gap))[(lit & region) > 0]
    return float(np.percentile(ridges, 95) * (0.04 * diameter) ** 2) if len(ridges) else 0.0
