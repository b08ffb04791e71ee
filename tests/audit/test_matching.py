import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageEnhance

from glaucoma_fusion.audit.checking import check_data
from glaucoma_fusion.audit.facts import inspect
from glaucoma_fusion.audit.grouping import copy_links, group_numbers
from glaucoma_fusion.audit.landmarks import find_landmarks
from glaucoma_fusion.audit.matching import SignatureIndex
from glaucoma_fusion.audit.seen_eyes import SeenEyes
from glaucoma_fusion.audit.signatures import Signature, signature
from glaucoma_fusion.data.images import Photo, read_photo
from glaucoma_fusion.data.phantom import draw_eye
from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.system.storage import write_json

from .alterations import altered


def facts_of(pixels):
    return inspect(Photo(pixels, *pixels.shape[1::-1]))


@pytest.fixture(scope="module")
def phantoms():
    """Whole fields at even positions, and crops at odd ones."""
    return [draw_eye(seed, size=384, whole_field=seed % 2 == 0) for seed in range(12)]


@pytest.fixture(scope="module")
def originals(phantoms):
    return [facts_of(each.pixels) for each in phantoms]


@given(st.integers(0, 11), st.integers(0, 2**32))
def test_an_altered_copy_is_joined_to_its_original_and_to_no_other_eye(phantoms, originals, number, seed):
    pixels = phantoms[number].pixels
    copy = facts_of(altered(pixels, np.random.default_rng(seed), find_landmarks(pixels)[0]))
    assert group_numbers(13, copy_links([*originals, copy])).tolist() == [*range(12), number]


@pytest.mark.parametrize("number", [0, 2, 4])
def test_a_disc_crop_is_known_from_the_whole_field(phantoms, originals, number):
    rows, columns = np.nonzero(phantoms[number].disc)
    margin = np.ptp(rows) // 2
    box = columns.min() - margin, rows.min() - margin, columns.max() + margin, rows.max() + margin
    crop = facts_of(np.asarray(Image.fromarray(phantoms[number].pixels).crop(box).resize((240, 240))))
    assert SeenEyes.from_facts(originals).contains(crop)
    assert not SeenEyes.from_facts(originals[number + 1 :]).contains(crop)


def test_an_augmented_folder_has_a_group_for_each_eye(phantoms, tmp_path):
    for number, phantom in enumerate(phantoms):
        eye, folder = Image.fromarray(phantom.pixels), tmp_path / ("normal", "glaucoma")[number % 2]
        folder.mkdir(exist_ok=True)
        brighter = ImageEnhance.Brightness(eye).enhance(1.3)
        for place, copy in enumerate([eye, eye.rotate(15), eye.rotate(-30), eye.crop((20, 30, 370, 360)), brighter]):
            copy.save(folder / f"{(number * 5 + place) * 37 % 61}.jpg")
    report = check_data(tmp_path)
    assert [len(each.images) for each in report.copies] == [5] * 12
    assert len(set(report.groups)) == 12


def test_more_copies_than_a_bucket_holds_are_one_group(originals):
    pairs = SignatureIndex([originals[0].signature] * 150 + [originals[1].signature]).pairs()
    assert group_numbers(151, pairs).tolist() == [0] * 150 + [1]


def test_the_aperture_is_found_in_a_cropped_field():
    rows, columns = np.indices((300, 340)) + 0.5
    pixels = (np.hypot(columns - 150, rows - 160) < 190)[..., None] * np.array([180, 90, 40], np.uint8)
    _, aperture = find_landmarks(pixels)
    assert (aperture.x, aperture.y, aperture.side) == pytest.approx((150, 160, 380), abs=2)


@given(st.integers(1, 500), st.integers(1, 500), st.sampled_from([0, 90, 255]))
def test_a_blank_picture_of_any_shape_is_no_eye(width, height, level):
    blank = signature(np.full((height, width, 3), level, np.uint8))
    assert not SignatureIndex([blank]).contains(blank)


def test_seen_eyes_are_small_and_outlast_saving(originals, tmp_path):
    SeenEyes.from_facts(originals[:6]).save(tmp_path / "seen.json")
    assert max(len(each.signature.data + each.fingerprint.bits) for each in originals) < 1000
    seen = SeenEyes.load(tmp_path / "seen.json")
    assert [seen.contains(each) for each in originals] == [True] * 6 + [False] * 6
    assert not SeenEyes.from_facts([]).contains(originals[0])


def test_a_list_of_fingerprints_is_still_read(originals, tmp_path):
    write_json(tmp_path / "seen.json", [originals[0].fingerprint.to_text()])
    assert [SeenEyes.load(tmp_path / "seen.json").contains(each) for each in originals[:2]] == [True, False]


@pytest.mark.parametrize("stored", [{}, 3, [3], {"fingerprints": [], "signatures": ["AAAA"]}])
def test_a_damaged_file_is_refused(tmp_path, stored):
    write_json(tmp_path / "seen.json", stored)
    with pytest.raises(GfuseError, match="damaged"):
        SeenEyes.load(tmp_path / "seen.json")


def test_a_stored_signature_still_matches_its_photograph(request):
    """Runs and shipped weights hold signatures, so a change that fails here makes them forget what they learned."""
    stored = Signature.from_text((request.path.parent / "synthetic_eye.signature").read_text().strip())
    fresh = signature(read_photo(request.path.parents[1] / "saved_runs/format1/synthetic_eye.jpg").pixels)
    assert len(stored.views) == len(fresh.views)
    for then, now in zip(stored.views, fresh.views, strict=True):
        assert len(set(then["hashes"]) & set(now["hashes"])) > 32


def test_real_second_photographs_are_joined_and_lens_dust_is_not(real_data):
    def joined(*names):
        return len(set(group_numbers(2, copy_links([inspect(read_photo(real_data / name)) for name in names])))) == 1

    assert joined("origa/images/313.jpg", "origa/images/314.jpg")
    assert not joined("odir/images/2112_right.jpg", "odir/images/2113_right.jpg")
    assert not joined("odir/images/2181_left.jpg", "odir/images/2181_right.jpg")
