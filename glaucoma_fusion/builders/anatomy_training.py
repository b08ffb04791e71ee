"""`gfuse anatomy train`: the fundus network, a locator or a U-Net segmenter, from photographs with masks."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from glaucoma_fusion.anatomy import model_files, segmenter
from glaucoma_fusion.anatomy.learning import self_training
from glaucoma_fusion.anatomy.learning.scenes import Scene, read_masked
from glaucoma_fusion.anatomy.locator import Network
from glaucoma_fusion.anatomy.model_files import FORMAT, FUNDUS, FUNDUS_SEEN_FILE, LOCATOR
from glaucoma_fusion.audit.seen_eyes import SeenEyes
from glaucoma_fusion.builders.fundus_examples import content_key, read_examples
from glaucoma_fusion.data.corrections import apply_corrections, is_corrections_file
from glaucoma_fusion.data.data_source import as_sources
from glaucoma_fusion.data.fingerprints import fingerprint
from glaucoma_fusion.data.images import read_photo
from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.data.sources import Found, Paths, load_data, load_inputs
from glaucoma_fusion.errors import GfuseError, UsageError
from glaucoma_fusion.evaluation.anatomy_scores import in_split
from glaucoma_fusion.system.cache import key_of
from glaucoma_fusion.system.devices import choose_device
from glaucoma_fusion.system.output import adding_to
from glaucoma_fusion.system.progress import note, track
from glaucoma_fusion.system.resuming import Identity, check_resumable
from glaucoma_fusion.system.storage import read_json, replacing, write_json

STEPS = {LOCATOR: (500, 600, 1500), FUNDUS: (700,)}
SEGMENTER_STEPS = (1300, 2200)
CHECKPOINTS = "rounds"
NO_MASKS = "no photograph has a mask. Give a table with the columns image, disc_mask and cup_mask"

Record = dict[str, Any]  # what NAME.json holds


def train_anatomy(
    data: Paths,
    out: Path | str,
    *,
    name: str = "segmenter",
    split: str | None = None,
    hold_out: str | None = None,
    unlabelled: Sequence[Path] = (),
    steps: Sequence[int] | None = None,
    seed: int = 0,
    device: str = "auto",
) -> Path:
    """Train one network into the folder `out` and return its file. The same call resumes.

    The name "fundus" trains the fundus network, on masks and diagnoses. "locator" trains the locator, and any other
    name a U-Net segmenter; those read no diagnosis, and `steps` has one count for each of their rounds. Only the rows
    of `split` are used, and none of `hold_out`.
    """
    steps = list(steps or STEPS.get(name, SEGMENTER_STEPS))
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]*", name):
        raise UsageError(f"--name takes lower-case letters, digits, - and _, not {name!r}")
    if min(steps) < 1 or seed < 0:
        raise UsageError("--steps must be at least 1, and --seed at least 0")
    if name == FUNDUS and (len(steps) > 1 or unlabelled):
        raise UsageError("the fundus network trains in one round: give --steps one count, and no --unlabelled")
    samples, notes = _labelled_and_corrected(data) if name == FUNDUS else (load_inputs(data), [])
    for message in notes:
        note(message)
    held_out = set(in_split(samples, hold_out)) if hold_out else set()
    samples = [sample for sample in in_split(samples, split) if sample not in held_out]
    target, record = Path(out, f"{name}.onnx"), {"format": FORMAT, "seed": seed, "steps": steps}
    with adding_to(Path(out)):
        if name == FUNDUS:
            _train_fundus(samples, target, record, device)
        else:
            _train_in_rounds(with_masks(samples), load_inputs(unlabelled) if unlabelled else [], target, record)
    return target


def _labelled_and_corrected(data: Paths) -> Found:
    """A corrected photograph that no labelled source holds teaches its outlines and no diagnosis."""
    sources = as_sources(data)
    labelled = [replace(each, corrections=None) for each in sources if not is_corrections_file(each)]
    samples, notes = load_data(labelled) if labelled else ([], [])
    samples, said = apply_corrections(samples, sources)
    return samples, notes + said


def with_masks(samples: Sequence[Sample]) -> list[Sample]:
    masked = [sample for sample in samples if sample.has_outlines]
    if not masked:
        raise GfuseError(NO_MASKS)
    if len(masked) < len(samples):
        note(f"{len(samples) - len(masked)} photographs have no mask and are left out; --unlabelled can use such ones.")
    return masked


def _train_fundus(samples: Sequence[Sample], target: Path, record: Record, device: str) -> None:
    if not any(sample.has_outlines for sample in samples):
        raise GfuseError(NO_MASKS)
    examples, facts = read_examples(samples)
    if len({example.glaucoma for example in examples} - {None}) < 2:
        raise GfuseError("the fundus network needs eyes with glaucoma and eyes without. Add a column label")
    record |= {"kind": FUNDUS, "data": key_of([(content_key(s), s.source, s.label) for s in samples])}
    _check_same_training(target, record)
    if target.is_file():
        note(f"{target} is already trained")
        return

    from glaucoma_fusion.anatomy.learning.fundus_trainer import fit_fundus_network
    from glaucoma_fusion.networks.onnx_export import to_onnx

    checkpoint = target.parent / CHECKPOINTS / f"{key_of(record)[:16]}.npz"
    network = fit_fundus_network(examples, record["steps"][0], record["seed"], checkpoint, choose_device(device))
    SeenEyes.from_facts(facts).save(target.with_name(FUNDUS_SEEN_FILE))
    masked = sum(sample.has_outlines for sample in samples)
    _save(target, to_onnx(network, "int8"), record | {"with_masks": masked, "without_masks": len(samples) - masked})


def _train_in_rounds(masked: Sequence[Sample], unmasked: Sequence[Sample], target: Path, record: Record) -> None:
    out, is_locator, samples = target.parent, target.stem == LOCATOR, [*masked, *unmasked]
    read = track(samples, "Reading photographs", len(samples))
    seen = {} if is_locator else {"seen": sorted(fingerprint(read_photo(sample.path)).to_text() for sample in read)}
    record |= {"data": key_of(target.stem, [content_key(sample) for sample in samples])}
    _check_same_training(target, record)

    from glaucoma_fusion.anatomy.learning import rounds
    from glaucoma_fusion.networks.onnx_export import to_onnx

    recipe = rounds.LOCATOR if is_locator else rounds.SEGMENTER
    scenes = [recipe.scene_of(read_masked(sample)) for sample in track(masked, "Reading masks", len(masked))]

    def label(network: Network) -> list[Scene]:
        if not unmasked:
            return []
        if not is_locator:
            return self_training.with_masks(model_files.load_network(model_files.locator_file(out)), network, unmasked)
        teacher = model_files.load_weights(out if model_files.segmenter_files(out) else None)
        outliner = (
            teacher.fundus.outline if teacher.fundus else partial(segmenter.segment, [teacher.segmenters[0].network])
        )
        return self_training.with_positions(network, outliner, unmasked)

    model = rounds.train_rounds(
        recipe, scenes, label, record["steps"], record["seed"], out / CHECKPOINTS, record["data"]
    )
    _save(
        target, to_onnx(model, "float16"), record | {"with_masks": len(masked), "without_masks": len(unmasked)} | seen
    )


def _save(target: Path, graph: bytes, record: Record) -> None:
    with replacing(target) as partial_file:
        partial_file.write_bytes(graph)
        write_json(target.with_suffix(".json"), record)


def _check_same_training(target: Path, record: Record) -> None:
    """Only the same training, carried on for more rounds, may replace a network."""
    beside = target.with_suffix(".json")
    if not target.exists() and not beside.exists():
        return
    old = read_json(beside) if beside.is_file() else None
    if not (isinstance(old, dict) and isinstance(old.get("steps"), list)):
        raise GfuseError(f"{target} exists and gfuse did not write it. Choose another --name or --out")
    carried_on = record | {"steps": record["steps"][: len(old["steps"])]}
    was, now = (
        Identity({key: each.get(key) for key in ("seed", "steps")}, {"it learned from other data": each.get("data")})
        for each in (old, carried_on)
    )
    check_resumable(target, "network", was, now)
