"""`gfuse explain --check`: whether the maps tell the truth about the networks, on the user's own photographs."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from glaucoma_fusion.anatomy import outlines
from glaucoma_fusion.data.sources import Paths, load_inputs
from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.explain.explaining import explained_class, networks_of
from glaucoma_fusion.explain.methods import METHODS, MapMethods
from glaucoma_fusion.explain.target import ExplanationTarget, targets_of
from glaucoma_fusion.inference.prediction import Predictor
from glaucoma_fusion.preprocessing.cases import Case
from glaucoma_fusion.system.progress import note, track
from glaucoma_fusion.system.wording import counted, printable

BLANKED = (0.1, 0.2, 0.3)  # shares of the crop
RANDOM_PLACES = 3
RANDOMISED = 5  # photographs whose maps are made again with shuffled weights, which doubles their cost


@dataclass(frozen=True)
class MapScore:
    """One map of one photograph. A fall is the drop of the score, in logits, averaged over the blanked shares."""

    image: str
    method: str
    target: str
    fall_hottest: float
    fall_random: float  # the same shapes, moved to random places
    correlation_randomised: float | None  # Spearman's, with the map of shuffled weights; None if not made, or flat
    heat_on_disc: float | None  # None without a disc or without heat
    disc_area: float | None  # its share of the crop: what an even map would put on it


@dataclass(frozen=True)
class Faithfulness:
    trials: tuple[MapScore, ...]
    skipped: int  # images that no network answered for
    unreadable: int  # of those

    def summary(self) -> dict[str, dict[str, float | None]]:
        """Means by method. The correlation is taken without its sign, so that opposite ones cannot cancel."""
        summary = {}
        for method in dict.fromkeys(trial.method for trial in self.trials):
            trials = [trial for trial in self.trials if trial.method == method]
            summary[method] = {
                "fall_hottest": _mean([t.fall_hottest for t in trials]),
                "fall_random": _mean([t.fall_random for t in trials]),
                "hottest_wins": _mean([t.fall_hottest > t.fall_random for t in trials]),
                "correlation_randomised": _mean([(r := t.correlation_randomised) and abs(r) for t in trials]),
                "heat_on_disc": _mean([t.heat_on_disc for t in trials]),
                "disc_area": _mean([t.disc_area for t in trials]),
            }
        return summary

    def to_json(self) -> dict[str, Any]:
        return {"methods": self.summary(), **asdict(self)}

    def text(self) -> str:
        rows: list[tuple[str, ...]] = [
            ("method", "drop, top", "drop, random", "top wins", "shuffled |r|", "heat on disc", "disc area")
        ]
        for method, means in self.summary().items():
            cells = zip(means.values(), (".2f", ".2f", ".0%", ".2f", ".0%", ".0%"), strict=True)
            rows.append((method, *("-" if value is None else format(value, style) for value, style in cells)))
        lines = [f"{name:<12}" + "".join(f"{cell:>15}" for cell in cells) for name, *cells in rows]
        images = counted(len({trial.image for trial in self.trials}), "image")
        return "\n".join([*lines, f"Means over {images}; {self.skipped} skipped. Drops are in logits."])


def check_explanations(
    inputs: Paths,
    run: Path | str | None = None,
    *,
    methods: Sequence[str] = METHODS,
    member: str | None = None,
    seed: int = 0,
    samples: int | None = None,
    specificity: float | None = None,
    prevalence: float | None = None,
) -> Faithfulness:
    """Blank each map's hottest regions, make it again with shuffled weights, and find its share on the disc."""
    mapper, images = MapMethods(tuple(methods), seed, samples), load_inputs(inputs)
    predictor = Predictor(run, specificity=specificity, prevalence=prevalence)
    networks = networks_of(predictor, member)
    if not networks:
        raise GfuseError(f"There are no maps to check: {member or 'this run'} reads measurements only.")
    rng = np.random.default_rng(seed)
    twins = {network: network.randomised(rng) for network in networks.values()}
    trials: list[MapScore] = []
    checked = unreadable = 0
    for case, answer in track(predictor.answers(images), "checking", len(images)):
        class_name = explained_class(answer, member)
        targets = targets_of(case, networks, predictor.classes, class_name) if class_name else []
        if not class_name or not targets:
            note(printable(f"{answer.image} is skipped: {case.refusal or answer.status}"))
            unreadable += answer.failed
            continue
        for target in targets:
            twin = replace(target, networks=tuple(twins[network] for network in target.networks))
            for method in mapper.methods:
                heat = mapper.on_crop(method, target)
                likeness = rank_correlation(heat, mapper.on_crop(method, twin)) if checked < RANDOMISED else None
                hottest, random = falls(target, heat, np.random.default_rng([seed, checked]))
                trials.append(
                    MapScore(answer.image, method, class_name, hottest, random, likeness, *_on_disc(case, target, heat))
                )
        checked += 1
    if not trials:
        raise GfuseError("There are no maps to check: no image got a network's diagnosis.")
    return Faithfulness(tuple(trials), len(images) - checked, unreadable)


def falls(target: ExplanationTarget, heat: np.ndarray, rng: np.random.Generator) -> tuple[float, float]:
    """How far the score falls without the hottest regions, and without regions of their shapes elsewhere."""
    ranks = np.argsort(np.argsort(-heat, axis=None, kind="stable")).reshape(heat.shape) / heat.size
    moved = [np.roll(ranks, rng.integers(len(heat), size=2), axis=(0, 1)) for _ in range(RANDOM_PLACES)]
    scores = [
        target.scores([np.where(order[..., None] < share, target.mean_colour, target.crop) for share in BLANKED])
        for order in (ranks, *moved)
    ]
    whole = target.scores([target.crop])[0]
    return float(whole - np.mean(scores[0])), float(whole - np.mean(scores[1:]))


def rank_correlation(first: np.ndarray, second: np.ndarray) -> float | None:
    from scipy.stats import spearmanr

    if not (np.ptp(first) > 0 and np.ptp(second) > 0):
        return None
    return float(spearmanr(first.ravel(), second.ravel()).statistic)


def _on_disc(case: Case, target: ExplanationTarget, heat: np.ndarray) -> tuple[float | None, float | None]:
    if case.anatomy is None or case.anatomy.disc_outline is None:
        return None, None
    frame, heat = target.frame, heat.clip(0)
    disc = outlines.filled((case.anatomy.disc_outline - (frame.x, frame.y)) * len(heat) / frame.side, heat.shape)
    return float(heat[disc].sum() / heat.sum()) if heat.any() else None, float(disc.mean())


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None
