"""Every member that `--models` takes, one entry each. No NumPy until a member is made."""

from __future__ import annotations

from collections.abc import Iterable
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from glaucoma_fusion.members.entry import DESCENT_OPTIONS, RECIPES, SCRATCH_OPTIONS, MemberEntry, under_every_recipe
from glaucoma_fusion.networks.registry import BACKBONES, PUBLISHED_ENSEMBLE, Backbone
from glaucoma_fusion.variants import entries as variants

if TYPE_CHECKING:
    from glaucoma_fusion.ensemble.settings import Settings
    from glaucoma_fusion.members.interface import Member, MemberContext, MemberSpec

ENTRIES: dict[str, MemberEntry] = {}
PRETRAINED_OPTIONS = {
    "quick": ("recipe", "view", "weights", "cdr_weight"),
    "tuned": ("recipe", "view", "weights", "cdr_weight", *DESCENT_OPTIONS),
    "paper": ("recipe", "view", "weights", *DESCENT_OPTIONS, "augmentation"),
}
FROZEN_OPTIONS = {**under_every_recipe("recipe", "view", "cdr_weight"), "paper": ("recipe", "view")}


def register(*entries: MemberEntry) -> None:
    ENTRIES.update({entry.name: entry for entry in entries})


def entries_with(backbones: Iterable[str], features: Iterable[str]) -> dict[str, MemberEntry]:
    """The registered members, and those that `--backbone` and `--features` name."""
    onnx, given = (
        "glaucoma_fusion.members.onnx_backbone:OnnxBackbone",
        "glaucoma_fusion.members.given_features:GivenFeatures",
    )
    return {
        **ENTRIES,
        **{name: MemberEntry(name, onnx, FROZEN_OPTIONS, default_under=RECIPES) for name in backbones},
        **{name: MemberEntry(name, given, FROZEN_OPTIONS, one_view=True, default_under=RECIPES) for name in features},
    }


def member_class(entry: MemberEntry) -> type[Member]:
    return resolve_name(entry.implementation)


def make_member(spec: MemberSpec, settings: Settings, context: MemberContext) -> Member:
    return member_class(spec.entry)(spec, settings, context)


def heeds(option: str, entry: MemberEntry, recipe: str) -> bool:
    """Whether this field of `Settings` can change what the member learns. One that no entry declares changes all."""
    declared = any(other.heeds(option, each) for other in ENTRIES.values() for each in RECIPES)
    return not declared or entry.heeds(option, recipe)


def _network(backbone: Backbone) -> MemberEntry:
    if backbone.scratch:
        options = under_every_recipe(*SCRATCH_OPTIONS, "activation")
        return MemberEntry(backbone.name, "glaucoma_fusion.members.scratch:ScratchNetwork", options, backbone=backbone)
    return MemberEntry(
        backbone.name,
        "glaucoma_fusion.members.pretrained:PretrainedNetwork",
        PRETRAINED_OPTIONS,
        backbone=backbone,
        has_features=True,
        default_under=RECIPES if backbone.name in PUBLISHED_ENSEMBLE else (),
    )


register(
    *map(_network, BACKBONES.values()),
    MemberEntry(
        "clinical",
        "glaucoma_fusion.members.clinical:ClinicalMember",
        view="disc",
        reads_anatomy=True,
        has_features=True,
        default_under=("quick", "tuned"),
    ),
    MemberEntry(
        "fundus",
        "glaucoma_fusion.members.fundus:FundusMember",
        view="nerve",
        reads_anatomy=True,
        has_features=True,
        needs_fundus_network=True,
        default_under=("quick", "tuned"),
    ),
    *variants.ENTRIES,
)
