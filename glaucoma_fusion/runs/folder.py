"""Opening a run folder. It holds JSON, CSV and safetensors only, so a stranger's run executes nothing."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.fusion.rules import Fuser
from glaucoma_fusion.members.belief import Belief, BeliefMember
from glaucoma_fusion.members.clinical import ClinicalMember
from glaucoma_fusion.members.head import Head
from glaucoma_fusion.members.names import DBN
from glaucoma_fusion.members.network import Network, NetworkMember
from glaucoma_fusion.networks.registry import ACTIVATIONS, BACKBONES
from glaucoma_fusion.networks.weights import Weights, from_hub, read_tensors
from glaucoma_fusion.preprocessing.views import Framing
from glaucoma_fusion.system.devices import Device
from glaucoma_fusion.system.storage import read_json

FORMAT_VERSION = 1
READY_RUN = Path(__file__).parents[1] / "ready"
MODEL_FILE = "model.safetensors"

Member = NetworkMember | ClinicalMember


@dataclass(frozen=True)
class Run:
    folder: Path
    record: dict[str, Any]  # run.json
    classes: tuple[str, ...]
    framing: Framing
    fuser: Fuser

    def member(self, name: str, device: Device = "cpu") -> Member:
        entry = self.record["members"][name]
        tensors = read_tensors(self.folder / "members" / name / MODEL_FILE)
        head = Head.from_tensors(tensors)
        if name == DBN:
            return BeliefMember(entry["features"], head, belief=Belief.from_tensors(tensors))
        if entry["backbone"] is None:
            return ClinicalMember(entry["features"], head)
        backbone, origin = BACKBONES[entry["backbone"]], entry["weights"]
        # Only the hub's weights are kept outside the run.
        weights = from_hub(backbone, origin["revision"]) if origin["kind"] == "hub" else Weights(**origin)
        settings = self.record["settings"]
        published = backbone.scratch or settings["recipe"] == "paper"
        activation = settings["activation"] if backbone.takes_activation else "relu"
        network = Network(backbone, weights, len(self.classes), published, tensors, device, activation)
        return NetworkMember(network, head, entry["view"])


def read_record(folder: Path) -> dict[str, Any]:
    if not (folder / "run.json").is_file():
        raise GfuseError(f"{folder} is not a run folder: it has no run.json. `gfuse train` makes one.")
    record = read_json(folder / "run.json")
    version = record.get("format_version") if isinstance(record, dict) else None
    if version != FORMAT_VERSION:
        raise GfuseError(
            f"{folder} has the format version {version}, and this gfuse reads {FORMAT_VERSION}. Upgrade it."
        )
    return record


def open_run(folder: Path | str | None = None) -> Run:
    """A finished run, or without `folder` the ready model."""
    folder = Path(folder) if folder else READY_RUN
    record = read_record(folder)
    if not record.get("complete"):
        raise GfuseError(f"The training in {folder} did not finish. Run the same `gfuse train` command to resume it.")
    try:
        for name, entry in record["members"].items():
            _check_member(name, entry, record["settings"])
        framing = Framing(**{**record["framing"], "kinds": tuple(record["framing"]["kinds"])})
        if not 0.5 <= framing.scale <= 8 or not {"recipe", "task"} <= record["settings"].keys():
            raise ValueError("its settings are out of range")
        classes = tuple(record["classes"])
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise GfuseError(f"{folder / 'run.json'} is damaged: {error!r}") from error
    return Run(folder, record, classes, framing, Fuser.from_json(read_json(folder / "fusion.json")))


def _check_member(name: str, entry: dict[str, Any], settings: dict[str, Any]) -> None:
    """Names and revisions become parts of paths."""
    if not re.fullmatch(r"\w+", name) or entry["view"] not in ("disc", "field"):
        raise ValueError(f"no member can be called {name!r} and have the view {entry['view']!r}")
    if entry["backbone"] is None or name == DBN:
        iter(entry["features"])
        return
    if entry["backbone"] not in BACKBONES:
        raise ValueError(f"the backbone {entry['backbone']!r} is unknown")
    if BACKBONES[entry["backbone"]].takes_activation and settings["activation"] not in ACTIVATIONS:
        raise ValueError(f"the activation {settings['activation']!r} is unknown")
    weights = Weights(**entry["weights"])
    if weights.path or not re.fullmatch("[0-9]+" if weights.kind == "random" else "[0-9a-f]+", weights.revision):
        raise ValueError(f"the weights of {name} have no proper revision")
