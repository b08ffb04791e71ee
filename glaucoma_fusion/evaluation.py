"""Scoring a run on labelled photographs that it has not seen."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from glaucoma_fusion.data.audit import audit, inspect
from glaucoma_fusion.data.fingerprints import FingerprintIndex
from glaucoma_fusion.data.labels import match_classes
from glaucoma_fusion.data.samples import Dataset
from glaucoma_fusion.data.sources import Paths, load_data
from glaucoma_fusion.data.wording import counted, some
from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.folders import check_free, claim
from glaucoma_fusion.fusion.predictions import Predictions
from glaucoma_fusion.metrics.requirements import Check, check_requirements, parse_requirements
from glaucoma_fusion.prediction import Answer, Predictor, device_for
from glaucoma_fusion.progress import note, track
from glaucoma_fusion.report.ci import write_ci_files
from glaucoma_fusion.report.page import write_report
from glaucoma_fusion.report.results import Metrics, write_results
from glaucoma_fusion.storage import write_json
from glaucoma_fusion.training.labelling import count_as_healthy, label
from glaucoma_fusion.training.settings import CLINICAL

MARKER = "evaluation.json"
RESULT_FILES = ("metrics.json", "predictions.csv", "junit.xml", "summary.md", "report.html")


@dataclass(frozen=True)
class Evaluation:
    metrics: Metrics
    checks: tuple[Check, ...]
    unreadable: dict[str, str]  # image: reason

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
    require: Sequence[str] = (),
    classes: Sequence[str] | None = None,
    as_healthy: Sequence[str] | None = None,
    specificity: float | None = None,
    prevalence: float | None = None,
    device: str = "auto",
) -> Evaluation:
    """Write predictions, metrics, a report, JUnit XML and a Markdown summary to `out`. Nothing is fitted."""
    start, out = time.monotonic(), Path(out)
    check_free(out, MARKER)
    samples, notes = load_data(data)
    predictor = Predictor(run, specificity=specificity, prevalence=prevalence, device=device_for(device, len(samples)))
    requirements = parse_requirements(require, predictor.classes)
    settings = predictor.run.record["settings"]
    present = {sample.label for sample in samples}
    as_healthy = [*(as_healthy or ()), *(name for name in settings.get("as_healthy") or () if name in present)]
    labelled = label(
        count_as_healthy(samples, as_healthy, None),
        lambda rows, stage: match_classes(rows, predictor.classes, settings["task"], classes, None, stage),
    )
    notes += labelled.dataset.notes
    if as_healthy:
        notes.append(f"Counted as {predictor.classes[0]}: {some(as_healthy, 20)}.")
    if labelled.measured and len(predictor.members) > 1:
        predictor.members.pop(CLINICAL, None)

    known = FingerprintIndex(predictor.run.seen())
    samples, answers, facts, seen = [], [], {}, []
    for case, answer in track(predictor.answers(labelled.dataset.samples), "evaluating", len(labelled.dataset.samples)):
        found = inspect(case.photo) if case.photo else None
        if found and known.find(found.fingerprint) is not None:
            seen.append(answer.image)
            continue
        samples.append(case.sample)
        answers.append(answer)
        if found:
            facts[case.sample] = found
    if seen:
        notes.append(
            f"Kept out of the score, as the model was trained on them: {counted(len(seen), 'image')} ({some(seen, 3)})."
        )
    if not facts:
        reason = f"the model was trained on {len(seen)} of the images, and {len(samples)} cannot be read"
        raise GfuseError(f"Nothing is left to score: {reason}. A run's own metrics.json holds its out-of-fold scores.")
    found_audit = audit(Dataset(tuple(facts), predictor.classes), list(facts.values()))
    groups = dict(zip(facts, found_audit.groups, strict=True))
    members = {
        name: Predictions(
            predictor.classes,
            [sample.image for sample in samples],
            [str(sample.label) for sample in samples],
            np.array([_probabilities(answer, name, predictor.classes) for answer in answers]),
            [groups.get(sample, f"unread{row}") for row, sample in enumerate(samples)],
        )
        for name in predictor.members
    }
    record = {
        "run": predictor.run.record,
        "notes": notes,
        "data": {"sources": list(dict.fromkeys(sample.source for sample in samples)), "images": len(samples)},
        "seen_in_training": len(seen),
        "seen_images": seen,
        "seconds": round(time.monotonic() - start, 1),
    }
    with claim(out, MARKER):
        for name in RESULT_FILES:  # an earlier evaluation's pass must not outlive a failure from here on
            (out / name).unlink(missing_ok=True)
        write_json(out / MARKER, record)
        write_json(out / "audit.json", found_audit.to_json())
        metrics = write_results(
            out,
            members,
            fuser=predictor.run.fuser,
            details=samples,
            statuses={answer.image: answer.status for answer in answers},
            undiagnosed=len(labelled.unstaged),
            specificity=specificity,
            prevalence=prevalence,
        )
        checks = check_requirements(requirements, metrics)
        write_json(out / MARKER, {**record, "requirements": [check.to_json() for check in checks]})
        write_ci_files(out, metrics, checks, notes)
        write_report(out)
    for message in (*notes, *metrics["notes"]):
        note(message)
    return Evaluation(metrics, checks, {answer.image: answer.status for answer in answers if answer.failed})


def _probabilities(answer: Answer, member: str, classes: Sequence[str]) -> list[float]:
    return [answer.members.get(member, {}).get(name, np.nan) for name in classes]
