"""A run that is made from another, with its models and a new fusion."""

import shutil
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.runs.folder import (
    MODEL_FILE,
    PREDICTIONS_FILE,
    RECORD_FILE,
    is_run,
    member_folder,
    open_run,
    read_record,
    write_record,
)
from glaucoma_fusion.runs.seen import PATIENTS_FILE, SEEN_FILE

FOLDS_FILE = "folds.csv"
DATA_FILES = (SEEN_FILE, PATIENTS_FILE, FOLDS_FILE, "audit.json")  # what a run knows of its photographs


def run_files(members: Iterable[str]) -> list[str]:
    """What a run of these members holds beside its scores."""
    own = (member_folder(Path(), name) / file for name in members for file in (MODEL_FILE, PREDICTIONS_FILE))
    return [RECORD_FILE, *DATA_FILES, *(path.as_posix() for path in own)]


def check_replaceable_run(folder: Path, command: str) -> None:
    if is_run(folder) and (made_by := read_record(folder).made_by) != command:
        raise GfuseError(
            f"{folder} is a run from `gfuse {made_by}`, and would be overwritten. Give --out a new folder."
        )


def copy_files(source: Path, folder: Path, files: Iterable[Path]) -> None:
    for file in files:
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source / file, folder / file)


def why_no_run(source: Path | None, members: Sequence[str], classes: tuple[str, ...]) -> str | None:
    """Why this fusion of `source` cannot be a run. None if it can."""
    if source is None:
        return "that takes one run as the only input"
    try:
        run = open_run(source)
    except (GfuseError, OSError) as error:
        return str(error).removesuffix(".")
    if classes != run.classes:
        return f"the run's healthy class is {run.classes[0]}"
    missing = [file for file in run.model_files(members) if not (source / file).is_file()]
    return f"{source / missing[0]} is missing" if missing else None


def write_fused_run(folder: Path, source: Path, members: Sequence[str], rule: str) -> None:
    """Add the models of these members to a folder that holds their fusion."""
    run = open_run(source)
    predictions = [member_folder(Path(), name) / PREDICTIONS_FILE for name in members]
    data_files = [Path(name) for name in DATA_FILES if (source / name).is_file()]
    copy_files(source, folder, [*run.model_files(members), *predictions, *data_files])
    specs = {name: run.record.members[name] for name in members}
    settings = replace(run.record.settings, rule=rule)
    write_record(folder, replace(run.record, settings=settings, members=specs, made_by="fuse"))
