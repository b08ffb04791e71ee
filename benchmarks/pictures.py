"""Photographs that gfuse has not met."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.system.threads import in_threads


def write_copies(samples: Sequence[Sample], folder: Path, count: int, size: tuple[int, int] | None = None) -> Path:
    """Class folders of turned copies, which no cache holds."""

    def write(index: int) -> None:
        sample = samples[index * len(samples) // count]
        pixels = cv2.imread(str(sample.path))
        height, width = pixels.shape[:2]
        turn = cv2.getRotationMatrix2D((width / 2, height / 2), np.random.default_rng(index).uniform(20, 340), 1)
        pixels = cv2.warpAffine(pixels, turn, (width, height), borderMode=cv2.BORDER_REFLECT)
        if size:
            margin = (size[0] - size[1]) // 2
            pixels = np.pad(cv2.resize(pixels, (size[1], size[1])), ((0, 0), (margin, margin), (0, 0)))
        (folder / str(sample.label)).mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(folder / str(sample.label) / f"{index}.jpg"), pixels)

    list(in_threads(write, range(count)))
    return folder
