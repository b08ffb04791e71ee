"""What the registry says of a member, and the options of the networks. No NumPy, so that `--help` stays quick."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from glaucoma_fusion.networks.registry import ACTIVATIONS, Backbone

if TYPE_CHECKING:
    from glaucoma_fusion.preprocessing.views import View

RECIPES = ("quick", "tuned", "paper")
OPTIMIZERS = ("adam", "sgd", "rmsprop", "adadelta", "adagrad", "adamax", "nadam")
DESCENT_OPTIONS = ("epochs", "batch_size", "learning_rate", "optimizer")
SCRATCH_OPTIONS = ("recipe", "view", "weights", *DESCENT_OPTIONS, "augmentation")


@dataclass(frozen=True)
class MemberEntry:
    name: str  # in `--models`
    implementation: str  # "module:Class" of a `Member`, imported when it is first needed
    options: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # by recipe: the settings that it heeds
    requires: Mapping[str, str] = field(default_factory=dict)  # an option, and the switch without which it is idle
    backbone: Backbone | None = None  # whose pretrained weights it starts from
    view: "View | None" = None  # None: as `--view` says
    reads_anatomy: bool = False  # it answers from the anatomy model's output, so it cannot learn labels cut from that
    needs_fundus_network: bool = False  # as the run's anatomy model
    has_features: bool = False  # frozen ones, which `gfuse features` can write
    one_view: bool = False  # it sees no picture, so it votes once under `--view both`
    default_under: tuple[str, ...] = ()  # the recipes under which it votes without being named

    def heeds(self, option: str, recipe: str) -> bool:
        return option in self.options.get(recipe, ())

    def trains_every_layer(self, recipe: str) -> bool:
        """Then it is slow, learns at a constant rate, and sees freshly augmented crops."""
        return self.heeds("augmentation", recipe)


def under_every_recipe(*options: str) -> dict[str, tuple[str, ...]]:
    return dict.fromkeys(RECIPES, options)


def option(default: Any, text: str, choices: tuple[str, ...] | None = None) -> Any:
    """A field of `Settings` from which `gfuse train` makes an option."""
    return field(default=default, metadata={"help": text, "choices": choices})


@dataclass(frozen=True, kw_only=True)
class NetworkOptions:
    recipe: str = option(
        "tuned", "Fit a head only, also tune the last block, or tune every layer as published.", RECIPES
    )
    cdr_weight: float = option(0.25, "The weight of the auxiliary CDR loss, against 1 for the labels.")
    epochs: int | None = option(None, "[default: the recipe's]")
    batch_size: int | None = option(None, "[default: the recipe's]")
    learning_rate: float | None = option(None, "[default: the recipe's]")
    optimizer: str = option("adam", "For tuned, paper, and networks that learn from scratch.", OPTIMIZERS)
    activation: str = option("relu", "For cnn3 and cnn6.", ACTIVATIONS)
    augmentation: str = option(
        "auto", "For networks that train every layer; auto is mild.", ("auto", "none", "mild", "strong")
    )
