"""The plan of a run: its rows, labels, folds and members."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from glaucoma_fusion.anatomy.model_files import AnatomyPin, pin_of
from glaucoma_fusion.audit.auditing import Audit, audit
from glaucoma_fusion.data.folds import Split, assign_folds, split_notes
from glaucoma_fusion.data.labels import apply_task
from glaucoma_fusion.data.samples import Dataset, Task
from glaucoma_fusion.data.sources import Paths, load_data, load_inputs
from glaucoma_fusion.ensemble.registry import make_member
from glaucoma_fusion.ensemble.settings import Settings
from glaucoma_fusion.errors import GfuseError, UsageError
from glaucoma_fusion.members.interface import Member, MemberContext, MemberSpec
from glaucoma_fusion.preprocessing.labelling import count_as_healthy, label
from glaucoma_fusion.preprocessing.training_images import TrainingImages, preprocess_all, refuse_unreadable
from glaucoma_fusion.preprocessing.unlabelled import UnlabelledImages, admit
from glaucoma_fusion.preprocessing.views import Framing
from glaucoma_fusion.recipes.jobs import Job, plan_jobs
from glaucoma_fusion.recipes.training_data import Targets, TrainingData, are_stages
from glaucoma_fusion.system.cluster import Cluster
from glaucoma_fusion.system.devices import Device, choose_device
from glaucoma_fusion.system.progress import note
from glaucoma_fusion.system.wording import counted, some
from glaucoma_fusion.training.planning.anatomy_choice import AnatomyChoice, choose_anatomy, first_look
from glaucoma_fusion.training.planning.member_specs import (
    VIEWS_IN_WORDS,
    choose_views,
    find_weights,
    member_specs,
    prepare_entries,
)
from glaucoma_fusion.training.planning.withholding import keeps_label

LEAST_WITH_DISC = 0.5  # share of the images; below it, the automatic view is the whole picture


@dataclass(frozen=True, eq=False)
class Plan:
    settings: Settings
    device: Device
    classes: tuple[str, ...]
    pictures: TrainingImages
    anatomy: AnatomyPin
    targets: Targets
    audit: Audit
    folds: np.ndarray
    specs: Sequence[MemberSpec]
    left_out: Mapping[str, str]  # default members, and why
    notes: Sequence[str]
    unlabelled: UnlabelledImages | None = None

    @property
    def groups(self) -> Sequence[str]:
        return self.audit.groups

    @property
    def data(self) -> TrainingData:
        return TrainingData(self.pictures, self.targets, self.unlabelled)

    def member(self, spec: MemberSpec) -> Member:
        """A new one, that has learned nothing."""
        return make_member(spec, self.settings, MemberContext(len(self.classes), self.pictures.framing, self.device))

    def trains_every_layer(self, spec: MemberSpec) -> bool:
        return spec.entry.trains_every_layer(self.settings.recipe)

    def jobs(self, spec: MemberSpec) -> list[Job]:
        jobs = plan_jobs(spec.name, self.folds, self.pictures.usable(spec.view), self.settings.seed)
        return jobs if self.settings.labelled_share == 1 else [self._with_labels_withheld(job) for job in jobs]

    def _with_labels_withheld(self, job: Job) -> Job:
        """Drawn from all of the fold's training rows, and not by the job's generator, so that members agree."""
        rows = np.flatnonzero(self.folds != job.fold)
        usable = np.all([self.pictures.usable(view) for view in {spec.view for spec in self.specs}], axis=0)
        generator = np.random.default_rng([job.seed, 0 if job.fold is None else job.fold + 1, 1])
        groups, labels = np.array(self.groups)[rows], self.targets.labels[rows]
        kept = rows[keeps_label(groups, labels, usable[rows], self.settings.labelled_share, generator)]
        return replace(job, rows=np.intersect1d(job.rows, kept), unlabelled=np.setdiff1d(job.rows, kept))

    def unusable(self) -> dict[str, str]:
        """By image: why no member can use it."""
        views = sorted({spec.view for spec in self.specs})
        refusals = [[self.pictures.refusal(row, view) for view in views] for row in range(len(self.pictures))]
        return {s.image: str(why[0]) for s, why in zip(self.pictures.samples, refusals, strict=True) if all(why)}


def make_plan(
    data: Paths,
    settings: Settings,
    device_choice: str,
    earlier: Mapping[str, MemberSpec],
    cluster: Cluster | None = None,
    tell: Callable[[str], None] = note,
    anatomy: AnatomyChoice | None = None,
) -> Plan:
    """`earlier` holds the members of a run that resumes."""
    device = cluster.device(device_choice) if cluster else choose_device(device_choice)
    samples, notes = load_data(data)
    extra = load_inputs(settings.unlabelled) if settings.unlabelled else []
    task, split = cast(Task, settings.task), cast(Split, settings.split)
    anatomy = anatomy or choose_anatomy(settings, first_look(samples))
    framing = Framing(even_colour=settings.recipe != "paper", anatomy=anatomy.folder)
    labelled = label(
        count_as_healthy(samples, settings.as_healthy, settings.healthy),
        lambda rows, stage: apply_task(rows, task, settings.classes, settings.healthy, stage),
        framing,
    )
    refuse_unreadable(labelled.unreadable)
    dataset = labelled.dataset
    if settings.as_healthy:
        notes.append(f"Counted as {dataset.classes[0]}: {some(settings.as_healthy, 20)}.")
    # Too few images are told before any download, and missing weights before the long pass over the images.
    assign_folds(dataset, [sample.image for sample in dataset.samples], split, settings.folds, settings.seed)
    prepared, said = prepare_entries(settings, dataset.samples)
    notes += said
    weights, left_out = find_weights(settings, earlier)

    views = choose_views(settings.view, dataset.classes)
    pictures = TrainingImages(dataset.samples, preprocess_all(dataset.samples, framing, views, cluster), framing)
    facts = [record.facts for record in pictures.records]
    if not anatomy.notes and (checked := choose_anatomy(settings, zip(dataset.samples, facts, strict=True))) != anatomy:
        return make_plan(data, settings, device_choice, earlier, cluster, tell, checked)
    for name, reason in left_out.items():
        tell(f"{name} is left out: {reason}. Run the same command again later to add it.")
    found = audit(dataset, facts)
    folds = np.array(assign_folds(dataset, found.groups, split, settings.folds, settings.seed))
    notes += [*dataset.notes, *split_notes(dataset, found.groups, split), *anatomy.notes]
    if not pictures.framing.screened:
        notes.append("Most of these pictures do not look like fundus photographs, so this run accepts any picture.")
    if settings.view == "auto" and "disc" in views and pictures.usable("disc").mean() < LEAST_WITH_DISC:
        views = ("field",)
        notes.append("No optic disc shows in most of these pictures, so the networks see each picture whole.")
    if flags := Counter(flag for record in pictures.records for flag in record.findings.flags):
        notes.append(f"Flagged, and still used: {', '.join(f'{count:,} {flag}' for flag, count in flags.items())}.")
    without_anatomy = labelled.measured or not (settings.models or "disc" in views)
    entries = [
        entry
        for entry in prepared
        if entry.name not in {*left_out, *anatomy.without} and not (entry.reads_anatomy and without_anatomy)
    ]
    if not entries:
        raise UsageError("without masks, these members would read the CDR that their labels come from. Add a network")

    unlabelled = None
    if extra:
        preprocessed = TrainingImages(extra, preprocess_all(extra, framing, views, cluster), framing)
        unlabelled = admit(preprocessed, pictures, folds, samples, set(views))
        notes.append(unlabelled.summary())
    if settings.labelled_share < 1:
        notes.append(
            f"Each model saw the labels of {100 * settings.labelled_share:g}% of its training patients, rounded within "
            "each class, and of at least one of each."
        )
    specs, targets, pin = member_specs(entries, weights, views), _targets(dataset, labelled.cdr), pin_of(anatomy.folder)
    plan = Plan(
        settings, device, dataset.classes, pictures, pin, targets, found, folds, specs, left_out, notes, unlabelled
    )
    if unusable := plan.unusable():
        listing = some((f"{image} ({reason})" for image, reason in unusable.items()), 10)
        plan = replace(plan, notes=[*notes, f"No member can use {counted(len(unusable), 'image')}: {listing}."])
    counts = ", ".join(f"{count:,} {name}" for name, count in found.classes.items())
    tell(f"{counted(len(pictures), 'image')}: {counts}.")
    if any(entry.view is None for entry in entries):
        tell(f"The networks see {' and '.join(VIEWS_IN_WORDS[view] for view in views)}. --view changes that.")
    for message in (*plan.notes, *found.warnings):
        tell(message)
    _check_every_job_has_every_class(plan)
    return plan


def _targets(dataset: Dataset, area_cdr: Mapping[str, float]) -> Targets:
    cdr = [area_cdr.get(sample.image) for sample in dataset.samples]
    return Targets(
        len(dataset.classes),
        np.array([dataset.classes.index(sample.label) for sample in dataset.samples]),
        np.unique([sample.source for sample in dataset.samples], return_inverse=True)[1],
        np.array(cdr) if None not in cdr and len(dataset.classes) == 3 else None,
        ordered=are_stages(dataset.classes),
    )


def _check_every_job_has_every_class(plan: Plan) -> None:
    for spec in plan.specs:
        for job in plan.jobs(spec):
            if absent := [
                name for index, name in enumerate(plan.classes) if index not in plan.targets.labels[job.rows]
            ]:
                raise GfuseError(
                    f"{job.title}: no image of the class {some(absent)} can be used in the {spec.view} view. "
                    "Choose another --view, or leave the class out with --classes."
                )
