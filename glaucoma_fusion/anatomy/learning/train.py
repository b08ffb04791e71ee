"""`gfuse anatomy train`: a segmenter or a locator, from photographs with masks and others without."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

from glaucoma_fusion.anatomy import model_files
from glaucoma_fusion.anatomy.learning import self_training
from glaucoma_fusion.anatomy.learning.scenes import Scene, read_masked
from glaucoma_fusion.anatomy.locator import Network
from glaucoma_fusion.data.fingerprints import fingerprint
from glaucoma_fusion.data.images import read_file, read_photo
from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.data.sources import load_inputs
from glaucoma_fusion.errors import GfuseError, UsageError
from glaucoma_fusion.evaluation.anatomy_scores import in_split
from glaucoma_fusion.system.progress import note, track
from glaucoma_fusion.system.resuming import Identity, check_resumable
from glaucoma_fusion.system.storage import read_json, replacing, write_json

LOCATOR_STEPS = (500, 600, 1500)
SEGMENTER_STEPS = (1300, 2200)
CHECKPOINTS = "rounds"


def train_anatomy(
    data: Sequence[Path],
    out: Path,
    *,
    name: str = "segmenter",
    split: str | None = None,
    unlabelled: Sequence[Path] = (),
    steps: Sequence[int] | None = None,
    seed: int = 0,
) -> Path:
    """Train one network into the folder `out` and return its file. The name "locator" trains the locator.

    `steps` has one count for each round. Diagnoses are never read. The same call resumes after its last whole round.
    """
    out, is_locator = Path(out), name == model_files.LOCATOR
    steps = list(steps or (LOCATOR_STEPS if is_locator else SEGMENTER_STEPS))
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]*", name):
        raise UsageError(f"--name takes lower-case letters, digits, - and _, not {name!r}")
    if min(steps) < 1 or seed < 0:
        raise UsageError("--steps must be at least 1, and --seed at least 0")
    marked = with_masks(data, split)
    unmarked = load_inputs(unlabelled) if unlabelled else []
    seen, contents = [], hashlib.sha256(name.encode())
    for sample in track(marked + unmarked, "Reading photographs", len(marked + unmarked)):
        photo = read_photo(sample.path)
        seen.append(fingerprint(photo).to_text())
        contents.update(photo.digest.encode())
    for path in (path for sample in marked for path in (sample.disc_mask, sample.cup_mask) if path):
        contents.update(read_file(path))
    key = contents.hexdigest()
    record = {"format": model_files.FORMAT, "data": key, "seed": seed, "steps": steps}
    target = out / f"{name}.onnx"
    _check_free(target, record)

    from glaucoma_fusion.anatomy.learning import rounds
    from glaucoma_fusion.networks.onnx_export import to_onnx

    part = rounds.LOCATOR if is_locator else rounds.SEGMENTER
    scenes = [part.scene_of(read_masked(sample)) for sample in track(marked, "Reading masks", len(marked))]

    def label(network: Network) -> list[Scene]:
        if not unmarked:
            return []
        if is_locator:
            return self_training.with_positions(network, _first_segmenter(out), unmarked)
        return self_training.with_masks(model_files.load_network(model_files.locator_file(out)), network, unmarked)

    model = rounds.train_rounds(part, scenes, label, steps, seed, out / CHECKPOINTS, key)
    counts = {"with_masks": len(marked), "without_masks": len(unmarked)}
    with replacing(target) as partial:
        partial.write_bytes(to_onnx(model, "float16"))
        write_json(target.with_suffix(".json"), record | counts | ({} if is_locator else {"seen": sorted(seen)}))
    return target


def with_masks(data: Sequence[Path], split: str | None = None) -> list[Sample]:
    samples = in_split(load_inputs(data), split)
    marked = [sample for sample in samples if sample.disc_mask]
    if not marked:
        raise GfuseError("no photograph has a mask. Give a table with the columns image, disc_mask and cup_mask")
    if len(marked) < len(samples):
        note(f"{len(samples) - len(marked)} photographs have no mask and are left out; --unlabelled can use such ones.")
    return marked


def _first_segmenter(out: Path) -> Network:
    return model_files.load_weights(out if model_files.segmenter_files(out) else None).segmenters[0].network


def _check_free(target: Path, record: dict[str, object]) -> None:
    """Only the same training, carried on for more rounds, may replace a network."""
    beside = target.with_suffix(".json")
    if not target.exists() and not beside.exists():
        return
    old = read_json(beside) if beside.is_file() else None
    if not (isinstance(old, dict) and isinstance(old.get("steps"), list)):
        raise GfuseError(f"{target} exists and gfuse did not write it. Choose another --name or --out")
    carried_on = record | {"steps": record["steps"][: len(old["steps"])]}  # type: ignore[index]
    was, now = (
        Identity({key: each.get(key) for key in ("seed", "steps")}, {"it learned from other data": each.get("data")})
        for each in (old, carried_on)
    )
    check_resumable(target, "network", was, now)
