"""Who is in the ensemble: each member's backbone, view and first weights."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from glaucoma_fusion.data.vocabulary import is_glaucoma, meanings
from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.members.clinical import FEATURES
from glaucoma_fusion.members.names import CLINICAL, MEASURERS
from glaucoma_fusion.networks.registry import BACKBONES, PUBLISHED_ENSEMBLE, Backbone
from glaucoma_fusion.networks.weights import Weights, WeightsUnavailable, from_hub, resolve
from glaucoma_fusion.preprocessing.views import View
from glaucoma_fusion.training.settings import Settings

LEAST_DEFAULTS = 3


@dataclass(frozen=True)
class Seat:
    name: str
    view: View
    backbone: Backbone | None = None  # None, like `weights`, for the members that read measurements
    weights: Weights | None = None

    @property
    def kind(self) -> str:
        """Its name in `--models`."""
        return self.backbone.name if self.backbone else self.name

    @property
    def scratch(self) -> bool:
        return bool(self.backbone and self.backbone.scratch)

    def to_json(self) -> dict[str, Any]:
        if self.backbone and self.weights:
            return {"backbone": self.backbone.name, "view": self.view, "weights": self.weights.to_json()}
        return {"backbone": None, "view": self.view, "weights": None, "features": list(FEATURES)}


def choose_views(view: str, classes: Sequence[str]) -> tuple[View, ...]:
    """Glaucoma shows at the disc; other diseases need the whole field."""
    if view == "auto":
        about_glaucoma = [is_glaucoma(name) for name in meanings(classes).values() if name != "normal"]
        view = "disc" if all(about_glaucoma) else "both" if any(about_glaucoma) else "field"
    views: dict[str, tuple[View, ...]] = {"disc": ("disc",), "field": ("field",), "both": ("disc", "field")}
    return views[view]


def find_weights(settings: Settings, earlier: Mapping[str, Any]) -> tuple[dict[str, Weights], dict[str, str]]:
    """Weights by backbone, and why any default is left out. `earlier` holds the members of a run that resumes."""
    revisions = {m["backbone"]: m["weights"]["revision"] for m in earlier.values() if m["backbone"]}
    names = settings.models or dict.fromkeys([*PUBLISHED_ENSEMBLE, *settings.weights])
    found, missing = {}, {}
    for name in (name for name in names if name in BACKBONES):
        backbone, choice = BACKBONES[name], settings.weights.get(name)
        try:
            if name in revisions and backbone.hub and choice is None:
                found[name] = from_hub(backbone, revisions[name])
            else:
                found[name] = resolve(backbone, choice, settings.seed)
        except WeightsUnavailable as error:
            missing[name] = str(error)
    if missing and (settings.models or len(found) < LEAST_DEFAULTS or missing.keys() & revisions.keys()):
        example = next(iter(missing))
        raise GfuseError(
            "\n".join(f"No weights for {name}: {reason}." for name, reason in missing.items())
            + f"\nTry again with a connection, give a file with --weights {example}=FILE, start from random weights "
            f"with --weights {example}=none, or choose other --models."
        )
    return found, missing


def seat_members(
    settings: Settings, weights: Mapping[str, Weights], views: Sequence[View], clinical: bool
) -> list[Seat]:
    """With both views, each backbone sits twice, and its whole-field member's name ends in `_field`."""
    seats = [
        Seat(name if view == views[0] else f"{name}_{view}", view, BACKBONES[name], first)
        for view in views
        for name, first in weights.items()
    ]
    wanted = settings.models or ((CLINICAL,) if settings.recipe != "paper" and "disc" in views else ())
    return [*seats, *(Seat(name, "disc") for name in MEASURERS if clinical and name in wanted)]
