from pathlib import Path
from typing import Any

import click

from glaucoma_fusion.cli.options import device_option, json_option, print_json, source_options
from glaucoma_fusion.cli.train import network_file_options


@click.command("features")
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT...", type=click.Path(path_type=Path))
@click.option("--member", required=True, metavar="NAME", help="A pretrained network, fundus, clinical or a --backbone.")
@click.option(
    "--out", required=True, type=click.Path(dir_okay=False, path_type=Path), metavar="FILE", help="A .csv or .npz file."
)
@click.option("--view", type=click.Choice(("disc", "field")), default="disc", help="What a network sees.")
@network_file_options
@device_option
@source_options("inputs")
@json_option
def command(inputs: tuple[Path, ...], member: str, out: Path, as_json: bool, **options: Any) -> None:
    """Write a member's frozen features, a row per image.

    INPUT is an image, a folder or a table. `gfuse train --features NAME=FILE` reads the file back.
    """
    from glaucoma_fusion.system.wording import counted, some
    from glaucoma_fusion.training.feature_export import features

    result = features(inputs, member, out, **options)
    empty = {image: status for image, status in zip(result.images, result.statuses, strict=True) if status != "ok"}
    rows, width = result.values.shape
    if as_json:
        print_json({"file": str(out), "images": rows, "features": width, "empty": empty})
    else:
        click.echo(f"{out}: {counted(width, 'feature')} for {rows - len(empty):,} of {counted(rows, 'image')}")
    if result.unreadable:
        raise click.ClickException(f"These cannot be read, and their rows are empty: {some(result.unreadable)}")
