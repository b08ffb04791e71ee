"""Labels that the networks give to photographs without masks, kept only where they are sure and consistent."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from glaucoma_fusion.anatomy import outlines, segmenter
from glaucoma_fusion.anatomy.field import find_field
from glaucoma_fusion.anatomy.learning import scenes
from glaucoma_fusion.anatomy.learning.scenes import SIZE, Scene
from glaucoma_fusion.anatomy.locator import Network
from glaucoma_fusion.anatomy.search import search
from glaucoma_fusion.anatomy.segmenter import Outliner, Segmentation
from glaucoma_fusion.data.images import read_photo
from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.system.progress import track

KEPT = 0.85  # share of the outlines, those on which two views agree best


def with_positions(locator: Network, outliner: Outliner, samples: Sequence[Sample]) -> list[Scene]:
    return [
        replace(scenes.overview(pixels, found.disc), eye=sample.eye, source=sample.source)
        for sample, pixels, found in _sure_finds(locator, outliner, samples)
    ]


def with_masks(locator: Network, network: Network, samples: Sequence[Sample]) -> list[Scene]:
    """Each disc is outlined twice, the second time upside down and from farther off; the mean is its label."""
    labelled = []
    for sample, pixels, first in _sure_finds(locator, partial(segmenter.segment, [network]), samples):
        square = first.disc.square(segmenter.SPAN * 1.07)
        view = segmenter.view_of(pixels, square)
        second = segmenter.read_maps(segmenter.both_ways(network, view[::-1])[::-1], square)
        if second is None:
            continue
        middle, cup_middle = outlines.centre(first.disc_outline), outlines.centre(first.cup_outline)
        discs = [outlines.radii(each.disc_outline, middle) for each in (first, second)]
        cups = [outlines.radii(each.cup_outline, cup_middle) for each in (first, second)]
        # A disc is nearly an ellipse; finer waves in a predicted one are mostly atrophy taken for rim.
        disc = outlines.smoothed(np.mean(discs, axis=0), harmonics=2)
        doubt = np.mean([np.abs(each - disc).mean() for each in discs]) + np.abs(cups[0] - cups[1]).mean() / 4
        frame = first.disc.square(scenes.CLOSE_SPAN)
        disc_mask = _painted(frame.from_picture(outlines.from_radii(middle, disc), SIZE))
        cup_mask = _painted(frame.from_picture(outlines.from_radii(cup_middle, np.mean(cups, axis=0)), SIZE))
        masks = np.dstack([disc_mask, np.minimum(cup_mask, disc_mask)])
        scene = replace(scenes.close_up(pixels, first.disc), masks=masks, source=sample.source)
        labelled.append((doubt / disc.mean(), scene))
    labelled.sort(key=lambda pair: pair[0])
    return [scene for _, scene in labelled[: round(KEPT * len(labelled))]]


def _sure_finds(
    locator: Network, outliner: Outliner, samples: Sequence[Sample]
) -> Iterator[tuple[Sample, np.ndarray, Segmentation]]:
    for sample in track(samples, "Labelling", len(samples)):
        pixels = read_photo(sample.path).pixels
        find = search(locator, outliner, pixels, find_field(pixels))
        if find and find.sure:
            yield sample, pixels, find.outlines


def _painted(outline: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(outlines.filled(outline, (SIZE, SIZE)) * np.uint8(255), (3, 3), 0)
