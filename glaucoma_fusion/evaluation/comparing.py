"""`compare`: two results on the same photographs, each at its own decisions."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from glaucoma_fusion.data.data_source import DataSource, as_sources
from glaucoma_fusion.data.vocabulary import order_classes
from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.fusion.joining import class_columns
from glaucoma_fusion.fusion.reading import Decisions, read_decisions
from glaucoma_fusion.metrics.bootstrap import resample_count
from glaucoma_fusion.metrics.comparison import paired_differences
from glaucoma_fusion.metrics.probabilities import ABSTAINED
from glaucoma_fusion.metrics.scores import Outcomes
from glaucoma_fusion.metrics.titles import HEADLINE
from glaucoma_fusion.runs.folder import PREDICTIONS_FILE
from glaucoma_fusion.system.wording import counted, some

COMPARED = (*HEADLINE, "balanced_accuracy", "f1", "kappa", "brier")


def compare(a: Path | str | DataSource, b: Path | str | DataSource, *, healthy: str | None = None) -> dict[str, Any]:
    """Each metric of `a` minus that of `b`, with a 95% interval by patient and a p-value.

    Each is the folder of a run, an evaluation or a fusion, or a predictions table. They are compared on the images
    that both hold and answer. One of them must have labels.
    """
    paths = {"a": Path(a), "b": Path(b)}
    sides = dict(zip(paths, map(_read, as_sources([a, b])), strict=True))
    # A result folder's columns are already in order of severity.
    recorded = next((sides[key].rows.classes for key, path in paths.items() if path.is_dir()), None)
    classes = recorded if recorded and not healthy else order_classes(recorded or sides["a"].rows.classes, healthy)
    sides = {
        key: side.with_classes(classes, class_columns(str(paths[key]), side.rows.classes, classes))
        for key, side in sides.items()
    }

    pairs, notes = _pair_images(sides["a"], sides["b"])
    rows = dict(zip(sides, pairs.T, strict=True))
    truth, patients = _truth(sides, rows), _patients(sides, rows)
    outcomes = {
        key: Outcomes(
            truth, side.prediction[rows[key]], side.rows.probabilities[rows[key]], patients, side.scores[rows[key]]
        )
        for key, side in sides.items()
    }
    answered = {key: model.prediction != ABSTAINED for key, model in outcomes.items()}
    compared = answered["a"] & answered["b"]
    if not compared.any():
        raise GfuseError(f"{a} and {b} share {counted(len(pairs), 'image')}, but there is none that both answer")

    left_out: dict[str, list[str]] = {}
    for key, side in sides.items():
        images = side.rows.images
        left_out[f"only_in_{key}"] = [images[row] for row in np.setdiff1d(np.arange(len(images)), rows[key])]
        left_out[f"unanswered_by_{key}"] = [images[row] for row in rows[key][~answered[key]]]
        for kind, reason in (("only_in", "only {} holds"), ("unanswered_by", "{} does not answer")):
            if names := left_out[f"{kind}_{key}"]:
                notes.append(
                    f"Left out: {counted(len(names), 'image')} that {reason.format(key.upper())} ({some(names, 3)})."
                )
        notes += side.notes
        if side.rows.labels is None:
            notes.append(
                f"{key.upper()} takes its labels from the other. Its scores are too high if its model was trained on "
                "these images, which only `gfuse evaluate` checks."
            )
    if all(side.rows.groups is None for side in sides.values()):
        notes.append("Neither has a group or patient column, so each image counts as a patient of its own.")
    if absent := [name for index, name in enumerate(classes) if index not in truth[compared]]:
        notes.append(f"No image is of the class {some(absent)}, so the metrics that need it are undefined.")
    patient_count = len(np.unique(patients[compared]))
    differences = paired_differences(outcomes["a"], outcomes["b"], COMPARED)
    return {
        "a": str(a),
        "b": str(b),
        "classes": list(classes),
        "counts": {
            "images": int(compared.sum()),
            "patients": patient_count,
            "resamples": resample_count(patient_count),
        },
        "metrics": {name: found.to_json() for name, found in differences.items()},
        "left_out": left_out,
        "notes": notes,
    }


def _read(source: DataSource) -> Decisions:
    path = Path(source)
    if not path.exists():
        raise GfuseError(f"{path} does not exist")
    if path.is_dir() and not (path / PREDICTIONS_FILE).is_file():
        raise GfuseError(
            f"{path} has no predictions.csv. Give a folder that train, evaluate or fuse has finished, or a predictions "
            "file. To compare a shared model, score it with `gfuse evaluate` first."
        )
    return read_decisions(path / PREDICTIONS_FILE) if path.is_dir() else read_decisions(path, source.columns)


def _pair_images(a: Decisions, b: Decisions) -> tuple[np.ndarray, list[str]]:
    """The row in each table of the images that both hold, (images, 2), in order of name, and notes."""
    ours, theirs = a.rows.images, b.rows.images
    position = {image: row for row, image in enumerate(theirs)}
    pairs, notes = [(row, position[image]) for row, image in enumerate(ours) if image in position], []
    if not pairs:  # `predict` names a file by the path that it was given, and a run by its path inside the data
        pairs = _same_endings(ours, theirs) + [pair[::-1] for pair in _same_endings(theirs, ours)]
        if not pairs:
            raise GfuseError(
                f"the two share no image. Images are paired by name: A has {some(ours, 2)}; B has {some(theirs, 2)}"
            )
        for names, column in ((ours, 0), (theirs, 1)):
            [(row, times)] = Counter(pair[column] for pair in pairs).most_common(1)
            if times > 1:
                raise GfuseError(f"{names[row]!r} could be any of {times} images of the other. Name the images alike")
        notes.append(
            f"Images are paired by the ends of their paths, as {ours[pairs[0][0]]} with {theirs[pairs[0][1]]}."
        )
    return np.array(sorted(pairs, key=lambda pair: ours[pair[0]])), notes


def _same_endings(long: Sequence[str], short: Sequence[str]) -> list[tuple[int, int]]:
    """The rows whose name in `long` is one of `short` with folders before it. The longest such name counts."""
    position, pairs = {image: row for row, image in enumerate(short)}, []
    for row, image in enumerate(long):
        endings = (image[index + 1 :] for index, letter in enumerate(image) if letter == "/")
        if match := next((ending for ending in endings if ending in position), None):
            pairs.append((row, position[match]))
    return pairs


def _truth(sides: dict[str, Decisions], rows: dict[str, np.ndarray]) -> np.ndarray:
    labels = [side.rows.truth()[rows[key]] for key, side in sides.items() if side.rows.labels is not None]
    if not labels:
        raise GfuseError("neither has labels. Add a label column to one, or score one with `gfuse evaluate`")
    if len(differing := np.flatnonzero(labels[0] != labels[-1])):
        first, table = differing[0], sides["a"].rows
        raise GfuseError(
            f"the labels differ for {counted(len(differing), 'image')}: {table.images[rows['a'][first]]!r} is "
            f"{table.classes[labels[0][first]]!r} in A but {table.classes[labels[1][first]]!r} in B. "
            "Compare results on the same labels"
        )
    return labels[0]


def _patients(sides: dict[str, Decisions], rows: dict[str, np.ndarray]) -> np.ndarray:
    """A number per image. Images that either table puts in one group get the same number."""
    ours, theirs = (side.rows.patients()[rows[key]] for key, side in sides.items())
    theirs = theirs + ours.max() + 1
    links = sparse.coo_array((np.ones(len(ours)), (ours, theirs)), shape=(theirs.max() + 1,) * 2)
    component = connected_components(links, directed=False)[1][ours]
    _, first_row, patients = np.unique(component, return_index=True, return_inverse=True)
    return first_row[patients]  # so that the resamples do not depend on which table is A
