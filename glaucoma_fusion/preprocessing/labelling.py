"""The labels that training and evaluation use, with stages from masks or from measured outlines."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from glaucoma_fusion.anatomy.staging import STAGES, cdr_of_masks, stage_of
from glaucoma_fusion.data.labels import CdrStage, canonical, is_healthy
from glaucoma_fusion.data.masks import read_masks
from glaucoma_fusion.data.samples import Dataset, Sample
from glaucoma_fusion.errors import UsageError
from glaucoma_fusion.preprocessing.training_images import preprocess_each
from glaucoma_fusion.preprocessing.views import Framing
from glaucoma_fusion.system.progress import track
from glaucoma_fusion.system.wording import counted, some

Labeller = Callable[[Sequence[Sample], CdrStage | None], Dataset]


@dataclass(frozen=True)
class Labelled:
    dataset: Dataset
    cdr: dict[str, float]  # by image: the area CDR that its stage was cut from
    measured: bool = False  # whether any of those is the segmenter's own
    unstaged: tuple[str, ...] = ()  # left out, for lack of a mask and a visible disc, or as unreadable
    unreadable: dict[str, str] = field(default_factory=dict)  # image: reason


def count_as_healthy(samples: Sequence[Sample], names: Sequence[str] | None, healthy: str | None) -> list[Sample]:
    if not names:
        return list(samples)
    labels = sorted({sample.label for sample in samples if sample.label})
    if unknown := [name for name in names if canonical(name) not in map(canonical, labels)]:
        raise UsageError(f"--as-healthy names {some(unknown)}, but the labels are {some(labels, 20)}")
    merged = {label for label in labels if canonical(label) in map(canonical, names)}
    target = healthy or next(filter(is_healthy, labels), "normal")
    return [replace(sample, label=target) if sample.label in merged else sample for sample in samples]


def label(samples: Sequence[Sample], labeller: Labeller, framing: Framing) -> Labelled:
    """Call `labeller`, and give it a CDR stage for just those samples for which it asks."""
    asked: list[Sample] = []

    def ask(sample: Sample) -> str:
        asked.append(sample)
        return STAGES[len(asked) % len(STAGES)]  # a stand-in, in a result that is thrown away

    dataset = labeller(samples, ask)
    if not asked:
        return Labelled(dataset, {})
    cdr, unreadable = {}, {}
    for sample, record in track(
        zip(asked, preprocess_each(asked, framing, ["disc"]), strict=True), "staging", len(asked)
    ):
        if isinstance(record, str):
            unreadable[sample.image] = record
        elif sample.disc_mask:
            size = record.facts.width, record.facts.height
            cdr[sample.image] = cdr_of_masks(*read_masks(sample.disc_mask, sample.cup_mask, size)).area
        elif record.findings.is_fundus and (area := record.findings.measurements.get("cdr_area")) is not None:
            cdr[sample.image] = area
    unstaged = {sample.image for sample in asked} - cdr.keys()
    dataset = labeller([s for s in samples if s.image not in unstaged], lambda sample: stage_of(cdr[sample.image]))
    notes = list(dataset.notes)
    if measured := sum(sample.image in cdr and not sample.disc_mask for sample in asked):
        notes.append(
            f"The stages of {counted(measured, 'image')} without masks are model-labelled: they come from gfuse's own "
            "measurement of the CDR. Members that would read the same CDR, such as clinical, are left out."
        )
    if discless := unstaged - unreadable.keys():
        names = ", ".join(sorted(discless))
        notes.append(
            f"Left out, with no mask and no visible disc to stage by: {counted(len(discless), 'image')} ({names})."
        )
    return Labelled(replace(dataset, notes=tuple(notes)), cdr, bool(measured), tuple(sorted(unstaged)), unreadable)
