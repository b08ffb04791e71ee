"""Small pre-cut pictures to learn from, so that drawing a training view costs little."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from glaucoma_fusion.anatomy.crops import Square, cut
from glaucoma_fusion.anatomy.field import find_field
from glaucoma_fusion.anatomy.grading import given_masks
from glaucoma_fusion.anatomy.locator import Disc
from glaucoma_fusion.data.images import Photo, read_photo
from glaucoma_fusion.data.phantom import draw_eye
from glaucoma_fusion.data.samples import Eye, Sample

SIZE = 288  # px
CLOSE_SPAN = 3.0  # disc diameters across a close-up
CLOSE_DISC = Disc(SIZE / 2, SIZE / 2, SIZE / CLOSE_SPAN)
PHANTOMS = 32
PHANTOM_SEED = 7_000_000  # far from the seeds of tests and demos


@dataclass(frozen=True, eq=False)
class Scene:
    pixels: np.ndarray  # uint8 (SIZE, SIZE, 3)
    disc: Disc
    masks: np.ndarray | None = None  # uint8 (SIZE, SIZE, 2): disc and cup, 0..255
    eye: Eye | None = None
    source: str = ""


@dataclass(frozen=True, eq=False)
class MaskedPhoto:
    """A photograph with its masks."""

    photo: Photo
    masks: np.ndarray  # uint8 (height, width, 2) at the original's size: disc and cup, 0 or 255
    eye: Eye | None

    @property
    def disc(self) -> Disc:
        """In pixels of `photo.pixels`."""
        moments = cv2.moments(self.masks[..., 0], binaryImage=True)
        area = moments["m00"]
        found = np.array([moments["m10"] / area + 0.5, moments["m01"] / area + 0.5, 2 * np.sqrt(area / np.pi)])
        return Disc(*(found / self.photo.scale).tolist())

    def close_up(self) -> Scene:
        disc, scale = self.disc, self.photo.scale
        square = disc.square(CLOSE_SPAN)
        masks = cut(self.masks, Square(square.x * scale, square.y * scale, square.side * scale), SIZE)
        return replace(close_up(self.photo.pixels, disc), masks=masks)

    def overview(self) -> Scene:
        return replace(overview(self.photo.pixels, self.disc), eye=self.eye)


def close_up(pixels: np.ndarray, disc: Disc) -> Scene:
    return _scene(pixels, disc.square(CLOSE_SPAN), disc)


def overview(pixels: np.ndarray, disc: Disc) -> Scene:
    return _scene(pixels, find_field(pixels).square, disc)


def read_masked(sample: Sample, photo: Photo | None = None) -> MaskedPhoto:
    photo = photo or read_photo(sample.path)
    masks = given_masks(sample, photo)
    assert masks
    return _marked(photo, *masks, sample.eye)


def phantoms() -> Iterator[MaskedPhoto]:
    """Synthetic eyes over the whole range of cups, so that the demonstration data is measured rightly too."""
    for index, ratio in enumerate(np.linspace(0.2, 0.9, PHANTOMS)):
        whole = bool(index % 2)
        drawn = draw_eye(PHANTOM_SEED + index, area_cdr=ratio**2, size=512 if whole else 256, whole_field=whole)
        height, width = drawn.disc.shape
        yield _marked(Photo(drawn.pixels, width, height), drawn.disc, drawn.cup, drawn.eye)


def _marked(photo: Photo, disc: np.ndarray, cup: np.ndarray, eye: Eye | None) -> MaskedPhoto:
    return MaskedPhoto(photo, np.dstack([disc, cup]) * np.uint8(255), eye)


def _scene(pixels: np.ndarray, square: Square, disc: Disc) -> Scene:
    x, y = square.from_picture(np.array([disc.x, disc.y]), SIZE)
    return Scene(cut(pixels, square, SIZE), Disc(float(x), float(y), disc.diameter * SIZE / square.side))
