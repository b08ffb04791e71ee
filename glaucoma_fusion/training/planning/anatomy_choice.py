"""Which anatomy model a run uses."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from glaucoma_fusion.anatomy.model_files import DEFAULT_FOLDER, load_weights
from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.ensemble.settings import Settings


@dataclass(frozen=True)
class AnatomyChoice:
    folder: Path
    left_out: dict[str, str] = field(default_factory=dict)  # members, and why
    notes: tuple[str, ...] = ()


def choose_anatomy(settings: Settings, samples: Sequence[Sample]) -> AnatomyChoice:
    folder = Path(settings.anatomy).resolve() if settings.anatomy else DEFAULT_FOLDER
    load_weights(folder)
    return AnatomyChoice(folder)
