"""Scoring a run on labelled photographs that it has not seen."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np

from glaucoma_fusion.audit.auditing import audit
from glaucoma_fusion.data.data_source import Paths, as_sources
from glaucoma_fusion.data.labels import match_classes
from glaucoma_fusion.data.samples import Dataset, Sample, Task
from glaucoma_fusion.data.sources import load_data
from glaucoma_fusion.errors import UsageError
from glaucoma_fusion.evaluation.overlap import Answered, keep_unseen
from glaucoma_fusion.fusion.result_files import RESULT_FILES, Metrics, write_results
from glaucoma_fusion.fusion.rules import Fuser
from glaucoma_fusion.inference.prediction import Answer, Request
from glaucoma_fusion.metrics.predictions import Predictions
from glaucoma_fusion.metrics.requirements import Requirement, RequirementCheck, check_requirements, parse_requirements
from glaucoma_fusion.preprocessing.labelling import Labelled, count_as_healthy, label
from glaucoma_fusion.report.ci import CI_FILES, write_ci_files
from glaucoma_fusion.report.html_report import REPORT_FILES, write_report
from glaucoma_fusion.runs.folder import Run, open_run
from glaucoma_fusion.system.cluster import connect
from glaucoma_fusion.system.notebook import Tabular
from glaucoma_fusion.system.output import ResultLayout, has_keys, replacing_result
from glaucoma_fusion.system.progress import note, track
from glaucoma_fusion.system.storage import write_json
from glaucoma_fusion.system.wording import some

MARKER = "evaluation.json"
LAYOUT = ResultLayout(
    "evaluate",
    (MARKER, "audit.json", *RESULT_FILES, *CI_FILES, *REPORT_FILES),
    lambda folder: has_keys(folder / MARKER, "run", "seen_in_training"),
)


@dataclass(frozen=True)
class Evaluation(Tabular):
    metrics: Metrics
    checks: tuple[RequirementCheck, ...]
    unreadable: dict[str, str]  # image: reason

    def table(self) -> Iterator[list[object]]:
        return self.metrics.table()

    @property
    def failures(self) -> list[str]:
        """Empty if every file was read and every requirement met."""
        missed = [str(check) for check in self.checks if not check.passed]
        return [*(f"{image} cannot be read: {reason}" for image, reason in self.unreadable.items()), *missed]


def evaluate(
    data: Paths,
    out: Path | str,
    run: Path | str | None = None,
    *,
    require: str | Sequence[str] = (),
    classes: Sequence[str] | None = None,
    healthy: str | None = None,
    as_healthy: Sequence[str] | None = None,
    specificity: float | None = None,
    prevalence: float | None = None,
    other_patients: bool = False,
    device: str = "auto",
    cluster: str | None = None,
) -> Evaluation:
    """Write predictions, metrics, a report, JUnit XML and a Markdown summary to `out`. Nothing is fitted."""
    start, inputs = time.monotonic(), as_sources(data)
    with replacing_result(Path(out), LAYOUT, [*map(Path, inputs), run]) as folder:
        samples, notes = load_data(inputs)
        opened = open_run(run)
        requirements = parse_requirements([require] if isinstance(require, str) else require, opened.classes)
        labelled = label_for_run(opened, samples, classes, healthy, as_healthy, notes)
        without = members_left_out(opened, labelled)
        names = [name for name in opened.record.members if name not in without]
        with connect(cluster) as joined:
            request = Request(run, specificity, prevalence, device, without, inspected=True)
            rows = labelled.dataset.samples
            answered = keep_unseen(
                opened,
                rows,
                track(request.answers(rows, joined), "evaluating", len(rows)),
                notes,
                other_patients=other_patients,
            )
        notes += flag_notes(answered.answers.values())
        found = audit(Dataset(tuple(answered.facts), opened.classes), list(answered.facts.values()))
        record = {
            "run": opened.record.to_json(),
            "notes": notes,
            "data": {"sources": list(dict.fromkeys(s.source for s in samples)), "images": len(answered.answers)},
            "seen_in_training": len(answered.seen),
            "seen_images": answered.seen,
            "seconds": round(time.monotonic() - start, 1),
        }
        write_json(folder / "audit.json", found.to_json())
        metrics = write_results(
            folder,
            member_predictions(names, opened.classes, answered, found.groups),
            fuser=Fuser.from_json(opened.fusion),
            details=list(answered.answers),
            statuses={answer.image: answer.status for answer in answered.answers.values()},
            undiagnosed=len(labelled.unstaged),
            specificity=specificity,
            prevalence=prevalence,
            **measured_anatomy(answered),
        )
        unreadable = labelled.unreadable | {a.image: a.status for a in answered.answers.values() if a.failed}
        checks = check_requirements(requirements, metrics)
        if unreadable:  # fails the command, so it must fail the files that CI reads too
            checks += (RequirementCheck(Requirement("unreadable_files", "<=", 0), len(unreadable), passed=False),)
        write_json(folder / MARKER, {**record, "requirements": [check.to_json() for check in checks]})
        write_ci_files(folder, metrics, checks, notes)
        write_report(folder)
    for message in (*notes, *metrics["notes"]):
        note(message)
    return Evaluation(metrics, checks, unreadable)


def label_for_run(
    run: Run,
    samples: Sequence[Sample],
    keep: Sequence[str] | None,
    healthy: str | None,
    as_healthy: Sequence[str] | None,
    notes: list[str],
) -> Labelled:
    """The samples under the run's classes. Adds to `notes`."""
    settings, present = run.record.settings, {sample.label for sample in samples if sample.label}
    as_healthy = sorted({*(as_healthy or ()), *present.intersection(settings.as_healthy or ())})
    trained = settings.healthy
    labelled = label(
        count_as_healthy(samples, as_healthy, healthy or (trained if trained in present else None)),
        lambda rows, stage: match_classes(rows, run.classes, cast(Task, settings.task), keep, healthy, stage, trained),
        run.framing,
    )
    notes += labelled.dataset.notes
    if as_healthy:
        notes.append(f"Counted as {run.classes[0]}: {some(as_healthy, 20)}.")
    return labelled


def members_left_out(run: Run, labelled: Labelled) -> tuple[str, ...]:
    """Those that read the same measured CDR from which the stages were cut."""
    names = tuple(name for name, spec in run.record.members.items() if labelled.measured and spec.entry.reads_anatomy)
    if len(names) == len(run.record.members):
        raise UsageError("this run only reads the measured CDR, so stages to score it on need masks or labels")
    return names


def flag_notes(answers: Iterable[Answer]) -> list[str]:
    flags = Counter(flag for answer in answers for flag in answer.flags)
    counts = ", ".join(f"{count:,} {flag}" for flag, count in flags.items())
    return [f"Flagged, and still scored: {counts}."] if flags else []


def measured_anatomy(answered: Answered) -> dict[str, Any]:
    """The `cdr` and `discs` of `write_results`."""
    return {
        "cdr": {s.image: a.cdr_vertical for s, a in answered.answers.items() if a.cdr_vertical is not None},
        "discs": {s.image: (a.disc.x, a.disc.y, a.disc.diameter) for s, a in answered.answers.items() if a.disc},
    }


def member_predictions(
    names: Sequence[str], classes: tuple[str, ...], answered: Answered, readable_groups: Sequence[str]
) -> dict[str, Predictions]:
    answers, groups = answered.answers, dict(zip(answered.facts, readable_groups, strict=True))
    return {
        name: Predictions(
            classes,
            [sample.image for sample in answers],
            [str(sample.label) for sample in answers],
            np.array([[a.members.get(name, {}).get(c, np.nan) for c in classes] for a in answers.values()]),
            [groups.get(sample, f"unread{row}") for row, sample in enumerate(answers)],
        )
        for name in names
    }
