"""Running member × fold jobs, here or on a cluster. Only this process writes to the run folder."""

import gc
import sys
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np

from glaucoma_fusion.members.interface import Member, MemberSpec
from glaucoma_fusion.recipes.jobs import Job
from glaucoma_fusion.system.cluster import Cluster
from glaucoma_fusion.system.progress import duration, note, track
from glaucoma_fusion.training.execution.job_results import JobResult, finished, run_job, save
from glaucoma_fusion.training.planning.plan import Plan

_kept: dict[str, Member] = {}  # at most one: the member that this process trained last


@dataclass(frozen=True, eq=False)
class PlannedJob:
    folder: Path  # the member's; the job leaves its result there
    plan: Plan
    spec: MemberSpec
    job: Job


def run_jobs(tasks: Sequence[PlannedJob], cluster: Cluster | None = None) -> Iterator[PlannedJob]:
    """Run the jobs that are not finished, and yield each once its result is saved."""
    pending = [task for task in tasks if finished(task.folder, task.job) is None]
    members = [list(group) for _, group in groupby(pending, lambda task: task.folder)]
    try:
        for task, outcome in _on_cluster(members, cluster) if cluster else _here(members):
            save(task.folder, task.job, outcome)
            note(f"{task.job.title}: done in {duration(outcome.result['history']['seconds'])}")
            yield task
    finally:
        _forget()


def estimate_seconds(tasks: Sequence[PlannedJob]) -> float:
    """For jobs of one member."""
    plan, spec = tasks[0].plan, tasks[0].spec
    if plan.trains_every_layer(spec):
        note(f"Timing a few steps of {spec.name}")
    seconds = plan.member(spec).estimate_seconds(plan.data, [task.job for task in tasks])
    _release_memory()
    return seconds


def _here(members: Sequence[Sequence[PlannedJob]]) -> Iterator[tuple[PlannedJob, JobResult]]:
    for tasks in members:
        ticket = uuid.uuid4().hex
        for task in tasks:
            yield task, _work(ticket, task.plan, task.spec, task.job)


def _on_cluster(members: Sequence[Sequence[PlannedJob]], cluster: Cluster) -> Iterator[tuple[PlannedJob, JobResult]]:
    tasks: list[PlannedJob] = []
    calls = []
    for member in members:
        plan, spec = member[0].plan, member[0].spec
        if plan.member(spec).has_frozen_pass:
            rows = np.flatnonzero(plan.pictures.usable(spec.view)).tolist()
            passed = cluster.in_parts(_fill_cache, rows, plan.device, plan, spec)
            for _ in track(passed, f"{spec.name}, frozen pass", len(rows)):
                pass
        ticket, shared = uuid.uuid4().hex, cluster.share(plan)
        tasks += member
        calls += [(ticket, shared, spec, task.job) for task in member]
    if tasks:
        for index, outcome in cluster.run(_work, calls, tasks[0].plan.device):
            yield tasks[index], outcome


def _fill_cache(rows: list[int], plan: Plan, spec: MemberSpec) -> list[int]:
    plan.member(spec).run_frozen_pass(plan.data, np.array(rows))
    return rows


def _work(ticket: str, plan: Plan, spec: MemberSpec, job: Job) -> JobResult:
    """Jobs with one ticket share a member."""
    if ticket not in _kept:
        _forget()
        _kept[ticket] = plan.member(spec)
    return run_job(_kept[ticket], plan.data, job)


def _forget() -> None:
    if _kept:
        _kept.clear()
        _release_memory()


def _release_memory() -> None:
    if keras := sys.modules.get("keras"):
        keras.backend.clear_session()
    gc.collect()
