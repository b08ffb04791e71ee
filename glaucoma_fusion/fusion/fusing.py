"""`fuse`: fuse saved probabilities again, from runs or from other tools' files."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from glaucoma_fusion.data.vocabulary import order_classes
from glaucoma_fusion.errors import GfuseError, UsageError
from glaucoma_fusion.fusion.joining import join_classes, join_rows
from glaucoma_fusion.fusion.reading import read_predictions
from glaucoma_fusion.fusion.result_files import RESULT_FILES, Metrics, compute_results, write_results
from glaucoma_fusion.fusion.rule_names import RULES
from glaucoma_fusion.fusion.rules import check_operating_point
from glaucoma_fusion.metrics.cdr_table import read_cdr
from glaucoma_fusion.metrics.predictions import Predictions
from glaucoma_fusion.metrics.subgroups import read_details
from glaucoma_fusion.report.page import FUSE_FILE, REPORT_FILES, read_optional, write_report
from glaucoma_fusion.report.tables import Json
from glaucoma_fusion.system.output import ResultLayout, has_keys, replacing_result
from glaucoma_fusion.system.storage import read_json, write_json
from glaucoma_fusion.system.wording import some

LAYOUT = ResultLayout(
    "fuse",
    (FUSE_FILE, "fusion.json", *RESULT_FILES, *REPORT_FILES),
    lambda folder: has_keys(folder / FUSE_FILE) and has_keys(folder / "fusion.json", "rule", "healthy_scores"),
)


def fuse(
    inputs: Path | str | Sequence[Path | str],
    out: Path | str | None = None,
    *,
    rule: str | None = None,
    models: Sequence[str] | None = None,
    healthy: str | None = None,
    specificity: float | None = None,
    prevalence: float | None = None,
) -> Metrics:
    """Fuse the members of runs and predictions tables, and return what metrics.json holds. Only `out` is written to."""
    check_operating_point(specificity, prevalence)
    paths = [Path(path) for path in ([inputs] if isinstance(inputs, Path | str) else inputs)]
    if out is not None and (Path(out) / "run.json").exists():
        raise GfuseError(f"{out} is a run, whose results would be overwritten. Give --out a new folder.")
    runs = {path: _read_run(path) for path in paths if path.is_dir()}
    files = [file for path in paths for file in (_member_files(path, runs[path]) if path in runs else [path])]
    members, notes = _read_members(_chosen(_named(files), models), list(runs.values()), healthy)
    rules = {run["settings"].get("rule", "vote") for run in runs.values()} or {"vote"}
    if rule is None and len(rules) > 1:
        raise UsageError(f"the runs have different rules ({some(sorted(rules))}). Choose one with --rule")
    rule = rule or rules.pop()
    details = next(filter(None, map(read_details, runs)), [])
    statuses = {image: reason for run in runs.values() for image, reason in run.get("unusable", {}).items()}
    options: dict[str, Any] = {"specificity": specificity, "prevalence": prevalence, "statuses": statuses}
    options["cdr"] = next(filter(None, map(read_cdr, runs)), None)
    if out is None:
        return compute_results(members, rule=rule, details=details, notes=notes, **options).metrics
    origin = {}
    if paths == list(runs) and len(runs) == 1:
        origin = {"run": runs[paths[0]], "audit": read_optional(paths[0] / "audit.json")}
    with replacing_result(Path(out), LAYOUT, paths) as folder:
        write_json(folder / FUSE_FILE, origin)
        metrics = write_results(folder, members, rule=rule, details=details, notes=notes, pictures=False, **options)
        write_report(folder)
    return metrics


def _read_run(folder: Path) -> Json:
    """A run's record. A folder with only members/NAME/predictions.csv will do."""
    if not (folder / "run.json").is_file():
        names = sorted(file.parent.name for file in folder.glob("members/*/predictions.csv"))
        if not names:
            raise GfuseError(f"{folder} is not a run: it has no members/NAME/predictions.csv. Give runs or CSV files")
        return {"members": dict.fromkeys(names), "settings": {}}
    run = read_json(folder / "run.json")
    shapes = {"members": dict, "settings": dict, "classes": list}
    if not isinstance(run, dict) or not all(isinstance(run.get(key), shape) for key, shape in shapes.items()):
        raise GfuseError(f"{folder / 'run.json'} is damaged: it lacks {some(shapes)}")
    if run["settings"].get("rule", "vote") not in RULES or any(name != Path(name).name for name in run["members"]):
        raise GfuseError(f"{folder / 'run.json'} is damaged: its rule or a member's name is not valid")
    return run


def _member_files(folder: Path, run: Json) -> list[Path]:
    return [folder / "members" / name / "predictions.csv" for name in run["members"]]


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
    files: Mapping[str, Path], runs: Sequence[Json], healthy: str | None
) -> tuple[dict[str, Predictions], list[str]]:
    members, notes = {}, []
    for name, file in files.items():
        if not file.exists() and runs:
            raise GfuseError(f"{file} is missing. Finish the run's training, or choose its other members with --models")
        members[name], remarks = read_predictions(file)
        notes += remarks
    recorded = next((run["classes"] for run in runs if "classes" in run), None)
    classes = recorded or next(iter(members.values())).classes
    if healthy or not recorded:
        classes = order_classes(classes, healthy)
    members, remarks = join_rows(join_classes(members, tuple(classes)))
    return members, notes + remarks
