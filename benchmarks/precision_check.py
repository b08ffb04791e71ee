"""Holds bfloat16 to the rule for a faster path: `python -m benchmarks.precision_check DATA...`.

Each set is cross-validated under both precisions, with the three large default networks and no other voter.
It exits with 1 if a set breaks the rule.
"""

import os
import sys
import tempfile
from pathlib import Path

import click
import numpy as np
import pandas as pd

from glaucoma_fusion import Settings, load_data, train
from glaucoma_fusion.data.vocabulary import is_glaucoma
from glaucoma_fusion.system.devices import cpu_has_bfloat16

MODELS = ("resnet50", "densenet201", "inception_resnet_v2")
MOST_AUC_CHANGE, LEAST_SAME_VERDICTS, MOST_MEAN_CHANGE = 0.003, 0.99, 0.01


def compare(data: Path, most: int | None, folder: Path) -> tuple[int, float, float, float]:
    samples = load_data(data)[0]
    chosen = [samples[row] for row in sorted(np.random.default_rng(0).permutation(len(samples))[:most])]
    rows = [(s.path.resolve(), "glaucoma" if is_glaucoma(s.label) else "normal", s.patient) for s in chosen]
    folder.mkdir()
    pd.DataFrame(rows, columns=["image", "label", "patient"]).to_csv(folder / "table.csv", index=False)
    aucs, answers = [], []
    for precision in ("float32", "mixed"):
        os.environ["GFUSE_PRECISION"] = precision
        metrics = train(folder / "table.csv", folder / precision, Settings(models=MODELS, recipe="quick"), device="cpu")
        aucs.append(metrics["fusion"]["auc"])
        answers.append(pd.read_csv(folder / precision / "predictions.csv").dropna(subset="prediction"))
    exact, fast = answers
    same, change = (exact.prediction == fast.prediction).mean(), (exact.p_glaucoma - fast.p_glaucoma).abs().mean()
    return len(exact), aucs[1] - aucs[0], same, change


@click.command()
@click.argument("data", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--most", type=int, help="Photographs of each set, drawn at random. By default, all.")
def main(data: tuple[Path, ...], most: int | None) -> None:
    if not cpu_has_bfloat16():
        raise click.ClickException("This processor has no bfloat16, so gfuse computes in float32 here.")
    print(
        "| set | images | change of the fused AUC | same verdicts | mean change of the probability |\n"
        + "|---" * 5
        + "|"
    )
    failed = False
    with tempfile.TemporaryDirectory() as scratch:
        for number, each in enumerate(data):
            count, auc, same, change = compare(each, most, Path(scratch, str(number)))
            print(f"| {each.name} | {count:,} | {auc:+.4f} | {same:.1%} | {change:.4f} |", flush=True)
            failed |= abs(auc) > MOST_AUC_CHANGE or same < LEAST_SAME_VERDICTS or change > MOST_MEAN_CHANGE
    sys.exit(failed)


main()
