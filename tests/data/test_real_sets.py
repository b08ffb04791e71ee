from collections import Counter

import pytest

from glaucoma_fusion.audit.checking import check_data
from glaucoma_fusion.data.labels import apply_task
from glaucoma_fusion.data.masks import read_masks
from glaucoma_fusion.data.sources import load_data


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("drishti", {"normal": 31, "glaucoma": 70}),
        ("odir", {"normal": 539, "cataract": 262, "glaucoma": 200}),
        ("hrf", {"normal": 15, "diabetic_retinopathy": 15, "glaucoma": 15}),
    ],
)
def test_sets_have_their_published_counts(real_data, name, counts):
    dataset = apply_task(load_data(real_data / name)[0])
    assert dataset.classes == tuple(counts)
    assert Counter(sample.label for sample in dataset.samples) == counts


def test_acrimas_crops_are_told_apart_and_its_shortcut_is_found(real_data):
    report = check_data(real_data / "acrima")
    assert report.classes == {"normal": 309, "glaucoma": 396}
    assert len(set(report.groups)) == 702
    assert report.to_json()["shortcuts"]["size and colour"] > 0.95


def test_drishtis_masks_give_the_known_stages(real_data):
    def stage(sample):
        disc, cup = read_masks(sample.disc_mask, sample.cup_mask)
        ratio = cup.sum() / disc.sum()
        return "normal" if ratio < 0.41 else "early" if ratio <= 0.5 else "advanced"

    dataset = apply_task(load_data(real_data / "drishti")[0], "stages", cdr_stage=stage)
    assert Counter(sample.label for sample in dataset.samples) == {"normal": 29, "early": 14, "advanced": 58}
    assert "5 of 70 glaucoma eyes normal, and 7 of 31 healthy" in dataset.notes[-1]
