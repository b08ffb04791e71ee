"""A study's TOML file, read and checked."""

import difflib
import json
import tomllib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints

from glaucoma_fusion.data.data_source import DataSource
from glaucoma_fusion.ensemble.registry import ENTRIES, entries_with
from glaucoma_fusion.ensemble.settings import CHOICES, FILE_OPTIONS, Settings, check_own_members
from glaucoma_fusion.errors import UsageError
from glaucoma_fusion.metrics.titles import METRICS

COMPARED = ("accuracy", "sensitivity", "specificity", "precision", "f1", "false_negative_rate", "auc")
TITLES = {"loss": "Loss", **{name: METRICS[name] for name in COMPARED}}
LOWER_IS_BETTER = ("loss", "false_negative_rate")
MODELS = "models"
BY_MEMBER = (*FILE_OPTIONS, "scaling")  # tables whose keys are members
# Cells are compared in pairs on the same rows, so whatever decides the rows, labels or folds cannot be an axis.
SHARED = ("task", "classes", "healthy", "as_healthy", "folds", "split", "seed", *BY_MEMBER, "unlabelled", "anatomy")
FITTED_RULES = ("weighted", "stack")
KEYS: dict[str, Any] = {
    "title": str,
    "claim": str,
    "data": tuple[str, ...],
    "repeats": int,
    "scored_folds": int,
    "metric": str,
    "ensembles": tuple[tuple[str, ...], ...],
    "baseline": dict,
    "settings": dict,
    "grid": dict,
}
KINDS = {str: "text", int: "a whole number", float: "a number", bool: "true or false", dict: "a table"}


@dataclass(frozen=True)
class Study:
    title: str
    claim: str
    data: tuple[Path | DataSource, ...]
    repeats: int
    scored_folds: int | None  # the first so many of each repeat's folds; None: all
    metric: str  # ranks the cells, and is tested
    models: Mapping[str, tuple[str, ...]]  # the members of each single model or ensemble, by its name
    settings: Mapping[str, Any]  # fields of Settings that all cells share
    axes: Mapping[str, tuple[Any, ...]]  # fields of Settings that vary
    baseline: Mapping[str, Any]  # a value for `models` or for some axes


def read_study(file: Path | str, overrides: Iterable[str] = (), data: Sequence[Path | str | DataSource] = ()) -> Study:
    """`overrides` are KEY=VALUE, as in the file. Paths in the file are relative to it."""
    file = Path(file)
    try:
        table = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise UsageError(f"{file} is not valid TOML: {error}") from error
    _anchor_paths(table, file.parent)
    for override in overrides:
        _override(table, override)
    top = _fields("", table, KEYS)
    hints = get_type_hints(Settings)
    settings = _fields("settings.", top.get("settings", {}), hints)
    axes = _fields("grid.", top.get("grid", {}), {key: tuple[hint, ...] for key, hint in _single(hints).items()})  # type: ignore[valid-type]
    _check_places(settings, axes)
    backbones, features = settings.get("backbone", {}), settings.get("features", {})
    check_own_members(backbones, features, settings.get("scaling", {}))
    members = entries_with(backbones, features)
    _check_choices(settings, axes, members)
    models = _models(axes.pop(MODELS, ()), top.get("ensembles", ()), members)
    for key in ("repeats", "scored_folds"):
        if not 1 <= top.get(key, 1) <= 1000:
            raise UsageError(f"{key} must be from 1 to 1,000, not {top[key]}")
    _check_among("metric", top.get("metric", "accuracy"), TITLES)
    return Study(
        top.get("title", file.stem),
        top.get("claim", ""),
        tuple(each if isinstance(each, DataSource) else Path(each) for each in data or top.get("data", ())),
        top.get("repeats", 1),
        top.get("scored_folds"),
        top.get("metric", "accuracy"),
        models,
        settings,
        axes,
        _baseline(top.get("baseline", {}), {MODELS: tuple(models), **axes}),
    )


def spelled(value: object) -> str:
    """As the file would have it, but for the quotes."""
    return value if isinstance(value, str) else json.dumps(value, default=str, ensure_ascii=False)


def _anchor_paths(table: dict[str, Any], folder: Path) -> None:
    def anchored(value: Any) -> Any:
        if isinstance(value, list):
            return [anchored(item) for item in value]
        if isinstance(value, dict):
            return {key: item if item == "none" else anchored(item) for key, item in value.items()}
        return str(folder / Path(value).expanduser()) if isinstance(value, str) else value

    for holder, key in (
        (table, "data"),
        *((table.get("settings"), key) for key in (*FILE_OPTIONS, "unlabelled", "anatomy")),
    ):
        if isinstance(holder, dict) and key in holder:
            holder[key] = anchored(holder[key])


def _override(table: dict[str, Any], override: str) -> None:
    name, equals, text = (part.strip() for part in override.partition("="))
    if not (name and equals):
        raise UsageError(f"--set takes KEY=VALUE, such as repeats=3; not {override!r}")
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except ValueError as error:
        if text.startswith(("[", "{")):
            raise UsageError(f"--set {name}: {text} is not a TOML value. Text in a list needs quotes") from error
        value = text  # a word whose quotes the shell took
    *parents, key = name.split(".")
    if parents in (["grid"], ["settings"]):
        other = table.get("settings" if parents == ["grid"] else "grid")
        if isinstance(other, dict):
            other.pop(key, None)
    for parent in parents:
        table = table.setdefault(parent, {})
        if not isinstance(table, dict):
            raise UsageError(f"--set {name}: {parent} is not a table")
    table[key] = value


def _single(hints: Mapping[str, Any]) -> dict[str, Any]:
    """The type of one value on each axis."""
    return {**hints, MODELS: str}


def _fields(prefix: str, table: Mapping[str, Any], hints: Mapping[str, Any]) -> dict[str, Any]:
    for key in table:
        if key in hints:
            continue
        if prefix and key in KEYS:
            raise UsageError(f"{prefix}{key} is in the wrong place: {key} goes above the file's first [table]")
        if not prefix and key in get_type_hints(Settings):
            raise UsageError(f"{key} is in the wrong place: it goes under [grid] or [settings], as in grid.{key}")
        raise UsageError(f"{prefix}{key} is not a key of a study.{_nearest(key, hints)} Known: {', '.join(hints)}")
    return {key: _typed(prefix + key, value, hints[key]) for key, value in table.items()}


def _typed(key: str, value: Any, hint: Any) -> Any:
    """`value` as the annotation `hint` wants it. One value may stand for a list of one."""
    if type(None) in get_args(hint):
        hint = get_args(hint)[0]
    if get_origin(hint) is tuple:
        items = [_typed(key, item, get_args(hint)[0]) for item in (value if isinstance(value, list) else [value])]
        return tuple(item for place, item in enumerate(items) if item not in items[:place])
    if get_origin(hint) is Mapping:
        return {name: _typed(f"{key}.{name}", item, str) for name, item in _typed(key, value, dict).items()}
    if hint is float and type(value) is int:
        return float(value)
    if type(value) is not hint:
        raise UsageError(f"{key} takes {KINDS[hint]}, not {json.dumps(value, default=str)}")
    return value


def _check_places(settings: Mapping[str, Any], axes: Mapping[str, tuple[Any, ...]]) -> None:
    if MODELS in settings:
        raise UsageError("settings.models is in the wrong place: list the members as grid.models")
    for key, values in axes.items():
        if key in SHARED:
            way = "Use repeats, each of which has its own seed" if key == "seed" else "Put it under [settings]"
            raise UsageError(f"grid.{key} cannot vary, since all cells must share their rows and folds. {way}")
        if key in settings:
            raise UsageError(f"{key} is under both [grid] and [settings]. Keep one")
        if not values and key != MODELS:
            raise UsageError(f"grid.{key} is empty. Give it a value, or leave it out")


def _check_choices(settings: Mapping[str, Any], axes: Mapping[str, tuple[Any, ...]], members: Collection[str]) -> None:
    allowed = {**CHOICES, "rule": tuple(rule for rule in CHOICES["rule"] if rule not in FITTED_RULES), MODELS: members}
    for key, choices in allowed.items():
        if key in settings:
            _check_among(f"settings.{key}", settings[key], choices)
        for value in axes.get(key, ()):
            _check_among(f"grid.{key}", value, choices)
    for name in settings.get("weights", ()):
        _check_among("settings.weights", name, [entry.name for entry in ENTRIES.values() if entry.backbone])


def _models(
    singles: Sequence[str], ensembles: Sequence[tuple[str, ...]], known: Collection[str]
) -> dict[str, tuple[str, ...]]:
    for members in ensembles:
        if len(members) < 2:
            raise UsageError('ensembles takes lists of two members or more, such as [["resnet50", "clinical"]]')
        for name in members:
            _check_among("ensembles", name, known)
    if not singles and not ensembles:
        raise UsageError('the study names no member. List them under [grid], as in models = ["resnet50"]')
    return {"+".join(members): members for members in (*((name,) for name in singles), *ensembles)}


def _baseline(table: Mapping[str, Any], axes: Mapping[str, tuple[Any, ...]]) -> dict[str, Any]:
    hints = _single(get_type_hints(Settings))
    baseline = {}
    try:
        for key, value in table.items():
            _check_among("baseline", key, axes)
            baseline[key] = _typed(f"baseline.{key}", value, hints[key])
            _check_among(f"baseline.{key}", baseline[key], axes[key])
    except UsageError as error:
        raise UsageError(f"{error}\nA baseline is part of the grid. For none, give --set 'baseline={{}}'") from error
    return baseline


def _check_among(key: str, value: object, allowed: Collection[Any]) -> None:
    if value not in allowed:
        names = [spelled(item) for item in allowed]
        raise UsageError(f"{key} takes {', '.join(names)}; not {spelled(value)!r}.{_nearest(spelled(value), names)}")


def _nearest(word: str, words: Iterable[str]) -> str:
    return "".join(f" Did you mean {match}?" for match in difflib.get_close_matches(word.lower(), list(words), 1))
