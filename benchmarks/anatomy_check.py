"""Holds the anatomy networks' GPU code to the rule for a faster path: `python -m benchmarks.anatomy_check DATA...`.

A run answers each set twice, with its anatomy networks on ONNX Runtime and in Keras. Without a GPU, TensorFlow runs the
same code on the CPU. It exits with 1 if a set breaks the rule.
"""

import sys
from pathlib import Path

import click
import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.rule import LEGEND, Change, Scored
from glaucoma_fusion import Predictor, load_data
from glaucoma_fusion.data.vocabulary import is_glaucoma
from glaucoma_fusion.system import batching
from glaucoma_fusion.system.devices import Device


def answered(samples: list, run: Path | None, device: Device) -> Scored:
    predictor = Predictor(run)
    predictor.anatomy_device = device
    answers = [answer for _, answer in predictor.answers(samples)]
    disease, truth = np.array([a.p_disease for a in answers], float), np.array([is_glaucoma(s.label) for s in samples])
    auc = roc_auc_score(truth[~np.isnan(disease)], disease[~np.isnan(disease)])
    return Scored(auc, np.array([answer.prediction for answer in answers]), disease[:, None])


@click.command()
@click.argument("data", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--run", type=click.Path(exists=True, path_type=Path), help="Of two classes. By default, the ready model."
)
def main(data: tuple[Path, ...], run: Path | None) -> None:
    print("| set | images | Keras beside ONNX Runtime |\n|---|---|---|")
    failed, batching.PATIENCE = False, 0.5  # a CPU pays in full for a batch that is part empty
    for each in data:
        samples = list(load_data(each)[0])
        change = Change.between(answered(samples, run, "cpu"), answered(samples, run, "gpu"))
        print(f"| {each.name} | {len(samples):,} | {change} |", flush=True)
        failed |= not change.holds
    print(f"\n{LEGEND}")
    sys.exit(failed)


main()
