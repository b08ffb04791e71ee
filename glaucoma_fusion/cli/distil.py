from pathlib import Path

import click

from glaucoma_fusion.cli.options import EXISTING, source_options
from glaucoma_fusion.networks.registry import BACKBONES


@click.command("distil")
@click.argument("inputs", nargs=-1, required=True, type=EXISTING, metavar="INPUT...")
@click.option("--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="A new safetensors file.")
@click.option("--model", type=click.Choice([b.name for b in BACKBONES.values() if b.distilled]), default="alexnet")
@click.option("--steps", type=click.IntRange(1), default=1500)
@click.option("--seed", type=click.IntRange(0, 2**31), default=0)
@source_options("inputs")
def command(inputs: tuple[Path, ...], out: Path, model: str, steps: int, seed: int) -> None:
    """Learn first weights for a network without published ones.

    It learns to give ResNet18's maps on patches of the photographs. No label is read.
    """
    from glaucoma_fusion.builders.distillation import distil

    losses = distil(inputs, out, model, steps, seed)[-100:]
    click.echo(f"Wrote {out}; mean loss of the last steps {sum(losses) / len(losses):.3f}")
