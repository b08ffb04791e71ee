"""From saved probabilities to a cell's scores."""

from dataclasses import dataclass, replace

import numpy as np

from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.fusion.rules import PROBABILITY_FLOOR, Fuser
from glaucoma_fusion.metrics.probabilities import ABSTAINED
from glaucoma_fusion.metrics.scores import Outcomes, Scores, score
from glaucoma_fusion.study.config import COMPARED
from glaucoma_fusion.study.grid import Cell
from glaucoma_fusion.study.planning import StudyPlan
from glaucoma_fusion.training.execution.job_results import finished


@dataclass(frozen=True)
class Trial:
    """One cell's answers in one repeat, for the rows of the scored folds."""

    outcomes: Outcomes
    folds: np.ndarray  # (n,)
    seconds: float  # of training

    def answered_by(self, *trials: "Trial") -> "Trial":
        """Only the rows that all of `trials` answer."""
        rows = np.all([trial.outcomes.prediction != ABSTAINED for trial in trials], axis=0)
        return replace(self, outcomes=self.outcomes.take(rows), folds=self.folds[rows])


def read_trials(work: StudyPlan, cell: Cell) -> list[Trial]:
    return [_trial(work, cell, repeat) for repeat in range(len(work.folds))]


def measure(outcomes: Outcomes, counts: np.ndarray) -> Scores:
    """The study's metrics for each column of `counts`. The loss is the mean cross-entropy."""
    rows = outcomes.answered()
    losses = -np.log(np.maximum(rows.probabilities[np.arange(len(rows.truth)), rows.truth], PROBABILITY_FLOOR))
    with np.errstate(invalid="ignore"):
        loss = np.bincount(rows.patients, losses, len(counts)) @ counts
        loss = loss / (np.bincount(rows.patients, minlength=len(counts)) @ counts)
    overall = score(rows, counts)[0]
    return {"loss": loss, **{name: overall[name] for name in COMPARED}}


def _trial(work: StudyPlan, cell: Cell, repeat: int) -> Trial:
    classes, truth = work.first.classes, work.first.targets.labels
    members: dict[str, np.ndarray] = {}
    seconds = 0.0
    for part in cell.parts:
        for task in work.tasks[part.training, repeat]:
            result = finished(task.folder, task.job)
            if result is None:
                raise GfuseError(f"The result of {task.job.title} is gone from {task.folder}. Run the command again.")
            answers, share = result["probabilities"], 1.0
            if part.epochs and answers:
                answers, share = result["by_epoch"][part.epochs - 1], part.epochs / len(result["by_epoch"])
            probabilities = members.setdefault(task.spec.name, np.full((len(truth), len(classes)), np.nan))
            probabilities[task.job.held_out] = np.reshape(answers, (-1, len(classes)))
            seconds += share * result["history"]["seconds"]
    fused = Fuser(cell.rule, classes, tuple(members)).apply(members)
    rows = work.folds[repeat] >= 0
    outcomes = Outcomes(truth, fused.prediction, fused.probabilities, work.patients)
    return Trial(outcomes.take(rows), work.folds[repeat][rows], seconds)
