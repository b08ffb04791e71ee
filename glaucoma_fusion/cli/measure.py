from pathlib import Path

import click

from glaucoma_fusion.cli.options import FOLDER, json_option, source_options
from glaucoma_fusion.cli.streaming import printed_as_csv, printed_as_json
from glaucoma_fusion.data.samples import Eye
from glaucoma_fusion.system.progress import note

MASK = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command("measure")
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--disc", type=MASK, help="The disc mask of a single image, or one three-level mask of disc and cup.")
@click.option("--cup", type=MASK, help="Its cup mask.")
@click.option("--ignore-masks", is_flag=True, help="Outline the photographs even where the table names masks.")
@click.option("--eye", type=click.Choice(["left", "right"]), help="The side, where neither table nor file gives it.")
@click.option("--masks-out", type=FOLDER, help="Write STEM_disc.png and STEM_cup.png here.")
@click.option("--outlines-out", type=FOLDER, help="Write STEM_outlines.png here: the photograph with both outlines.")
@click.option(
    "--weights",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder from `gfuse anatomy train`, in place of the shipped weights.",
)
@source_options("inputs")
@json_option
def command(
    inputs: tuple[Path, ...],
    disc: Path | None,
    cup: Path | None,
    ignore_masks: bool,
    eye: Eye | None,
    masks_out: Path | None,
    outlines_out: Path | None,
    weights: Path | None,
    as_json: bool,
) -> None:
    """Measure the optic disc, cup and rim; CSV on standard output.

    INPUT is an image, a folder or a table. No masks are needed; where they are given, no model is loaded.
    """
    from glaucoma_fusion.inference.measuring import Measured, measure

    results = measure(
        inputs,
        disc=disc,
        cup=cup,
        eye=eye,
        ignore_masks=ignore_masks,
        masks_out=masks_out,
        outlines_out=outlines_out,
        weights=weights,
    )
    failures = 0
    for result in printed_as_json(results, Measured.to_row) if as_json else printed_as_csv(results):
        if result.failed:
            failures += 1
            note(f"{result.image!r}: {result.status}")
    if failures:
        raise click.ClickException(f"{failures} of the inputs could not be measured; see the column `status`")
