import json
import math

import numpy as np
import pytest

from glaucoma_fusion.explain.faithfulness import check_explanations
from glaucoma_fusion.explain.methods import MapMethods


def test_faithful_maps_pass_the_checks(gfuse, planted_run, patched):
    options = ("--member", "alexnet", "--method", "gradcam,occlusion", "--samples", 100, "--check", "--json")
    methods = json.loads(gfuse("explain", patched, "--run", planted_run, *options).stdout)["methods"]
    assert list(methods) == ["gradcam", "occlusion"]
    for means in methods.values():
        assert means["fall_hottest"] > means["fall_random"] + 1
        assert means["correlation_randomised"] < 0.8  # not near 0: so stark a patch moves a random network too


def test_a_map_that_ignores_the_network_fails_them(planted_run, patched, monkeypatch):
    away = np.hypot(*(np.indices((300, 300)) - np.array([299, 0])[:, None, None]))  # from the corner across the patch
    monkeypatch.setattr(MapMethods, "on_crop", lambda *_: 1 - 1e-6 * away)
    check = check_explanations(patched, planted_run, methods=["lime"], member="alexnet")
    [trial] = check.trials
    assert trial.fall_hottest < trial.fall_random + 1
    assert trial.correlation_randomised == pytest.approx(1)
    scale = json.loads((planted_run / "run.json").read_text())["framing"]["scale"]
    assert trial.heat_on_disc == pytest.approx(math.pi / 4 / scale**2, abs=0.02)  # a circle in a square
    assert check.text().endswith("Means over 1 image; 0 skipped. Drops are in logits.")


def test_a_member_without_maps_cannot_be_checked(gfuse, planted_run, patched):
    result = gfuse("explain", patched, "--run", planted_run, "--member", "clinical", "--check", status=1)
    assert "clinical reads measurements only" in result.stderr
