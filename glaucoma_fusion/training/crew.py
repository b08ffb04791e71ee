"""Carrying out member × fold jobs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import groupby
from pathlib import Path

from glaucoma_fusion.progress import duration, note
from glaucoma_fusion.training.jobs import Job, finished, run_job
from glaucoma_fusion.training.learners import learner_of, release_memory
from glaucoma_fusion.training.plan import Plan
from glaucoma_fusion.training.roster import Seat


@dataclass(frozen=True, eq=False)
class Task:
    folder: Path  # the member's; the job leaves its result there
    plan: Plan
    seat: Seat
    job: Job


def carry_out(tasks: Sequence[Task]) -> Iterator[Task]:
    """Run the tasks that are not finished, and yield each once its result is saved."""
    pending = [task for task in tasks if finished(task.folder, task.job) is None]
    for _, group in groupby(pending, lambda task: task.folder):
        member = list(group)
        learner = cache(partial(learner_of, member[0].plan, member[0].seat))
        for task in member:
            result = run_job(task.folder, task.job, learner)
            note(f"{task.job.title}: done in {duration(result['history']['seconds'])}")
            yield task
        del learner
        release_memory()
