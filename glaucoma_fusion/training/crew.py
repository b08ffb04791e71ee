"""Carrying out member × fold jobs, here or on a cluster. Only this process writes to the run folder."""

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np

from glaucoma_fusion.system.cluster import Cluster
from glaucoma_fusion.system.progress import duration, note, track
from glaucoma_fusion.training.activations import Activations
from glaucoma_fusion.training.jobs import Job, Learner
from glaucoma_fusion.training.learners import frozen_variants, learner_of, network_of, on_device, release_memory
from glaucoma_fusion.training.plan import Plan
from glaucoma_fusion.training.results import Outcome, finished, run_job, save
from glaucoma_fusion.training.roster import Seat

_kept: dict[str, Learner] = {}  # at most one: the learner of the member that this process trained last


@dataclass(frozen=True, eq=False)
class Task:
    folder: Path  # the member's; the job leaves its result there
    plan: Plan
    seat: Seat
    job: Job


def carry_out(tasks: Sequence[Task], cluster: Cluster | None = None) -> Iterator[Task]:
    """Run the tasks that are not finished, and yield each once its result is saved."""
    pending = [task for task in tasks if finished(task.folder, task.job) is None]
    members = [list(group) for _, group in groupby(pending, lambda task: task.folder)]
    try:
        for task, outcome in _on_cluster(members, cluster) if cluster else _here(members):
            save(task.folder, task.job, outcome)
            note(f"{task.job.title}: done in {duration(outcome.result['history']['seconds'])}")
            yield task
    finally:
        _forget()


def _here(members: Sequence[Sequence[Task]]) -> Iterator[tuple[Task, Outcome]]:
    for tasks in members:
        ticket = uuid.uuid4().hex
        for task in tasks:
            yield task, _work(ticket, task.plan, task.seat, task.job)


def _on_cluster(members: Sequence[Sequence[Task]], cluster: Cluster) -> Iterator[tuple[Task, Outcome]]:
    tasks: list[Task] = []
    calls = []
    for member in members:
        plan, seat = member[0].plan, member[0].seat
        if frozen_variants(plan, seat):
            rows = np.flatnonzero(plan.pictures.usable(seat.view)).tolist()
            passed = cluster.in_parts(_fill_cache, rows, plan.device, plan, seat)
            for _ in track(passed, f"{seat.name}, frozen pass", len(rows)):
                pass
        ticket, shared = uuid.uuid4().hex, cluster.share(plan)
        tasks += member
        calls += [(ticket, shared, seat, task.job) for task in member]
    if tasks:
        for index, outcome in cluster.run(_work, calls, tasks[0].plan.device):
            yield tasks[index], outcome


def _fill_cache(rows: list[int], plan: Plan, seat: Seat) -> list[int]:
    activations = Activations(network_of(plan, seat), plan.pictures, seat.view)
    activations.features(np.array(rows), frozen_variants(plan, seat), plan.settings.recipe == "tuned", seat.name)
    return rows


def _work(ticket: str, plan: Plan, seat: Seat, job: Job) -> Outcome:
    """Jobs with one ticket share a learner."""
    with on_device(plan, seat):
        return run_job(job, partial(_learner, ticket, plan, seat))


def _learner(ticket: str, plan: Plan, seat: Seat) -> Learner:
    if ticket not in _kept:
        _forget()
        _kept[ticket] = learner_of(plan, seat)
    return _kept[ticket]


def _forget() -> None:
    if _kept:
        _kept.clear()
        release_memory()
