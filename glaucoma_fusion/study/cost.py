"""What is left of a study, in jobs and in time."""

from collections.abc import Hashable, Sequence
from typing import Any

from glaucoma_fusion.report.text_tables import Json
from glaucoma_fusion.study.grid import Grid
from glaucoma_fusion.study.planning import StudyPlan
from glaucoma_fusion.system.progress import duration
from glaucoma_fusion.system.wording import counted
from glaucoma_fusion.training.execution.executor import PlannedJob, estimate_seconds


def count_cost(grid: Grid, work: StudyPlan, pending: Sequence[PlannedJob], timed: bool) -> dict[str, Any]:
    return {
        "cells": len(grid.cells),
        "repeats": len(work.folds),
        "jobs": sum(map(len, work.tasks.values())),
        "jobs_left": len(pending),
        "hours": _hours(pending) if timed else None,
    }


def cost_text(cost: Json) -> str:
    text = f"{counted(cost['cells'], 'cell')} × {counted(cost['repeats'], 'repeat')}: {counted(cost['jobs'], 'job')}"
    if cost["jobs_left"] < cost["jobs"]:
        text += f", {cost['jobs_left']:,} left"
    if not cost["hours"]:
        return f"{text}."
    members = ", ".join(f"{name} {duration(3600 * hours)}" for name, hours in cost["hours"].items())
    return f"{text}. About {duration(3600 * sum(cost['hours'].values()))} of training on this machine ({members})."


def _hours(tasks: Sequence[PlannedJob]) -> dict[str, float]:
    """By member. Timing takes seconds, so settings that hardly change a step's cost are timed as one."""
    alike: dict[tuple[str, Hashable], list[PlannedJob]] = {}
    for task in tasks:
        alike.setdefault((task.spec.name, task.plan.member(task.spec).cost_key()), []).append(task)
    hours: dict[str, float] = {}
    for (name, _), group in alike.items():
        hours[name] = hours.get(name, 0) + estimate_seconds(group) / 3600
    return hours
