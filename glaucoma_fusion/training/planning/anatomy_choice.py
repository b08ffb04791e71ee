"""Which anatomy model a run uses: never a fundus network that learned from the run's own photographs."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from glaucoma_fusion.anatomy.model_files import DEFAULT_FOLDER, SEGMENTERS_FOLDER, load_weights
from glaucoma_fusion.audit.facts import ImageFacts, inspect
from glaucoma_fusion.audit.seen_eyes import seen_by_anatomy
from glaucoma_fusion.data.images import read_photo
from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.ensemble.settings import Settings
from glaucoma_fusion.errors import GfuseError, UnreadableImage
from glaucoma_fusion.system.wording import some

FIRST_LOOK = 12  # photographs


@dataclass(frozen=True)
class AnatomyChoice:
    folder: Path
    without: frozenset[str] = field(default_factory=frozenset)  # default members that this model cannot serve
    notes: tuple[str, ...] = ()


def first_look(samples: Sequence[Sample]) -> Iterator[tuple[Sample, ImageFacts]]:
    """A few photographs, evenly spread. A whole set that the network knows is then not preprocessed twice."""
    for sample in samples[:: max(len(samples) // FIRST_LOOK, 1)]:
        with suppress(UnreadableImage):  # reported with the rest
            yield sample, inspect(read_photo(sample.path))


def choose_anatomy(settings: Settings, photographs: Iterable[tuple[Sample, ImageFacts]]) -> AnatomyChoice:
    """`--anatomy`, or else the shipped fundus network, or else the segmenters, which never saw a diagnosis."""
    folder = Path(settings.anatomy).resolve() if settings.anatomy else DEFAULT_FOLDER
    needing = frozenset(entry.name for entry in settings.entries() if entry.needs_fundus_network)
    if not load_weights(folder).fundus:
        if needing and settings.models:
            raise GfuseError(f"{some(needing)} needs a fundus network, and {folder} holds none.")
        return AnatomyChoice(folder, needing)
    seen = seen_by_anatomy(folder)
    known = next((sample.image for sample, facts in photographs if seen.contains(facts)), None)
    if known is None:
        return AnatomyChoice(folder)
    cause = f"learned from these photographs or copies, such as {some([known])}, and would flatter the score"
    way_on = "--anatomy takes a network that has not: `gfuse anatomy train --name fundus` trains one on other data."
    if settings.anatomy or (needing and settings.models):
        other_way = "" if settings.anatomy else f" Or leave {some(needing)} out of --models."
        raise GfuseError(f"The fundus network {cause}. {way_on}{other_way}")
    members = f"{some(needing)} is left out, and the" if needing else "The"
    note = (
        f"The shipped fundus network {cause}. {members} outlines come from segmenters that saw no diagnosis. {way_on}"
    )
    return AnatomyChoice(SEGMENTERS_FOLDER, needing, (note,))
