"""The everyday commands on few and many, small and large photographs: `python -m benchmarks.commands`.

The eyes are synthetic, since the shipped network knows the public sets, and `evaluate` and `adapt` refuse those.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import click
import cv2

from benchmarks.timing import Timed, gfuse, timed
from glaucoma_fusion import load_data, write_phantoms
from glaucoma_fusion.system.threads import in_threads

SIDES = {"0.3": 548, "12": 3464}  # by megapixels
SEED = 90_000  # one that no network, test or demonstration has met
# The command's words, and the same in Python. {data} and {out} are folders.
COMMANDS = {
    "predict": ("predict {data}", "gf.predict(data)"),
    "measure": ("measure {data}", "list(gf.measure(data))"),
    "triage": ("triage {data} --out {out}", "gf.triage(data, out)"),
    "adapt": ("adapt {data} --out {out}", "gf.adapt(data, out)"),
    "data check": ("data check {data}", "gf.check_data(data)"),
    "evaluate": ("evaluate {data} --out {out}", "gf.evaluate(data, out)"),
}


def write_eyes(folder: Path, count: int, side: int) -> Path:
    """Class folders without masks. Each eye stands alone, since `adapt` refuses the five patients of ten eyes."""
    drawn = folder.with_name(f"drawn-{count}")
    write_phantoms(drawn, count, SEED, size=min(SIDES.values()))

    def enlarge(numbered) -> None:
        number, sample = numbered
        (folder / sample.label).mkdir(parents=True, exist_ok=True)
        pixels = cv2.resize(cv2.imread(str(sample.path)), (side, side), interpolation=cv2.INTER_CUBIC)
        cv2.imwrite(str(folder / sample.label / f"{number}.jpg"), pixels)

    list(in_threads(enlarge, enumerate(load_data(drawn)[0])))
    return folder


def run(name: str, through: str, data: Path, scratch: Path) -> Timed:
    """With an empty cache and a new output folder."""
    shutil.rmtree(scratch, ignore_errors=True)
    words, code = COMMANDS[name]
    out, cache = scratch / "out", scratch / "cache"
    if through == "command":
        return gfuse(*(word.format(data=data, out=out) for word in words.split()), cache=cache)
    program = f"import sys, glaucoma_fusion as gf; data, out = sys.argv[1:]; {code}"
    return timed(sys.executable, "-c", program, data, out, cache=cache)


@click.command()
@click.option("--count", "counts", multiple=True, type=int, default=(10, 2000))
@click.option("--megapixels", "sizes", multiple=True, type=click.Choice(SIDES), default=tuple(SIDES))
@click.option(
    "--through", "ways", multiple=True, type=click.Choice(["command", "python"]), default=("command", "python")
)
@click.option("--only", "names", multiple=True, type=click.Choice(COMMANDS), default=tuple(COMMANDS))
def main(counts: tuple[int, ...], sizes: tuple[str, ...], ways: tuple[str, ...], names: tuple[str, ...]) -> None:
    """Print a Markdown table of seconds from process start, and peak memory."""
    print(f"| photographs | megapixels | through | {' | '.join(f'`{name}`' for name in names)} |")
    print("|---" * (3 + len(names)) + "|")
    with tempfile.TemporaryDirectory() as scratch:
        for count, size in ((count, size) for count in counts for size in sizes):
            data = write_eyes(Path(scratch, f"eyes-{count}-{size}"), count, SIDES[size])
            for way in ways:
                times = (run(name, way, data, Path(scratch, "work")) for name in names)
                cells = " | ".join(f"{each.seconds:.1f} s, {each.gigabytes:.1f} GB" for each in times)
                print(f"| {count:,} | {size} | {way} | {cells} |", flush=True)


main()
