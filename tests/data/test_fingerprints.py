import io

import numpy as np
import pytest
from PIL import Image, ImageOps

from glaucoma_fusion.data.fingerprints import MIRRORS, Fingerprint, FingerprintIndex, fingerprint
from glaucoma_fusion.data.images import Photo
from glaucoma_fusion.data.phantom import draw_eye


def of(image):
    return fingerprint(Photo(np.asarray(image), *image.size))


def saved_again(image):
    stream = io.BytesIO()
    image.save(stream, "JPEG", quality=60)
    return Image.open(stream)


@pytest.fixture(scope="module")
def eyes():
    return [Image.fromarray(draw_eye(seed, size=224, whole_field=seed % 2 == 0).pixels) for seed in range(24)]


@pytest.mark.parametrize(
    "change",
    [
        saved_again,
        ImageOps.mirror,
        ImageOps.flip,
        lambda image: image.transpose(Image.Transpose.ROTATE_90),
        lambda image: image.resize((300, 200)),
        lambda image: ImageOps.expand(image, (60, 0)),
        lambda image: saved_again(ImageOps.mirror(image.resize((160, 160)))),
    ],
)
def test_copies_are_found_and_distinct_eyes_are_not(eyes, change):
    originals, copies = [of(image) for image in eyes], [of(change(image)) for image in eyes[:6]]
    assert [FingerprintIndex(originals).find(copy) for copy in copies] == list(range(6))
    assert FingerprintIndex(originals[6:]).find(copies[0]) is None
    assert FingerprintIndex(originals + copies).pairs() == [(index, 24 + index) for index in range(6)]


def test_blank_frames_are_copies_of_nothing():
    blanks = [of(Image.new("RGB", (64, 64), colour)) for colour in ("black", "white", "red")]
    assert FingerprintIndex(blanks).pairs() == []
    assert FingerprintIndex(blanks).find(blanks[1]) is None
    assert FingerprintIndex([]).find(blanks[0]) is None


def test_text_form_round_trips(eyes):
    assert Fingerprint.from_text(of(eyes[0]).to_text()) == of(eyes[0])
    with pytest.raises(ValueError, match="not a fingerprint"):
        Fingerprint.from_text("AAAA")


def test_bucketing_finds_planted_copies_among_thousands():
    generator = np.random.default_rng(0)
    words = generator.integers(0, 2**64, (5000, 2, 8), np.uint64)
    noise = np.packbits(generator.random((100, 2, 512)) < 0.1, axis=2).view(np.uint64)
    copies = words[:100] ^ noise ^ MIRRORS[1]
    index = FingerprintIndex(Fingerprint(each.tobytes()) for each in [*words, *copies])
    assert index.pairs() == [(position, 5000 + position) for position in range(100)]
