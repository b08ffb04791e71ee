"""`train`: carry out a plan, job by job, into a run folder."""

import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from glaucoma_fusion.data.sources import Paths
from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.fusion.result_files import Metrics, write_results
from glaucoma_fusion.metrics.predictions import Predictions, write_predictions
from glaucoma_fusion.report.page import write_report
from glaucoma_fusion.runs.folder import read_record
from glaucoma_fusion.runs.seen import write_seen
from glaucoma_fusion.system.cluster import Cluster, connect
from glaucoma_fusion.system.output import check_free, claim
from glaucoma_fusion.system.progress import duration, note
from glaucoma_fusion.system.spreadsheet import csv_text
from glaucoma_fusion.system.storage import write_json, write_text
from glaucoma_fusion.training.crew import Task, carry_out
from glaucoma_fusion.training.learners import estimate_seconds
from glaucoma_fusion.training.plan import Plan, make_plan
from glaucoma_fusion.training.record import check_same_run, check_same_settings, describe
from glaucoma_fusion.training.results import finished
from glaucoma_fusion.training.roster import Seat
from glaucoma_fusion.training.settings import Settings

MARKER = "run.json"


def train(
    data: Paths, out: Path | str, settings: Settings | None = None, *, device: str = "auto", cluster: str | None = None
) -> Metrics:
    """Cross-validate the members, fit each on all rows, and return what metrics.json holds. Resumes a run in `out`.

    `cluster` is the address of a Ray cluster.
    """
    check_free(Path(out), MARKER)
    with connect(cluster) as joined:
        return _train(data, Path(out), settings or Settings(), device, joined)


def _train(data: Paths, out: Path, settings: Settings, device: str, cluster: Cluster | None) -> Metrics:
    start = time.monotonic()
    plan = make_plan(data, settings, device, _earlier(out, settings).get("members", {}), cluster)
    with claim(out, MARKER):
        record = describe(plan)
        if earlier := _earlier(out, settings):
            check_same_run(out, earlier, record)
            record["seconds"] = earlier["seconds"]
        pending = [task for task in _tasks(out, plan) if finished(task.folder, task.job) is None]
        start -= record["seconds"]
        if pending:
            write_json(out / MARKER, record)
        _write_data_files(out, plan)
        if (slow := [task for task in pending if plan.trains_every_layer(task.seat)]) and not cluster:
            seconds = duration(sum(_estimate(slow).values()))
            note(f"Training every layer will take about {seconds} on this machine. Ctrl-C loses one fold at most.")
        for _ in carry_out(pending, cluster):
            record["seconds"] = round(time.monotonic() - start, 1)
            write_json(out / MARKER, record)
        members = {seat.name: _collect(_folder(out, seat), plan, seat) for seat in plan.seats}
        samples = plan.pictures.samples
        metrics = write_results(out, members, rule=settings.rule, details=samples, statuses=plan.unusable())
        write_json(out / MARKER, {**record, "complete": True})
        write_report(out)
    for message in [*metrics["notes"], *(f"{name} was left out: {why}" for name, why in plan.left_out.items())]:
        note(message)
    return metrics


def estimate_paper(data: Paths, settings: Settings, *, device: str = "auto") -> dict[str, float]:
    """Seconds that each network would train under the `paper` recipe, from a few timed steps."""
    plan = make_plan(data, replace(settings, recipe="paper"), device, {})
    return _estimate(_tasks(Path(), plan))


def _earlier(out: Path, settings: Settings) -> dict[str, Any]:
    if not (out / MARKER).is_file():
        return {}
    record = read_record(out)
    check_same_settings(out, record, settings)
    return record


def _folder(out: Path, seat: Seat) -> Path:
    return out / "members" / seat.name


def _tasks(out: Path, plan: Plan) -> list[Task]:
    return [Task(_folder(out, seat), plan, seat, job) for seat in plan.seats for job in plan.jobs(seat)]


def _write_data_files(out: Path, plan: Plan) -> None:
    rows = zip(plan.pictures.samples, plan.groups, plan.folds.tolist(), strict=True)
    text = csv_text(("image", "label", "group", "fold"), ((s.image, s.label, group, fold) for s, group, fold in rows))
    write_text(out / "folds.csv", text)
    write_json(out / "audit.json", plan.audit.to_json())
    labelled = zip(plan.pictures.samples, (record.facts for record in plan.pictures.records), strict=True)
    write_seen(out, labelled, (record.facts for record in (plan.outside.pictures.records if plan.outside else ())))


def _collect(folder: Path, plan: Plan, seat: Seat) -> Predictions:
    probabilities = np.full((len(plan.folds), len(plan.classes)), np.nan)
    curves = []
    for job in plan.jobs(seat):
        result = finished(folder, job)
        if result is None:
            raise GfuseError(f"The result of {job.title} is gone from {folder}. Run the same command again.")
        probabilities[job.held_out] = np.reshape(result["probabilities"], (-1, len(plan.classes)))
        curves.append(result["history"])
    scored = np.flatnonzero(plan.folds >= 0).tolist()
    samples = [plan.pictures.samples[row] for row in scored]
    predictions = Predictions(
        plan.classes,
        [sample.image for sample in samples],
        [str(sample.label) for sample in samples],
        probabilities[scored],
        [plan.groups[row] for row in scored],
        plan.folds[scored].tolist(),
    )
    write_predictions(folder / "predictions.csv", predictions)
    write_json(folder / "history.json", {"seconds": round(sum(c["seconds"] for c in curves), 2), "folds": curves})
    return predictions


def _estimate(tasks: Sequence[Task]) -> dict[str, float]:
    seconds = {}
    for name, group in groupby((task for task in tasks if task.seat.backbone), lambda task: task.seat.name):
        note(f"Timing a few steps of {name}")
        member = list(group)
        seconds[name] = estimate_seconds(member[0].plan, member[0].seat, [task.job for task in member])
    return seconds
