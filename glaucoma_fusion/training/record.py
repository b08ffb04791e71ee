"""run.json: all that is needed to repeat a run, and to tell whether a folder holds this run or another."""

import json
import os
import platform
from collections.abc import Mapping
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.members.names import CLINICAL, DBN, GAN
from glaucoma_fusion.runs.folder import FORMAT_VERSION
from glaucoma_fusion.system.cache import key_of
from glaucoma_fusion.training.plan import Plan
from glaucoma_fusion.training.roster import Seat
from glaucoma_fusion.training.settings import Settings, bears_on

LIBRARIES = ("glaucoma-fusion", "keras", "onnxruntime", "scikit-learn", "numpy", "pillow")
MEASUREMENTS = "measurements from automatic outlines of the disc and cup, with age and sex where known"
SEARCHES = {"gravity": "fractional gravitational search", "backprop": "back-propagation"}
AUGMENTATIONS = {
    "none": "without augmentation",
    "mild": "with random scaling, translation, rotation and reflection",
    "strong": "with random enlargement by up to 2, rotation by up to 90°, and shifts of 4 to 31%",
}


def settings_json(settings: Settings) -> dict[str, Any]:
    # Weights and unlabelled images are known by digests in the member's entry; their place is this machine's business.
    weights = {name: Path(choice).name for name, choice in settings.weights.items()}
    unlabelled = settings.unlabelled and [Path(folder).resolve().name for folder in settings.unlabelled]
    return json.loads(json.dumps({**asdict(settings), "weights": weights, "unlabelled": unlabelled}))


def describe(plan: Plan) -> dict[str, Any]:
    samples, records = plan.pictures.samples, plan.pictures.records
    rows = [
        (s.image, s.label, r.digest, s.age, s.sex, group, int(fold))
        for s, r, group, fold in zip(samples, records, plan.groups, plan.folds, strict=True)
    ]
    cdr = None if plan.targets.cdr is None else plan.targets.cdr.round(6).tolist()
    backend = os.environ.get("KERAS_BACKEND") or "tensorflow"
    return {
        "format_version": FORMAT_VERSION,
        "complete": False,
        "classes": list(plan.classes),
        "settings": settings_json(plan.settings),
        "schedule": None if plan.settings.recipe == "quick" else asdict(plan.settings.schedule(len(plan.classes))),
        "framing": {**asdict(plan.pictures.framing), "kinds": list(plan.pictures.framing.kinds)},
        "members": {seat.name: _member(plan, seat) for seat in plan.seats},
        "left_out": dict(plan.left_out),
        "unusable": plan.unusable(),
        "notes": list(plan.notes),
        "data": {
            "fingerprint": key_of(rows, cdr),
            "frames": key_of(
                [plan.pictures.key(row, view) for row, r in enumerate(records) for view in r.sighting.frames]
            ),
            "sources": list(dict.fromkeys(sample.source for sample in samples)),
            "images": len(samples),
            "grey": sum(record.facts.grey for record in records),
        },
        "method": _method(plan),
        "versions": {"python": platform.python_version(), **{name: version(name) for name in (*LIBRARIES, backend)}},
        "backend": backend,
        "device": plan.device,
        "seconds": 0.0,
    }


def _member(plan: Plan, seat: Seat) -> dict[str, Any]:
    entry = seat.to_json() | ({"schedule": asdict(plan.schedule_of(seat))} if seat.scratch else {})
    if plan.outside and seat.kind == GAN:
        digests = [record.digest for record in plan.outside.pictures.records]
        entry["unlabelled"] = key_of([[digests[row] for row in job.outside] for job in plan.jobs(seat)])
    return entry


def check_same_settings(folder: Path, earlier: Mapping[str, Any], settings: Settings) -> None:
    was, now = settings_json(Settings()) | earlier.get("settings", {}), settings_json(settings)
    changes = [f"{key} was {was.get(key)}, and is now {value}" for key, value in now.items() if was.get(key) != value]
    _refuse(folder, changes)


def check_same_run(folder: Path, earlier: Mapping[str, Any], record: Mapping[str, Any]) -> None:
    """A default member that had no weights before may be new; nothing else may differ."""
    changes = []
    if earlier["data"]["fingerprint"] != record["data"]["fingerprint"]:
        changes.append("the images, their labels or their folds have changed")
    elif any(earlier[key] != record[key] for key in ("framing", "schedule")) or earlier["data"] != record["data"]:
        changes.append("it was begun with another version of gfuse, another machine, or another name for its data")
    changes += [
        f"the member {name}{', or its unlabelled images,' if 'unlabelled' in was else ''} has changed"
        for name, was in earlier["members"].items()
        if record["members"].get(name) != was
    ]
    _refuse(folder, changes)


def _refuse(folder: Path, changes: list[str]) -> None:
    if changes:
        raise GfuseError(f"{folder} holds another run: {'; '.join(changes)}. Give --out a new folder.")


def _method(plan: Plan) -> str:
    """The methods paragraph's sentences on the members."""
    framing, settings = plan.pictures.framing, plan.settings
    seen = {
        "disc": f"a crop of {framing.scale:g} disc diameters around the automatically located disc"
        + (", normalised in colour" if framing.even_colour else ""),
        "field": "the whole field",
    }
    sentences = []
    if views := dict.fromkeys(seat.view for seat in plan.seats if seat.backbone):
        sentences.append(f"The networks saw {' or '.join(seen[view] for view in views)}.")
    sentences += dict.fromkeys(_training_of(plan, seat) for seat in plan.seats)
    if settings.labelled_share < 1:
        sentences.append(
            f"Each model was given the labels of a stratified random {100 * settings.labelled_share:g}% of its "
            "training patients, and of at least one in each class."
        )
    return " ".join(sentences)


def _training_of(plan: Plan, seat: Seat) -> str:
    settings, schedule = plan.settings, plan.schedule_of(seat)
    if seat.kind == CLINICAL:
        return f"The clinical member was a regularised linear model of {MEASUREMENTS}."
    if seat.kind == DBN:
        return (
            f"The deep belief network read {MEASUREMENTS}; its three hidden layers were pre-trained as restricted "
            f"Boltzmann machines, and all weights were then tuned by {SEARCHES[settings.search]}."
        )
    descent = (
        f"{schedule.epochs} epochs ({schedule.optimizer}, learning rate {schedule.learning_rate:g}, "
        f"batches of {schedule.batch_size})"
    )
    augmentation = AUGMENTATIONS[settings.augmentation_used]
    if seat.scratch:
        weighted = "" if settings.recipe == "paper" else ", with classes weighted equally"
        return f"{_from_scratch(plan, seat)} was trained from random weights for {descent}{weighted}, {augmentation}."
    each = "each other network" if any(other.scratch for other in plan.seats) else "each network"
    head = (
        "an L2-regularised linear head was fitted on the standardised, average-pooled maps of its last three stages"
        + (", with classes weighted equally within each source" if plan.targets.cdr is None else ", to the area CDR")
    )
    if plan.targets.cdr is None and settings.cdr_weight and any(other.view == "disc" for other in plan.seats):
        head += f", plus, for the disc, a ridge regression on the measured CDR (weight {settings.cdr_weight:g})"
    return {
        "quick": f"{each.capitalize()} was frozen, and {head}.",
        "tuned": f"For {each}, {head}; its last block and the head were then fine-tuned for {descent} on plain "
        "and augmented crops.",
        "paper": f"Every layer of {each} was trained for {descent} under a pooled linear head, {augmentation}.",
    }[settings.recipe]


def _from_scratch(plan: Plan, seat: Seat) -> str:
    if seat.kind != GAN:
        activation = f", with the activation {plan.settings.activation},"
        return f"The network {seat.kind}" + (activation if bears_on("activation", seat.kind, "") else "")
    if not plan.settings.gan:
        return "The network ssgan, on the labelled images alone and without its generator,"
    outside = " and further unlabelled ones" if plan.outside else ""
    return (
        "The network ssgan, the discriminator of a semi-supervised GAN with feature matching, which told the "
        f"training images{outside} from generated ones as it learned the classes,"
    )
