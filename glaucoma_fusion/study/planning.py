"""The jobs of a study, each in a folder named after all that decides its result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from glaucoma_fusion.errors import UsageError
from glaucoma_fusion.study.config import SHARED, Study
from glaucoma_fusion.study.grid import DEFAULTS, Grid, Training, heeds
from glaucoma_fusion.system.cache import key_of
from glaucoma_fusion.system.cluster import Cluster
from glaucoma_fusion.system.progress import note
from glaucoma_fusion.training.crew import Task
from glaucoma_fusion.training.jobs import Job
from glaucoma_fusion.training.plan import Plan, make_plan
from glaucoma_fusion.training.record import describe
from glaucoma_fusion.training.roster import Seat
from glaucoma_fusion.training.settings import Settings

# The seat, its schedule and digests stand for these, so that naming a default or moving a file changes no folder.
RESOLVED = ("models", "weights", "view", "unlabelled", "epochs", "batch_size", "learning_rate")
RECIPES_VERSION = 2  # raise it when a learner or a default changes, so that a study does not mix old jobs with new


@dataclass(frozen=True, eq=False)
class Work:
    tasks: Mapping[tuple[Training, int], Sequence[Task]]  # by training and repeat
    first: Plan  # the rows, labels and groups are the same in every plan
    record: Mapping[str, Any]  # what run.json would say of it
    folds: Sequence[np.ndarray]  # per repeat: each row's fold, or -1 where it is not scored
    patients: np.ndarray  # each row's group, numbered
    notes: Sequence[str]


def plan_work(study: Study, grid: Grid, out: Path, device: str, cluster: Cluster | None) -> Work:
    """The data is planned once per repeat, recipe and view. Cells share that plan's pictures."""
    if not study.data:
        raise UsageError('the study names no data. Add data = ["FOLDER"] to the file, or give --data')
    if missing := [path for path in study.data if not path.exists()]:
        raise UsageError(f"the study's data is not at {missing[0]}. Put it there, or give --data")
    sharing: dict[tuple[str, str], dict[Training, Settings]] = {}
    for training, settings in grid.trainings.items():
        sharing.setdefault((settings.recipe, settings.view), {})[training] = settings
    tasks, folds, notes, plans = {}, [], [], []
    tell_once = cache(note)
    for repeat in range(study.repeats):
        for trainings in sharing.values():
            plan = make_plan(study.data, _common(list(trainings.values()), repeat), device, {}, cluster, tell_once)
            scored, record = _scored(plan, study.scored_folds), describe(plan)
            plans.append((plan, record))
            notes += [*plan.notes, *plan.audit.warnings]
            for training, settings in trainings.items():
                outside = plan.outside if settings.unlabelled else None
                own = replace(plan, settings=replace(settings, seed=plan.settings.seed), outside=outside)
                tasks[training, repeat] = _tasks(out, own, training, scored, record)
        folds.append(np.where(np.isin(plan.folds, scored), plan.folds, -1))
    first, record = plans[0]
    patients = np.unique(first.groups, return_inverse=True)[1]
    return Work(tasks, first, record, folds, patients, list(dict.fromkeys(notes)))


def _common(members: Sequence[Settings], repeat: int) -> Settings:
    first = members[0]
    shared = {key: getattr(first, key) for key in (*SHARED, "recipe", "view")}
    shared |= {
        "seed": first.seed + repeat,
        "models": tuple(dict.fromkeys(name for each in members for name in each.models or ())),
        "weights": {name: choice for each in members for name, choice in each.weights.items()},
        "unlabelled": next((each.unlabelled for each in members if each.unlabelled), None),
    }
    return Settings(**shared)


def _scored(plan: Plan, count: int | None) -> list[int]:
    folds = np.unique(plan.folds[plan.folds >= 0]).tolist()
    if count and count > len(folds):
        raise UsageError(f"scored_folds is {count}, but this split has only {len(folds)}")
    return folds[:count]


def _tasks(out: Path, plan: Plan, training: Training, scored: Sequence[int], record: Mapping[str, Any]) -> list[Task]:
    seats = [seat for seat in plan.seats if seat.kind == training.member]
    if not seats:
        raise UsageError(f"without masks, {training.member} would read the CDR that its labels come from. Leave it out")
    tasks = []
    for seat in seats:
        jobs = plan.jobs(seat)
        folder = out / "trainings" / f"{seat.name}-{_key(plan, seat, jobs, record)}"
        tasks += [Task(folder, plan, seat, job) for job in jobs if job.fold in scored]
    return tasks


def _key(plan: Plan, seat: Seat, jobs: Sequence[Job], record: Mapping[str, Any]) -> str:
    chosen = vars(plan.settings)
    changed = {
        key: value
        for key, value in chosen.items()
        if key not in RESOLVED and value != DEFAULTS[key] and heeds(key, seat.kind, chosen)
    }
    schedule = plan.schedule_of(seat) if heeds("epochs", seat.kind, chosen) else None
    rows = [(job.rows.tolist(), job.held_out.tolist()) for job in jobs]
    unlabelled = plan.outside and record["members"][seat.name].get("unlabelled")
    return key_of(RECIPES_VERSION, changed, seat.to_json(), schedule, record["data"]["fingerprint"], rows, unlabelled)[
        :16
    ]
