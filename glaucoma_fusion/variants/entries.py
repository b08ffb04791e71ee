"""The registry's entries for the GAN and the belief network, with their own options. No NumPy."""

from dataclasses import dataclass

from glaucoma_fusion.members.entry import SCRATCH_OPTIONS, MemberEntry, option, under_every_recipe
from glaucoma_fusion.networks.registry import SYMMETRIC, Backbone

DISCRIMINATOR = Backbone(
    "ssgan", "glaucoma_fusion.variants.discriminator", 64, 1, 23_584, scaling=SYMMETRIC, scratch=True
)

GAN = MemberEntry(
    "ssgan",
    "glaucoma_fusion.variants.gan:SemiSupervisedGAN",
    under_every_recipe(*SCRATCH_OPTIONS, "gan", "unlabelled"),
    requires={"unlabelled": "gan"},
    backbone=DISCRIMINATOR,
)
BELIEF_NETWORK = MemberEntry(
    "dbn", "glaucoma_fusion.variants.belief:BeliefMember", under_every_recipe("search"), view="disc", reads_anatomy=True
)
ENTRIES = (GAN, BELIEF_NETWORK)


@dataclass(frozen=True, kw_only=True)
class VariantOptions:
    gan: bool = option(True, "With --no-gan, ssgan learns from the labels alone.")
    search: str = option(
        "gravity", "How dbn is tuned: by gravitational search, or by back-propagation.", ("gravity", "backprop")
    )
