"""results.json: each cell's scores with their intervals, and the paired tests."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from glaucoma_fusion.metrics.bootstrap import draw_counts
from glaucoma_fusion.metrics.comparison import RIVAL_COVERAGE
from glaucoma_fusion.metrics.probabilities import ABSTAINED
from glaucoma_fusion.metrics.summary import plain, renumber
from glaucoma_fusion.study.cell_scores import Trial, measure, read_trials
from glaucoma_fusion.study.config import LOWER_IS_BETTER, TITLES, Study
from glaucoma_fusion.study.grid import Cell, Grid
from glaucoma_fusion.study.planning import StudyPlan
from glaucoma_fusion.study.significance import Estimate, bootstrap, corrected_t, holm


@dataclass(frozen=True)
class Sampled:
    """One metric of one cell, or the difference between two cells'."""

    repeats: np.ndarray  # (repeats, 1 + resamples): over all of a repeat's scored rows
    folds: np.ndarray  # (repeats × scored folds,)

    def __sub__(self, other: "Sampled") -> "Sampled":
        return Sampled(self.repeats - other.repeats, self.folds - other.folds)

    @property
    def mean(self) -> float:
        return float(self.repeats[:, 0].mean())


@dataclass(frozen=True)
class Design:
    folds: Sequence[int]  # those that each repeat scores
    test_to_train: float | None  # for the corrected t; None where all repeats score the same rows

    def sample(self, trials: Sequence[Trial]) -> dict[str, Sampled]:
        repeats, folds = [], []
        for trial in trials:
            rows, patients = renumber(trial.outcomes)
            once = np.ones((patients, 1))
            repeats.append(measure(rows, once if self.test_to_train else draw_counts(patients)))
            folds += [measure(rows.take(trial.folds == fold), once) for fold in self.folds]
        return {
            name: Sampled(np.array([each[name] for each in repeats]), np.array([each[name][0] for each in folds]))
            for name in TITLES
        }

    def infer(self, sampled: Sampled) -> Estimate:
        if self.test_to_train:
            return corrected_t(sampled.mean, sampled.folds, self.test_to_train)
        return bootstrap(sampled.repeats)


def analyse(study: Study, grid: Grid, work: StudyPlan) -> dict[str, Any]:
    plan = work.first
    folds = np.unique(work.folds[0][work.folds[0] >= 0]).tolist()
    resplit = study.repeats > 1 and plan.settings.split == "folds"
    design = Design(folds, 1 / (plan.settings.folds - 1) if resplit else None)
    cells = [_entry(cell, read_trials(work, cell), design, plan.settings.seed) for cell in grid.cells]
    best = _best(cells, study.metric)
    against_best = [(cell, grid.cells[best]) for index, cell in enumerate(grid.cells) if best not in (index, -1)]
    return {
        "title": study.title,
        "claim": study.claim,
        "classes": list(plan.classes),
        "images": len(plan.folds),
        "patients": len(np.unique(work.patients)),
        "sources": [Path(path).resolve().name for path in study.data],
        "split": plan.settings.split,
        "folds": len(np.unique(plan.folds[plan.folds >= 0])),
        "scored_folds": len(folds),
        "repeats": study.repeats,
        "metric": study.metric,
        "method": "corrected_t" if resplit else "bootstrap",
        "axes": list(grid.cells[0].values),
        "baseline": dict(study.baseline),
        "notes": [*grid.notes, *work.notes],
        "best": cells[best]["name"] if best >= 0 else None,
        "cells": cells,
        "against_best": _tests(against_best, work, design, study.metric),
        "against_baseline": _tests(grid.against_baseline, work, design, study.metric),
    }


def _entry(cell: Cell, trials: Sequence[Trial], design: Design, first_seed: int) -> dict[str, Any]:
    sampled = design.sample(trials)
    repeats: list[dict[str, Any]] = [
        {
            "seed": first_seed + repeat,
            "images": len(trial.folds),
            "coverage": float(np.mean(trial.outcomes.prediction != ABSTAINED)),
            **{name: plain(values.repeats[repeat, 0]) for name, values in sampled.items()},
            "seconds": round(trial.seconds, 2),
        }
        for repeat, trial in enumerate(trials)
    ]
    return {
        "name": cell.name,
        "values": dict(cell.values),
        **{name: plain(values.mean) for name, values in sampled.items()},
        "ci": {name: _possible(name, design.infer(values).bounds) for name, values in sampled.items()},
        "coverage": float(np.mean([repeat["coverage"] for repeat in repeats])),
        "repeats": repeats,
        "by_fold": {name: [plain(value) for value in values.folds] for name, values in sampled.items()},
    }


def _possible(metric: str, bounds: list[float] | None) -> list[float] | None:
    return bounds and [max(bounds[0], 0.0), min(bounds[1], math.inf if metric == "loss" else 1.0)]


def _best(cells: Sequence[Mapping[str, Any]], metric: str) -> int:
    """The index of the best cell, or -1 if the metric is undefined for all."""
    least = RIVAL_COVERAGE * max(cell["coverage"] for cell in cells)
    rivals = [index for index, cell in enumerate(cells) if cell[metric] is not None and cell["coverage"] >= least]
    return (min if metric in LOWER_IS_BETTER else max)(rivals, key=lambda index: cells[index][metric], default=-1)


def _tests(pairs: Sequence[tuple[Cell, Cell]], work: StudyPlan, design: Design, metric: str) -> list[dict[str, Any]]:
    """Each cell less its reference, on the rows that both answer."""
    tests: list[dict[str, Any]] = []
    for cell, reference in pairs:
        both = list(zip(read_trials(work, cell), read_trials(work, reference), strict=True))
        # Both keep the same rows, so that a resample draws the same patients for both.
        ours = design.sample([a.answered_by(a, b) for a, b in both])[metric]
        lead = ours - design.sample([b.answered_by(a, b) for a, b in both])[metric]
        found = design.infer(lead)
        if found.p_value is not None and not design.test_to_train and metric not in ("loss", "auc"):
            found = replace(found, p_value=max(found.p_value, _least_p_value(both)))
        names = {"cell": cell.name, "reference": reference.name}
        tests.append({**names, "difference": plain(lead.mean), "ci": found.bounds, "p_value": found.p_value})
    adjusted = holm([test["p_value"] for test in tests])
    return [{**test, "p_holm": value} for test, value in zip(tests, adjusted, strict=True)]


def _least_p_value(pairs: Sequence[tuple[Trial, Trial]]) -> float:
    """Where decisions differ on few patients, a bootstrap claims more than swapping the two cells' answers could."""
    shared = [(a.answered_by(a, b).outcomes, b.answered_by(a, b).outcomes) for a, b in pairs]
    differing = np.unique(np.concatenate([a.patients[a.prediction != b.prediction] for a, b in shared]))
    return min(2.0 ** (1 - len(differing)), 1)
