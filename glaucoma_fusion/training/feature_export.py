"""`features`: what a member's head would read for each image, before any training."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import numpy as np

from glaucoma_fusion.anatomy.model_files import DEFAULT_FOLDER
from glaucoma_fusion.audit.seen_eyes import seen_by_anatomy
from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.data.sources import Paths, load_inputs
from glaucoma_fusion.ensemble.registry import ENTRIES, make_member
from glaucoma_fusion.ensemble.settings import Settings
from glaucoma_fusion.errors import GfuseError, UsageError
from glaucoma_fusion.members import feature_table
from glaucoma_fusion.members.feature_table import MEMBER, SEEN, STATUS, VIEW, FeatureTable
from glaucoma_fusion.members.interface import MemberContext, MemberSpec
from glaucoma_fusion.members.linear import LinearHeadMember
from glaucoma_fusion.preprocessing.training_images import ImageRecord, TrainingImages, preprocess_each
from glaucoma_fusion.preprocessing.views import Framing, View
from glaucoma_fusion.recipes.training_data import Targets, TrainingData
from glaucoma_fusion.system.devices import choose_device
from glaucoma_fusion.system.progress import note
from glaucoma_fusion.system.wording import some
from glaucoma_fusion.training.planning.anatomy_choice import choose_anatomy, first_look
from glaucoma_fusion.training.planning.member_specs import find_weights, prepare_entries


@dataclass(frozen=True, eq=False)
class Features:
    images: list[str]  # in input order
    values: np.ndarray  # (images, features), float32; NaN where the status is not "ok"
    statuses: list[str]
    unreadable: list[str]  # images


def features(
    inputs: Paths,
    member: str,
    out: Path | str | None = None,
    *,
    view: str = "disc",
    backbone: Mapping[str, str] | None = None,
    scaling: Mapping[str, str] | None = None,
    weights: Mapping[str, str] | None = None,
    anatomy: Path | str | None = None,
    device: str = "auto",
) -> Features:
    """The frozen features of `member` for each input. `out` is a .csv or .npz file, which `--features` reads.

    The other options are those of `Settings`. A member with a view of its own ignores `view`.
    """
    offered = [*(name for name, entry in ENTRIES.items() if entry.has_features), *(backbone or ())]
    if member not in offered:
        raise UsageError(f"--member takes {', '.join(offered)}, or the name of a --backbone; not {member!r}")
    if view not in ("disc", "field"):
        raise UsageError(f"--view takes disc, field; not {view!r}")
    settings = Settings(
        models=(member,),
        recipe="quick",
        backbone=backbone or {},
        scaling=scaling or {},
        weights=weights or {},
        anatomy=str(anatomy) if anatomy else None,
    )
    if out:
        _check_replaceable(Path(out))
    samples, chosen_device = load_inputs(inputs), choose_device(device)
    [entry], notes = prepare_entries(settings, samples)
    spec = MemberSpec(member, entry, entry.view or cast(View, view), find_weights(settings, {})[0].get(member))
    for message in notes:
        note(message)

    records, framing = _preprocess(samples, settings, spec)
    read = {row: record for row, record in enumerate(records) if isinstance(record, ImageRecord)}
    pictures = TrainingImages([samples[row] for row in read], list(read.values()), framing)
    statuses = [r if isinstance(r, str) else pictures.framing.refusal(r.findings, spec.view) or "ok" for r in records]
    if "ok" not in statuses:
        raise GfuseError(f"{member} can use none of the images: {some(list(dict.fromkeys(statuses)))}.")
    model = cast(LinearHeadMember, make_member(spec, settings, MemberContext(2, pictures.framing, chosen_device)))
    no_labels = np.zeros(len(pictures), int)
    computed = model.training_features(TrainingData(pictures, Targets(2, no_labels, no_labels)))
    values = np.full((len(samples), computed.shape[1]), np.nan, np.float32)
    values[np.array(statuses) == "ok"] = computed[pictures.usable(spec.view)]

    images = [sample.image for sample in samples]
    maker = member if member in ENTRIES else ""  # a --backbone's head is the usual one
    columns: dict[str, list[str]] = {STATUS: statuses, MEMBER: [maker] * len(images), VIEW: [spec.view] * len(images)}
    if entry.needs_fundus_network:
        known = seen_by_anatomy(framing.anatomy or DEFAULT_FOLDER)
        columns[SEEN] = [
            "yes" if row in read and known.contains(read[row].facts) else "no" for row in range(len(images))
        ]
        if count := columns[SEEN].count("yes"):
            note(f"The network learned from {count:,} of these photographs or copies, so --features will refuse those.")
    if out:
        feature_table.write_feature_table(Path(out), FeatureTable(images, values, columns))
    return Features(images, values, statuses, [image for row, image in enumerate(images) if row not in read])


def _preprocess(samples: list[Sample], settings: Settings, spec: MemberSpec) -> tuple[list[ImageRecord | str], Framing]:
    """With the anatomy model that `train` would choose, so that the crops are the same."""
    kept = spec.entry.needs_fundus_network or settings.anatomy  # nothing is scored here, so it may know the images
    framing = Framing(anatomy=choose_anatomy(settings, () if kept else first_look(samples)).folder)
    records = preprocess_each(samples, framing, [spec.view])
    facts = ((s, r.facts) for s, r in zip(samples, records, strict=True) if isinstance(r, ImageRecord))
    if not kept and framing.anatomy == DEFAULT_FOLDER:
        checked = replace(framing, anatomy=choose_anatomy(settings, facts).folder)
        if checked != framing:
            return preprocess_each(samples, checked, [spec.view]), checked
    return records, framing


def _check_replaceable(out: Path) -> None:
    feature_table.check_suffix(out)
    try:
        is_ours = not out.exists() or STATUS in feature_table.read_feature_table(out).columns
    except GfuseError:
        is_ours = False
    if not is_ours or out.is_symlink():
        raise GfuseError(f"{out} exists, and `gfuse features` did not write it. Move it, or give --out another file.")
