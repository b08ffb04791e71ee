"""The neuroretinal rim: the band between the outlines of cup and disc."""

from dataclasses import dataclass

import numpy as np

from glaucoma_fusion.anatomy import outlines
from glaucoma_fusion.data.samples import Eye


@dataclass(frozen=True)
class Quadrants:
    inferior: float | None
    superior: float | None
    nasal: float | None
    temporal: float | None


def rim_widths(disc: np.ndarray, cup: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """On each ray from the disc's centre: the rim's width, and the disc's diameter along that line."""
    middle = outlines.centre(disc)
    outer = outlines.radii(disc, middle)
    return np.maximum(outer - outlines.radii(cup, middle), 0), outer + np.roll(outer, outlines.RAYS // 2)


def sector_weights(angle: float, width: float) -> np.ndarray:
    """How much each ray belongs to the sector around `angle`. A ray on the border is shared."""
    away = np.abs((outlines.ANGLES - angle + np.pi) % (2 * np.pi) - np.pi)
    return np.clip((width / 2 - away) * outlines.RAYS / (2 * np.pi) + 0.5, 0, 1).round(6)


def sector_mean(values: np.ndarray, angle: float, width: float = np.pi / 2) -> float | None:
    """The mean of one value per ray. None when over half of the sector is NaN, as outside a tight crop."""
    weights = sector_weights(angle, width)
    known = weights * np.isfinite(values)
    return float(known @ np.nan_to_num(values) / known.sum()) if known.sum() >= weights.sum() / 2 else None


def by_quadrant(values: np.ndarray, eye: Eye | None) -> Quadrants:
    """In a right eye's photograph, nasal is on the right."""
    right, below, left, above = (sector_mean(values, turn * np.pi / 2) for turn in range(4))
    nasal, temporal = {"right": (right, left), "left": (left, right), None: (None, None)}[eye]
    return Quadrants(below, above, nasal, temporal)


def follows_isnt(rim: Quadrants) -> bool | None:
    """Whether the inferior and the superior rim are both at least as wide as the temporal.

    That is the part of the ISNT rule that healthy eyes keep. The whole order fails in most of them.
    """
    if rim.inferior is None or rim.superior is None or rim.temporal is None:
        return None
    return min(rim.inferior, rim.superior) >= rim.temporal
