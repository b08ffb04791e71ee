"""Finding the disc: the locator proposes places, and each is checked by outlining it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from glaucoma_fusion.anatomy import segmenter
from glaucoma_fusion.anatomy.crops import cut
from glaucoma_fusion.anatomy.field import Field
from glaucoma_fusion.anatomy.locator import Disc, DiscCandidate, Network, locate
from glaucoma_fusion.anatomy.segmenter import Outliner, Segmentation
from glaucoma_fusion.anatomy.vessels import vessel_contrast

LEAST_SCORE = 0.04
USUAL_IN_FIELD, USUAL_IN_CROP = 0.15, 0.55  # disc diameter over the field's


@dataclass(frozen=True)
class OutlinedCandidate:
    candidate: DiscCandidate
    outlines: Segmentation
    vessel_contrast: float  # a reflection, or a glow behind a cataract, is as round as a disc but has no vessels

    @property
    def sure(self) -> bool:
        return self.outlines.disc_confidence >= 0.95 and self.vessel_contrast >= 0.06

    @property
    def plausible(self) -> bool:
        confidence, contrast = (0.88, 0.025) if self.candidate.score >= 0.3 else (0.935, 0.035)
        return self.outlines.disc_confidence >= confidence and self.vessel_contrast >= contrast


def search(locator: Network, outliner: Outliner, pixels: np.ndarray, field: Field) -> OutlinedCandidate | None:
    """The first sure find, or else the most confident of the plausible ones."""
    plausible = []
    for candidate in _guesses(locator, pixels, field):
        outlines = outliner(pixels, candidate.disc)
        if outlines is None:
            continue
        crop = cut(pixels, outlines.disc.square(segmenter.SPAN), segmenter.SIZE)
        find = OutlinedCandidate(candidate, outlines, vessel_contrast(crop, segmenter.SIZE / segmenter.SPAN))
        if find.sure:
            return find
        if find.plausible:
            plausible.append(find)
    return max(plausible, key=lambda find: find.outlines.disc_confidence + 0.1 * find.candidate.score, default=None)


def _guesses(locator: Network, pixels: np.ndarray, field: Field) -> Iterator[DiscCandidate]:
    square = field.square
    for candidate in locate(locator, pixels, square):
        if candidate.score < LEAST_SCORE:
            break
        yield candidate
        if field.round and candidate.disc.diameter > 1.6 * USUAL_IN_FIELD * square.side:
            yield replace(candidate, disc=replace(candidate.disc, diameter=USUAL_IN_FIELD * square.side))
    if not field.round:
        yield DiscCandidate(Disc(square.x, square.y, USUAL_IN_CROP * square.side), score=0, right_eye=0)
