"""`train`: carry out a plan, job by job, into a run folder."""

import gc
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from glaucoma_fusion.data.sources import Paths
from glaucoma_fusion.data.spreadsheet import csv_text
from glaucoma_fusion.folders import check_free, claim
from glaucoma_fusion.fusion.predictions import Predictions, write_predictions
from glaucoma_fusion.members.clinical import FEATURES, clinical_features
from glaucoma_fusion.members.network import Network
from glaucoma_fusion.progress import duration, note
from glaucoma_fusion.report.page import write_report
from glaucoma_fusion.report.results import Metrics, write_results
from glaucoma_fusion.runs import PATIENTS_FILE, SEEN_FILE, patient_marks, read_record
from glaucoma_fusion.storage import write_json, write_text
from glaucoma_fusion.training.jobs import Learner, finished, run_job
from glaucoma_fusion.training.linear import Clinical, Quick
from glaucoma_fusion.training.plan import Plan, make_plan
from glaucoma_fusion.training.record import check_same_run, check_same_settings, describe
from glaucoma_fusion.training.roster import Seat
from glaucoma_fusion.training.settings import Settings

MARKER = "run.json"


def train(data: Paths, out: Path | str, settings: Settings | None = None, *, device: str = "auto") -> Metrics:
    """Cross-validate the members, fit each on all rows, and return what metrics.json holds. Resumes a run in `out`."""
    start, out, settings = time.monotonic(), Path(out), settings or Settings()
    check_free(out, MARKER)
    earlier = _earlier(out, settings)
    plan = make_plan(data, settings, device, earlier.get("members", {}))
    with claim(out, MARKER):
        record = describe(plan)
        if earlier := _earlier(out, settings):
            check_same_run(out, earlier, record)
            record["seconds"] = earlier["seconds"]
        pending = [s for s in plan.seats if not all(finished(_folder(out, s), job) for job in plan.jobs(s))]
        start -= record["seconds"]
        if pending:
            write_json(out / MARKER, record)
        _write_data_files(out, plan)
        if settings.recipe == "paper" and pending:
            seconds = sum(_estimate(plan, pending, out).values())
            note(
                f"The paper recipe will take about {duration(seconds)} on this machine. Ctrl-C loses one fold at most."
            )
        members = {}
        for seat in plan.seats:
            members[seat.name] = _train_member(_folder(out, seat), plan, seat)
            if seat in pending:
                _release_memory()
                record["seconds"] = round(time.monotonic() - start, 1)
                write_json(out / MARKER, record)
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
    return _estimate(plan, plan.seats, None)


def _earlier(out: Path, settings: Settings) -> dict[str, Any]:
    if not (out / MARKER).is_file():
        return {}
    record = read_record(out)
    check_same_settings(out, record, settings)
    return record


def _folder(out: Path, seat: Seat) -> Path:
    return out / "members" / seat.name


def _write_data_files(out: Path, plan: Plan) -> None:
    rows = zip(plan.pictures.samples, plan.groups, plan.folds.tolist(), strict=True)
    text = csv_text(("image", "label", "group", "fold"), ((s.image, s.label, group, fold) for s, group, fold in rows))
    write_text(out / "folds.csv", text)
    write_json(out / "audit.json", plan.audit.to_json())
    write_json(out / SEEN_FILE, sorted(record.facts.fingerprint.to_text() for record in plan.pictures.records))
    pairs = zip(plan.pictures.samples, plan.pictures.records, strict=True)
    write_json(out / PATIENTS_FILE, sorted({mark for s, record in pairs for mark in patient_marks(s, record.facts)}))


def _train_member(folder: Path, plan: Plan, seat: Seat) -> Predictions:
    learner = cache(partial(_learner, plan, seat))
    probabilities = np.full((len(plan.folds), len(plan.classes)), np.nan)
    curves = []
    for job in plan.jobs(seat):
        result = finished(folder, job)
        if result is None:
            result = run_job(folder, job, learner)
            note(f"{job.title}: done in {duration(result['history']['seconds'])}")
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


def _network(plan: Plan, seat: Seat) -> Network:
    assert seat.backbone and seat.weights
    return Network(seat.backbone, seat.weights, len(plan.classes), plan.settings.recipe == "paper", device=plan.device)


def _learner(plan: Plan, seat: Seat) -> Learner:
    pictures = plan.pictures
    if seat.backbone is None:
        rows = zip(pictures.samples, pictures.records, strict=True)
        return Clinical(np.array([clinical_features(FEATURES, s, record.sighting) for s, record in rows]), plan.targets)
    arguments = _network(plan, seat), pictures, seat.view, plan.targets_of(seat)
    title = f"{seat.name}, frozen pass"
    if plan.settings.recipe == "quick":
        return Quick(*arguments, title)
    from glaucoma_fusion.training.tuning import Paper, Tuned

    return (
        Paper(*arguments, plan.schedule) if plan.settings.recipe == "paper" else Tuned(*arguments, title, plan.schedule)
    )


def _estimate(plan: Plan, seats: Sequence[Seat], out: Path | None) -> dict[str, float]:
    from glaucoma_fusion.training.tuning import Paper

    seconds = {}
    for seat in (seat for seat in seats if seat.backbone):
        note(f"Timing a few steps of {seat.name}")
        jobs = [job for job in plan.jobs(seat) if not (out and finished(_folder(out, seat), job))]
        seconds[seat.name] = Paper(
            _network(plan, seat), plan.pictures, seat.view, plan.targets, plan.schedule
        ).estimate(jobs)
        _release_memory()
    return seconds


def _release_memory() -> None:
    if keras := sys.modules.get("keras"):
        keras.backend.clear_session()
    gc.collect()
