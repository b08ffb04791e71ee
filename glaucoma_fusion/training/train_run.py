"""`train`: run a plan, job by job, into a run folder."""

import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np

from glaucoma_fusion.data.sources import Paths
from glaucoma_fusion.ensemble.settings import Settings
from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.fusion.result_files import Metrics, write_results
from glaucoma_fusion.members.interface import MemberSpec
from glaucoma_fusion.metrics.predictions import Predictions, write_predictions
from glaucoma_fusion.report.html_report import write_report
from glaucoma_fusion.runs.folder import (
    PREDICTIONS_FILE,
    RECORD_FILE,
    is_run,
    keep_anatomy,
    keep_files,
    member_folder,
    read_record,
    write_record,
)
from glaucoma_fusion.runs.record import RunRecord
from glaucoma_fusion.runs.seen import write_seen
from glaucoma_fusion.system.cluster import Cluster, connect
from glaucoma_fusion.system.output import check_free, claim
from glaucoma_fusion.system.progress import duration, note
from glaucoma_fusion.system.spreadsheet import csv_text
from glaucoma_fusion.system.storage import write_json, write_text
from glaucoma_fusion.training.execution.executor import PlannedJob, estimate_seconds, run_jobs
from glaucoma_fusion.training.execution.job_results import finished
from glaucoma_fusion.training.planning.description import check_same_run, check_same_settings, describe
from glaucoma_fusion.training.planning.plan import Plan, make_plan


def train(
    data: Paths, out: Path | str, settings: Settings | None = None, *, device: str = "auto", cluster: str | None = None
) -> Metrics:
    """Cross-validate the members, fit each on all rows, and return what metrics.json holds. Resumes a run in `out`.

    `cluster` is the address of a Ray cluster.
    """
    check_free(Path(out), RECORD_FILE)
    with connect(cluster) as joined:
        return _train(data, Path(out), settings or Settings(), device, joined)


def _train(data: Paths, out: Path, settings: Settings, device: str, cluster: Cluster | None) -> Metrics:
    start = time.monotonic()
    earlier = _earlier(out, settings)
    plan = make_plan(data, settings, device, earlier.members if earlier else {}, cluster)
    with claim(out, RECORD_FILE):
        record = describe(plan)
        if earlier := _earlier(out, settings):
            check_same_run(out, earlier, record)
            record = replace(record, seconds=earlier.seconds)
        pending = [task for task in _tasks(out, plan) if finished(task.folder, task.job) is None]
        start -= record.seconds
        if pending:
            write_record(out, record)
        _write_data_files(out, plan)
        if (slow := [task for task in pending if plan.trains_every_layer(task.spec)]) and not cluster:
            seconds = duration(sum(_estimate(slow).values()))
            note(f"Training every layer will take about {seconds} on this machine. Ctrl-C loses one fold at most.")
        for _ in run_jobs(pending, cluster):
            record = replace(record, seconds=round(time.monotonic() - start, 1))
            write_record(out, record)
        members = {spec.name: _collect(member_folder(out, spec.name), plan, spec) for spec in plan.specs}
        samples, statuses = plan.pictures.samples, plan.unusable()
        metrics = write_results(
            out, members, rule=settings.rule, details=samples, statuses=statuses, cdr=_cdr(plan), discs=_discs(plan)
        )
        write_record(out, replace(record, complete=True))
        write_report(out)
    for message in [*metrics["notes"], *(f"{name} was left out: {why}" for name, why in plan.left_out.items())]:
        note(message)
    return metrics


def estimate_paper(data: Paths, settings: Settings, *, device: str = "auto") -> dict[str, float]:
    """Seconds that each network would train under the `paper` recipe, from a few timed steps."""
    plan = make_plan(data, replace(settings, recipe="paper"), device, {})
    return _estimate(_tasks(Path(), plan))


def _earlier(out: Path, settings: Settings) -> RunRecord | None:
    if not is_run(out):
        return None
    record = read_record(out)
    if record.made_by != "train":
        raise GfuseError(
            f"{out} is a run from `gfuse {record.made_by}`, and cannot be trained. Give --out a new folder."
        )
    check_same_settings(out, record, settings)
    return record


def _cdr(plan: Plan) -> dict[str, float]:
    pairs = zip(plan.pictures.samples, plan.pictures.records, strict=True)
    return {s.image: cdr for s, record in pairs if (cdr := record.findings.measurements["cdr_vertical"]) is not None}


def _discs(plan: Plan) -> dict[str, tuple[float, float, float]]:
    """The centre and diameter of each disc, in pixels of `Photo.pixels`."""
    pairs, scale = zip(plan.pictures.samples, plan.pictures.records, strict=True), plan.pictures.framing.scale
    frames = {sample.image: frame for sample, record in pairs if (frame := record.findings.frames.get("disc"))}
    return {image: (f.x + f.side / 2, f.y + f.side / 2, f.side / scale) for image, f in frames.items()}


def _tasks(out: Path, plan: Plan) -> list[PlannedJob]:
    return [
        PlannedJob(member_folder(out, spec.name), plan, spec, job) for spec in plan.specs for job in plan.jobs(spec)
    ]


def _write_data_files(out: Path, plan: Plan) -> None:
    rows = zip(plan.pictures.samples, plan.groups, plan.folds.tolist(), strict=True)
    text = csv_text(("image", "label", "group", "fold"), ((s.image, s.label, group, fold) for s, group, fold in rows))
    assert plan.pictures.framing.anatomy
    keep_anatomy(out, plan.anatomy, plan.pictures.framing.anatomy)
    keep_files(out, map(plan.member, plan.specs))
    write_text(out / "folds.csv", text)
    write_json(out / "audit.json", plan.audit.to_json())
    labelled = zip(plan.pictures.samples, (record.facts for record in plan.pictures.records), strict=True)
    write_seen(
        out, labelled, (record.facts for record in (plan.unlabelled.pictures.records if plan.unlabelled else ()))
    )


def _collect(folder: Path, plan: Plan, spec: MemberSpec) -> Predictions:
    probabilities = np.full((len(plan.folds), len(plan.classes)), np.nan)
    curves = []
    for job in plan.jobs(spec):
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
    write_predictions(folder / PREDICTIONS_FILE, predictions)
    write_json(folder / "history.json", {"seconds": round(sum(c["seconds"] for c in curves), 2), "folds": curves})
    return predictions


def _estimate(tasks: Sequence[PlannedJob]) -> dict[str, float]:
    slow = (task for task in tasks if task.plan.trains_every_layer(task.spec))
    return {name: estimate_seconds(list(group)) for name, group in groupby(slow, lambda task: task.spec.name)}
