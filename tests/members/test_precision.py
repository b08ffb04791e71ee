"""The fast paths. Whether it keeps its rule on real photographs is for `benchmarks.precision_check`."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from glaucoma_fusion import Settings
from glaucoma_fusion.data.phantom import draw_eye
from glaucoma_fusion.ensemble.registry import ENTRIES, make_member
from glaucoma_fusion.members.interface import MemberContext, MemberSpec
from glaucoma_fusion.networks.feature_extractor import FeatureExtractor
from glaucoma_fusion.networks.registry import BACKBONES
from glaucoma_fusion.networks.weights import Weights
from glaucoma_fusion.preprocessing.views import Framing, even_colour
from glaucoma_fusion.system.devices import cpu_has_bfloat16


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, "bfloat16"),
        ({"name": "inception_resnet_v2"}, "int8"),
        ({"saved": {"precision": "bfloat16"}}, "bfloat16"),
        ({"saved": {}}, None),
        ({"saved": {"precision": "bfloat16"}, "name": "inception_resnet_v2"}, None),
        ({"saved": {"precision": "bfloat16"}, "native": False}, None),
        ({"choice": "float32"}, None),
        ({"recipe": "paper"}, None),
        ({"name": "resnet18"}, None),
        ({"weights": "file"}, None),
    ],
)
def test_only_checked_networks_take_it_and_a_saved_one_only_if_it_was_fitted_so(monkeypatch, changes, expected):
    monkeypatch.setattr("glaucoma_fusion.members.pretrained.cpu_has_bfloat16", lambda: changes.get("native", True))
    monkeypatch.setenv("GFUSE_PRECISION", changes.get("choice", ""))
    entry, weights = ENTRIES[changes.get("name", "densenet201")], Weights(changes.get("weights", "hub"), "", "0")
    spec = MemberSpec(entry.name, entry, "disc", weights, changes.get("saved", {}))
    context = MemberContext(2, Framing(), run=Path("run") if "saved" in changes else None)
    assert make_member(spec, Settings(recipe=changes.get("recipe", "tuned")), context).fast_path == expected


@pytest.mark.skipif(not cpu_has_bfloat16(), reason="this processor has no bfloat16")
@pytest.mark.parametrize("name", [name for name, backbone in BACKBONES.items() if backbone.fast_path])
def test_it_is_near_float32_and_repeats_exactly_whatever_the_batch(name, published_weights):
    exact = FeatureExtractor(BACKBONES[name], published_weights(BACKBONES[name]), 2)
    fast = replace(exact, fast_path=exact.backbone.fast_path)
    crops = [even_colour(draw_eye(seed, size=300, whole_field=False).pixels) for seed in range(500, 504)]
    outputs = fast.forward(crops)
    pairs = zip([*outputs, *fast.maps(crops[0])], [*exact.forward(crops), *exact.maps(crops[0])], strict=True)
    errors = [np.linalg.norm(ours - reference) / np.linalg.norm(reference) for ours, reference in pairs]
    assert 0 < errors[0] < 0.03
    assert max(errors) < 0.15
    np.testing.assert_array_equal(replace(fast).forward(crops[2:3])[0], outputs[0][2:3])


def test_openvino_is_loaded_without_its_telemetry():
    pytest.importorskip("glaucoma_fusion.system.openvino_runtime")
    code = "import sys, glaucoma_fusion.system.openvino_runtime; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "openvino" in modules
    assert not [name for name in modules if "telemetry" in name]
