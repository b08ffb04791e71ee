"""Labels that a network gives to photographs without masks, kept only where it is sure and consistent."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from glaucoma_fusion.anatomy import locator, outlines, segmenter
from glaucoma_fusion.anatomy.crops import Square
from glaucoma_fusion.anatomy.learning.scenes import CLOSE_SPAN, SIZE, Scene
from glaucoma_fusion.anatomy.locator import Disc, Network
from glaucoma_fusion.progress import track

WHOLE = Square(SIZE / 2, SIZE / 2, SIZE)
SURE_SIGHTING = 0.35
KEPT = 0.8  # share of the outlines, those on which two views agree best


def with_positions(network: Network, overviews: Sequence[Scene]) -> list[Scene]:
    """The scenes in which a closer look confirms the locator's sighting. That look also gives the size."""
    kept = []
    for scene in track(overviews, "Locating discs", len(overviews)):
        wide = locator.locate(network, scene.pixels, WHOLE)
        close = locator.locate(network, scene.pixels, wide.disc.square(3.5))
        if min(wide.score, close.score) > SURE_SIGHTING and segmenter.offset(wide.disc, close.disc) < 0.35:
            kept.append(replace(scene, disc=close.disc))
    return kept


def with_masks(network: Network, close_ups: Sequence[Scene]) -> list[Scene]:
    """Each scene is outlined twice, the second time upside down and from farther off; the mean is its label."""
    labelled = []
    for scene in track(close_ups, "Outlining discs", len(close_ups)):
        first = segmenter.segment([network], scene.pixels, Disc(SIZE / 2, SIZE / 2, SIZE / CLOSE_SPAN))
        if first is None:
            continue
        square = first.disc.square(segmenter.SPAN * 1.07)
        view = segmenter.view_of(scene.pixels, square)
        second = segmenter.read_maps(segmenter.both_ways(network, view[::-1])[::-1], square)
        if second is None:
            continue
        middle, cup_middle = outlines.centre(first.disc_outline), outlines.centre(first.cup_outline)
        discs = [outlines.radii(each.disc_outline, middle) for each in (first, second)]
        cups = [outlines.radii(each.cup_outline, cup_middle) for each in (first, second)]
        # A disc is nearly an ellipse; finer waves in a predicted one are mostly atrophy taken for rim.
        disc = outlines.smoothed(np.mean(discs, axis=0), harmonics=3)
        doubt = np.mean([np.abs(each - disc).mean() for each in discs]) + np.abs(cups[0] - cups[1]).mean() / 4
        disc_mask = _painted(outlines.from_radii(middle, disc))
        cup_mask = np.minimum(_painted(outlines.from_radii(cup_middle, np.mean(cups, axis=0))), disc_mask)
        taught = replace(scene, disc=first.disc, masks=np.dstack([disc_mask, cup_mask]))
        labelled.append((doubt / disc.mean() + (1 - first.disc_confidence) / 2, taught))
    labelled.sort(key=lambda pair: pair[0])
    return [scene for _, scene in labelled[: round(KEPT * len(labelled))]]


def _painted(outline: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(outlines.filled(outline, (SIZE, SIZE)) * np.uint8(255), (3, 3), 0)
