"""run.json, as a typed record: all that is needed to use a run, to repeat it, and to tell it from another."""

import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from glaucoma_fusion.anatomy.model_files import SEGMENTERS_PIN, AnatomyPin
from glaucoma_fusion.ensemble.settings import FILE_OPTIONS, Settings
from glaucoma_fusion.members.interface import MemberSpec
from glaucoma_fusion.networks.weights import Weights
from glaucoma_fusion.preprocessing.views import VIEWS, Framing

FORMAT_VERSION = 2
SPEC_KEYS = ("kind", "backbone", "view", "weights")


@dataclass(frozen=True)
class DataSummary:
    fingerprint: str  # of the images, their labels, groups and folds
    frames: str  # of the crops
    sources: list[str]
    images: int
    grey: int  # images


@dataclass(frozen=True)
class RunRecord:
    classes: tuple[str, ...]
    settings: Settings  # with files known by their names alone
    framing: Framing
    anatomy: AnatomyPin
    members: Mapping[str, MemberSpec]
    data: DataSummary
    method: str  # the methods paragraph's sentences on the members
    versions: Mapping[str, str]
    backend: str
    device: str
    code: str = ""  # a digest of the source that trained it
    left_out: Mapping[str, str] = field(default_factory=dict)  # default members, and why
    unusable: Mapping[str, str] = field(default_factory=dict)  # images, and why
    notes: tuple[str, ...] = ()
    seconds: float = 0.0
    complete: bool = False
    made_by: str = "train"  # or adapt or fuse, which start from another run

    def to_json(self) -> dict[str, Any]:
        plain = asdict(replace(self, members={}))
        del plain["framing"]["anatomy"]  # a place on this machine; the pin stands for it
        members = {name: spec_json(spec) for name, spec in self.members.items()}
        return json.loads(json.dumps({"format_version": FORMAT_VERSION, **plain, "members": members}))

    @classmethod
    def from_json(cls, value: Mapping[str, Any]) -> "RunRecord":
        """Raises AttributeError, KeyError, TypeError, ValueError or UsageError for a damaged one."""
        value = _from_format_1(value) if value["format_version"] == 1 else value
        framing = Framing(**_with_tuples(value["framing"]), anatomy=None)
        if not 0.5 <= framing.scale <= 8:
            raise ValueError("its crop is out of range")
        settings = Settings(**_with_tuples(value["settings"]))
        parsed: dict[str, Any] = {
            "settings": settings,
            "framing": framing,
            "anatomy": AnatomyPin(**value["anatomy"]),
            "members": {name: _spec(name, entry, settings) for name, entry in value["members"].items()},
            "data": DataSummary(**value["data"]),
        }
        return cls(**{key: each for key, each in _with_tuples(value).items() if key != "format_version"} | parsed)


def without_paths(settings: Settings) -> Settings:
    """Files are known by digests elsewhere in the record. Their place is this machine's business."""
    files: dict[str, Any] = {
        option: {name: Path(file).name for name, file in getattr(settings, option).items()} for option in FILE_OPTIONS
    }
    return replace(
        settings,
        **files,
        unlabelled=settings.unlabelled and tuple(Path(folder).resolve().name for folder in settings.unlabelled),
        anatomy=settings.anatomy and Path(settings.anatomy).resolve().name,
    )


def spec_json(spec: MemberSpec) -> dict[str, Any]:
    backbone, weights = spec.entry.backbone, spec.weights
    values = spec.entry.name, backbone and backbone.name, spec.view, weights and weights.to_json()
    return {**dict(zip(SPEC_KEYS, values, strict=True)), **spec.details}


def _spec(name: str, value: Mapping[str, Any], settings: Settings) -> MemberSpec:
    """Names and revisions become parts of paths, so they are checked."""
    if not re.fullmatch(r"\w[\w-]*", name) or value["view"] not in VIEWS:
        raise ValueError(f"no member can be called {name!r} and have the view {value['view']!r}")
    entry = settings.available()[value["kind"]]
    if value["backbone"] != (entry.backbone and entry.backbone.name):
        raise ValueError(f"{name} cannot have the backbone {value['backbone']!r}")
    weights = Weights(**value["weights"]) if entry.backbone else None
    if weights and (
        weights.path or not re.fullmatch(r"\d+" if weights.kind == "random" else "[0-9a-f]+", weights.revision)
    ):
        raise ValueError(f"the weights of {name} have no proper revision")
    return MemberSpec(name, entry, value["view"], weights, {key: value[key] for key in value if key not in SPEC_KEYS})


def _from_format_1(value: Mapping[str, Any]) -> dict[str, Any]:
    """It had one anatomy model, and knew a member's kind by its backbone or its name."""
    members = {name: {"kind": entry["backbone"] or name, **entry} for name, entry in value["members"].items()}
    kept = {key: each for key, each in value.items() if key != "schedule"}
    return {**kept, "members": members, "anatomy": asdict(SEGMENTERS_PIN)}


def _with_tuples(value: Mapping[str, Any]) -> dict[str, Any]:
    return {key: tuple(each) if isinstance(each, list) else each for key, each in value.items()}
