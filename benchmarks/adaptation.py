"""How well `gfuse adapt` keeps its promises: `python -m benchmarks.adaptation DATA... [--run RUN]`.

Each DATA is a labelled set that the model left out. Its photographs pass the networks once. Then, many times over,
the labels of random patients are adapted to, and the result is scored on the rest. The output is a Markdown table.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import click
import numpy as np

from glaucoma_fusion.adaptation.fitting import fit
from glaucoma_fusion.adaptation.heads import MemberRows
from glaucoma_fusion.adaptation.reading import read_labelled
from glaucoma_fusion.data.sources import load_data
from glaucoma_fusion.evaluation.evaluating import label_for_run
from glaucoma_fusion.fusion.cross_fitting import fit_fuser
from glaucoma_fusion.fusion.rules import Fused, Fuser, Target
from glaucoma_fusion.metrics.predictions import Predictions
from glaucoma_fusion.metrics.probabilities import ABSTAINED, softmax
from glaucoma_fusion.metrics.scores import Outcomes, score
from glaucoma_fusion.runs.folder import open_run

FEWEST_LEFT = 50  # photographs to score on
HEADER = [
    "set",
    "labels",
    "scored",
    "sensitivity before",
    "after",
    "its 5th percentile",
    "specificity after",
    "calibration error before",
    "after",
    "by chance",
    "AUC before",
    "change",
    "its 5th percentile",
    "refitted",
]


@dataclass(frozen=True)
class LabelledSet:
    name: str
    members: Mapping[str, MemberRows]
    rows: Predictions
    base: Fuser


def read_set(data: Path, run: Path | None) -> LabelledSet:
    base, (samples, notes) = open_run(run), load_data(data)
    reading = read_labelled(base, label_for_run(base, samples, None, None, None, notes), notes, other_patients=True)
    return LabelledSet(data.name, reading.members, reading.rows, Fuser.from_json(base.fusion))


def draw(patients: np.ndarray, labels: int, random: np.random.Generator) -> np.ndarray:
    """Which rows are labelled: whole patients, up to about this many photographs."""
    order = random.permutation(patients.max() + 1)
    return np.isin(patients, order[np.cumsum(np.bincount(patients)[order]) <= labels])


def adapt_and_score(data: LabelledSet, labels: int, target: Target, seed: int) -> dict[str, float]:
    random, truth = np.random.default_rng(seed), data.rows.truth()
    known = draw(data.rows.patients(), labels, random)
    members = {
        name: replace(
            m, probabilities=m.probabilities[known], features=None if m.features is None else m.features[known]
        )
        for name, m in data.members.items()
    }
    columns = {name: np.array(getattr(data.rows, name))[known].tolist() for name in ("images", "labels", "groups")}
    fitted = fit(members, replace(data.rows, **columns), [""] * known.sum(), data.base, target, nested=False)
    old = {name: member.probabilities[~known] for name, member in data.members.items()}
    new = {
        name: np.where(np.isnan(old[name]), np.nan, softmax(head.logits(data.members[name].features[~known])))
        for name, head in fitted.heads.items()
    }
    before, after = data.base.apply(old), fit_fuser(fitted.members, data.base.rule, fitted.plan).apply(old | new)
    # Labels drawn from the probabilities themselves show the calibration error that chance gives on so few rows.
    ideal = (random.random((len(after.prediction), 1)) > after.probabilities.cumsum(axis=1)[:, :-1]).sum(axis=1)
    return {
        **{f"{name} before": value for name, value in scores(before, truth[~known]).items()},
        **scores(after, truth[~known]),
        "floor": scores(after, ideal)["ece"],
        "refitted": bool(new),
    }


def scores(fused: Fused, truth: np.ndarray) -> dict[str, float]:
    outcomes = Outcomes(truth, fused.prediction, fused.probabilities, np.zeros_like(truth), fused.scores)
    overall, answered = score(outcomes, np.ones((1, 1)))[0], fused.prediction != ABSTAINED
    referred, diseased = fused.prediction[answered] > 0, truth[answered] > 0
    return {
        "sensitivity": referred[diseased].mean(),
        "specificity": 1 - referred[~diseased].mean(),
        "ece": overall["ece"][0],
        "auc": overall["auc"][0],
    }


def table_rows(data: LabelledSet, sizes: Sequence[int], target: Target, draws: int) -> Iterator[list[str]]:
    for labels in (size for size in sizes if size + FEWEST_LEFT <= len(data.rows.images)):
        results = [adapt_and_score(data, labels, target, seed) for seed in range(draws)]
        each = {name: np.array([result[name] for result in results]) for name in results[0]}
        change = each["auc"] - each["auc before"]
        yield [
            *(data.name, str(labels), str(len(data.rows.images) - labels)),
            *(f"{each[name].mean():.1%}" for name in ("sensitivity before", "sensitivity")),
            f"{np.percentile(each['sensitivity'], 5):.0%}",
            f"{each['specificity'].mean():.0%}",
            *(f"{each[name].mean():.3f}" for name in ("ece before", "ece", "floor", "auc before")),
            *(f"{value:+z.3f}" for value in (change.mean(), np.percentile(change, 5))),
            f"{each['refitted'].mean():.0%}",
        ]


@click.command(help=__doc__)
@click.argument("data", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--run", type=click.Path(exists=True, path_type=Path), help="[default: the ready model]")
@click.option("--labels", "sizes", type=int, multiple=True, default=(100, 400), show_default=True)
@click.option("--sensitivity", default=0.9, show_default=True)
@click.option("--draws", default=50, show_default=True)
def main(data: Sequence[Path], run: Path | None, sizes: Sequence[int], sensitivity: float, draws: int) -> None:
    click.echo(f"| {' | '.join(HEADER)} |\n{'|---' * len(HEADER)}|")
    for each in data:
        for row in table_rows(read_set(each, run), sizes, Target("sensitivity", sensitivity), draws):
            click.echo(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
