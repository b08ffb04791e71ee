"""Cup-to-disc ratios, and the published stages by the area ratio."""

from dataclasses import dataclass

import numpy as np

from glaucoma_fusion.errors import GfuseError

STAGES = ("normal", "early", "advanced")
CUPPING = ("small", "moderate", "large")  # the same three classes, in words that claim no diagnosis
STAGE_LIMITS = (0.41, 0.5)  # area CDR; both limits belong to the middle class. Not for the vertical ratio


@dataclass(frozen=True)
class CupToDisc:
    vertical: float
    horizontal: float
    area: float


def stage_of(cdr_area: float) -> str:
    return STAGES[_rank(cdr_area)]


def cupping_of(cdr_area: float) -> str:
    return CUPPING[_rank(cdr_area)]


def _rank(cdr_area: float) -> int:
    if not 0 <= cdr_area <= 1:
        raise GfuseError(f"an area CDR lies between 0 and 1, not at {cdr_area}")
    return int(cdr_area >= STAGE_LIMITS[0]) + int(cdr_area > STAGE_LIMITS[1])


def cdr_of_masks(disc: np.ndarray, cup: np.ndarray) -> CupToDisc:
    """By counting the pixels of two boolean masks. Cup outside the disc is not counted."""
    if not disc.any():
        raise GfuseError("the disc mask is empty")
    cup = cup & disc
    return CupToDisc(
        vertical=_span(cup, 1) / _span(disc, 1),
        horizontal=_span(cup, 0) / _span(disc, 0),
        area=int(np.count_nonzero(cup)) / int(np.count_nonzero(disc)),
    )


def _span(mask: np.ndarray, across: int) -> int:
    places = np.flatnonzero(mask.any(axis=across))
    return int(places[-1] - places[0]) + 1 if len(places) else 0
