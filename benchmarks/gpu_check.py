"""Parity of a GPU with the CPU, then the times of `tuned` and `paper` on both: `python -m benchmarks.gpu_check`."""

import json
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import click
import numpy as np

from benchmarks.timing import HEADER, Timed, compared, gfuse
from glaucoma_fusion.fusion.reading import read_predictions

TOLERANCE = 0.01  # of a probability
DEVICES = ("gpu", "cpu")


def out_of_fold(run: Path) -> np.ndarray:
    files = sorted(run.glob("members/*/predictions.csv"))
    probabilities = np.concatenate([read_predictions(file)[0].probabilities for file in files])
    return probabilities[~np.isnan(probabilities)]


def predicted(prediction: Timed) -> np.ndarray:
    answers = json.loads(prediction.output)
    return np.array([p for answer in answers for member in answer["members"].values() for p in member.values()])


@click.command(context_settings={"ignore_unknown_options": True})
@click.option("--data", type=click.Path(exists=True, path_type=Path), help="By default, synthetic eyes.")
@click.argument("options", nargs=-1, type=click.UNPROCESSED)
def main(data: Path | None, options: tuple[str, ...]) -> None:
    """OPTIONS go to `gfuse train`, such as --models resnet50 --weights resnet50=none."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if data is None:
            gfuse("data", "phantom", data := folder / "eyes")

        def on(device: str, *arguments: object) -> Timed:
            return gfuse(*arguments, "--device", device, cache=folder / f"{device}-cache")

        train = {device: ("train", data, *options, "--out", folder / device) for device in DEVICES}

        print(HEADER)
        tuned = [on(device, *train[device]) for device in DEVICES]
        compared("`tuned` on the GPU", tuned[0], "the CPU", tuned[1])
        answers = [on(device, "predict", data, "--run", folder / "gpu", "--json") for device in DEVICES]
        compared("`predict` on the GPU", answers[0], "the CPU", answers[1])
        estimates = [on(device, *train[device], "--estimate", "--json") for device in DEVICES]
        paper = [replace(each, seconds=3600 * sum(json.loads(each.output)["hours"].values())) for each in estimates]
        compared("`paper` on the GPU, from timed steps", paper[0], "the CPU", paper[1])
        trained = np.abs(out_of_fold(folder / "gpu") - out_of_fold(folder / "cpu")).max()
    applied = np.abs(predicted(answers[0]) - predicted(answers[1])).max()
    print(f"\nA member's probability differs by up to {applied:.2g} in `predict`, and {trained:.2g} out of fold.")
    if not (applied <= TOLERANCE and trained <= TOLERANCE):
        sys.exit(f"That is more than {TOLERANCE}.")


main()
