"""Masks and outline pictures, and the names that they are saved under."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath

import cv2
import numpy as np
from PIL import Image, PngImagePlugin

from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.system.output import check_replaceable
from glaucoma_fusion.system.storage import replacing

DISC_COLOUR, CUP_COLOUR = (255, 255, 255), (0, 90, 255)  # apart from the retina and each other for any colour vision
SUBPIXEL_BITS = 4
MAKER = "gfuse measure"


def outlined(pixels: np.ndarray, disc: np.ndarray, cup: np.ndarray) -> np.ndarray:
    """A copy of `pixels` with both outlines, which are given in its coordinates."""
    picture = pixels.copy()
    thickness = max(round(np.ptp(disc, axis=0).max() / 120), 1)
    for outline, colour in ((disc, DISC_COLOUR), (cup, CUP_COLOUR)):
        points = np.rint((outline - 0.5) * 2**SUBPIXEL_BITS).astype(np.int32)
        cv2.polylines(picture, [points], True, colour, thickness, cv2.LINE_AA, SUBPIXEL_BITS)
    return picture


def output_stems(samples: Sequence[Sample]) -> list[str]:
    """Each file's own stem; with its folders where that repeats, and with a number where even that does."""
    repeats = Counter(sample.path.stem.casefold() for sample in samples)
    taken = {stem for stem, count in repeats.items() if count == 1}
    numbers: Counter[str] = Counter()
    stems = []
    for sample in samples:
        stem = sample.path.stem
        if repeats[stem.casefold()] > 1:
            folders = PurePosixPath(sample.image.replace("\\", "/").replace(":", "")).parent.parts[-3:]
            stem = base = "_".join([*(part for part in folders if part not in ("/", "..")), stem])
            while stem.casefold() in taken:
                numbers[base.casefold()] += 1
                stem = f"{base}-{numbers[base.casefold()] + 1}"
            taken.add(stem.casefold())
        stems.append(stem)
    return stems


def check_free(targets: Iterable[Path], samples: Sequence[Sample]) -> None:
    """Refuse to replace an input, or any file but one that an earlier `gfuse measure` wrote."""
    inputs = (path for sample in samples for path in (sample.path, sample.disc_mask, sample.cup_mask))
    check_replaceable(targets, inputs, _is_ours)


def _is_ours(path: Path) -> bool:
    try:
        with Image.open(path) as image:
            return image.info.get("Software") == MAKER
    except (OSError, Image.DecompressionBombError):
        return False


def save_picture(path: Path, pixels: np.ndarray) -> None:
    label = PngImagePlugin.PngInfo()
    label.add_text("Software", MAKER)
    with replacing(path) as partial:
        Image.fromarray(pixels).save(partial, pnginfo=label, compress_level=1)
