"""From photographs with masks or diagnoses to what the fundus network learns from."""

import io
import json
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from glaucoma_fusion.anatomy import outlines
from glaucoma_fusion.anatomy.analysis import analyse
from glaucoma_fusion.anatomy.learning import scenes
from glaucoma_fusion.anatomy.learning.fundus_batches import Example
from glaucoma_fusion.anatomy.learning.scenes import CLOSE_DISC, CLOSE_SPAN, SIZE, Scene
from glaucoma_fusion.anatomy.model_files import SEGMENTERS_FOLDER
from glaucoma_fusion.audit.facts import ImageFacts, inspect
from glaucoma_fusion.data.images import read_photo
from glaucoma_fusion.data.labels import CLINICAL_STAGES
from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.data.vocabulary import is_glaucoma, is_healthy, is_other_disease, meanings
from glaucoma_fusion.system.cache import Cache, code_version, key_of
from glaucoma_fusion.system.progress import note, track
from glaucoma_fusion.system.storage import file_digest
from glaucoma_fusion.system.threads import in_threads
from glaucoma_fusion.system.wording import counted, some


def read_examples(samples: Sequence[Sample]) -> tuple[list[Example], list[ImageFacts]]:
    """An example for each photograph that shows a disc, then synthetic eyes; and the facts of every photograph."""
    cache = Cache()
    read = list(track(in_threads(lambda sample: _close_up(sample, cache), samples), "Cutting discs", len(samples)))
    diagnoses = _diagnoses(samples)
    examples = [
        Example(replace(scene, source=sample.source), sample.has_outlines, *diagnoses[sample.source, sample.label])
        for sample, (scene, _) in zip(samples, read, strict=True)
        if scene
    ]
    if len(examples) < len(samples):
        note(f"No disc shows in {counted(len(samples) - len(examples), 'photograph')}, which are left out.")
    # Without them, the demonstration data would be measured poorly.
    synthetic = [Example(replace(each.close_up(), source="synthetic eyes"), True, None) for each in scenes.phantoms()]
    return examples + synthetic, [facts for _, facts in read]


def _diagnoses(samples: Sequence[Sample]) -> dict[tuple[str, str | None], tuple[bool | None, bool | None]]:
    """By source and label: whether it is glaucoma, and whether advanced. Another disease counts as not glaucoma."""
    found: dict[tuple[str, str | None], tuple[bool | None, bool | None]] = {}
    for source in dict.fromkeys(sample.source for sample in samples):
        meant = meanings({sample.label for sample in samples if sample.source == source and sample.label})
        staged = not CLINICAL_STAGES.keys().isdisjoint(meant.values())
        found[source, None] = None, None
        for label, meaning in meant.items():
            glaucoma = (
                True if is_glaucoma(meaning) else False if is_healthy(meaning) or is_other_disease(meaning) else None
            )
            has_stage = staged and (glaucoma is False or meaning in CLINICAL_STAGES)
            found[source, label] = glaucoma, CLINICAL_STAGES.get(meaning) == "advanced" if has_stage else None
    if unknown := sorted({label for (_, label), (glaucoma, _) in found.items() if label and glaucoma is None}):
        note(f"These labels are neither glaucoma nor its absence, and teach no diagnosis: {some(unknown, 20)}.")
    return found


def _close_up(sample: Sample, cache: Cache) -> tuple[Scene | None, ImageFacts]:
    """Without given outlines, they are model-labelled by the shipped segmenters, which never saw a diagnosis."""
    key = key_of("close-up", code_version("data", "anatomy", "audit"), content_key(sample))
    if payload := cache.get(key):
        with np.load(io.BytesIO(payload)) as saved:
            scene = Scene(saved["pixels"], CLOSE_DISC, saved["masks"]) if "pixels" in saved else None
            return scene, ImageFacts.from_json(json.loads(str(saved["facts"])))
    photo, scene = read_photo(sample.path), None
    if sample.has_outlines:
        scene = replace(scenes.read_masked(sample, photo).close_up(), disc=CLOSE_DISC)
    elif (anatomy := analyse(photo, weights=SEGMENTERS_FOLDER)).disc:
        square = anatomy.disc.square(CLOSE_SPAN)
        lines = [line for line in (anatomy.disc_outline, anatomy.cup_outline) if line is not None]
        masks = np.dstack([outlines.filled(square.from_picture(line, SIZE), (SIZE, SIZE)) for line in lines])
        scene = Scene(scenes.close_up(photo.pixels, anatomy.disc).pixels, CLOSE_DISC, masks * np.uint8(255))
    facts, stream = inspect(photo), io.BytesIO()
    arrays = {"pixels": scene.pixels, "masks": scene.masks} if scene else {}
    np.savez(stream, facts=json.dumps(facts.to_json()), **arrays)  # type: ignore[arg-type]
    cache.put(key, stream.getvalue())
    return scene, facts


def content_key(sample: Sample) -> str:
    """Changes with the photograph and with its given outlines."""
    files = [file_digest(path) for path in (sample.path, sample.disc_mask, sample.cup_mask) if path]
    return key_of(files, sample.outlines)
