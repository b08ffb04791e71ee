"""Reading a predictions table, from gfuse or from another tool."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from glaucoma_fusion.data.tables import Table, read_table
from glaucoma_fusion.data.vocabulary import meanings, spelling
from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.metrics.predictions import SCORE_PREFIX, Predictions
from glaucoma_fusion.metrics.probabilities import ABSTAINED, TIE, most_probable, normalise
from glaucoma_fusion.system.wording import counted, some

PROBABILITY_COLUMN = re.compile(r"(?:p|prob|proba|probability)[_ -]\s*(.+)", re.IGNORECASE | re.DOTALL)
ALIASES = {
    **dict.fromkeys(("file", "filename", "path", "image_path", "image_name", "image_id"), "image"),
    **dict.fromkeys(("true_label", "y_true", "truth", "ground_truth"), "label"),
    **dict.fromkeys(("predicted", "predicted_label", "pred", "y_pred"), "prediction"),
    **dict.fromkeys(("patient", "patient_id"), "group"),
}
ROUNDING = 0.00501  # per class: probabilities may be given to two decimals


@dataclass(frozen=True)
class Decisions:
    """A predictions table with the decisions that it states."""

    rows: Predictions
    prediction: np.ndarray  # (n,) class indices or ABSTAINED
    scores: np.ndarray  # (n, k) what ranks the images: the score_ columns, or else the probabilities
    notes: tuple[str, ...]

    def with_classes(self, classes: Sequence[str], columns: Sequence[int]) -> "Decisions":
        """The same table with the classes at `columns`, in that order, renamed to `classes`."""
        index = np.argsort(columns)
        labels = None if self.rows.labels is None else [classes[new] for new in index[self.rows.truth()]]
        rows = replace(self.rows, classes=classes, labels=labels, probabilities=self.rows.probabilities[:, columns])
        prediction = np.where(self.prediction == ABSTAINED, ABSTAINED, index[self.prediction])
        return Decisions(rows, prediction, self.scores[:, columns], self.notes)


def read_predictions(path: Path, columns: Mapping[str, str] | None = None) -> tuple[Predictions, list[str]]:
    """The table with its classes in the columns' order, and what the user should know about how it was read."""
    table, read = _read(path, columns)
    return replace(read, groups=_column(table, "group"), folds=_folds(table)), _check_decisions(table, read)


def read_decisions(path: Path, columns: Mapping[str, str] | None = None) -> Decisions:
    """The table at its own decisions. A row without a prediction or without probabilities has no answer."""
    table, read = _read(path, columns)
    if any(row["group"] for row in table.rows):
        groups = [f"group {row['group']}" if row["group"] else f"line {row.line}" for row in table.rows]
        read = replace(read, groups=groups)
    stated, notes = [row["prediction"] for row in table.rows], []
    prediction = most_probable(read.probabilities)
    if any(stated):
        index = {
            name: read.classes.index(match) for name, match in match_names(filter(None, stated), read.classes).items()
        }
        for row, name, likeliest in zip(table.rows, stated, prediction, strict=True):
            if name and name not in index and likeliest != ABSTAINED:
                raise GfuseError(f"{table.where(row)}: the prediction {name!r} is none of {some(read.classes, 20)}")
        prediction = np.where(prediction == ABSTAINED, ABSTAINED, [index.get(name, ABSTAINED) for name in stated])
    elif (prediction != ABSTAINED).any():
        notes.append(f"{path} states no predictions, so its most probable class is taken.")
    scores, names = read.probabilities, [SCORE_PREFIX + name for name in read.classes]
    if set(names) <= set(table.columns):
        scores = np.array([[table.number(row, name) for name in names] for row in table.rows], dtype=float)
        if (blank := np.isnan(scores).any(axis=1) & (prediction != ABSTAINED)).any():
            raise GfuseError(f"{table.where(table.rows[int(blank.argmax())])}: a score is blank beside a prediction")
    return Decisions(read, prediction, scores, tuple(notes))


def _read(path: Path, columns: Mapping[str, str] | None) -> tuple[Table, Predictions]:
    """The table, and its images, labels and probabilities."""
    chosen = {ALIASES.get(role, role): name for role, name in (columns or {}).items()}
    table = read_table(path, ("image",), ("label", "prediction", "group", "fold"), ALIASES, chosen=chosen)
    if not table.rows:
        raise GfuseError(f"{path} has no rows")
    labels = _column(table, "label")
    classes, probabilities = _probabilities(table, labels or ())
    if labels:
        matched = match_names(labels, classes)
        for row, label in zip(table.rows, labels, strict=True):
            if label not in matched:
                raise GfuseError(
                    f"{table.where(row)}: the label {label!r} has no p_ column; the classes are {some(classes, 20)}"
                )
        labels = [matched[label] for label in labels]
    return table, Predictions(classes, _images(table), labels, probabilities)


def match_names(names: Iterable[str], classes: Sequence[str]) -> dict[str, str]:
    """The class that each name stands for: the same name, the same spelling or the same meaning."""
    spelled = {spelling(name): name for name in classes}
    meant = {meaning: name for name, meaning in meanings(classes).items()}
    matched = {}
    for name, meaning in meanings(dict.fromkeys(names)).items():
        position = len(classes) > 2 and spelling(name).isdecimal()  # 1 means glaucoma only where there are two classes
        match = name if name in classes else spelled.get(spelling(name)) or (None if position else meant.get(meaning))
        if match:
            matched[name] = match
    return matched


def _column(table: Table, name: str) -> list[str] | None:
    """A column that is filled in every row, or None if it is absent or wholly blank."""
    cells = [row[name] for row in table.rows]
    if any(cells) and not all(cells):
        raise GfuseError(f"{table.where(table.rows[cells.index('')])}: {name} is blank, though other rows have one")
    return cells if any(cells) else None


def _images(table: Table) -> list[str]:
    lines: dict[str, int] = {}
    for row in table.rows:
        image = row["image"].replace("\\", "/").removeprefix("./")
        if not image:
            raise GfuseError(f"{table.where(row)}: image is blank")
        if image in lines:
            raise GfuseError(
                f"{table.where(row)}: the image {image!r} is also on line {lines[image]}. "
                "If these are different files, put their folders in their names"
            )
        lines[image] = row.line
    return list(lines)


def _folds(table: Table) -> list[int] | None:
    cells = _column(table, "fold")
    if cells is None:
        return None
    names = sorted({spelling(cell) for cell in set(cells)})
    numbered = all(name.isdecimal() and len(name) < 10 for name in names)
    numbers = {name: int(name) if numbered else position for position, name in enumerate(names)}
    return [numbers[spelling(cell)] for cell in cells]


def _probabilities(table: Table, labels: Iterable[str]) -> tuple[tuple[str, ...], np.ndarray]:
    columns = {name: match[1] for name in table.columns if (match := PROBABILITY_COLUMN.fullmatch(name))}
    classes = tuple(columns.values())
    if len({spelling(name) for name in classes}) < len(classes):
        raise GfuseError(f"{table.path}: two of the columns {some(columns, 20)} stand for the same class")
    values = np.array([[table.number(row, name) for name in columns] for row in table.rows], dtype=float)
    if len(classes) == 1:  # many tools give only the probability of disease
        others = sorted(set(labels) - match_names(labels, classes).keys())
        if len({spelling(name) for name in others}) == 1:
            classes, values = (others[0], *classes), np.hstack([1 - values, values])
    if len(classes) < 2:
        raise GfuseError(
            f"{table.path} needs a column of probabilities per class, such as p_normal and p_glaucoma. "
            f"It has {some(table.columns, 12)}"
        )
    answered, tolerance = ~np.isnan(values).all(axis=1), ROUNDING * len(classes)
    if (abs(values[answered].sum(axis=1) - 100) <= 100 * tolerance).all():
        values = values / 100
    totals = values.sum(axis=1)
    wrong = answered & ~((abs(totals - 1) <= tolerance) & (values >= 0).all(axis=1))
    if wrong.any():
        row = table.rows[int(wrong.argmax())]
        raise GfuseError(
            f"{table.where(row)}: {', '.join(f'{name} is {row[name]!r}' for name in columns)}. Probabilities lie "
            "between 0 and 1 and sum to 1 in each row; they are all blank where a model abstains"
        )
    rounded = abs(totals - 1) > 1e-6
    values[rounded] = normalise(values[rounded])
    return classes, values


def _check_decisions(table: Table, read: Predictions) -> list[str]:
    """A member votes for its most probable class. A prediction column that says otherwise must not pass unnoticed."""
    matched = match_names((row["prediction"] for row in table.rows), read.classes)
    stated = np.array(
        [read.classes.index(matched[r["prediction"]]) if r["prediction"] in matched else -1 for r in table.rows]
    )
    chosen = read.probabilities[np.arange(len(stated)), stated]
    differing = int(((stated >= 0) & (chosen < read.probabilities.max(axis=1) - TIE)).sum())
    problem = f"{table.path}: in {counted(differing, 'row')} the prediction is not the most probable class"
    if differing > 0.8 * (stated >= 0).sum():
        raise GfuseError(f"{problem}. Are the p_ columns named after the wrong classes?")
    return [f"{problem}. The probabilities are used."] if differing else []
