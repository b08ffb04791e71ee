"""Finding the disc: the locator proposes places, and each is checked by outlining it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from glaucoma_fusion.anatomy import segmenter
from glaucoma_fusion.anatomy.crops import cut
from glaucoma_fusion.anatomy.field import Field
from glaucoma_fusion.anatomy.locator import Disc, DiscCandidate, Network, locate
from glaucoma_fusion.anatomy.segmenter import Outliner, Segmentation
from glaucoma_fusion.anatomy.vessels import vessel_contrast

LEAST_SCORE = 0.04
LEAST_VESSELS = 0.04  # contrast; most reflections in photographs of cataracts stay below it
LARGEST_OBVIOUS, LARGEST_DOUBTFUL = 0.8, 0.9  # disc diameter over the field's
SAME_DISC = 0.5  # diameters by which two outlines of one disc may differ, as where one takes in atrophy
USUAL_IN_FIELD, USUAL_IN_CROP = 0.15, 0.55  # disc diameter over the field's


@dataclass(frozen=True)
class OutlinedCandidate:
    candidate: DiscCandidate
    outlines: Segmentation
    vessel_contrast: float  # a reflection, or a glow behind a cataract, is as round as a disc but has no vessels

    @property
    def obvious(self) -> bool:
        return self.candidate.score >= 0.3 and self.outlines.disc_confidence >= 0.955 and self.vessel_contrast >= 0.1

    @property
    def sure(self) -> bool:
        return self.outlines.disc_confidence >= 0.95 and self.vessel_contrast >= 0.06

    @property
    def plausible(self) -> bool:
        confidence, contrast = (0.88, 0.025) if self.candidate.score >= 0.3 else (0.935, 0.035)
        return self.outlines.disc_confidence >= confidence and self.vessel_contrast >= contrast


def search(locator: Network, outliner: Outliner, pixels: np.ndarray, field: Field) -> OutlinedCandidate | None:
    return _best_find(outliner, pixels, _guesses(locator, pixels, field))


def _best_find(outliner: Outliner, pixels: np.ndarray, guesses: Iterable[DiscCandidate]) -> OutlinedCandidate | None:
    """The first sure find, or else the most confident of the plausible ones."""
    plausible = []
    for candidate in guesses:
        find = _outlined(outliner, pixels, candidate)
        if find is None:
            continue
        if find.sure:
            return find
        if find.plausible:
            plausible.append(find)
    return max(plausible, key=lambda find: find.outlines.disc_confidence + 0.1 * find.candidate.score, default=None)


def search_with_second_opinion(
    locator: Network, outliner: Outliner, second: Outliner, pixels: np.ndarray, field: Field
) -> OutlinedCandidate | None:
    """For an outliner that draws a confident disc round any glow: `second` searches unless the first find is obvious.

    Vessels must show on the disc, since a diagnosis is read from it.
    """
    guesses = _guesses(locator, pixels, field)
    if (first := next(guesses, None)) is None:
        return None
    find = _outlined(outliner, pixels, first)
    if find and find.obvious and find.outlines.disc.diameter < LARGEST_OBVIOUS * field.square.side:
        return find
    confirmed = _best_find(second, pixels, chain([first], guesses))
    if confirmed is None or confirmed.vessel_contrast < LEAST_VESSELS:
        return None
    place = confirmed.outlines.disc
    if not (find and segmenter.offset(place, find.outlines.disc) < SAME_DISC):
        find = _outlined(outliner, pixels, replace(confirmed.candidate, disc=place))
    if find is None or segmenter.offset(place, find.outlines.disc) >= SAME_DISC:
        return None
    share = find.outlines.disc.diameter / field.square.side
    is_whole_field = share > LARGEST_OBVIOUS if field.round else share > LARGEST_DOUBTFUL and not find.obvious
    return None if is_whole_field else find


def _outlined(outliner: Outliner, pixels: np.ndarray, candidate: DiscCandidate) -> OutlinedCandidate | None:
    outlines = outliner(pixels, candidate.disc)
    if outlines is None:
        return None
    crop = cut(pixels, outlines.disc.square(segmenter.SPAN), segmenter.SIZE)
    return OutlinedCandidate(candidate, outlines, vessel_contrast(crop, segmenter.SIZE / segmenter.SPAN))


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
