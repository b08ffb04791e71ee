"""`fuse`: fuse saved probabilities again, from runs or from other tools' files."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from glaucoma_fusion.data.data_source import Paths, as_sources
from glaucoma_fusion.data.vocabulary import order_classes
from glaucoma_fusion.errors import GfuseError, UsageError
from glaucoma_fusion.fusion.cross_fitting import FusionPlan
from glaucoma_fusion.fusion.fused_run import check_replaceable_run, run_files, why_no_run, write_fused_run
from glaucoma_fusion.fusion.joining import join_classes, join_rows
from glaucoma_fusion.fusion.reading import read_predictions
from glaucoma_fusion.fusion.result_files import RESULT_FILES, Metrics, compute_results, write_results
from glaucoma_fusion.fusion.rules import Fuser, Target, check_operating_point, choose_target
from glaucoma_fusion.metrics.cdr_table import read_cdr
from glaucoma_fusion.metrics.predictions import Predictions
from glaucoma_fusion.metrics.subgroups import read_details
from glaucoma_fusion.report.html_report import ADAPTATION_FILE, FUSE_FILE, REPORT_FILES, read_optional, write_report
from glaucoma_fusion.runs.folder import FUSION_FILE, PREDICTIONS_FILE, is_run, member_folder, read_record
from glaucoma_fusion.runs.record import RunRecord
from glaucoma_fusion.system.output import ResultLayout, has_keys, replacing_result
from glaucoma_fusion.system.progress import note
from glaucoma_fusion.system.storage import read_json, write_json
from glaucoma_fusion.system.wording import some

LAYOUT = ResultLayout(
    "fuse",
    (FUSE_FILE, FUSION_FILE, *RESULT_FILES, *REPORT_FILES),
    lambda folder: has_keys(folder / FUSE_FILE) and has_keys(folder / FUSION_FILE, "rule", "healthy_scores"),
)


def fuse(
    inputs: Paths,
    out: Path | str | None = None,
    *,
    rule: str | None = None,
    models: Sequence[str] | None = None,
    healthy: str | None = None,
    sensitivity: float | None = None,
    specificity: float | None = None,
    prevalence: float | None = None,
) -> Metrics:
    """Fuse the members of runs and predictions tables, and return what metrics.json holds. Only `out` is written to.

    From one finished run, `out` becomes a run too, with this rule, these members and this threshold.
    """
    target = choose_target(sensitivity, specificity)
    check_operating_point(specificity, prevalence)
    columns = {Path(source): source.columns for source in as_sources(inputs)}
    paths = [Path(source) for source in as_sources(inputs)]
    if out is not None:
        check_replaceable_run(Path(out), "fuse")
    runs = {path: read_record(path) if is_run(path) else None for path in paths if path.is_dir()}
    records = [record for record in runs.values() if record]
    files = [file for path in paths for file in (_member_files(path, runs[path]) if path in runs else [path])]
    members, notes = _read_members(_chosen(_named(files), models), records, healthy, columns)
    rules = {record.settings.rule for record in records} or {"vote"}
    if rule is None and len(rules) > 1:
        raise UsageError(f"the runs have different rules ({some(sorted(rules))}). Choose one with --rule")
    rule = rule or rules.pop()
    details = next(filter(None, map(read_details, runs)), [])
    statuses = {image: reason for record in records for image, reason in record.unusable.items()}
    options: dict[str, Any] = {"prevalence": prevalence, "statuses": statuses}
    source = paths[0] if len(paths) == len(records) == 1 else None
    classes = tuple(next(iter(members.values())).classes)
    options["plan"] = _plan(source, classes, target)
    adaptation = _adaptation(source) if source else {}
    if adaptation.get("refitted"):
        notes.append(
            "The run's heads were refitted because that gained on these images, so these scores flatter it a little. "
            "Those of `gfuse adapt` allow for the choice."
        )
    options["cdr"] = next(filter(None, map(read_cdr, runs)), None)
    audits = [audit for folder in runs if (audit := read_optional(folder / "audit.json"))]
    options["has_patients"] = not audits or any(audit.get("patients") for audit in audits)
    if out is None:
        return compute_results(members, rule=rule, details=details, notes=notes, **options).metrics
    origin = {}
    if source:
        origin = {"run": records[0].to_json(), "audit": read_optional(source / "audit.json"), "adaptation": adaptation}
    obstacle = why_no_run(source, list(members), classes)
    layout = LAYOUT if obstacle else replace(LAYOUT, files=(*LAYOUT.files, *run_files(members)))
    with replacing_result(Path(out), layout, paths) as folder:
        write_json(folder / FUSE_FILE, origin)
        metrics = write_results(folder, members, rule=rule, details=details, notes=notes, pictures=False, **options)
        if source and not obstacle:
            write_fused_run(folder, source, list(members), rule)
        write_report(folder)
    if records and obstacle:
        note(f"{out} holds scores, but no model to predict with: {obstacle}.")
    elif prevalence is not None and not obstacle:
        note(f"A run does not store a prevalence. Give --prevalence {prevalence:g} again when you predict with it.")
    return metrics


def _plan(run: Path | None, classes: tuple[str, ...], target: Target | None) -> FusionPlan:
    """One run, fused again, keeps its stored threshold's target unless another is given, and stays adapted."""
    if run is None or not (run / FUSION_FILE).is_file():
        return FusionPlan(target)
    stored = Fuser.from_json(read_json(run / FUSION_FILE))
    if stored.classes != classes:
        return FusionPlan(target)
    return FusionPlan(target or stored.target, stored if stored.adapted else None)


def _adaptation(run: Path) -> dict[str, Any]:
    """What still holds of an adaptation once its run is fused again. Empty for a run that was not adapted."""
    found = read_optional(run / ADAPTATION_FILE) or read_optional(run / FUSE_FILE).get("adaptation", {})
    return {key: found[key] for key in ("data", "notes", "refitted") if key in found}


def _member_files(folder: Path, record: RunRecord | None) -> list[Path]:
    """Without a record, a folder with members/NAME/predictions.csv will do."""
    if record:
        return [member_folder(folder, name) / PREDICTIONS_FILE for name in record.members]
    if files := sorted(member_folder(folder, "").glob(f"*/{PREDICTIONS_FILE}")):
        return files
    raise GfuseError(f"{folder} is not a run: it has no members/NAME/predictions.csv. Give runs or CSV files")


def _named(files: Sequence[Path]) -> dict[str, Path]:
    """Name each file by its stem or its member's folder, with as many folders before it as tell it from the others."""
    if not files:
        raise UsageError("there is nothing to fuse: give a run or predictions files")
    [(most_given, times)] = Counter(file.resolve() for file in files).most_common(1)
    if times > 1:
        raise UsageError(f"{most_given} is given twice, and would vote twice")
    parts = {}
    for file in files:
        whole = Path(os.path.normpath(file.absolute()))
        *folders, stem = whole.with_suffix("").parts
        parts[file] = [part for part in folders if part != "members"] + [stem] * (stem != "predictions")
    named = {}
    for file, own in parts.items():
        others = [theirs for other, theirs in parts.items() if other != file]
        unique = (own[-n:] for n in range(1, len(own) + 1) if all(theirs[-n:] != own[-n:] for theirs in others))
        named["/".join(next(unique, [str(file)]))] = file
    return named


def _chosen(files: Mapping[str, Path], models: Sequence[str] | None) -> Mapping[str, Path]:
    if models is None:
        return files
    matches = {model: {name for name in files if f"/{name}".endswith(f"/{model}")} for model in models}
    unknown = [model for model, names in matches.items() if not names]
    if unknown or not models:
        raise UsageError(f"--models names {some(unknown) or 'nothing'}, but the members are {some(files, 30)}")
    return {name: file for name, file in files.items() if any(name in names for names in matches.values())}


def _read_members(
    files: Mapping[str, Path], runs: Sequence[RunRecord], healthy: str | None, columns: Mapping[Path, Mapping[str, str]]
) -> tuple[dict[str, Predictions], list[str]]:
    members, notes = {}, []
    for name, file in files.items():
        if not file.exists() and runs:
            raise GfuseError(
                f"{file} is missing. Finish the run's training, or choose its other members with --models. "
                "A shared run has no predictions to fuse: fit it to labelled photographs with `gfuse adapt`"
            )
        members[name], remarks = read_predictions(file, columns.get(file))
        notes += remarks
    recorded = runs[0].classes if runs else None
    classes = recorded or next(iter(members.values())).classes
    if healthy or not recorded:
        classes = order_classes(classes, healthy)
    members, remarks = join_rows(join_classes(members, tuple(classes)))
    return members, notes + remarks
