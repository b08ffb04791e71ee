"""What is left of a study, in jobs and in time."""

from collections.abc import Sequence
from typing import Any

from glaucoma_fusion.report.tables import Json
from glaucoma_fusion.study.grid import Grid
from glaucoma_fusion.study.planning import Work
from glaucoma_fusion.system.progress import duration, note
from glaucoma_fusion.system.wording import counted
from glaucoma_fusion.training.crew import Task
from glaucoma_fusion.training.learners import estimate_seconds


def count_cost(grid: Grid, work: Work, pending: Sequence[Task], timed: bool) -> dict[str, Any]:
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


def _hours(tasks: Sequence[Task]) -> dict[str, float]:
    """By member. Timing takes seconds, so settings that hardly change a step's cost are timed as one."""
    alike: dict[tuple[Any, ...], list[Task]] = {}
    for task in tasks:
        chosen, schedule = task.plan.settings, task.plan.schedule_of(task.seat)
        key = task.seat.name, chosen.recipe, chosen.gan, chosen.search, schedule.batch_size, schedule.epochs
        alike.setdefault(key, []).append(task)
    hours: dict[str, float] = {}
    for group in alike.values():
        plan, seat = group[0].plan, group[0].seat
        if plan.trains_every_layer(seat):
            note(f"Timing a few steps of {seat.name}")
        hours[seat.name] = hours.get(seat.name, 0) + estimate_seconds(plan, seat, [task.job for task in group]) / 3600
    return hours
