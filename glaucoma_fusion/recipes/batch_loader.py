"""Batches of input for a network that trains every layer."""

import numpy as np

from glaucoma_fusion.preprocessing.augmentation import AUGMENTATIONS, Move
from glaucoma_fusion.preprocessing.training_images import TrainingImages
from glaucoma_fusion.preprocessing.views import CROP_SIDE, View, resize
from glaucoma_fusion.system.threads import in_threads

OVERSAMPLING = 2  # a small copy is augmented at this many times the input's side, so that it stays as sharp
MEMORY = 256 * 2**20  # bytes of small copies; the rest are made again each time


class BatchLoader:
    """A small network's step costs less than handling a full crop, so it is fed from small copies in memory."""

    def __init__(self, pictures: TrainingImages, view: View, side: int, augmentation: str) -> None:
        self._pictures, self._view, self._side = pictures, view, side
        self._draw = AUGMENTATIONS[augmentation]
        self._small = OVERSAMPLING * side < CROP_SIDE
        self._copies: dict[tuple[int, int], np.ndarray] = {}
        self._room = MEMORY if self._small else 0

    def __call__(self, rows: np.ndarray, generator: np.random.Generator | None) -> np.ndarray:
        """float32 from 0 to 255: augmented if there is a generator, and otherwise just as in prediction."""
        batch = np.empty((len(rows), self._side, self._side, 3), np.float32)
        moves = [self._draw(generator) if generator and self._draw else None for _ in rows]

        def fill(place: int) -> None:
            batch[place] = self._input(int(rows[place]), moves[place])

        # One thread cannot keep up with a GPU, but a small copy costs less than handing it to another.
        list(map(fill, range(len(rows))) if self._small else in_threads(fill, range(len(rows))))
        return batch

    def _input(self, row: int, move: Move | None) -> np.ndarray:
        if move is None:
            return self._copy(row, self._side)
        if self._small:
            return resize(move(self._copy(row, OVERSAMPLING * self._side)), self._side)
        return self._finished(move(self._pictures.crop(row, self._view)), self._side)

    def _copy(self, row: int, side: int) -> np.ndarray:
        copy = self._copies.get((row, side))
        if copy is None:
            copy = self._finished(self._pictures.crop(row, self._view), side)
            # Nothing is evicted: each epoch visits every row, so the oldest copy is as useful as the newest.
            if copy.nbytes <= self._room:
                self._copies[row, side] = copy
                self._room -= copy.nbytes
        return copy

    def _finished(self, crop: np.ndarray, side: int) -> np.ndarray:
        return resize(self._pictures.framing.finish(crop, self._view), side)
