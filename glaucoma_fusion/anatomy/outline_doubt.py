"""Whether the model's outlines of disc and cup deserve a second look."""

import numpy as np

from glaucoma_fusion.anatomy import outlines
from glaucoma_fusion.anatomy.analysis import Anatomy

DOUBTFUL_OUTLINE = "doubtful outline"

LEAST_DISC_CONFIDENCE = 0.95
LEAST_CUP_CONFIDENCE = 0.90
MOST_ELONGATION = 1.5  # the disc's longest diameter over its shortest; under 1% of experts' discs exceed it
MOST_CUP_OFFSET = 0.2  # disc diameters between the centres of cup and disc; no expert's pair exceeded it


def outline_flags(anatomy: Anatomy) -> tuple[str, ...]:
    """A flag if the network is unsure of an outline, or if few eyes have that shape. Given outlines are trusted."""
    if anatomy.disc_confidence is None or anatomy.cup_confidence is None:
        return ()
    is_doubtful = (
        anatomy.disc_confidence < LEAST_DISC_CONFIDENCE
        or anatomy.cup_confidence < LEAST_CUP_CONFIDENCE
        or elongation(anatomy) > MOST_ELONGATION
        or cup_offset(anatomy) > MOST_CUP_OFFSET
    )
    return (DOUBTFUL_OUTLINE,) if is_doubtful else ()


def elongation(anatomy: Anatomy) -> float:
    assert anatomy.disc_outline is not None
    diameters = np.ptp(anatomy.disc_outline @ outlines.DIRECTIONS.T, axis=0)
    return float(diameters.max() / diameters.min())


def cup_offset(anatomy: Anatomy) -> float:
    assert anatomy.disc and anatomy.cup_outline is not None
    x, y = outlines.centre(anatomy.cup_outline)
    return float(np.hypot(x - anatomy.disc.x, y - anatomy.disc.y) / anatomy.disc.diameter)
