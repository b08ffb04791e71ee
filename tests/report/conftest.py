from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.special import softmax

from glaucoma_fusion.audit.auditing import Audit
from glaucoma_fusion.audit.shortcuts import Shortcut
from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.fusion.result_files import write_results
from glaucoma_fusion.metrics.predictions import Predictions, write_predictions
from glaucoma_fusion.report.html_report import write_report
from glaucoma_fusion.system.storage import read_json, write_json


@pytest.fixture(scope="session")
def make_members():
    """Three made-up members that err now and then, on patients with two images each, in five folds."""

    def make(count=120, classes=("normal", "glaucoma"), seed=0, truth=None, folds=None, skill=2.0):
        random, k = np.random.default_rng(seed), len(classes)
        truth = np.arange(count) // 2 % k if truth is None else truth
        images, labels = [f"{t}/{row}.png" for row, t in enumerate(truth)], [classes[t] for t in truth]
        groups = [f"g{row // 2}" for row in range(count)]
        folds = [row // 2 % 5 for row in range(count)] if folds is None else folds
        common = skill * np.eye(k)[truth] + random.normal(size=(count, k))
        logits = {name: common + random.normal(size=(count, k)) for name in ("resnet50", "resnet50_field", "alexnet")}
        return {name: Predictions(classes, images, labels, softmax(z, 1), groups, folds) for name, z in logits.items()}

    return make


@pytest.fixture(scope="session")
def run(tmp_path_factory, make_members):
    """A finished run, whose photographs have since been deleted. No test may change it."""
    folder, members = tmp_path_factory.mktemp("run"), make_members()
    photo = tmp_path_factory.mktemp("photos") / "a.png"
    Image.new("RGB", (600, 400), (200, 80, 30)).save(photo)
    curve = {"loss": [0.6, 0.4], "accuracy": [0.7, 0.8], "held_out_loss": [0.6, 0.5], "held_out_accuracy": [0.7, 0.75]}
    for name, member in members.items():
        write_predictions(folder / "members" / name / "predictions.csv", member)
        folds = [{"fold": 0, **curve}, {"fold": None, **curve, "held_out_loss": [], "held_out_accuracy": []}]
        write_json(folder / "members" / name / "history.json", {"seconds": 12.0, "folds": folds})
    saved = read_json(Path(__file__).parents[1] / "saved_runs/format1/run/run.json")
    record = {
        **saved,
        "classes": ["normal", "glaucoma"],
        "settings": saved["settings"] | {"split": "folds", "seed": 3, "rule": "mean"},
        "members": dict.fromkeys(members, saved["members"]["mobilenet_v2"]),
        "left_out": {"vgg19": "no weights"},
        "notes": ["A note on <b>x</b>."],
        "data": saved["data"] | {"sources": ["north", "south"], "images": 120},
        "method": "Each network was frozen.",
        "versions": {"keras": "3.16"},
        "device": "cpu",
        "seconds": 40.0,
    }
    write_json(folder / "run.json", record)
    counts = {"normal": 60, "glaucoma": 60}
    shortcuts, warnings = (Shortcut("size", 0.91, True),), ("Size gives the label away.",)
    audit = Audit(
        tuple(members["alexnet"].groups), counts, {"north": 80, "south": 40}, 60, 0, 0, (), shortcuts, warnings
    )
    write_json(folder / "audit.json", audit.to_json())
    details = [
        Sample(
            image,
            photo,
            source="north" if row < 80 else "south",
            patient=f"p{row // 2}",
            age=40 + row % 2 * 10,
            sex="male" if row < 30 else None,
        )
        for row, image in enumerate(members["alexnet"].images)
    ]
    cdr = {image: 0.3 + 0.2 * int(image[0]) + row % 7 / 20 for row, image in enumerate(members["alexnet"].images)}
    write_results(folder, members, rule="mean", details=details, cdr=cdr)
    photo.unlink()
    write_report(folder)
    return folder
