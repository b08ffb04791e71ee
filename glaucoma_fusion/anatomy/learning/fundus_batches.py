"""Batches for the fundus network: some eyes for their outlines, and the rest for their diagnoses."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from glaucoma_fusion.anatomy.learning.cameras import Random
from glaucoma_fusion.anatomy.learning.scenes import Scene
from glaucoma_fusion.anatomy.learning.segmenter_views import draw_diagnosis_view, draw_outline_view

OUTLINE_ROWS, DIAGNOSIS_ROWS = 4, 12
DIAGNOSIS_WEIGHT = 0.5
SMOOTHING = 0.1
MODEL_LABELLED_WEIGHTS = (0.25, 0.0)  # of a disc and a cup that the shipped segmenters outlined

Batch = tuple[list[np.ndarray], list[np.ndarray], list[np.ndarray]]  # inputs, targets and sample weights


@dataclass(frozen=True, eq=False)
class Example:
    scene: Scene
    has_given_masks: bool  # otherwise they are model-labelled
    glaucoma: bool | None  # None without a diagnosis, and for a suspect
    advanced: bool | None = None  # None without a stage


class FundusBatches:
    """A source is drawn by the root of its size, and then glaucoma as often as its absence."""

    def __init__(self, examples: Sequence[Example], size: int) -> None:
        self._size = size
        self.sources = sorted({example.scene.source for example in examples})
        outlined = defaultdict(list)
        diagnosed: dict[str, dict[bool, list[Example]]] = defaultdict(lambda: defaultdict(list))
        for example in examples:
            if example.has_given_masks:
                outlined[example.scene.source].append(example)
            if example.glaucoma is not None:
                diagnosed[example.scene.source][example.glaucoma].append(example)
        self._outlined = [[group] for group in outlined.values()]
        self._diagnosed = [list(classes.values()) for classes in diagnosed.values()]

    def draw(self, rng: Random) -> Batch:
        """The targets are disc, cup, glaucoma and advanced glaucoma; the inputs, the crop and its source."""
        outlined = _pick(rng, self._outlined, OUTLINE_ROWS)
        diagnosed = _pick(rng, self._diagnosed, DIAGNOSIS_ROWS)
        views = [draw_outline_view(rng, example.scene, self._size) for example in outlined]
        views += [draw_diagnosis_view(rng, example.scene, self._size) for example in diagnosed]
        crops, masks = map(np.stack, zip(*views, strict=True))
        examples = outlined + diagnosed
        sources = np.eye(len(self.sources))[[self.sources.index(example.scene.source) for example in examples]]
        answers = np.array([(None, None)] * len(outlined) + [(e.glaucoma, e.advanced) for e in diagnosed], float)
        smoothed = np.nan_to_num(answers) * (1 - SMOOTHING) + SMOOTHING / 2
        mask_weights = np.array([(1, 1) if e.has_given_masks else MODEL_LABELLED_WEIGHTS for e in examples])
        answer_weights = np.isfinite(answers) * DIAGNOSIS_WEIGHT * len(examples) / len(diagnosed)
        targets = [masks[..., :1], masks[..., 1:], smoothed[:, :1], smoothed[:, 1:]]
        inputs, targets, weights = (
            [each.astype(np.float32) for each in arrays]
            for arrays in ([crops, sources], targets, [*mask_weights.T, *answer_weights.T])
        )
        return inputs, targets, weights


def _pick(rng: Random, sources: Sequence[Sequence[Sequence[Example]]], count: int) -> list[Example]:
    shares = np.sqrt([sum(map(len, classes)) for classes in sources])
    chosen = [sources[index] for index in rng.choice(len(sources), count, p=shares / shares.sum())]
    groups = [classes[row % len(classes)] for row, classes in enumerate(chosen)]
    return [group[rng.integers(len(group))] for group in groups]
