"""The cells of a study, and the trainings that they are read from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import product
from typing import Any

from glaucoma_fusion.ensemble.registry import entries_with, heeds
from glaucoma_fusion.ensemble.settings import Settings
from glaucoma_fusion.errors import UsageError
from glaucoma_fusion.members.entry import MemberEntry
from glaucoma_fusion.study.config import BY_MEMBER, MODELS, Study, spelled

DEFAULTS = {each.name: each.default for each in fields(Settings)}


@dataclass(frozen=True)
class Training:
    """One member under one choice of settings. Cells that need the same one share it."""

    member: str
    choices: tuple[tuple[str, Any], ...]  # the values of the axes that bear on it

    @property
    def name(self) -> str:
        return _name({MODELS: self.member, **dict(self.choices)})


@dataclass(frozen=True)
class CellMember:
    training: Training
    epochs: int | None  # the epoch after which its answers are read; None: the last


@dataclass(frozen=True, eq=False)
class Cell:
    name: str
    values: Mapping[str, Any]  # by axis; None where the axis has no effect on these members
    parts: Sequence[CellMember]
    rule: str


@dataclass(frozen=True)
class Grid:
    cells: Sequence[Cell]
    trainings: Mapping[Training, Settings]  # for the first repeat
    against_baseline: Sequence[tuple[Cell, Cell]]
    notes: Sequence[str]


def lay_out(study: Study) -> Grid:
    """Points of the grid that differ only in what has no effect on their members are one cell."""
    axes = {MODELS: tuple(study.models), **study.axes}
    points = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    by_name: dict[str, Cell] = {}
    at: dict[tuple[Any, ...], Cell] = {}
    for point in points:
        cell = _cell(study, point)
        at[tuple(point.values())] = by_name.setdefault(cell.name, cell)
    pairs = ((at[tuple(point.values())], at[tuple({**point, **study.baseline}.values())]) for point in points)
    trainings = {part.training: _settings(study, part.training) for cell in by_name.values() for part in cell.parts}
    idle = [
        key
        for key in (*study.axes, *study.settings)
        if key != "rule"
        and not any(has_effect(key, training.member, vars(each)) for training, each in trainings.items())
    ]
    return Grid(
        list(by_name.values()),
        trainings,
        list(dict.fromkeys(pair for pair in pairs if pair[0] is not pair[1])),
        [f"{key} has no effect on these members." for key in idle],
    )


def has_effect(key: str, member: str, chosen: Mapping[str, Any]) -> bool:
    """Whether the setting `key` changes what `member` learns, given the others."""
    entry = _entry(member, chosen)
    if key == "rule" or not chosen.get(entry.requires.get(key, ""), True):
        return False
    return heeds(key, entry, chosen.get("recipe", Settings.recipe))


def _entry(member: str, chosen: Mapping[str, Any]) -> MemberEntry:
    return entries_with(chosen.get("backbone", ()), chosen.get("features", ()))[member]


def _cell(study: Study, point: Mapping[str, Any]) -> Cell:
    chosen, members = {**study.settings, **point}, study.models[point[MODELS]]
    values = {MODELS: point[MODELS]}
    for key in study.axes:
        matters = len(members) > 1 if key == "rule" else any(has_effect(key, member, chosen) for member in members)
        values[key] = point[key] if matters else None
    name = _name({key: value for key, value in values.items() if key == MODELS or len(study.axes[key]) > 1})
    return Cell(name, values, [_part(study, member, chosen) for member in members], chosen.get("rule", Settings.rule))


def _part(study: Study, member: str, chosen: Mapping[str, Any]) -> CellMember:
    choices = {key: chosen[key] for key in study.axes if has_effect(key, member, chosen)}
    early = None
    if "epochs" in choices:
        _settings(study, Training(member, tuple(choices.items())))  # checks a count that is never trained for
        # At a constant rate, a shorter training is the start of the longest. A rate that decays depends on the count.
        longest = max(study.axes["epochs"])
        if (
            _entry(member, chosen).trains_every_layer(chosen.get("recipe", Settings.recipe))
            and choices["epochs"] < longest
        ):
            early, choices["epochs"] = choices["epochs"], longest
    return CellMember(Training(member, tuple(choices.items())), early)


def _settings(study: Study, training: Training) -> Settings:
    chosen = {**{key: values[0] for key, values in study.axes.items()}, **study.settings, **dict(training.choices)}
    # A member that ignores the recipe or the view still takes them, and so shares its plan with the others.
    kept = {
        key: value
        for key, value in chosen.items()
        if key in ("recipe", "view") or has_effect(key, training.member, chosen)
    }
    for key in BY_MEMBER:
        kept[key] = {name: choice for name, choice in chosen.get(key, {}).items() if name == training.member}
    try:
        return Settings(models=(training.member,), **kept)
    except UsageError as error:
        message = str(error)
        for key in DEFAULTS:
            message = message.replace(f"--{key.replace('_', '-')} ", f"{key} ")
        raise UsageError(message) from error


def _name(values: Mapping[str, Any]) -> str:
    named = (
        value if key == MODELS else f"{key}={spelled(value)}" for key, value in values.items() if value is not None
    )
    return ", ".join(named)
