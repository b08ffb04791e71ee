"""Cheap signs that a fundus photograph is poor. They raise flags, and never withhold an answer."""

from dataclasses import dataclass

import cv2
import numpy as np

from glaucoma_fusion.anatomy.crops import brightness, cut
from glaucoma_fusion.anatomy.field import find_field
from glaucoma_fusion.data.images import Photo

BLURRED, DARK, OVEREXPOSED = "blurred or hazy", "too dark", "overexposed"
SWAPPED = "red and blue seem swapped"

FIELD_SIZE, CROP_SIZE = 256, 80  # px at which the main vessels are a few px wide, whatever the file's resolution
LEAST_CONTRAST = 0.045
LEAST_BRIGHTNESS = 45
MOST_BURNT = 0.2
MOST_BLUE = 1.2  # a retina reflects red far more than blue; through a dense cataract they are about equal


@dataclass(frozen=True)
class Quality:
    contrast: float  # of the clearest vessels, as a share of the green channel's level
    brightness: float  # 0..255, of the brightest quarter of the field
    burnt: float  # share of the field where green is burnt out; red alone burns out in many good photographs
    blue: float  # mean blue over mean red


def measure_quality(photo: Photo) -> Quality:
    field = find_field(photo.pixels)
    small = cut(photo.pixels, field.square, FIELD_SIZE if field.round else CROP_SIZE)
    value = brightness(small)
    # Stricter than `lit_mask`: noise in the dim rim of a field would pass for vessels.
    lit = (value > 0.15 * np.percentile(value, 90)).astype(np.uint8)
    inside = cv2.erode(lit, np.ones((11, 11), np.uint8)) > 0
    if not inside.any():
        return Quality(0, 0, 0, 0)
    green = cv2.GaussianBlur(small[..., 1].astype(np.float32), (0, 0), 0.8)
    vessels = cv2.morphologyEx(green, cv2.MORPH_BLACKHAT, np.ones((7, 7), np.uint8))
    contrast = np.percentile(vessels[inside], 98) / (np.median(green[inside]) + 5)
    red, _, blue, _ = cv2.mean(small, inside.astype(np.uint8))
    burnt = np.mean(green[inside] > 240)
    return Quality(float(contrast), float(np.percentile(value[inside], 75)), float(burnt), blue / (red + 1))


def quality_flags(photo: Photo) -> tuple[str, ...]:
    quality = measure_quality(photo)
    faults = {
        BLURRED: quality.contrast < LEAST_CONTRAST,
        DARK: quality.brightness < LEAST_BRIGHTNESS,
        OVEREXPOSED: quality.burnt > MOST_BURNT,
        SWAPPED: quality.blue > MOST_BLUE,
    }
    return tuple(flag for flag, found in faults.items() if found)
