import cv2
import numpy as np
import pytest
from PIL import Image

from glaucoma_fusion.data.masks import read_masks
from glaucoma_fusion.errors import GfuseError

ROWS, COLUMNS = np.mgrid[:160, :200]
DISC = np.hypot((COLUMNS - 99.5) / 50, (ROWS - 79.5) / 50) <= 1
CUP = np.hypot((COLUMNS - 99.5) / 20, (ROWS - 79.5) / 40) <= 1  # 40 × 80 px in a disc of 100 × 100
LEVELS = DISC.astype(int) + CUP


def paletted(levels):
    image = Image.fromarray(levels.astype(np.uint8))
    image.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
    return image


def coloured(*colours):
    return lambda levels: Image.fromarray(np.array(colours, np.uint8)[levels.astype(int)])


def soft(mask):
    return Image.fromarray(cv2.GaussianBlur(mask.astype(np.uint8) * 255, (0, 0), 1.5))


def saved(folder, **masks):
    for name, image in masks.items():
        (coloured(0, 255)(image) if isinstance(image, np.ndarray) else image).save(folder / f"{name}.png")
    return [folder / f"{name}.png" for name in masks]


def assert_right(disc, cup, tolerance=0.005):
    assert cup.sum() / disc.sum() == pytest.approx(0.32, abs=tolerance)
    assert cup.any(axis=1).sum() / disc.any(axis=1).sum() == pytest.approx(0.8, abs=5 * tolerance)


@pytest.mark.parametrize(
    "coding",
    [
        coloured(0, 1),
        coloured(0, 255),
        coloured(255, 0),
        coloured((0, 0, 0), (0, 0, 200)),
        coloured((0, 0, 0, 0), (0, 0, 0, 255)),
        paletted,
        soft,
        Image.fromarray,
        lambda mask: Image.fromarray(mask.astype(np.uint16) * 65535),
    ],
)
def test_every_coding_gives_the_same_cdr(tmp_path, coding):
    assert_right(*read_masks(*saved(tmp_path, disc=coding(DISC), cup=coding(CUP)), (200, 160)))


@pytest.mark.parametrize(
    "coding",
    [coloured(0, 1, 2), coloured(0, 128, 255), coloured(255, 128, 0), coloured(0, 255, 128), paletted],
)
def test_one_three_level_mask_holds_both(tmp_path, coding):
    both, cup = saved(tmp_path, both=coding(LEVELS), cup=CUP)
    for second in (None, both, cup):
        disc_mask, cup_mask = read_masks(both, second)
        assert np.array_equal(disc_mask, DISC)
        assert np.array_equal(cup_mask, CUP)


def test_three_level_mask_survives_jpeg(tmp_path):
    coloured(255, 128, 0)(LEVELS).save(tmp_path / "both.jpg", quality=85)
    assert_right(*read_masks(tmp_path / "both.jpg"), tolerance=0.01)


def test_disc_mask_that_leaves_out_the_cup_is_filled(tmp_path):
    assert_right(*read_masks(*saved(tmp_path, rim=DISC & ~CUP, cup=CUP)))


def test_soft_mask_counts_from_three_of_four_experts(tmp_path):
    radius = np.hypot(COLUMNS - 99.5, ROWS - 79.5)
    votes = sum(radius <= limit for limit in (45, 50, 55, 60))
    disc, cup = saved(tmp_path, disc=coloured(0, 64, 128, 191, 255)(votes), cup=CUP)
    assert np.array_equal(read_masks(disc, cup)[0], DISC)


@pytest.mark.parametrize("mask", [DISC, soft(DISC)])
def test_lone_disc_mask_is_ambiguous(tmp_path, mask):
    with pytest.raises(GfuseError, match=r"disc\.png: cannot tell the cup"):
        read_masks(*saved(tmp_path, disc=mask))


@pytest.mark.parametrize(
    ("disc", "cup", "size", "message"),
    [
        (DISC & False, CUP, None, r"disc\.png: the disc mask is empty"),
        (CUP, DISC, None, r"cup\.png: .* swapped"),
        (DISC, np.roll(CUP, 60, axis=1), None, r"cup\.png: the cup lies outside"),
        (DISC, CUP, (160, 200), r"disc\.png: the mask is 200 × 160 px, but its image is 160 × 200"),
        (DISC, CUP[1:], None, r"cup\.png: the mask is 200 × 159"),
    ],
)
def test_faulty_masks_are_named(tmp_path, disc, cup, size, message):
    with pytest.raises(GfuseError, match=message):
        read_masks(*saved(tmp_path, disc=disc, cup=cup), size)


def test_cup_never_exceeds_the_disc_and_may_be_empty(tmp_path):
    disc, cup = read_masks(*saved(tmp_path, disc=DISC, cup=np.roll(CUP, 14, axis=0)))
    assert cup.any()
    assert not (cup & ~disc).any()
    assert not read_masks(*saved(tmp_path, disc=DISC, cup=CUP & False))[1].any()
