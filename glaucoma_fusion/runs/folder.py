"""The one owner of a run folder: where its files lie, and its record. Opening one executes nothing."""

import filecmp
import shutil
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from glaucoma_fusion.anatomy.model_files import OWN, AnatomyPin, pinned_folder, weight_files
from glaucoma_fusion.ensemble.registry import make_member
from glaucoma_fusion.errors import GfuseError, UsageError
from glaucoma_fusion.members.interface import Member, MemberContext
from glaucoma_fusion.networks.weights import read_tensors
from glaucoma_fusion.preprocessing.views import Framing
from glaucoma_fusion.runs.record import FORMAT_VERSION, RunRecord
from glaucoma_fusion.system.devices import Device
from glaucoma_fusion.system.storage import read_json, replacing, write_json

READY_RUN = Path(__file__).parents[1] / "ready"
RECORD_FILE = "run.json"
FUSION_FILE = "fusion.json"
MODEL_FILE = "model.safetensors"
PREDICTIONS_FILE = "predictions.csv"
ANATOMY_FOLDER = "anatomy"


@dataclass(frozen=True)
class Run:
    """A finished run."""

    folder: Path
    record: RunRecord
    framing: Framing  # the record's, with the folder of its anatomy model
    fusion: Any  # what fusion.json holds

    @property
    def classes(self) -> tuple[str, ...]:
        return self.record.classes

    def member(self, name: str, device: Device = "cpu") -> Member:
        member = self._unloaded(name, device)
        member.load(read_tensors(member_folder(self.folder, name) / MODEL_FILE))
        return member

    def _unloaded(self, name: str, device: Device = "cpu") -> Member:
        context = MemberContext(len(self.classes), self.framing, device, self.folder)
        return make_member(self.record.members[name], self.record.settings, context)

    def model_files(self, members: Iterable[str]) -> list[Path]:
        """All that these members need to predict, but for the record and the fusion; relative to the folder."""
        models = []
        for name in members:
            models += [member_folder(self.folder, name) / MODEL_FILE, *self._unloaded(name).files().values()]
        own = weight_files(self.folder / ANATOMY_FOLDER) if self.record.anatomy.name == OWN else []
        return [path.relative_to(self.folder) for path in dict.fromkeys((*models, *own))]


def member_folder(folder: Path, name: str) -> Path:
    return folder / "members" / name


def is_run(folder: Path) -> bool:
    return (folder / RECORD_FILE).is_file()


def read_record(folder: Path) -> RunRecord:
    if not is_run(folder):
        raise GfuseError(f"{folder} is not a run folder: it has no {RECORD_FILE}. `gfuse train` makes one.")
    value = read_json(folder / RECORD_FILE)
    version = value.get("format_version") if isinstance(value, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise GfuseError(
            f"{folder} has the format version {version}, and this gfuse reads up to {FORMAT_VERSION}. Upgrade it."
        )
    try:
        return RunRecord.from_json(value)
    except (AttributeError, KeyError, TypeError, ValueError, UsageError) as error:
        raise GfuseError(f"{folder / RECORD_FILE} is damaged: {error!r}") from error


def write_record(folder: Path, record: RunRecord) -> None:
    write_json(folder / RECORD_FILE, record.to_json())


def keep_anatomy(folder: Path, pin: AnatomyPin, source: Path) -> None:
    """Copy an anatomy model that does not ship with gfuse into the run."""
    for path in weight_files(source) if pin.name == OWN else ():
        with replacing(folder / ANATOMY_FOLDER / path.name) as partial:
            shutil.copyfile(path, partial)


def keep_files(folder: Path, members: Iterable[Member]) -> None:
    """Copy into the run what its members need besides their tensors."""
    for place, source in {place: source for member in members for place, source in member.files().items()}.items():
        if not ((folder / place).is_file() and filecmp.cmp(source, folder / place, shallow=False)):
            with replacing(folder / place) as partial:
                shutil.copyfile(source, partial)


def open_run(folder: Path | str | None = None) -> Run:
    """A finished run, or without `folder` the ready model."""
    folder = Path(folder) if folder else READY_RUN
    record = read_record(folder)
    if not record.complete:
        raise GfuseError(f"The training in {folder} did not finish. Run the same `gfuse train` command to resume it.")
    framing = replace(record.framing, anatomy=pinned_folder(record.anatomy, folder / ANATOMY_FOLDER))
    return Run(folder, record, framing, read_json(folder / FUSION_FILE))
