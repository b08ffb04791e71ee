"""Every choice that decides a run's result."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from glaucoma_fusion.errors import UsageError
from glaucoma_fusion.fusion.names import RULES
from glaucoma_fusion.networks.registry import BACKBONES

CLINICAL = "clinical"
MEMBERS = (*BACKBONES, CLINICAL)
CHOICES = {
    "task": ("labels", "binary", "stages"),
    "recipe": ("quick", "tuned", "paper"),
    "split": ("folds", "published", "sources"),
    "rule": RULES,
    "view": ("auto", "disc", "field", "both"),
    "optimizer": ("adam", "sgd", "rmsprop", "adadelta", "adagrad", "adamax", "nadam"),
}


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
    cdr_weight: float = 0.5  # the say of the measured CDR in what the disc networks learn
    epochs: int | None = None  # None, here and below: the recipe's own
    batch_size: int | None = None
    learning_rate: float | None = None
    optimizer: str = "adam"

    def __post_init__(self) -> None:
        for name, allowed in CHOICES.items():
            _check_among(f"--{name}", getattr(self, name), allowed)
        for model in self.models or ():
            _check_among("--models", model, MEMBERS)
        for model in self.weights:
            _check_among("--weights", model, tuple(name for name in self.models or BACKBONES if name != CLINICAL))
        for name, least in (("folds", 2), ("seed", 0), ("epochs", 1), ("batch_size", 1)):
            value = getattr(self, name)
            if value is not None and not least <= value < 2**31:
                raise UsageError(f"--{name.replace('_', '-')} must be at least {least} and below 2^31, not {value}")
        if not 0 <= self.cdr_weight < math.inf:
            raise UsageError(f"--cdr-weight must be 0 or more, not {self.cdr_weight}")
        if self.learning_rate is not None and not 0 < self.learning_rate < math.inf:
            raise UsageError(f"--learning-rate must be above 0, not {self.learning_rate}")
        if self.recipe == "quick" and (
            self.epochs or self.batch_size or self.learning_rate or self.optimizer != "adam"
        ):
            raise UsageError("--recipe quick solves for its head, and takes no epochs, batch size, rate or optimizer")

    def schedule(self, classes: int) -> Schedule:
        published = self.recipe == "paper"
        epochs, batch_size, rate = (50, 8 if classes == 2 else 64, 1e-5) if published else (2, 32, 3e-5)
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
