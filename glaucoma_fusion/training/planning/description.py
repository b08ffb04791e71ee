"""The record that a plan leaves, and whether a folder's record is that of the same run."""

import platform
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from glaucoma_fusion.ensemble.settings import Settings
from glaucoma_fusion.runs.record import DataSummary, RunRecord, spec_json, without_paths
from glaucoma_fusion.system.cache import code_version, key_of
from glaucoma_fusion.system.devices import backend_name
from glaucoma_fusion.system.resuming import Identity, check_resumable
from glaucoma_fusion.training.planning.plan import Plan

LIBRARIES = ("glaucoma-fusion", "keras", "onnxruntime", "scikit-learn", "numpy", "pillow")
TRAINING_CODE = ("anatomy", "networks", "preprocessing", "recipes", "members", "variants")


def describe(plan: Plan) -> RunRecord:
    pictures = plan.pictures
    rows = [
        (s.image, s.label, r.digest, s.age, s.sex, group, int(fold))
        for s, r, group, fold in zip(pictures.samples, pictures.records, plan.groups, plan.folds, strict=True)
    ]
    cdr = None if plan.targets.cdr is None else plan.targets.cdr.round(6).tolist()
    crops = [pictures.key(row, view) for row, r in enumerate(pictures.records) for view in r.findings.frames]
    return RunRecord(
        classes=plan.classes,
        settings=without_paths(plan.settings),
        framing=pictures.framing,
        anatomy=plan.anatomy,
        members={spec.name: replace(spec, details=plan.member(spec).details(plan.data)) for spec in plan.specs},
        data=DataSummary(
            fingerprint=key_of(rows, cdr),
            frames=key_of(crops),
            sources=list(dict.fromkeys(sample.source for sample in pictures.samples)),
            images=len(pictures),
            grey=sum(record.facts.grey for record in pictures.records),
        ),
        method=_method(plan),
        versions=library_versions(),
        backend=backend_name(),
        device=plan.device,
        code=code_version(*TRAINING_CODE),
        left_out=plan.left_out,
        unusable=plan.unusable(),
        notes=tuple(plan.notes),
    )


def library_versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{name: version(name) for name in (*LIBRARIES, backend_name())}}


def check_same_settings(folder: Path, earlier: RunRecord, settings: Settings) -> None:
    check_resumable(folder, "run", _of_settings(earlier.settings), _of_settings(without_paths(settings)))


def check_same_run(folder: Path, earlier: RunRecord, record: RunRecord) -> None:
    """A default member that had no weights before may be new; nothing else may differ."""
    gone = dict.fromkeys(earlier.members)
    check_resumable(folder, "run", _identity(earlier, gone), _identity(record, gone))


def _of_settings(settings: Settings) -> Identity:
    return Identity({name: tuple(v) if isinstance(v, list) else v for name, v in vars(settings).items()})


def _identity(record: RunRecord, expected: dict[str, None]) -> Identity:
    libraries = {name: number for name, number in record.versions.items() if name != "python"}
    members = expected | {name: spec_json(spec) for name, spec in record.members.items()}
    return Identity(
        {"the Keras backend": record.backend, "the device": record.device, **libraries},
        {
            "it was begun with another version of gfuse": record.code,
            "the images, their labels or their folds have changed": record.data.fingerprint,
            "the anatomy model has changed": record.anatomy,
            "it was begun on another machine, or with another name for its data": record.data,
            **{
                f"the member {name}, its weights or its unlabelled images have changed": m
                for name, m in members.items()
            },
        },
    )


def _method(plan: Plan) -> str:
    framing, settings = plan.pictures.framing, plan.settings
    seen = {
        "disc": f"a crop of {framing.scale:g} disc diameters around the automatically located disc"
        + (", normalised in colour" if framing.even_colour else ""),
        "field": "the whole field",
    }
    sentences = []
    if views := dict.fromkeys(spec.view for spec in plan.specs if spec.entry.view is None):
        sentences.append(f"The networks saw {' or '.join(seen[view] for view in views)}.")
    sentences += dict.fromkeys(plan.member(spec).describe(plan.data) for spec in plan.specs)
    if settings.labelled_share < 1:
        sentences.append(
            f"Each model was given the labels of a stratified random {100 * settings.labelled_share:g}% of its "
            "training patients, and of at least one in each class."
        )
    return " ".join(sentences)
