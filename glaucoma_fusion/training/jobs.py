"""One job is one member on one fold. Each leaves a file, so a run that was stopped loses only the job in hand."""

import time
import zlib
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.networks.weights import Tensors, read_tensors, write_tensors
from glaucoma_fusion.runs import MODEL_FILE
from glaucoma_fusion.storage import read_json, write_json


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

    def generator(self) -> np.random.Generator:
        """The same whatever ran before, so that a resumed run equals one that was never stopped."""
        return np.random.default_rng([self.seed, zlib.crc32(self.title.encode())])


@dataclass(frozen=True)
class Fit:
    probabilities: np.ndarray  # of the held-out rows
    tensors: Tensors  # what was learned
    history: History = field(default_factory=History)


class Learner(Protocol):
    def fit(self, job: Job) -> Fit: ...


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


def finished(folder: Path, job: Job) -> dict[str, Any] | None:
    """The job's result, unless it is missing or damaged."""
    try:
        result = read_json(_path(folder, job))
        if job.fold is None:
            read_tensors(folder / MODEL_FILE)
        return result if len(result["probabilities"]) == len(job.held_out) else None
    except (GfuseError, FileNotFoundError, KeyError, TypeError):
        return None


def run_job(folder: Path, job: Job, learner: Callable[[], Learner]) -> dict[str, Any]:
    """`learner` is only called for now, so the first job's time includes what all of them share."""
    start = time.monotonic()
    fit = learner().fit(job)
    if job.fold is None:
        write_tensors(folder / MODEL_FILE, fit.tensors)
    curves = {"fold": job.fold, "seconds": round(time.monotonic() - start, 2), **asdict(fit.history)}
    result = {"history": curves, "probabilities": fit.probabilities.tolist()}
    write_json(_path(folder, job), result)
    return result


def _path(folder: Path, job: Job) -> Path:
    return folder / "jobs" / f"{'all' if job.fold is None else job.fold}.json"
