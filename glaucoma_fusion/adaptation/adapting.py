"""`adapt`: fit a run to a hospital's own labels, and write a new run."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from glaucoma_fusion.adaptation.fitting import Fitted, fit, threshold_table
from glaucoma_fusion.adaptation.memory import remember
from glaucoma_fusion.adaptation.reading import Reading, read_labelled
from glaucoma_fusion.data.data_source import Paths, as_sources
from glaucoma_fusion.data.sources import load_data
from glaucoma_fusion.evaluation.evaluating import flag_notes, label_for_run, measured_anatomy
from glaucoma_fusion.evaluation.overlap import Answered
from glaucoma_fusion.fusion.fused_run import FOLDS_FILE, check_replaceable_run, copy_files, run_files
from glaucoma_fusion.fusion.result_files import RESULT_FILES, write_results
from glaucoma_fusion.fusion.rules import Fuser, Target, choose_target
from glaucoma_fusion.metrics.predictions import write_predictions
from glaucoma_fusion.metrics.scores import Outcomes
from glaucoma_fusion.metrics.summary import Summary, summarise
from glaucoma_fusion.networks.weights import read_tensors, write_tensors
from glaucoma_fusion.report.html_report import ADAPTATION_FILE, REPORT_FILES, write_report
from glaucoma_fusion.report.sentences import listed
from glaucoma_fusion.runs.folder import (
    FUSION_FILE,
    MODEL_FILE,
    PREDICTIONS_FILE,
    Run,
    member_folder,
    open_run,
    write_record,
)
from glaucoma_fusion.runs.record import DataSummary, RunRecord
from glaucoma_fusion.system.cache import key_of
from glaucoma_fusion.system.output import ResultLayout, has_keys, replacing_result
from glaucoma_fusion.system.progress import note
from glaucoma_fusion.system.spreadsheet import csv_text
from glaucoma_fusion.system.storage import write_json, write_text
from glaucoma_fusion.system.wording import counted, some

DEFAULT_TARGET = Target("sensitivity", 0.9)  # a missed glaucoma costs more than a needless referral


@dataclass(frozen=True)
class Adaptation:
    """What adaptation.json holds."""

    before: Summary  # the base run, at its own decisions
    after: Summary  # out of fold
    refitted: list[str]  # the members with a new head
    heads_tried: bool
    thresholds: list[dict[str, Any]]
    prevalence: float  # among the scored images
    data: dict[str, Any]
    seen_images: list[str]  # kept out
    unreadable: dict[str, str]  # image: reason
    notes: list[str]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def adapt(
    data: Paths,
    out: Path | str,
    run: Path | str | None = None,
    *,
    sensitivity: float | None = None,
    specificity: float | None = None,
    classes: Sequence[str] | None = None,
    healthy: str | None = None,
    as_healthy: Sequence[str] | None = None,
    other_patients: bool = False,
    device: str = "cpu",
) -> Adaptation:
    """Set the calibration and threshold of `run`, or of the ready model, by these labels, and write a run to `out`.

    The threshold is for 90% sensitivity unless another target is given. Heads are refitted where that gains.
    """
    target = choose_target(sensitivity, specificity) or DEFAULT_TARGET
    start, inputs = time.monotonic(), as_sources(data)
    check_replaceable_run(Path(out), "adapt")
    base = open_run(run)
    fuser = Fuser.from_json(base.fusion)
    files = (ADAPTATION_FILE, FUSION_FILE, *RESULT_FILES, *REPORT_FILES, *run_files(base.record.members))
    layout = ResultLayout("adapt", files, lambda folder: has_keys(folder / ADAPTATION_FILE, "before", "after"))
    with replacing_result(Path(out), layout, [*map(Path, inputs), base.folder]) as folder:
        samples, notes = load_data(inputs)
        labelled = label_for_run(base, samples, classes, healthy, as_healthy, notes)
        reading = read_labelled(base, labelled, notes, other_patients=other_patients, device=device)
        answered, kept = reading.answered, list(reading.answered.answers)
        fitted = fit(reading.members, reading.rows, [sample.source for sample in kept], fuser, target)

        notes += flag_notes(replace(answer, flags=_lasting(answer.flags)) for answer in answered.answers.values())
        if absent := [name for name in base.classes if name not in (reading.rows.labels or ())]:
            notes.append(f"No label is {some(absent)}, so the new run takes that to be rare, and will hardly call it.")
        notes += remember(folder, base.folder, answered.facts)
        write_json(folder / "audit.json", reading.audit.to_json())
        _write_members(folder, base, fitted)
        statuses = {answer.image: answer.status for answer in answered.answers.values() if answer.status != "ok"}
        metrics = write_results(
            folder,
            fitted.members,
            rule=fuser.rule,
            details=kept,
            statuses=statuses,
            undiagnosed=len(labelled.unstaged),
            plan=fitted.plan,
            **measured_anatomy(answered),
        )
        by_label = np.sum(metrics["fusion"]["confusion"], axis=1)
        adaptation = Adaptation(
            before=_summary(fuser, reading, len(labelled.unstaged)),
            after=metrics["fusion"],
            refitted=list(fitted.heads),
            heads_tried=fitted.heads_tried,
            thresholds=threshold_table(fitted, fuser.rule),
            prevalence=float(1 - by_label[0] / by_label.sum()),
            data={"sources": list(dict.fromkeys(sample.source for sample in kept)), "images": len(kept)},
            seen_images=answered.seen,
            unreadable=labelled.unreadable | {a.image: a.status for a in answered.answers.values() if a.failed},
            notes=notes,
        )
        write_json(folder / ADAPTATION_FILE, adaptation.to_json())
        seconds = round(time.monotonic() - start, 1)
        record = _record(base.record, fitted, answered, adaptation)
        write_record(folder, replace(record, unusable=statuses, notes=tuple(notes), seconds=seconds))
        write_report(folder)
    for message in (*notes, *metrics["notes"]):
        note(message)
    return replace(adaptation, notes=[*notes, *metrics["notes"]])


def _lasting(flags: Sequence[str]) -> tuple[str, ...]:
    """The new run has its own sense of what is uncertain."""
    return tuple(flag for flag in flags if flag != "uncertain")


def _summary(fuser: Fuser, reading: Reading, undiagnosed: int) -> Summary:
    rows, fused = reading.rows, fuser.apply({name: m.probabilities for name, m in reading.members.items()})
    outcomes = Outcomes(rows.truth(), fused.prediction, fused.probabilities, rows.patients(), fused.scores)
    return summarise(outcomes, rows.classes, undiagnosed=undiagnosed)


def _write_members(folder: Path, base: Run, fitted: Fitted) -> None:
    copy_files(base.folder, folder, base.model_files(fitted.members))
    for name, head in fitted.heads.items():
        file = member_folder(folder, name) / MODEL_FILE
        write_tensors(file, {**read_tensors(member_folder(base.folder, name) / MODEL_FILE), **head.tensors()})
    for name, predictions in fitted.members.items():
        write_predictions(member_folder(folder, name) / PREDICTIONS_FILE, predictions)
    rows = next(iter(fitted.members.values()))
    columns = zip(rows.images, rows.labels or (), rows.groups or (), rows.folds or (), strict=True)
    write_text(folder / FOLDS_FILE, csv_text(("image", "label", "group", "fold"), columns))


def _record(base: RunRecord, fitted: Fitted, answered: Answered, adaptation: Adaptation) -> RunRecord:
    """Its data are all that the model has now learned from."""
    own = [(sample.label, facts.fingerprint.to_text()) for sample, facts in answered.facts.items()]
    data = DataSummary(
        fingerprint=key_of(base.data.fingerprint, own),
        frames=base.data.frames,
        sources=list(dict.fromkeys((*base.data.sources, *adaptation.data["sources"]))),
        images=base.data.images + len(own),
        grey=base.data.grey + sum(facts.grey for facts in answered.facts.values()),
    )
    heads = f"the linear head of {listed(fitted.heads)} was fitted again" if fitted.heads else "no head was changed"
    method = (
        f"{base.method} That model was then adapted to {counted(len(own), 'labelled photograph')}. A head was to be "
        f"replaced where cross-validation by patient raised the AUC by over one standard error; {heads}."
    )
    members = {name: base.members[name] for name in fitted.members}
    return replace(base, members=members, data=data, method=method, made_by="adapt")
