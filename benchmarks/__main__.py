"""gfuse beside the usual ways, on one machine: `python -m benchmarks ACRIMA`. Prints a Markdown table."""

import json
import sys
import tempfile
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import click

from benchmarks import usual_ways
from benchmarks.pictures import write_copies
from benchmarks.timing import HEADER, Timed, compared, gfuse, timed
from glaucoma_fusion import load_data, write_phantoms
from glaucoma_fusion.explain.perturbation import FEWEST_SAMPLES, windows_across

PRETRAINED = ",".join(usual_ways.STOCK)
PARTS = ("train", "quick", "predict", "ready", "explain", "start", "scale")


@dataclass
class Bench:
    data: Path
    folder: Path
    timm_python: Path
    anatomy: Path | None
    count: int

    @cached_property
    def samples(self) -> list:
        return list(load_data(self.data)[0])

    @property
    def anatomy_option(self) -> tuple[object, ...]:
        return ("--anatomy", self.anatomy) if self.anatomy else ()

    def usual(self, *arguments: object, python: object = sys.executable) -> Timed:
        result = timed(python, usual_ways.__file__, *arguments)
        return replace(result, seconds=float(result.output.split()[-1]))

    def gfuse(self, *arguments: object) -> Timed:
        return gfuse(*arguments, cache=self.folder / "cache")

    def train_quick(self, name: str, *options: object) -> Timed:
        recipe = "--recipe", "quick", "--models", PRETRAINED, *self.anatomy_option
        return self.gfuse("train", self.data, "--out", self.folder / name, *recipe, *options)

    @cached_property
    def first_quick(self) -> Timed:
        return self.train_quick("quick")

    @cached_property
    def run(self) -> Path:
        assert self.first_quick
        return self.folder / "quick"

    @cached_property
    def exported(self) -> Path:
        self.gfuse("export", self.run, "--out", self.folder / "exported")
        return self.folder / "exported"

    @cached_property
    def keras_pass(self) -> Timed:
        return self.usual("keras_pass")

    def train(self) -> None:
        arguments = "train", self.data, "--out", self.folder / "tuned", "--json", *self.anatomy_option
        ours = gfuse(*arguments, cache=self.folder / "tuned-cache")
        estimate = gfuse(*arguments, "--estimate", cache=self.folder / "tuned-cache")
        hours = json.loads(estimate.output)["hours"]
        accuracy = json.loads(ours.output)["fusion"]["accuracy"]
        compared(f"`train`, {accuracy:.1%} accurate", ours, "`paper`", _lasting(estimate, 3600 * sum(hours.values())))
        pretrained = _lasting(estimate, 3600 * sum(hours[name] for name in usual_ways.STOCK))
        compared("`train --recipe quick`", self.first_quick, "`paper`", pretrained)

    def quick(self) -> None:
        once = _lasting(self.keras_pass, self.keras_pass.seconds * len(self.samples))
        compared("`train --recipe quick`", self.first_quick, "one Keras forward pass", once)
        again = self.train_quick("again", "--seed", 1)
        compared("the same with other folds", again, "the first run", self.first_quick)

    def predict(self) -> None:
        crops = write_copies(self.samples, self.folder / "new", self.count)
        ours = self.gfuse("predict", crops, "--run", self.run)
        passes = {"Keras": self.keras_pass}
        if self.timm_python.exists():
            passes["timm"] = self.usual("timm_pass", python=self.timm_python)
        for name, each in passes.items():
            bare = _lasting(each, each.seconds * self.count)
            compared(f"`predict`, {self.count:,} crops", ours, f"bare forward passes in {name}", bare)

    def explain(self) -> None:
        image, across = self.samples[-1].path, windows_across(FEWEST_SAMPLES)
        options = "--method", "gradcam,lime,occlusion", "--samples", FEWEST_SAMPLES, "--out", self.folder / "maps"
        ours = self.gfuse("explain", image, "--run", self.run, *options)
        theirs = self.usual("explain", image, FEWEST_SAMPLES - across**2, across)
        compared("`explain`", ours, "lime, tf-keras-vis and a loop", theirs)

    def start(self) -> None:
        image = self.samples[-1].path
        ours = self.gfuse("predict", image, "--run", self.run)
        compared("`predict`, one image", ours, "loading Keras files", self.usual("one_image", self.exported, image))
        importing = timed(sys.executable, "-c", "import keras")
        for arguments in (("--help",), ("data", "list"), ("fuse", self.run)):
            compared(f"`{arguments[0]}`", self.gfuse(*arguments), "importing Keras", importing)

    def ready(self) -> None:
        photographs = write_phantoms(self.folder / "fields", self.count, seed=90_000, size=512).parent
        ours, bare = self.gfuse("predict", photographs, "--ignore-masks"), self.usual("resnet50_pass")
        beside = _lasting(bare, bare.seconds * self.count)
        compared(f"`predict`, the ready model, {self.count:,} fields of 512 px", ours, "bare ResNet50 in Keras", beside)
        image = self.samples[-1].path
        maps = self.gfuse("explain", image, "--out", self.folder / "ready-maps")
        verdict = self.gfuse("explain", image, "--out", self.folder / "ready-maps", "--top", 0)
        compared("`explain` with the ready model, the verdict", verdict, "with all maps", maps)

    def scale(self) -> None:
        """With the cheapest members, so that what grows besides the forward passes shows."""

        def trained(count: int) -> Timed:
            data = write_copies(self.samples, self.folder / f"data{count}", count)
            options = "--models", "squeezenet,clinical", "--recipe", "quick"
            return gfuse("train", data, "--out", self.folder / f"run{count}", *options, cache=self.folder / f"c{count}")

        count = len(self.samples)
        compared(f"`train`, {count:,} images", trained(count), "ten times as many", trained(10 * count))
        few, many = (write_copies(self.samples, self.folder / f"large{n}", n, (4000, 3000)) for n in (20, 200))
        compared("`predict`, 20 of 12 megapixels", self.gfuse("predict", few), "200", self.gfuse("predict", many))


def _lasting(timing: Timed, seconds: float) -> Timed:
    return replace(timing, seconds=seconds)


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--only", multiple=True, type=click.Choice(PARTS), help="By default, all parts.")
@click.option("--timm-python", type=Path, default=Path(".venv-parity/bin/python"), help="timm is skipped without it.")
@click.option("--anatomy", type=Path, help="A fundus network that never saw DATA, so that it is used as on new data.")
@click.option("--count", default=1000, help="Photographs to predict.")
@click.option("--keep", type=Path, help="A new folder in which to keep the runs.")
def main(
    data: Path, only: tuple[str, ...], timm_python: Path, anatomy: Path | None, count: int, keep: Path | None
) -> None:
    """Time gfuse on DATA, a labelled set of disc crops, from an empty cache. Hub weights should be downloaded."""
    if keep and keep.exists():
        raise click.UsageError(f"{keep} exists, and its runs would be resumed rather than timed")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(data, keep or Path(scratch), timm_python, anatomy, count)
        print(HEADER)
        for part in only or PARTS:
            getattr(bench, part)()


main()
