"""gfuse beside the usual ways, on one machine: `python -m benchmarks ACRIMA`. Prints a Markdown table."""

import json
import sys
import tempfile
from collections.abc import Callable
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
IN_CLONE = "import sys; sys.path[0] = sys.argv.pop(1); from glaucoma_fusion.cli import main; main()"
PARTS = ("train", "quick", "predict", "ready", "explain", "start", "scale")


@dataclass
class Bench:
    data: Path
    folder: Path
    timm_python: Path
    anatomy: Path | None
    count: int
    earlier: Path | None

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

    @property
    def first_quick(self) -> Timed:
        return self.quick_beside_keras[0]

    @cached_property
    def run(self) -> Path:
        assert self.first_quick
        return self.folder / "quick"

    @cached_property
    def exported(self) -> Path:
        self.gfuse("export", self.run, "--out", self.folder / "exported")
        return self.folder / "exported"

    def between(self, function: str, work: Callable[[], Timed], count: int) -> tuple[Timed, Timed]:
        """The work, and `count` bare passes, which are timed before and after it since a machine's speed drifts."""
        before, ours, after = self.usual(function), work(), self.usual(function)
        return ours, _lasting(after, count * (before.seconds + after.seconds) / 2)

    @cached_property
    def quick_beside_keras(self) -> tuple[Timed, Timed]:
        return self.between("keras_pass", lambda: self.train_quick("quick"), len(self.samples))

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
        compared("`train --recipe quick`", self.first_quick, "one Keras forward pass", self.quick_beside_keras[1])
        again = self.train_quick("again", "--seed", 1)
        compared("the same with other folds", again, "the first run", self.first_quick)

    def predict(self) -> None:
        crops = write_copies(self.samples, self.folder / "new", self.count)
        run, title = self.run, f"`predict`, {self.count:,} crops"
        ours, bare = self.between("keras_pass", lambda: self.gfuse("predict", crops, "--run", run), self.count)
        compared(title, ours, "bare forward passes in Keras", bare)
        if self.timm_python.exists():
            each = self.usual("timm_pass", python=self.timm_python)
            compared(title, ours, "bare forward passes in timm", _lasting(each, each.seconds * self.count))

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
        ours, beside = self.between(
            "resnet50_pass", lambda: self.gfuse("predict", photographs, "--ignore-masks"), self.count
        )
        compared(f"`predict`, the ready model, {self.count:,} fields of 512 px", ours, "bare ResNet50 in Keras", beside)
        image = self.samples[-1].path
        maps = self.gfuse("explain", image, "--out", self.folder / "ready-maps")
        verdict = self.gfuse("explain", image, "--out", self.folder / "ready-maps", "--top", 0)
        compared("`explain` with the ready model, the verdict", verdict, "with all maps", maps)
        if self.earlier:
            python = sys.executable, "-c", IN_CLONE, self.earlier
            arguments = "explain", image, "--out", self.folder / "earlier-maps"
            for _ in ("to compile", "to be timed"):
                theirs = timed(*python, *arguments, cache=self.folder / "earlier-cache")
            compared("`explain` with the ready model, all maps", maps, "the earlier version", theirs)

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
@click.option("--earlier", type=Path, help="A clone at an earlier version, whose `explain` is timed too.")
def main(
    data: Path,
    only: tuple[str, ...],
    timm_python: Path,
    anatomy: Path | None,
    count: int,
    keep: Path | None,
    earlier: Path | None,
) -> None:
    """Time gfuse on DATA, a labelled set of disc crops, from an empty cache. Hub weights should be downloaded."""
    if keep and keep.exists():
        raise click.UsageError(f"{keep} exists, and its runs would be resumed rather than timed")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(data, keep or Path(scratch), timm_python, anatomy, count, earlier)
        print(HEADER)
        for part in only or PARTS:
            getattr(bench, part)()


main()
