"""`run_study`: carry out a study's jobs in its folder, and write its tables and report."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from glaucoma_fusion.ensemble.settings import FILE_OPTIONS
from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.study.config import BY_MEMBER, Study, read_study
from glaucoma_fusion.study.cost import cost_text, count_cost
from glaucoma_fusion.study.csv_files import repeats_csv, summary_csv, tests_csv
from glaucoma_fusion.study.grid import lay_out
from glaucoma_fusion.study.page import render
from glaucoma_fusion.study.planning import StudyPlan, plan_work
from glaucoma_fusion.study.summary import analyse
from glaucoma_fusion.system.cluster import Cluster, connect
from glaucoma_fusion.system.output import check_free, check_replaceable, claim, has_keys, update_files, written_by_gfuse
from glaucoma_fusion.system.progress import note
from glaucoma_fusion.system.resuming import Identity, check_resumable
from glaucoma_fusion.system.storage import json_text, read_json, write_json
from glaucoma_fusion.training.execution.executor import PlannedJob, run_jobs
from glaucoma_fusion.training.execution.job_results import finished

MARKER = "study.json"
RENDERERS: dict[str, Callable[[dict[str, Any]], str]] = {
    "results.json": json_text,
    "results.csv": repeats_csv,
    "summary.csv": summary_csv,
    "tests.csv": tests_csv,
    "report.html": render,
}


def run_study(
    file: Path | str,
    out: Path | str,
    *,
    data: Sequence[Path | str] = (),
    overrides: Iterable[str] = (),
    device: str = "auto",
    cluster: str | None = None,
) -> dict[str, Any]:
    """Train what `out` still lacks of the study in `file`, and return what results.json holds.

    `data` replaces the file's. `overrides` are KEY=VALUE, such as "repeats=3". `cluster` is a Ray cluster's address.
    """
    study, out = read_study(file, overrides, data), Path(out)
    grid = lay_out(study)
    check_free(out, MARKER)
    _check_same_study(out, _identity(study))
    has_results = has_keys(out / "results.json", "settings", "versions")
    is_ours = written_by_gfuse(out, lambda path: has_results)
    check_replaceable((out / name for name in RENDERERS), map(Path, (file, *data)), is_ours)
    with connect(cluster) as joined:
        work = plan_work(study, grid, out, device, joined)
        with claim(out, MARKER):
            identity = _identity(study, work)
            _check_same_study(out, identity)
            write_json(out / MARKER, identity)
            pending = _pending(work)
            # This machine's speed says nothing about a cluster's.
            for message in (*grid.notes, cost_text(count_cost(grid, work, pending, timed=joined is None))):
                note(message)
            _train(work, pending, joined)
            results = analyse(study, grid, work)
            results |= {"settings": identity["settings"], "versions": work.record.versions}
            update_files(out, {name: text(results) for name, text in RENDERERS.items()}, is_ours)
    return results


def estimate_study(
    file: Path | str,
    out: Path | str | None = None,
    *,
    data: Sequence[Path | str] = (),
    overrides: Iterable[str] = (),
    device: str = "auto",
    cluster: str | None = None,
) -> dict[str, Any]:
    """The cells, jobs and hours by member that `run_study` would take, less what `out` holds. Writes nothing there."""
    study = read_study(file, overrides, data)
    grid = lay_out(study)
    with connect(cluster) as joined:
        work = plan_work(study, grid, Path(out or ""), device, joined)
    if out is None:
        pending = [task for tasks in work.tasks.values() for task in tasks]
    else:
        _check_same_study(Path(out), _identity(study, work))
        pending = _pending(work)
    return count_cost(grid, work, pending, timed=cluster is None)


def _pending(work: StudyPlan) -> list[PlannedJob]:
    """Each job once, though two values on an axis may resolve to the same training."""
    tasks = {(task.folder, task.job.fold): task for tasks in work.tasks.values() for task in tasks}
    return [task for task in tasks.values() if finished(task.folder, task.job) is None]


def _train(work: StudyPlan, pending: Sequence[PlannedJob], cluster: Cluster | None) -> None:
    names = {
        task: f"{training.name}, repeat {repeat}" for (training, repeat), tasks in work.tasks.items() for task in tasks
    }
    done = 0
    try:
        for done, task in enumerate(run_jobs(pending, cluster), 1):
            note(f"Job {done} of {len(pending)} is saved: {names[task]}")
    except GfuseError as error:
        place = "" if cluster else f" at {names[pending[done]]}"
        raise GfuseError(f"{error}\nThe study stopped{place}. Its finished jobs are kept.") from error


def _identity(study: Study, work: StudyPlan | None = None) -> dict[str, Any]:
    """What study.json holds. A file is known by its name here, and by its contents in each training's key."""
    settings: dict[str, Any] = json.loads(json.dumps(study.settings))
    for key in settings.keys() & FILE_OPTIONS:
        settings[key] = {name: Path(choice).name for name, choice in settings[key].items()}
    if "unlabelled" in settings:
        settings["unlabelled"] = [Path(folder).resolve().name for folder in settings["unlabelled"]]
    if "anatomy" in settings:
        settings["anatomy"] = Path(settings["anatomy"]).resolve().name
    identity = {"title": study.title, "settings": settings, "axes": list(study.axes)}
    return {**identity, "data": asdict(work.record.data)} if work else identity


def _check_same_study(out: Path, now: Mapping[str, Any]) -> None:
    """The grid may grow or shrink, and a setting may become an axis. The title, the data and the rest must stay."""
    if not (out / MARKER).is_file():
        return
    was = read_json(out / MARKER)
    try:
        fixed = sorted((was["settings"].keys() | now["settings"].keys()) - {*was["axes"], *now["axes"], *BY_MEMBER})
        identities = [_comparable(each, fixed) for each in (was, now)]
    except (AttributeError, KeyError, TypeError) as error:
        raise GfuseError(f"{out / MARKER} is damaged, or is not gfuse's. Give --out a new folder.") from error
    check_resumable(out, "study", *identities)


def _comparable(study: Mapping[str, Any], fixed: Sequence[str]) -> Identity:
    words = {
        "fingerprint": "the images or their labels have changed",
        "frames": "it was begun with another machine or version of gfuse, which cropped differently",
    }
    digests = {text: study["data"][key] for key, text in words.items() if "data" in study}
    return Identity({"its title": study["title"], **{key: study["settings"].get(key) for key in fixed}}, digests)
