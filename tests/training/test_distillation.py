import numpy as np
import pytest

from glaucoma_fusion import GfuseError, distil
from glaucoma_fusion.networks.registry import BACKBONES
from glaucoma_fusion.networks.weights import read_tensors, resolve


def test_student_comes_closer_to_its_teacher_and_is_saved_like_the_shipped_one(other_eyes, tmp_path):
    out = tmp_path / "alexnet.safetensors"
    losses = distil(other_eyes / "labels.csv", out, steps=20)
    assert np.mean(losses[-5:]) < 0.97 * np.mean(losses[:5])
    assert read_tensors(out).keys() == resolve(BACKBONES["alexnet"]).tensors().keys()
    with pytest.raises(GfuseError, match="exists"):
        distil(other_eyes / "labels.csv", out)
