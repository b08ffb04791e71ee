import pytest

from glaucoma_fusion import Settings
from glaucoma_fusion.ensemble.registry import ENTRIES, heeds, make_member
from glaucoma_fusion.members.interface import MemberContext, MemberSpec
from glaucoma_fusion.preprocessing.views import Framing
from glaucoma_fusion.recipes.schedule import Schedule


@pytest.mark.parametrize(
    "options",
    [
        ("--activation", "trish"),
        ("--activation", "trish", "--models", "ssgan"),
        ("--augmentation", "strong"),
        ("--augmentation", "none", "--models", "dbn", "--recipe", "paper"),
        ("--search", "backprop", "--models", "clinical"),
        ("--no-gan", "--models", "cnn6"),
        ("--unlabelled", ".", "--models", "cnn6"),
        ("--unlabelled", ".", "--models", "ssgan", "--no-gan"),
        ("--epochs", 3, "--models", "dbn"),
    ],
)
def test_an_option_without_effect_is_refused(gfuse, tmp_path, options):
    assert f"{options[0]} has no effect" in gfuse("train", tmp_path, "--out", tmp_path, *options, status=2).stderr


@pytest.mark.parametrize("share", [0, -0.5, 1.01, 25, "nan"])
def test_labelled_share_must_be_a_share(gfuse, tmp_path, share):
    assert "at most 1" in gfuse("train", tmp_path, "--out", tmp_path, "--labelled-share", share, status=2).stderr


@pytest.mark.parametrize(
    ("option", "recipe", "expected"),
    [
        ("epochs", "quick", {"cnn6", "ssgan"}),
        ("optimizer", "tuned", {"resnet50", "cnn6", "ssgan"}),
        ("augmentation", "tuned", {"cnn6", "ssgan"}),
        ("augmentation", "paper", {"resnet50", "cnn6", "ssgan"}),
        ("activation", "paper", {"cnn6"}),
        ("cdr_weight", "tuned", {"resnet50"}),
        ("search", "tuned", {"dbn"}),
        ("gan", "tuned", {"ssgan"}),
        ("labelled_share", "quick", {"resnet50", "cnn6", "ssgan", "dbn", "clinical"}),
    ],
)
def test_each_option_bears_on_its_own_members(option, recipe, expected):
    members = ("resnet50", "cnn6", "ssgan", "dbn", "clinical")
    assert {member for member in members if heeds(option, ENTRIES[member], recipe)} == expected


@pytest.mark.parametrize("recipe", ["quick", "tuned", "paper"])
def test_small_networks_keep_their_published_schedule_under_every_recipe(recipe):
    def schedule(settings):
        return make_member(MemberSpec("cnn3", ENTRIES["cnn3"], "disc"), settings, MemberContext(2, Framing())).schedule

    assert schedule(Settings(recipe=recipe)) == Schedule(50, 64, 1e-3, "adam", decay=False)
    changed = Settings(models=("cnn3",), recipe=recipe, epochs=7, optimizer="adamax")
    assert schedule(changed) == Schedule(7, 64, 1e-3, "adamax", decay=False)
