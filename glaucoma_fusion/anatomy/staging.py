"""Cup-to-disc ratios, the words for cupping, and the published stages by the area ratio."""

from dataclasses import dataclass

import numpy as np

from glaucoma_fusion.errors import GfuseError

STAGES = ("normal", "early", "advanced")
CUPPING = ("small", "moderate", "large")
CUPPING_LIMITS = (0.4, 0.69)  # vertical CDR; both limits belong to the middle class
STAGE_LIMITS = (0.41, 0.5)  # area CDR; both limits belong to the middle class. Not for the vertical ratio


@dataclass(frozen=True)
class CupToDisc:
    vertical: float
    horizontal: float
    area: float


def stage_of(cdr_area: float) -> str:
    return STAGES[_rank(cdr_area, STAGE_LIMITS)]


def cupping_of(cdr_vertical: float) -> str:
    """A clinic's word for the ratio as it is shown, to two decimals."""
    return CUPPING[_rank(round(cdr_vertical, 2), CUPPING_LIMITS)]


def _rank(cdr: float, limits: tuple[float, float]) -> int:
    if not 0 <= cdr <= 1:
        raise GfuseError(f"a CDR lies between 0 and 1, not at {cdr}")
    return int(cdr >= limits[0]) + int(cdr > limits[1])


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
