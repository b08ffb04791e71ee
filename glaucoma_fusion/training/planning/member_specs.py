"""Who is in the ensemble: each member's kind, view and pretrained weights."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.data.vocabulary import is_healthy, is_other_disease, needs_whole_field
from glaucoma_fusion.ensemble.registry import make_member
from glaucoma_fusion.ensemble.settings import Settings
from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.members.entry import MemberEntry
from glaucoma_fusion.members.interface import MemberContext, MemberSpec
from glaucoma_fusion.networks.weights import Weights, WeightsUnavailable, from_hub, resolve
from glaucoma_fusion.preprocessing.views import Framing, View

LEAST_DEFAULTS = 3  # networks
VIEW_CHOICES: dict[str, tuple[View, ...]] = {"disc": ("disc",), "field": ("field",), "both": ("disc", "field")}
VIEWS_IN_WORDS = {"disc": "a crop round the disc", "field": "the whole field"}


def choose_views(view: str, classes: Sequence[str]) -> tuple[View, ...]:
    """Glaucoma shows at the disc. Only a class that is known to be another disease needs the whole field."""
    if view == "auto" and needs_whole_field(classes):
        view = "field" if all(is_healthy(name) or is_other_disease(name) for name in classes) else "both"
    return VIEW_CHOICES["disc" if view == "auto" else view]


def prepare_entries(settings: Settings, samples: Sequence[Sample]) -> tuple[list[MemberEntry], list[str]]:
    """The chosen entries once each member has checked the user's files, and what the user must be told."""
    entries, notes = [], []
    for chosen in settings.entries():
        member = make_member(MemberSpec(chosen.name, chosen, "disc"), settings, MemberContext(2, Framing()))
        entry, said = member.prepare(samples)
        entries.append(entry)
        notes += said
    unused = (name for name in (*settings.backbone, *settings.features) if name not in (settings.models or [name]))
    return entries, notes + [f"{name} is not used, since --models does not name it." for name in unused]


def find_weights(settings: Settings, earlier: Mapping[str, MemberSpec]) -> tuple[dict[str, Weights], dict[str, str]]:
    """Weights by backbone, and why any default is left out. `earlier` holds the members of a run that resumes."""
    revisions = {spec.entry.name: spec.weights.revision for spec in earlier.values() if spec.weights}
    found, missing = {}, {}
    for name, backbone in ((entry.name, entry.backbone) for entry in settings.entries() if entry.backbone):
        choice = settings.weights.get(name)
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


def member_specs(
    entries: Sequence[MemberEntry], weights: Mapping[str, Weights], views: Sequence[View]
) -> list[MemberSpec]:
    """With both views, each network votes twice, and its whole-field member's name ends in `_field`."""
    entries = [replace(each, view=each.view or views[-1]) if each.one_view else each for each in entries]
    following = [
        MemberSpec(entry.name if view == views[0] else f"{entry.name}_{view}", entry, view, weights.get(entry.name))
        for view in views
        for entry in entries
        if entry.view is None
    ]
    return [*following, *(MemberSpec(e.name, e, e.view, weights.get(e.name)) for e in entries if e.view is not None)]
