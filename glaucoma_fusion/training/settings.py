"""Every choice that decides a run's result."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields

from glaucoma_fusion.errors import UsageError
from glaucoma_fusion.fusion.rule_names import RULES
from glaucoma_fusion.members.names import CLINICAL as CLINICAL
from glaucoma_fusion.members.names import DBN, GAN, MEASURERS
from glaucoma_fusion.networks.registry import ACTIVATIONS, BACKBONES, PUBLISHED_ENSEMBLE

MEMBERS = (*BACKBONES, *MEASURERS)
CHOICES = {
    "task": ("labels", "binary", "stages"),
    "recipe": ("quick", "tuned", "paper"),
    "split": ("folds", "published", "sources"),
    "rule": RULES,
    "view": ("auto", "disc", "field", "both"),
    "optimizer": ("adam", "sgd", "rmsprop", "adadelta", "adagrad", "adamax", "nadam"),
    "activation": tuple(ACTIVATIONS),
    "augmentation": ("auto", "none", "mild", "strong"),
    "search": ("gravity", "backprop"),
}
VARIANTS = {"quick": 1, "tuned": 2}  # of each crop, that pass the frozen network


def is_scratch(member: str) -> bool:
    return member in BACKBONES and BACKBONES[member].scratch


def trains_every_layer(member: str, recipe: str) -> bool:
    return is_scratch(member) or (member in BACKBONES and recipe == "paper")


def descends(member: str, recipe: str) -> bool:
    return is_scratch(member) or (member in BACKBONES and recipe != "quick")


# The options that only some members heed: whether a member does under a recipe, and how to say which do.
_REACH: dict[str, tuple[Callable[[str, str], bool], str]] = {
    **dict.fromkeys(
        ("epochs", "batch_size", "learning_rate", "optimizer"),
        (descends, "networks under --recipe tuned or paper, and those that learn from scratch"),
    ),
    "augmentation": (trains_every_layer, "networks under --recipe paper, and those that learn from scratch"),
    "activation": (
        lambda member, _: member in BACKBONES and BACKBONES[member].takes_activation,
        " and ".join(name for name, backbone in BACKBONES.items() if backbone.takes_activation),
    ),
    "search": (lambda member, _: member == DBN, DBN),
    **dict.fromkeys(("gan", "unlabelled"), (lambda member, _: member == GAN, GAN)),
}


def bears_on(option: str, member: str, recipe: str) -> bool:
    """Whether the field `option` of `Settings` can change what `member` learns under `recipe`."""
    if option == "cdr_weight":
        return member in BACKBONES and not trains_every_layer(member, recipe)
    if option in ("recipe", "view", "weights"):
        return member in BACKBONES
    return option not in _REACH or _REACH[option][0](member, recipe)


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch_size: int
    learning_rate: float
    optimizer: str
    decay: bool  # whether the learning rate falls in a line to zero


@dataclass(frozen=True)
class Settings:
    task: str = "labels"
    classes: tuple[str, ...] | None = None  # the labels to keep
    healthy: str | None = None  # the healthy label, where its name does not tell
    as_healthy: tuple[str, ...] | None = None  # other labels that count as healthy
    models: tuple[str, ...] | None = None  # None: the defaults
    recipe: str = "tuned"
    folds: int = 5
    split: str = "folds"
    seed: int = 0
    weights: Mapping[str, str] = field(default_factory=dict)  # by backbone: a file, or "none"
    rule: str = "vote"
    view: str = "auto"
    cdr_weight: float = 0.25  # the say of the measured CDR in what the disc networks learn
    epochs: int | None = None  # None, here and below: the recipe's own
    batch_size: int | None = None
    learning_rate: float | None = None
    optimizer: str = "adam"
    activation: str = "relu"
    augmentation: str = "auto"
    labelled_share: float = 1.0  # of each job's training patients; the others' labels are withheld
    unlabelled: tuple[str, ...] | None = None  # folders of more images for the GAN
    gan: bool = True  # False: the GAN's discriminator learns from the labels alone
    search: str = "gravity"

    bears_on = staticmethod(bears_on)

    def __post_init__(self) -> None:
        for name, allowed in CHOICES.items():
            _check_among(f"--{name}", getattr(self, name), allowed)
        for model in self.models or ():
            _check_among("--models", model, MEMBERS)
        for model in self.weights:
            _check_among("--weights", model, tuple(name for name in self.models or BACKBONES if name in BACKBONES))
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

    def _check_every_option_has_an_effect(self) -> None:
        members = self.models or (*PUBLISHED_ENSEMBLE, *self.weights)
        changed = [each.name for each in fields(self) if getattr(self, each.name) != each.default]
        for name in changed:
            if not any(bears_on(name, member, self.recipe) for member in members) and name in _REACH:
                option = "--no-gan" if name == "gan" else f"--{name.replace('_', '-')}"
                raise UsageError(
                    f"{option} has no effect on {', '.join(members)} under --recipe {self.recipe}. "
                    f"It is for {_REACH[name][1]}"
                )
        if self.unlabelled and not self.gan:
            raise UsageError("--unlabelled has no effect with --no-gan, which learns from the labels alone")

    @property
    def augmentation_used(self) -> str:
        """By the members that train every layer."""
        return "mild" if self.augmentation == "auto" else self.augmentation

    def schedule(self, classes: int, member: str = "") -> Schedule:
        """The recipe's, unless `member` learns from scratch: then its own, under every recipe."""
        published = is_scratch(member) or self.recipe == "paper"
        epochs, batch_size, rate = (50, 8 if classes == 2 else 64, 1e-5) if published else (2, 32, 3e-5)
        if is_scratch(member):
            epochs, batch_size, rate = (12, 16, 1e-3) if member == GAN else (50, 64, 1e-3)
        return Schedule(
            self.epochs or epochs,
            self.batch_size or batch_size,
            self.learning_rate or rate,
            self.optimizer,
            decay=not published,
        )


def _check_among(option: str, value: str, allowed: tuple[str, ...]) -> None:
    if value not in allowed:
        raise UsageError(f"{option} takes {', '.join(allowed) or 'nothing here'}; not {value!r}")
