"""Parity of a GPU with the CPU, and the times of training and evaluation on both: `python -m benchmarks.gpu_check`."""

import json
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import click
import pandas as pd

from benchmarks.rule import LEGEND, Change, Scored
from benchmarks.timing import HEADER, Timed, compared, gfuse

DEVICES = ("gpu", "cpu")


def scored(result: Path) -> Scored:
    """From the folder of a run or of an evaluation."""
    table = pd.read_csv(result / "predictions.csv")
    auc = json.loads((result / "metrics.json").read_text())["fusion"]["auc"]
    return Scored(auc, table.prediction.to_numpy(), table.filter(regex="^p_").to_numpy())


@click.command(context_settings={"ignore_unknown_options": True})
@click.option("--data", type=click.Path(exists=True, path_type=Path), help="By default, synthetic eyes.")
@click.option("--count", default=5000, help="Synthetic eyes to evaluate.")
@click.argument("options", nargs=-1, type=click.UNPROCESSED)
def main(data: Path | None, count: int, options: tuple[str, ...]) -> None:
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
        gfuse("data", "phantom", new := folder / "new", "--count", count, "--seed", 90_000)
        evaluate = "evaluate", new, "--run", folder / "gpu", "--other-patients", "--out"
        evaluations = [on(device, *evaluate, folder / f"{device}-evaluated") for device in DEVICES]
        compared(f"`evaluate` on the GPU, {count:,} eyes", evaluations[0], "the CPU", evaluations[1])
        estimates = [on(device, *train[device], "--estimate", "--json") for device in DEVICES]
        paper = [replace(each, seconds=3600 * sum(json.loads(each.output)["hours"].values())) for each in estimates]
        compared("`paper` on the GPU, from timed steps", paper[0], "the CPU", paper[1])
        changes = [Change.between(*(scored(folder / f"{d}{end}") for d in DEVICES[::-1])) for end in ("", "-evaluated")]
    print(f"\n| out of fold | in `evaluate` |\n|---|---|\n| {changes[0]} | {changes[1]} |\n\n{LEGEND}")
    sys.exit(not all(change.holds for change in changes))


main()
