"""Everything that is checked and decided before any member trains."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from glaucoma_fusion.audit.auditing import Audit, audit
from glaucoma_fusion.data.folds import Split, assign_folds, split_notes
from glaucoma_fusion.data.labels import apply_task
from glaucoma_fusion.data.samples import Task
from glaucoma_fusion.data.sources import Paths, load_data, load_inputs
from glaucoma_fusion.errors import GfuseError, UsageError
from glaucoma_fusion.members.head import Targets
from glaucoma_fusion.members.names import GAN
from glaucoma_fusion.preprocessing.labelling import count_as_healthy, label
from glaucoma_fusion.preprocessing.pictures import Pictures, examine_all, refuse_unreadable
from glaucoma_fusion.preprocessing.views import Framing
from glaucoma_fusion.system.cluster import Cluster
from glaucoma_fusion.system.devices import Device, choose_device
from glaucoma_fusion.system.progress import note
from glaucoma_fusion.system.wording import counted, some
from glaucoma_fusion.training.jobs import Job, plan_jobs
from glaucoma_fusion.training.roster import Seat, choose_views, find_weights, seat_members
from glaucoma_fusion.training.settings import Schedule, Settings, trains_every_layer
from glaucoma_fusion.training.unlabelled import Outside, admit
from glaucoma_fusion.training.withholding import keeps_label

LEAST_WITH_DISC = 0.5  # share of the images; below it, the automatic view is the whole picture


@dataclass(frozen=True, eq=False)
class Plan:
    settings: Settings
    device: Device
    classes: tuple[str, ...]
    pictures: Pictures
    targets: Targets
    audit: Audit
    folds: np.ndarray
    seats: Sequence[Seat]
    left_out: Mapping[str, str]  # default members without weights, and why
    notes: Sequence[str]
    outside: Outside | None = None  # the pictures of `--unlabelled`

    @property
    def groups(self) -> Sequence[str]:
        return self.audit.groups

    def schedule_of(self, seat: Seat) -> Schedule:
        return self.settings.schedule(len(self.classes), seat.kind)

    def trains_every_layer(self, seat: Seat) -> bool:
        return trains_every_layer(seat.kind, self.settings.recipe)

    def jobs(self, seat: Seat) -> list[Job]:
        jobs = plan_jobs(seat.name, self.folds, self.pictures.usable(seat.view), self.settings.seed)
        if self.outside and seat.kind == GAN:
            jobs = [replace(job, outside=self.outside.allowed(seat.view, job.fold)) for job in jobs]
        return jobs if self.settings.labelled_share == 1 else [self._with_labels_withheld(job) for job in jobs]

    def _with_labels_withheld(self, job: Job) -> Job:
        """Drawn from all of the fold's training rows, and not by the job's generator, so that members agree."""
        rows = np.flatnonzero(self.folds != job.fold)
        usable = np.all([self.pictures.usable(view) for view in {seat.view for seat in self.seats}], axis=0)
        generator = np.random.default_rng([job.seed, 0 if job.fold is None else job.fold + 1, 1])
        groups, labels = np.array(self.groups)[rows], self.targets.labels[rows]
        kept = rows[keeps_label(groups, labels, usable[rows], self.settings.labelled_share, generator)]
        return replace(job, rows=np.intersect1d(job.rows, kept), unlabelled=np.setdiff1d(job.rows, kept))

    def targets_of(self, seat: Seat) -> Targets:
        """Networks that see the disc also learn its measured CDR."""
        if seat.backbone is None or seat.view != "disc":
            return self.targets
        measured = np.array([record.sighting.measurements["cdr_vertical"] for record in self.pictures.records], float)
        return replace(self.targets, measured=measured, cdr_weight=self.settings.cdr_weight)

    def unusable(self) -> dict[str, str]:
        """By image: why no member can use it."""
        views = sorted({seat.view for seat in self.seats})
        refusals = [[self.pictures.refusal(row, view) for view in views] for row in range(len(self.pictures))]
        return {s.image: str(why[0]) for s, why in zip(self.pictures.samples, refusals, strict=True) if all(why)}


def make_plan(
    data: Paths,
    settings: Settings,
    device_choice: str,
    earlier: Mapping[str, Any],
    cluster: Cluster | None = None,
    tell: Callable[[str], None] = note,
) -> Plan:
    """`earlier` holds the members of a run that resumes."""
    device = cluster.device(device_choice) if cluster else choose_device(device_choice)
    samples, notes = load_data(data)
    extra = load_inputs(settings.unlabelled) if settings.unlabelled else []
    task, split = cast(Task, settings.task), cast(Split, settings.split)
    labelled = label(
        count_as_healthy(samples, settings.as_healthy, settings.healthy),
        lambda rows, stage: apply_task(rows, task, settings.classes, settings.healthy, stage),
    )
    refuse_unreadable(labelled.unreadable)
    dataset = labelled.dataset
    if settings.as_healthy:
        notes.append(f"Counted as {dataset.classes[0]}: {some(settings.as_healthy, 20)}.")
    # Too few images are told before any download, and missing weights before the long pass over the images.
    assign_folds(dataset, [sample.image for sample in dataset.samples], split, settings.folds, settings.seed)
    weights, left_out = find_weights(settings, earlier)
    for name, reason in left_out.items():
        tell(f"{name} is left out: {reason}. Run the same command again later to add it.")

    views = choose_views(settings.view, dataset.classes)
    framing = Framing(even_colour=settings.recipe != "paper")
    pictures = Pictures(dataset.samples, examine_all(dataset.samples, framing, views, cluster), framing)
    found = audit(dataset, [record.facts for record in pictures.records])
    folds = np.array(assign_folds(dataset, found.groups, split, settings.folds, settings.seed))
    notes += [*dataset.notes, *split_notes(dataset, found.groups, split)]
    if not pictures.framing.screened:
        notes.append("Most of these pictures do not look like fundus photographs, so this run accepts any picture.")
    if settings.view == "auto" and "disc" in views and pictures.usable("disc").mean() < LEAST_WITH_DISC:
        views = ("field",)
        notes.append("No optic disc shows in most of these pictures, so the networks see each picture whole.")
    seats = seat_members(settings, weights, views, clinical=not labelled.measured)
    if not seats:
        raise UsageError(
            "without masks, clinical and dbn would read the CDR that their labels come from. Add a network"
        )

    cdr = [labelled.cdr.get(sample.image) for sample in dataset.samples]
    targets = Targets(
        len(dataset.classes),
        np.array([dataset.classes.index(sample.label) for sample in dataset.samples]),
        np.unique([sample.source for sample in dataset.samples], return_inverse=True)[1],
        np.array(cdr) if None not in cdr and len(dataset.classes) == 3 else None,
    )
    outside = None
    if extra:
        examined = Pictures(extra, examine_all(extra, framing, views, cluster), framing)
        outside = admit(examined, pictures, folds, samples, set(views))
        notes.append(outside.summary())
    if settings.labelled_share < 1:
        notes.append(
            f"Each model saw the labels of {100 * settings.labelled_share:g}% of its training patients, rounded within "
            "each class, and of at least one of each."
        )
    plan = Plan(settings, device, dataset.classes, pictures, targets, found, folds, seats, left_out, notes, outside)
    if unusable := plan.unusable():
        listing = some((f"{image} ({reason})" for image, reason in unusable.items()), 10)
        plan = replace(plan, notes=[*notes, f"No member can use {counted(len(unusable), 'image')}: {listing}."])
    counts = ", ".join(f"{count:,} {name}" for name, count in found.classes.items())
    for message in (f"{counted(len(pictures), 'image')}: {counts}.", *plan.notes, *found.warnings):
        tell(message)
    _check_every_job_has_every_class(plan)
    return plan


def _check_every_job_has_every_class(plan: Plan) -> None:
    for seat in plan.seats:
        for job in plan.jobs(seat):
            if absent := [
                name for index, name in enumerate(plan.classes) if index not in plan.targets.labels[job.rows]
            ]:
                raise GfuseError(
                    f"{job.title}: no image of the class {some(absent)} can be used in the {seat.view} view. "
                    "Choose another --view, or leave the class out with --classes."
                )
