"""Every choice that decides a run's result."""

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields

from glaucoma_fusion.ensemble.registry import ENTRIES, entries_with, heeds
from glaucoma_fusion.errors import UsageError
from glaucoma_fusion.members.entry import RECIPES, MemberEntry, NetworkOptions, option
from glaucoma_fusion.metrics.rule_names import RULES
from glaucoma_fusion.networks.scaling import parse_scaling
from glaucoma_fusion.variants.entries import VariantOptions

# They describe the whole run, so they are accepted even where no member heeds them.
GENERAL_OPTIONS = ("recipe", "view", "weights", "cdr_weight")
FILE_OPTIONS = ("weights", "backbone", "features")  # each gives a file by a member's name
MEMBER_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")  # it names a folder too


@dataclass(frozen=True)
class Settings(VariantOptions, NetworkOptions):
    task: str = option(
        "labels",
        "The labels as they are, glaucoma or not, or normal, early and advanced.",
        ("labels", "binary", "stages"),
    )
    classes: tuple[str, ...] | None = None  # the labels to keep
    healthy: str | None = None  # the healthy label, where its name does not tell
    as_healthy: tuple[str, ...] | None = None  # other labels that count as healthy
    models: tuple[str, ...] | None = None  # None: the defaults
    folds: int = option(5, "How many folds to cross-validate in.")
    split: str = option(
        "folds",
        "Cross-validate, use the data's own split, or leave one source out at a time.",
        ("folds", "published", "sources"),
    )
    seed: int = option(0, "Of the folds, the augmentation and any random weights.")
    weights: Mapping[str, str] = field(default_factory=dict)  # by backbone: a file, or "none"
    backbone: Mapping[str, str] = field(default_factory=dict)  # by a new member's name: an ONNX file
    scaling: Mapping[str, str] = field(default_factory=dict)  # by such a name: how its input is scaled
    features: Mapping[str, str] = field(default_factory=dict)  # by a new member's name: a CSV or NPZ file
    rule: str = option("vote", "How the members are fused.", RULES)
    view: str = option("auto", "What the networks see; auto goes by the classes.", ("auto", "disc", "field", "both"))
    labelled_share: float = option(1.0, "Keep the labels of this share of the training patients.")
    unlabelled: tuple[str, ...] | None = None  # folders of more images, for the members that learn without labels
    anatomy: str | None = None  # a folder from `gfuse anatomy train`; None: a shipped model

    def __post_init__(self) -> None:
        for name, allowed in CHOICES.items():
            _check_among(f"--{name}", getattr(self, name), allowed)
        check_own_members(self.backbone, self.features, self.scaling)
        available = self.available()
        for model in self.models or ():
            _check_among("--models", model, available)
        for model in self.weights:
            _check_among("--weights", model, [name for name in self.models or ENTRIES if available[name].backbone])
        for name, least in (("folds", 2), ("seed", 0), ("epochs", 1), ("batch_size", 1)):
            value = getattr(self, name)
            if value is not None and not least <= value < 2**31:
                raise UsageError(f"--{name.replace('_', '-')} must be at least {least} and below 2^31, not {value}")
        if not 0 <= self.cdr_weight < math.inf:
            raise UsageError(f"--cdr-weight must be 0 or more, not {self.cdr_weight}")
        if self.learning_rate is not None and not 0 < self.learning_rate < math.inf:
            raise UsageError(f"--learning-rate must be above 0, not {self.learning_rate}")
        if not 0 < self.labelled_share <= 1:
            raise UsageError(f"--labelled-share must be above 0 and at most 1, not {self.labelled_share}")
        self._check_every_option_has_an_effect()

    def available(self) -> dict[str, MemberEntry]:
        """All that `models` may name."""
        return entries_with(self.backbone, self.features)

    def entries(self) -> list[MemberEntry]:
        """Those of `models`, or else the recipe's defaults and any member that is given a file."""
        available = self.available()
        defaults = [name for name, entry in available.items() if self.recipe in entry.default_under]
        return [available[name] for name in dict.fromkeys(self.models or (*defaults, *self.weights))]

    def _check_every_option_has_an_effect(self) -> None:
        entries = self.entries()
        for each in fields(self):
            if each.name in GENERAL_OPTIONS or getattr(self, each.name) == each.default:
                continue
            flag = f"--{'no-' * (each.default is True)}{each.name.replace('_', '-')}"
            if not any(heeds(each.name, entry, self.recipe) for entry in entries):
                raise UsageError(
                    f"{flag} has no effect on {', '.join(entry.name for entry in entries)} under --recipe "
                    f"{self.recipe}. It is for {_who_heeds(each.name)}"
                )
            for switch in {entry.requires[each.name] for entry in entries if each.name in entry.requires}:
                if not getattr(self, switch):
                    raise UsageError(f"{flag} has no effect with --no-{switch}")


CHOICES = {each.name: each.metadata["choices"] for each in fields(Settings) if each.metadata.get("choices")}


def check_own_members(backbones: Collection[str], features: Collection[str], scaling: Mapping[str, str]) -> None:
    taken = {*ENTRIES, "fusion"}  # in lower case, since some file systems ignore case
    for flag, name in (*(("--backbone", name) for name in backbones), *(("--features", name) for name in features)):
        if not MEMBER_NAME.fullmatch(name) or name.lower().endswith("_field"):
            raise UsageError(
                f"{flag} takes a name of up to 64 letters, digits, _ and - that does not end in _field; not {name!r}"
            )
        if name.lower() in taken:
            raise UsageError(f"{flag} needs a new name, and {name} is taken. Try my_{name}")
        taken.add(name.lower())
    for name, text in scaling.items():
        _check_among("--scaling", name, backbones)
        parse_scaling(text)


def _who_heeds(name: str) -> str:
    groups: dict[tuple[str, ...], list[str]] = {}
    for entry in ENTRIES.values():
        if recipes := tuple(recipe for recipe in RECIPES if entry.heeds(name, recipe)):
            groups.setdefault(recipes, []).append(entry.name)
    return ", and ".join(
        ", ".join(names) if recipes == RECIPES else f"pretrained networks under --recipe {' or '.join(recipes)}"
        for recipes, names in groups.items()
    )


def _check_among(flag: str, value: str, allowed: Collection[str]) -> None:
    if value not in allowed:
        raise UsageError(f"{flag} takes {', '.join(allowed) or 'nothing here'}; not {value!r}")
