"""Every member that `--models` takes. No Keras."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from glaucoma_fusion.members.belief import HIDDEN
from glaucoma_fusion.members.clinical import FEATURES
from glaucoma_fusion.members.names import DBN
from glaucoma_fusion.networks.registry import BACKBONES, Backbone
from glaucoma_fusion.training.settings import MEMBERS


@dataclass(frozen=True)
class Listing:
    name: str
    input: Literal["pixels", "measurements"]
    size: int  # the side of the picture, or the number of measurements
    parameters: int  # without the last layer, whose size depends on the classes
    weights: str | None = None  # the first ones: a repository on huggingface.co, or "distilled"
    revision: str | None = None  # of that repository, if one is pinned
    licence: str | None = None  # of those weights


def list_models() -> list[Listing]:
    return [_network(BACKBONES[name]) if name in BACKBONES else _measurer(name) for name in MEMBERS]


def _network(backbone: Backbone) -> Listing:
    weights = "distilled" if backbone.distilled else backbone.hub
    revision = None if backbone.revision == "main" else backbone.revision
    return Listing(backbone.name, "pixels", backbone.size, backbone.parameters, weights, revision, backbone.licence)


def _measurer(name: str) -> Listing:
    widths = (len(FEATURES), *(HIDDEN if name == DBN else ()))
    return Listing(name, "measurements", len(FEATURES), sum((inputs + 1) * units for inputs, units in pairwise(widths)))
