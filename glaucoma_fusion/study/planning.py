"""The jobs of a study, each in a folder named after all that decides its result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from glaucoma_fusion.ensemble.settings import Settings
from glaucoma_fusion.errors import UsageError
from glaucoma_fusion.members.interface import MemberSpec
from glaucoma_fusion.recipes.jobs import Job
from glaucoma_fusion.runs.record import RunRecord, spec_json
from glaucoma_fusion.study.config import BY_MEMBER, SHARED, Study
from glaucoma_fusion.study.grid import DEFAULTS, Grid, Training, has_effect
from glaucoma_fusion.system.cache import key_of
from glaucoma_fusion.system.cluster import Cluster
from glaucoma_fusion.system.progress import note
from glaucoma_fusion.training.execution.executor import PlannedJob
from glaucoma_fusion.training.planning.description import describe
from glaucoma_fusion.training.planning.plan import Plan, make_plan

# The spec, its schedule and digests stand for these, so that naming a default or moving a file changes no folder.
RESOLVED = ("models", *BY_MEMBER, "view", "unlabelled", "anatomy", "epochs", "batch_size", "learning_rate")


@dataclass(frozen=True, eq=False)
class StudyPlan:
    tasks: Mapping[tuple[Training, int], Sequence[PlannedJob]]  # by training and repeat
    first: Plan  # the rows, labels and groups are the same in every plan
    record: RunRecord  # what run.json would say of it
    folds: Sequence[np.ndarray]  # per repeat: each row's fold, or -1 where it is not scored
    patients: np.ndarray  # each row's group, numbered
    notes: Sequence[str]


def plan_work(study: Study, grid: Grid, out: Path, device: str, cluster: Cluster | None) -> StudyPlan:
    """The data is planned once per repeat, recipe and view. Cells share that plan's pictures."""
    if not study.data:
        raise UsageError('the study names no data. Add data = ["FOLDER"] to the file, or give --data')
    if missing := [path for path in study.data if not Path(path).exists()]:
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
                unlabelled = plan.unlabelled if settings.unlabelled else None
                own = replace(plan, settings=replace(settings, seed=plan.settings.seed), unlabelled=unlabelled)
                tasks[training, repeat] = _tasks(out, own, training, scored, record)
        folds.append(np.where(np.isin(plan.folds, scored), plan.folds, -1))
    first, record = plans[0]
    patients = np.unique(first.groups, return_inverse=True)[1]
    return StudyPlan(tasks, first, record, folds, patients, list(dict.fromkeys(notes)))


def _common(members: Sequence[Settings], repeat: int) -> Settings:
    first = members[0]
    shared = {key: getattr(first, key) for key in (*SHARED, "recipe", "view")}
    shared |= {
        "seed": first.seed + repeat,
        "models": tuple(dict.fromkeys(name for each in members for name in each.models or ())),
        **{key: {name: choice for each in members for name, choice in getattr(each, key).items()} for key in BY_MEMBER},
        "unlabelled": next((each.unlabelled for each in members if each.unlabelled), None),
    }
    return Settings(**shared)


def _scored(plan: Plan, count: int | None) -> list[int]:
    folds = np.unique(plan.folds[plan.folds >= 0]).tolist()
    if count and count > len(folds):
        raise UsageError(f"scored_folds is {count}, but this split has only {len(folds)}")
    return folds[:count]


def _tasks(out: Path, plan: Plan, training: Training, scored: Sequence[int], record: RunRecord) -> list[PlannedJob]:
    specs = [spec for spec in plan.specs if spec.entry.name == training.member]
    if not specs:
        raise UsageError(f"without masks, {training.member} would read the CDR that its labels come from. Leave it out")
    tasks = []
    for spec in specs:
        jobs = plan.jobs(spec)
        folder = out / "trainings" / f"{spec.name}-{_key(plan, spec, jobs, record)}"
        tasks += [PlannedJob(folder, plan, spec, job) for job in jobs if job.fold in scored]
    return tasks


def _key(plan: Plan, spec: MemberSpec, jobs: Sequence[Job], record: RunRecord) -> str:
    chosen = vars(plan.settings)
    changed = {
        key: value
        for key, value in chosen.items()
        if key not in RESOLVED and value != DEFAULTS[key] and has_effect(key, spec.entry.name, chosen)
    }
    rows = [(job.rows.tolist(), job.held_out.tolist()) for job in jobs]
    member = spec_json(spec), plan.member(spec).details(plan.data)
    environment = record.code, record.backend, record.anatomy
    return key_of(environment, changed, member, record.data.fingerprint, rows)[:16]
