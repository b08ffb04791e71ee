"""One job is one member on one fold."""

import zlib
from dataclasses import dataclass, field

import numpy as np


@dataclass
class History:
    """Per epoch. The held-out curves are for the report; nothing is chosen by them."""

    loss: list[float] = field(default_factory=list)
    accuracy: list[float] = field(default_factory=list)
    held_out_loss: list[float] = field(default_factory=list)
    held_out_accuracy: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class Job:
    title: str
    fold: int | None  # None: the model that is kept, fitted on all rows
    rows: np.ndarray
    held_out: np.ndarray
    seed: int
    unlabelled: np.ndarray = field(default_factory=lambda: np.empty(0, int))  # training rows with withheld labels

    def generator(self) -> np.random.Generator:
        """The same whatever ran before, so that a resumed run equals one that was never stopped."""
        return np.random.default_rng([self.seed, zlib.crc32(self.title.encode())])


@dataclass(frozen=True)
class Fit:
    probabilities: np.ndarray  # of the held-out rows
    history: History = field(default_factory=History)
    by_epoch: list[np.ndarray] = field(default_factory=list)  # `probabilities` after each epoch


def plan_jobs(name: str, folds: np.ndarray, usable: np.ndarray, seed: int) -> list[Job]:
    jobs = [
        Job(
            f"{name}, fold {k}",
            k,
            np.flatnonzero(usable & (folds != k)),
            np.flatnonzero(usable & (folds == k)),
            seed,
        )
        for k in sorted(set(folds.tolist()) - {-1})
    ]
    return [*jobs, Job(f"{name}, all rows", None, np.flatnonzero(usable), np.empty(0, int), seed)]
