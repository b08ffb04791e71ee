"""Parity of a GPU with the CPU, then the times of `tuned` and `paper` on both: `python -m benchmarks.gpu_check`."""

import json
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import click
import numpy as np

from benchmarks.timing import HEADER, compared, gfuse

TOLERANCE = 0.01  # of a probability
DEVICES = ("gpu", "cpu")


@click.command(context_settings={"ignore_unknown_options": True})
@click.option("--data", type=click.Path(exists=True, path_type=Path), help="By default, synthetic eyes.")
@click.argument("options", nargs=-1, type=click.UNPROCESSED)
def main(data: Path | None, options: tuple[str, ...]) -> None:
    """OPTIONS go to `gfuse train`, such as --models resnet50 --weights resnet50=none."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if data is None:
            gfuse("data", "phantom", data := folder / "eyes")
        train = {device: ("train", data, "--out", folder / device, "--device", device, *options) for device in DEVICES}
        tuned = [gfuse(*train[device], cache=folder / f"{device}-cache") for device in DEVICES]

        predicted = (gfuse("predict", data, "--run", folder / "gpu", "--device", each, "--json") for each in DEVICES)
        on_gpu, on_cpu = (
            np.array([p for answer in json.loads(each.output) for p in answer["probabilities"].values()])
            for each in predicted
        )
        difference = np.abs(on_gpu - on_cpu).max()
        print(f"The largest difference of a probability between GPU and CPU is {difference:.4f}.\n\n{HEADER}")
        compared("`tuned` on the GPU", tuned[0], "the CPU", tuned[1])
        estimates = (gfuse(*train[each], "--estimate", "--json", cache=folder / f"{each}-cache") for each in DEVICES)
        paper = [replace(each, seconds=3600 * sum(json.loads(each.output)["hours"].values())) for each in estimates]
        compared("`paper` on the GPU, from timed steps", paper[0], "the CPU", paper[1])
    if not difference <= TOLERANCE:
        sys.exit(f"That is more than {TOLERANCE}. Try GFUSE_PRECISION=float32.")


main()
