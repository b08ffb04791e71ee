from pathlib import Path

import pytest

from glaucoma_fusion.errors import UsageError
from glaucoma_fusion.study.config import read_study
from glaucoma_fusion.study.grid import lay_out

STUDIES = Path(__file__).parents[2] / "studies"
# cells, trainings, pairs with the baseline
SHIPPED = {
    "backbones": (4 + 2, 4, 0),
    "dbn": (1 + 2 + 1 + 2, 3 + 1 + 2, 5),
    "epochs": (6 * 4, 5, 6 * 3),
    "main": ((5 + 2) * 2 + 1, 5 * 2 + 1, 7),
    "odir": (4 * 3 * 3 * 2, 3 * 3 * 3 * 2, 4 * 3 * 3),
    "ssgan": (3 * 2, 3 * 2, 3),
    "trish": (2 * 7 * 7, 2 * 7 * 7, 2 * 6 * 7),
}


@pytest.fixture
def grid_of(tmp_path):
    def lay(*overrides, text='[grid]\nmodels = ["cnn3"]'):
        (tmp_path / "study.toml").write_text(text)
        return lay_out(read_study(tmp_path / "study.toml", overrides))

    return lay


@pytest.mark.parametrize("file", sorted(STUDIES.glob("*.toml")), ids=lambda file: file.stem)
def test_shipped_study_is_valid_and_of_full_size(file):
    study = read_study(file)
    grid = lay_out(study)
    assert (len(grid.cells), len(grid.trainings), len(grid.against_baseline)) == SHIPPED[file.stem]
    assert study.claim and study.title != file.stem and not grid.notes
    assert study.data[0].resolve().parent == (STUDIES.parent / "data").resolve()


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("repeets=3", "repeets is not a key of a study. Did you mean repeats?"),
        ('grid.optimiser=["adam"]', "grid.optimiser is not a key of a study. Did you mean optimizer?"),
        ('grid.activation=["trsh"]', "not 'trsh'. Did you mean trish?"),
        ('grid.models=["resnet5O"]', "Did you mean resnet50?"),
        ('ensembles=[["cnn3","dnb"]]', "ensembles takes"),
        ('ensembles=["cnn3","cnn6"]', "lists of two members or more"),
        ('grid.epochs=["ten"]', 'grid.epochs takes a whole number, not "ten"'),
        ("settings.epochs=[1,2]", "settings.epochs takes a whole number"),
        ("settings.gan=1", "settings.gan takes true or false, not 1"),
        ("repeats=true", "repeats takes a whole number, not true"),
        ("repeats=0", "repeats must be from 1"),
        ("grid=3", "grid takes a table"),
        ("grid.epochs=[0,5]", "epochs must be at least 1"),
        ("grid.labelled_share=[nan]", "labelled_share must be above 0"),
        ("grid.epochs=[]", "grid.epochs is empty"),
        ("grid.models=[]", "names no member"),
        ("grid.seed=[1,2]", "grid.seed cannot vary"),
        ("grid.repeats=3", "repeats goes above"),
        ("epochs=3", r"goes under [grid] or [settings]"),
        ("settings.rule=stack", "settings.rule takes vote, mean; not 'stack'"),
        ("settings.weights.vgg61=none", "Did you mean vgg1"),
        ("metric=acuracy", "Did you mean accuracy?"),
        ("baseline.models=cnn6", "baseline.models takes cnn3; not 'cnn6'"),
        ("baseline.gan=false", "baseline takes models; not 'gan'"),
        ("grid.optimizer=[adam]", "needs quotes"),
        ("repeats", "--set takes KEY=VALUE"),
        ("grid.models.a=1", "models is not a table"),
    ],
)
def test_mistake_is_named(grid_of, override, message):
    with pytest.raises(UsageError) as refusal:
        grid_of(override)
    assert message in str(refusal.value)


def test_broken_toml_is_told_with_its_line(grid_of):
    with pytest.raises(UsageError, match=r"not valid TOML.*line 2"):
        grid_of(text="repeats = 2\ntitle = Trish\n")


def test_axis_without_effect_on_a_member_does_not_multiply_its_cells(grid_of):
    grid = grid_of('grid.models=["cnn3","clinical"]', 'grid.activation=["relu","trish"]', "settings.search=backprop")
    assert [cell.name for cell in grid.cells] == ["cnn3, activation=relu", "cnn3, activation=trish", "clinical"]
    assert grid.notes == ["search has no effect on these members."]


@pytest.mark.parametrize(("recipe", "trained"), [("paper", [5]), ("tuned", [2, 5]), ("quick", [None])])
def test_epoch_counts_share_a_training_only_at_a_constant_rate(grid_of, recipe, trained):
    grid = grid_of("grid.models=alexnet", "grid.epochs=[2,5]", f"settings.recipe={recipe}")
    assert [settings.epochs for settings in grid.trainings.values()] == trained


def test_baseline_pairs_cells_that_are_otherwise_the_same(grid_of):
    grid = grid_of("grid.models=ssgan", "grid.labelled_share=[0.1,1]", "grid.gan=[true,false]", "baseline.gan=false")
    assert [(cell.name, reference.name) for cell, reference in grid.against_baseline] == [
        (f"ssgan, labelled_share={share}, gan=true", f"ssgan, labelled_share={share}, gan=false")
        for share in (0.1, 1.0)
    ]


def test_set_fixes_an_axis_and_paths_follow_the_file(tmp_path):
    file = tmp_path / "study.toml"
    file.write_text(
        'data = "eyes"\nsettings.weights = {vgg16 = "w", vgg19 = "none"}\ngrid = {models = "vgg16", epochs = [1, 2]}'
    )
    study = read_study(file, ["settings.epochs=7"])
    assert study.data == (tmp_path / "eyes",) and not study.axes
    assert study.settings == {"weights": {"vgg16": str(tmp_path / "w"), "vgg19": "none"}, "epochs": 7}
    assert read_study(file, data=["elsewhere"]).data == (Path("elsewhere"),)
