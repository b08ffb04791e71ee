"""From the labels that the data has to the classes of a task, or of a trained run."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from glaucoma_fusion.data.samples import Dataset, Sample, Task
from glaucoma_fusion.data.vocabulary import (
    canonical,
    is_glaucoma,
    is_healthy,
    is_other_disease,
    meanings,
    order_classes,
    spelling,
)
from glaucoma_fusion.errors import GfuseError, UsageError
from glaucoma_fusion.system.wording import bullets, counted, some

__all__ = ["apply_task", "as_labelled", "canonical", "is_glaucoma", "is_healthy", "match_classes", "order_classes"]

STAGES = ("normal", "early", "advanced")
CLINICAL_STAGES = {"early": "early", "moderate": "advanced", "advanced": "advanced"}

CdrStage = Callable[[Sample], str | None]  # one of STAGES, or None where no CDR can be had


def apply_task(
    samples: Sequence[Sample],
    task: Task = "labels",
    keep: Sequence[str] | None = None,
    healthy: str | None = None,
    cdr_stage: CdrStage | None = None,
) -> Dataset:
    """The data to train on: at least two classes. `keep` and `healthy` are the options --classes and --healthy."""
    if task == "labels":
        dataset = as_labelled(samples, keep, healthy)
    elif task == "binary":
        dataset = _binary(samples, keep, healthy)
    elif task == "stages":
        dataset = _stages(samples, keep, healthy, cdr_stage)
    else:
        raise UsageError(f"the task is {task!r}; it must be labels, binary or stages")
    used = set(_labels(dataset.samples))
    present = tuple(name for name in dataset.classes if name in used)
    if len(present) < 2:
        raise GfuseError(f"the data has only one class ({some(present)}), and training needs at least two")
    absent = [f"No image is in the class {name}." for name in dataset.classes if name not in present]
    return Dataset(dataset.samples, present, (*dataset.notes, *absent))


def as_labelled(samples: Sequence[Sample], keep: Sequence[str] | None = None, healthy: str | None = None) -> Dataset:
    """The labels as they are. Names that mean the same become one class, under its most frequent name."""
    kept, meant, notes = _select(samples, keep, healthy)
    spellings = defaultdict(set)
    for label, source in {(label, sample.source) for label, sample in zip(_labels(kept), kept, strict=True)}:
        spellings[meant[label], source].add(spelling(label))
    # A source that has both "advanced" and "severe" grades more finely than we do.
    finer = {meaning for (meaning, _), names in spellings.items() if meaning in CLINICAL_STAGES and len(names) > 1}
    meant = {label: spelling(label) if meaning in finer else meaning for label, meaning in meant.items()}
    synonyms = defaultdict(list)
    counts = Counter(_labels(kept))
    for label in sorted(counts, key=lambda label: (-counts[label], not label.islower(), len(label))):
        synonyms[meant[label]].append(label)
    notes += [
        f"{some(names)} are taken as one class, {some(names[:1])}." for names in synonyms.values() if len(names) > 1
    ]
    first = synonyms["normal"][0] if "normal" in synonyms else None
    classes = order_classes([names[0] for names in synonyms.values()], first)
    if first is None and len(classes) > 1:
        notes.append(f"No class is known to be healthy, so {some(classes[:1])} comes first. --healthy names another.")
    if "glaucoma" in synonyms and synonyms.keys() & CLINICAL_STAGES.keys():
        notes.append("Glaucoma without a stage is a class beside its stages. --task binary or stages joins them.")
    return Dataset(_relabel(kept, {label: synonyms[meant[label]][0] for label in meant}), classes, tuple(notes))


def match_classes(
    samples: Sequence[Sample],
    classes: Sequence[str],
    task: Task = "labels",
    keep: Sequence[str] | None = None,
    healthy: str | None = None,
    cdr_stage: CdrStage | None = None,
    trained_healthy: str | None = None,
) -> Dataset:
    """New data under the classes of a trained run, for evaluation. Some of the classes may have no image.

    `trained_healthy` is the run's --healthy, which holds for the new data too unless `healthy` names another label.
    """
    if trained_healthy and spelling(trained_healthy) in {spelling(sample.label or "") for sample in samples}:
        healthy = healthy or trained_healthy
    if task == "stages":
        staged = _stages(samples, keep, healthy, cdr_stage)
        kept, meant, notes = list(staged.samples), meanings(_labels(staged.samples)), list(staged.notes)
    else:
        kept, meant, notes = _select(samples, keep, healthy)
    known = {meaning: name for name, meaning in meanings(classes, trained_healthy and classes[0]).items()}
    if len(classes) == 2 and trained_healthy and not is_other_disease(classes[1]):
        known.setdefault("glaucoma", classes[1])
    if len(classes) == 2 and healthy and len(meant) == 2:  # naming one of two labels settles the other
        for meaning in set(meant.values()) - {"normal"}:
            if not is_other_disease(meaning):
                known.setdefault(meaning, classes[1])
    if len(classes) == 2 and not is_glaucoma(classes[0]) and not is_other_disease(classes[0]):
        known.setdefault("normal", classes[0])  # named by --healthy in training
    spelled = {spelling(name): name for name in classes}
    unstaged = known.get("glaucoma") if not known.keys() & CLINICAL_STAGES.keys() else None
    names = {}
    for label, meaning in meant.items():
        name = known.get(meaning) if healthy else spelled.get(spelling(label))
        names[label] = name or known.get(meaning) or (unstaged if _glaucomatous(label, meaning) else None) or ""
    unknown = [label for label, name in names.items() if not name]
    if unknown:
        usable = ",".join(label for label, name in names.items() if name)
        raise UsageError(
            f"the model does not know the label {some(unknown, 20)}: its classes are {some(classes, 20)}. "
            + (f"Leave the rest out with --classes {some([usable])}, or rename them" if usable else "Rename the labels")
        )
    notes += [f"{some([label])} is scored as {some([name])}." for label, name in names.items() if label != name]
    return Dataset(_relabel(kept, names), tuple(classes), tuple(notes))


def _labels(samples: Sequence[Sample]) -> list[str]:
    bare = [sample.image for sample in samples if sample.label is None]
    if bare:
        raise GfuseError(
            f"no diagnosis is given for {counted(len(bare), 'image')} ({some(bare, 3)}). "
            "Give a table with the columns image and label, or use --task stages"
        )
    return [sample.label or "" for sample in samples]


def _relabel(samples: Sequence[Sample], names: dict[str, str]) -> tuple[Sample, ...]:
    return tuple(replace(sample, label=names[label]) for sample, label in zip(samples, _labels(samples), strict=True))


def _glaucomatous(label: str, meaning: str) -> bool:
    return meaning == canonical(label) and is_glaucoma(label)


def _select(
    samples: Sequence[Sample], keep: Sequence[str] | None, healthy: str | None
) -> tuple[list[Sample], dict[str, str], list[str]]:
    """The samples that --classes keeps, the meaning of each of their labels, and a note on the others."""
    counts = Counter(sample.label for sample in samples if sample.label is not None)
    healthy = healthy and _as_loaded(healthy, counts)
    meant = meanings(counts, healthy)
    if not keep:
        return list(samples), meant, []
    wanted = set()
    for name in (_as_loaded(name, counts) for name in keep):
        found = {meaning for label, meaning in meant.items() if spelling(label) == spelling(name)}
        found = found or {canonical(name)} & set(meant.values())
        if not found and canonical(name) == "glaucoma":
            found = {meaning for label, meaning in meant.items() if _glaucomatous(label, meaning)}
        if not found:
            raise UsageError(f"--classes names {some([name])}, but the labels are {some(counts, 20)}")
        wanted |= found
    meant = {label: meaning for label, meaning in meant.items() if meaning in wanted}
    if {spelling(label) for label in meant} == {"0", "1"}:  # no longer two of several grades
        meant = meanings(meant, healthy if healthy and spelling(healthy) in ("0", "1") else None)
    dropped = [f"{count:,} {label}" for label, count in counts.items() if label not in meant]
    kept = [sample for sample in samples if sample.label in meant or sample.label is None]
    return kept, meant, [f"Images left out by --classes: {some(dropped, 20)}."] if dropped else []


def _as_loaded(name: str, labels: Collection[str]) -> str:
    """The label of a folder such as cglaucoma, which lost its sorting letter when it was read."""
    bare = name[1:].lstrip(" _-.")
    return bare if name not in labels and bare in labels and name[0] in "abcdef" and not bare.isdecimal() else name


def _diseased(meant: dict[str, str], task: str, chosen: bool) -> list[str]:
    """The labels that count as glaucoma. One of unknown meaning does so only if the user has chosen it."""
    others = [label for label, meaning in meant.items() if meaning != "normal" and not _glaucomatous(label, meaning)]
    refused = [label for label in others if is_other_disease(label) or not chosen]
    if others and "normal" not in meant.values() and not any(map(is_other_disease, others)):
        raise UsageError(f"cannot tell which of {some(meant, 20)} is the healthy class. Name it with --healthy")
    if refused:
        possible = [label for label in meant if not is_other_disease(label)]
        plain = [label for label in possible if label not in refused]
        usable = ",".join(plain if any(meant[label] != "normal" for label in plain) else possible)
        raise UsageError(
            f"--task {task} is about glaucoma, but the data also has {some(refused, 20)}. "
            f"Name the labels to keep, as in --classes {some([usable])}"
        )
    return [label for label, meaning in meant.items() if meaning != "normal"]


def _binary(samples: Sequence[Sample], keep: Sequence[str] | None, healthy: str | None) -> Dataset:
    kept, meant, notes = _select(samples, keep, healthy)
    diseased = _diseased(meant, "binary", bool(keep) or (healthy is not None and len(meant) == 2))
    if any(label != "glaucoma" for label in diseased):
        notes.append(f"Counted as glaucoma: {some(diseased, 20)}.")
    names = {label: "glaucoma" if label in diseased else "normal" for label in meant}
    return Dataset(_relabel(kept, names), ("normal", "glaucoma"), tuple(notes))


def _stages(
    samples: Sequence[Sample], keep: Sequence[str] | None, healthy: str | None, cdr_stage: CdrStage | None
) -> Dataset:
    kept, meant, notes = _select(samples, keep, healthy)
    _diseased(meant, "stages", bool(keep))
    meaning = [meant.get(sample.label or "") for sample in kept]
    graded = {sample.source for sample, each in zip(kept, meaning, strict=True) if each in CLINICAL_STAGES}
    staged, failed = [], []
    moves: Counter[tuple[str, bool]] = Counter()  # of eyes staged by CDR: (diagnosis, whether the stage is normal)
    for sample, each in zip(kept, meaning, strict=True):
        stage = ({"normal": "normal"} | CLINICAL_STAGES).get(each or "") if sample.source in graded else None
        if stage is None:
            stage = cdr_stage(sample) if cdr_stage else None
            moves["none" if each is None else "healthy" if each == "normal" else "glaucoma", stage == "normal"] += 1
        if stage is None:
            failed.append(sample.image)
        staged.append(replace(sample, label=stage))
    if failed:
        raise GfuseError(
            f"no stage for {counted(len(failed), 'image')}: the label holds none, and there is no CDR. "
            f"Give masks for these, or remove them:{bullets(failed)}"
        )
    if "moderate" in meaning:
        notes.append("Moderate glaucoma is counted as advanced.")
    if moves:
        notes.append(
            f"The stages of {counted(moves.total(), 'image')} come from the area cup-to-disc ratio"
            f"{', and are joined with clinical stages' if graded else ''}. A stage from CDR is not a clinical stage."
        )
    ill, well = (moves[name, True] + moves[name, False] for name in ("glaucoma", "healthy"))
    if ill or well:
        notes.append(
            f"These stages replace the diagnoses: they call {moves['glaucoma', True]} of {ill} glaucoma eyes normal, "
            f"and {moves['healthy', False]} of {well} healthy eyes early or advanced."
        )
    return Dataset(tuple(staged), STAGES, tuple(notes))
