"""Each job leaves a file, so a run that was stopped loses only the job in hand."""

import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.members.interface import Member
from glaucoma_fusion.networks.weights import Tensors, read_tensors, write_tensors
from glaucoma_fusion.recipes.jobs import Job
from glaucoma_fusion.recipes.training_data import TrainingData
from glaucoma_fusion.runs.folder import MODEL_FILE
from glaucoma_fusion.system.storage import read_json, write_json


@dataclass(frozen=True)
class JobResult:
    result: dict[str, Any]  # history, probabilities of the held-out rows, and the same by_epoch
    tensors: Tensors | None  # only of the model that is kept


def run_job(member: Member, data: TrainingData, job: Job) -> JobResult:
    """A member's first job also takes the time for what all of them share."""
    start = time.monotonic()
    fit = member.fit(data, job)
    result = {
        "history": {"fold": job.fold, "seconds": round(time.monotonic() - start, 2), **asdict(fit.history)},
        "probabilities": fit.probabilities.tolist(),
        "by_epoch": [probabilities.tolist() for probabilities in fit.by_epoch],
    }
    return JobResult(result, member.save() if job.fold is None else None)


def save(folder: Path, job: Job, outcome: JobResult) -> None:
    if outcome.tensors is not None:
        write_tensors(folder / MODEL_FILE, outcome.tensors)
    write_json(_path(folder, job), outcome.result)


def finished(folder: Path, job: Job) -> dict[str, Any] | None:
    """The job's result, unless it is missing or damaged."""
    try:
        result = read_json(_path(folder, job))
        if job.fold is None:
            read_tensors(folder / MODEL_FILE)
        return result if len(result["probabilities"]) == len(job.held_out) else None
    except (GfuseError, FileNotFoundError, KeyError, TypeError):
        return None


def _path(folder: Path, job: Job) -> Path:
    return folder / "jobs" / f"{'all' if job.fold is None else job.fold}.json"
