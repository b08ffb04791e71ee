"""The outlines of disc and cup, from a crop of one scale around a guess at the disc."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from glaucoma_fusion.anatomy import outlines
from glaucoma_fusion.anatomy.crops import Square, central_circle, cut, standardise
from glaucoma_fusion.anatomy.locator import Disc, Network, sigmoid

SIZE = 112  # px of a U-Net's input
CELLS = SIZE // 2  # of the output
SPAN = 1.6  # disc diameters across the crop

STEP = 0.25  # cells between samples on a ray
SMALLEST_DISC = 0.02  # share of the crop; a disc at the right scale covers 0.31
SETTLED = 0.08  # a crop is right when the outline's place and size differ from it by less, in diameters
MOST_CROPS = 4


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """What the fundus network makes of a disc, beside its outlines."""

    square: Square  # the crop that it saw
    features: np.ndarray  # the logit of glaucoma, the soft CDR, then the embedding


@dataclass(frozen=True, eq=False)
class Segmentation:
    disc: Disc
    disc_outline: np.ndarray  # (RAYS, 2), in pixels of the picture
    cup_outline: np.ndarray
    soft_cdr: float  # square root of the expected cup area over the expected disc area
    disc_confidence: float  # expected Dice of the outline, by the networks' own probabilities
    cup_confidence: float
    diagnosis: Diagnosis | None = None


Outliner = Callable[[np.ndarray, Disc], Segmentation | None]  # from a picture and a guess; None if no disc shows


def view_of(pixels: np.ndarray, square: Square, size: int = SIZE) -> np.ndarray:
    return standardise_view(cut(pixels, square, size))


def standardise_view(crop: np.ndarray) -> np.ndarray:
    """By the disc and a margin that even a tight crop holds."""
    return standardise(crop, central_circle(len(crop), 0.6 / SPAN))


def crop_until_settled(read: Callable[[Square], Segmentation | None], guess: Disc) -> Segmentation | None:
    """Crop again until the disc sits in the crop as it did in training."""
    for _ in range(MOST_CROPS):
        found = read(guess.square(SPAN))
        if found is None or offset(found.disc, guess) < SETTLED:
            break
        guess = found.disc
    return found


def segment(networks: Sequence[Network], pixels: np.ndarray, guess: Disc) -> Segmentation | None:
    """By the mean of U-Nets, of which the first finds the crop. A mirrored picture gives mirrored outlines."""
    crops = []

    def read(square: Square) -> Segmentation | None:
        view = view_of(pixels, square)
        crops.append((square, view, probabilities := both_ways(networks[0], view)))
        return read_maps(probabilities, square)

    found = crop_until_settled(read, guess)
    if found is None or len(networks) == 1:
        return found
    square, view, first = crops[-1]
    return read_maps(np.mean([first, *(both_ways(network, view) for network in networks[1:])], axis=0), square)


def offset(a: Disc, b: Disc) -> float:
    """How far two discs differ in place or size, in diameters."""
    return float(max(np.hypot(a.x - b.x, a.y - b.y) / a.diameter, abs(np.log(a.diameter / b.diameter))))


def both_ways(network: Network, view: np.ndarray) -> np.ndarray:
    plain, mirrored = sigmoid(network(np.stack([view, view[:, ::-1]])))
    return (plain + mirrored[:, ::-1]) / 2


def read_maps(probabilities: np.ndarray, square: Square) -> Segmentation | None:
    """Outlines from (cells, cells, 2) probabilities of disc and cup."""
    cells = len(probabilities)
    disc_map = np.ascontiguousarray(probabilities[..., 0], np.float32)
    count, labels, stats, _ = cv2.connectedComponentsWithStats((disc_map > 0.5).astype(np.uint8))
    if count < 2 or stats[1:, cv2.CC_STAT_AREA].max() < SMALLEST_DISC * cells**2:
        return None
    largest = (labels == 1 + stats[1:, cv2.CC_STAT_AREA].argmax()).astype(np.uint8)
    disc_map = disc_map * cv2.dilate(largest, np.ones((9, 9), np.uint8))
    cup_map = np.minimum(probabilities[..., 1], disc_map).astype(np.float32)

    disc = _outline(disc_map, _middle(disc_map), harmonics=5)
    cup_middle = _middle(cup_map) if cup_map.any() else outlines.centre(disc)
    cup = _outline(cup_map, cup_middle, harmonics=6, within=disc)
    disc, cup = square.to_picture(disc, cells), square.to_picture(cup, cells)
    x, y = outlines.centre(disc)
    return Segmentation(
        Disc(float(x), float(y), 2 * float(np.sqrt(outlines.area(disc) / np.pi))),
        disc,
        cup,
        soft_cdr=float(np.sqrt(cup_map.sum() / disc_map.sum())),
        disc_confidence=_expected_dice(disc_map),
        cup_confidence=_expected_dice(cup_map),
    )


def _middle(probability: np.ndarray) -> np.ndarray:
    moments = cv2.moments((probability / probability.max()) ** 2)
    return np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5


def _outline(
    probability: np.ndarray, origin: np.ndarray, harmonics: int, within: np.ndarray | None = None
) -> np.ndarray:
    # The integral of the probability along a ray is the expected radius. Unlike a threshold, it moves smoothly
    # with the picture, and it still gives a size to a shallow cup that is nowhere more likely than not.
    profile = outlines.along_rays(probability, origin, np.arange(STEP / 2, len(probability) * 0.6, STEP))
    lengths = outlines.smoothed(np.clip((profile - 0.1) / 0.8, 0, 1).sum(axis=1) * STEP, harmonics)
    if within is not None:
        lengths = np.minimum(lengths, outlines.radii(within, origin))
    return outlines.from_radii(origin, lengths)


def _expected_dice(probability: np.ndarray) -> float:
    inside = probability > 0.5
    return float(2 * probability[inside].sum() / max(inside.sum() + probability.sum(), 1e-6))
