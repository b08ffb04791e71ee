"""`gfuse models`: every member that `--models` takes. No Keras."""

from dataclasses import dataclass

from glaucoma_fusion.ensemble.registry import ENTRIES, member_class
from glaucoma_fusion.members.entry import MemberEntry


@dataclass(frozen=True)
class ModelInfo:
    name: str
    input: str  # "pixels" or "measurements"
    size: int  # the side of the picture, or the number of measurements
    parameters: int  # without the last layer, whose size depends on the classes
    weights: str | None = None  # the pretrained ones: a repository on huggingface.co, or "distilled"
    revision: str | None = None  # of that repository, if one is pinned
    licence: str | None = None  # of those weights


def list_models() -> list[ModelInfo]:
    return [_info(entry) for entry in ENTRIES.values()]


def _info(entry: MemberEntry) -> ModelInfo:
    backbone, size = entry.backbone, member_class(entry).size(entry.backbone)
    if backbone is None:
        return ModelInfo(entry.name, *size)
    weights = "distilled" if backbone.distilled else backbone.hub
    revision = None if backbone.revision == "main" else backbone.revision
    return ModelInfo(entry.name, *size, weights, revision, backbone.licence)
